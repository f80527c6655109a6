"""A folder of recordings as a table of stimuli, from their names or from their TextGrids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from earling.core import audio
from earling.core.errors import EarlingError
from earling.core.segments import Tier
from earling.core.time import to_seconds
from earling.formats.tables import ColumnsError, Table
from earling.formats.textgrid import SUFFIX, read_textgrid
from earling.switch.stimuli.table import read_stimuli_table

LETTER = r"[^\W\d_]"
ONE_TALKER = "talker"  # the name, where the files give none
_TAKE = re.compile(r"(take|tok|token|rep|try|session|sess|visit|block|day|part|v)\d+", re.I)
_SEX = re.compile(r"[fmw]|female|male|wom[ae]n|m[ae]n", re.I)
_FIELD = re.compile(r"(\{word\}|\{talker\}|\*)")
EXAMPLE = "--names '{talker}/{word}_*'"


def read_folder(
    folder: Path,
    files: Sequence[Path],
    words: Sequence[str] | None,
    names: str | None = None,
    encoding: str | None = None,
) -> tuple[Table, str]:
    """The tokens among `files`, and a sentence on how they were read.

    `names` is a pattern for the paths, such as `{talker}/{word}_*`.
    """
    if not names and (listed := _own_table(folder, files, encoding)):
        return listed, f"Words and talkers come from {listed.path.name} in the folder."
    grids = {f.with_name(f.stem): f for f in files if f.suffix.lower() == SUFFIX}
    recordings = [file for file in files if file.suffix.lower() in audio.SUFFIXES]
    if not recordings:
        raise EarlingError(f"{folder} holds no recordings, and no table of file,word,talker")
    rows: list[dict[str, object]] = []
    labels = Counter[str]()  # to suggest, if a word is not found
    for file in recordings:
        path = file.relative_to(folder).as_posix()
        name = unicodedata.normalize("NFC", path.removesuffix(file.suffix))
        word, rest = _by_pattern(name, names) if names else _find_word(name, words)
        grid = grids.get(file.with_name(file.stem))
        tiers = read_textgrid(grid, encoding) if grid else []
        if marked := _marked(tiers, words):
            rest = rest if names or words else name
            rows += ({"file": path, "rest": rest, **token} for token in marked if rest is not None)
        elif word:
            rows.append({"file": path, "rest": rest, "word": word, "talker": ""})
        labels.update(
            [unit.label for tier in tiers for unit in tier.intervals if len(unit.label) > 1]
            or re.findall(f"{LETTER}+", file.stem)
        )
    table = pd.DataFrame(rows, columns=["file", "word", "talker", "start", "end", "rest"])
    _check_found(folder, table, words, recordings[0], labels)
    talkers = table["rest"] if names else _talkers(table)
    table["talker"] = table["talker"].where(table["talker"] != "", talkers).replace("", ONE_TALKER)
    cells = (
        table.drop(columns="rest").astype("string").fillna("").astype(str).set_axis(table.index + 1)
    )
    return Table(folder, cells), _explained(cells, len(recordings), bool(words or names))


def _own_table(folder: Path, files: Sequence[Path], encoding: str | None) -> Table | None:
    """A lab's list of its recordings says more than their names do."""
    tables = []
    for file in files:
        if file.parent == folder and file.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            try:
                table = read_stimuli_table(file, encoding)
            except ColumnsError:
                continue
            if "file" in table.cells and "trial" not in table.cells:
                tables.append(table)
    if len(tables) > 1:
        raise EarlingError(
            f"{folder} has several tables of recordings: {', '.join(t.path.name for t in tables)}. "
            "Give the one to use in place of the folder."
        )
    return tables[0] if tables else None


def _by_pattern(name: str, pattern: str) -> tuple[str, str | None]:
    """The word and the talker. The pattern need only fit the end of the path."""
    stem, dot, suffix = pattern.rpartition(".")
    parts = _FIELD.split(stem if dot + suffix.lower() in audio.SUFFIXES else pattern)
    if len(parts) == 1 or any("{" in text for text in parts[::2]):
        raise EarlingError(f"--names takes {{talker}}, {{word}} and *, as in {EXAMPLE}")
    pieces = (
        re.escape(part) if number % 2 == 0 else "([^/]*?)" if part == "*" else "([^/]+?)"
        for number, part in enumerate(parts)
    )
    if not (match := re.fullmatch("(?:.*/)?" + "".join(pieces), name, re.I)):
        return "", None
    fields = list(zip(parts[1::2], match.groups(), strict=True))
    word, talker = ("-".join(v for k, v in fields if k == key) for key in ("{word}", "{talker}"))
    return word, talker


def _find_word(name: str, words: Sequence[str] | None) -> tuple[str, str]:
    """The word in a path, and the path with `*` in its place. Letters never run on into a word."""
    if words is None:
        head, _, stem = name.rpartition("/")
        return stem, f"{head}/*"
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    options = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!{LETTER})({options})(?!{LETTER})(?!(?<=\d)\d)", re.I)
    for text in (name, spaced):
        # The file's own name comes first, since a folder may be called after both words.
        for part in reversed(text.split("/")):
            found = {word.casefold() for word in pattern.findall(part)}
            if len(found) == 1:
                word = next(w for w in words if w.casefold() in found)
                return word, pattern.sub("*", text)
            if found:
                return "", name
    return "", name


def _marked(tiers: Sequence[Tier], words: Sequence[str] | None) -> list[dict[str, object]]:
    """The intervals that are labelled as a word, and perhaps a number for the take."""
    spans = [tier for tier in tiers if not tier.points]
    spans.sort(key=lambda tier: "word" not in tier.name.casefold())
    talkers = [t for t in spans if t.name.casefold().rstrip("s") in ("talker", "speaker")]
    spans = [tier for tier in spans if tier not in talkers]
    found: dict[tuple[int, int], tuple[str, str]] = {}
    for tier in spans[: None if words else 1]:
        for start, end, label in tier.intervals:
            word = label if words is None else _labelled(label, words)
            if word and not any(a < end and start < b for a, b in found):
                found[start, end] = word, tier.name
    several = len({tier for _, tier in found.values()}) > 1  # a tier for each talker
    return [
        {
            "word": word,
            "talker": next(_turns(talkers, start, end), tier.split(" - ")[0] if several else ""),
            "start": to_seconds(start),
            "end": to_seconds(end),
        }
        for (start, end), (word, tier) in sorted(found.items())
    ]


def _labelled(label: str, words: Sequence[str]) -> str:
    text = unicodedata.normalize("NFC", label)
    take = r"(([ _-]|(?<!\d))\d+)?[.!?]?"
    return next((w for w in words if re.fullmatch(re.escape(w) + take, text, re.I)), "")


def _turns(tiers: Sequence[Tier], start: int, end: int) -> Iterator[str]:
    return (name for t in tiers for a, b, name in t.intervals if a <= (start + end) / 2 < b)


def _talkers(table: pd.DataFrame) -> pd.Series:
    """From the part of the paths that varies, and under each value of which both words occur."""
    fields = pd.DataFrame([dict(_fields(rest)) for rest in table["rest"]]).fillna("")
    word, named, numbered = table["word"].str.casefold(), [], []
    for key in fields:
        values = fields[key].str.casefold()
        if values.nunique() == 1 or (word.groupby(values).transform("nunique") > 1).mean() < 0.5:
            continue
        if not values.str.fullmatch(r"\d*").all():
            named.append(key)
        elif not str(key).startswith("after"):  # as in buk_2, which is a take
            numbered.append(key)
    sexes = [key for key in named if fields[key].str.fullmatch(_SEX).all()]
    # The number in anna/1/buk is a take. That in f/1/buk, or in f_1_buk, is the talker.
    keys = [key for key in named if key not in sexes] or numbered or sexes
    if not keys:
        return pd.Series("", table.index)
    finest = max(keys, key=lambda key: fields[key].nunique())
    splitting = [k for k in (*keys, *sexes) if (fields.groupby(finest)[k].nunique() > 1).any()]
    if others := [key for key in splitting if key not in sexes]:
        one, other = (fields[key][fields[key] != ""].iloc[0] for key in (finest, others[0]))
        raise EarlingError(
            f"In names such as {table['file'].iloc[0]}, the talker could be {one!r} or {other!r}. "
            f"Say which, with a pattern such as {EXAMPLE}."
        )
    return fields[[*splitting, finest]].agg("-".join, axis=1)


def _fields(rest: str) -> Iterator[tuple[str, str]]:
    """The parts of a path, each under a key for its place. `*` stands where the word was."""
    *folders, stem = rest.split("/")
    before, _, after = stem.partition("*")
    if "*" not in stem and any("*" in folder for folder in folders):
        before, after = "", stem
    parts = {f"folder {n}": name.replace("*", "").strip(" _-") for n, name in enumerate(folders)}
    for side, text in (("before", before), ("after", after)):
        parts |= {f"{side} {n}": piece for n, piece in enumerate(re.findall(r"[^\W_]+", text))}
    return ((key, "" if _TAKE.fullmatch(value) else value) for key, value in parts.items())


def _check_found(
    folder: Path,
    table: pd.DataFrame,
    words: Sequence[str] | None,
    example: Path,
    labels: Counter[str],
) -> None:
    present = set(table["word"].str.casefold())
    missing = [word for word in words or () if word.casefold() not in present]
    if missing or table.empty:
        common = ", ".join(label for label, _ in labels.most_common(15))
        raise EarlingError(
            f"No recording in {folder} has {repr(missing[0]) if missing else 'a word'} in its "
            f"name, its folder or a TextGrid beside it. Files such as {example.name} have: "
            f"{common}. Use two of those as --words, a pattern such as {EXAMPLE}, or a table of "
            "file,word,talker."
        )


def _explained(cells: pd.DataFrame, recordings: int, told: bool) -> str:
    first, talkers = cells.iloc[0], cells["talker"].nunique()
    if (cells["start"] != "").all():
        source, fix = "TextGrids", "If the talker is wrong, add a tier called talker."
    else:
        option = "a pattern with --names" if told else "the words with --words"
        source, fix = "the names of files and folders", f"If that is wrong, give {option}."
    place = f" from {first['start']} s" if first["start"] else ""
    who = (
        f"is {first['word']}, and all are by one talker, since no name says otherwise"
        if set(cells["talker"]) == {ONE_TALKER}
        else f"is {first['word']} by {first['talker']}"
    )
    others = recordings - cells["file"].nunique()
    return (
        f"Read {len(cells)} tokens by {talkers} talker{'s' * (talkers > 1)} from {source}: "
        f"{first['file']}{place} {who}. "
        + (f"Skipped {others} other recording{'s' * (others > 1)}. " if others else "")
        + fix
    )
