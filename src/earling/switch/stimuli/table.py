"""A lab's table of stimuli: the rows of two words, their recordings, and the cues that it gives."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from earling.acoustics.cues import DETAILS
from earling.acoustics.recording import Clip, length_fault
from earling.core.errors import EarlingError
from earling.formats.tables import Table, header_key, read_table
from earling.switch.stimuli.patterns import VOICE
from earling.switch.stimuli.scales import SCALES, Scale, own_scale

REQUIRED = {"word": ("words", "item"), "talker": ("speaker", "subject", "participant")}
OPTIONAL = {
    "file": (
        "filename",
        "path",
        "file path",
        "audio",
        "audio file",
        "sound file",
        "wav",
        "recording",
    ),
    "folder": (),
    "start": ("start s", "start time", "onset", "onset s", "onset time", "begin", "tmin", "xmin"),
    "end": ("end s", "end time", "offset", "offset s", "offset time", "tmax", "xmax"),
    **{cue: scale.aliases for cue, scale in SCALES.items()},
}
WRITTEN = (*DETAILS, "flags", "row")  # the columns of `cues.csv` that are made anew each time
MOST_NAMED = 10  # rows in one message


@dataclass(frozen=True, eq=False)
class Stimuli:
    table: Table  # only the rows in use
    words: tuple[str, ...]
    clips: Mapping[int, Clip]  # by row number
    given: pd.DataFrame  # the cue values that the table itself holds
    scales: Mapping[str, Scale]  # of the cues that may become banks
    unused: list[str]  # the table's other columns


def read_stimuli_table(path: Path, encoding: str | None = None) -> Table:
    return read_table(path, REQUIRED, OPTIONAL, encoding=encoding)


def select_stimuli(table: Table, words: Sequence[str] | None, cues: Sequence[str] = ()) -> Stimuli:
    """The rows of `words`, or all of them. Everything is checked but the samples themselves."""
    path = table.path
    cells = table.cells.assign(**{name: _one_spelling(table.cells[name]) for name in REQUIRED})
    found = _find_words(table, list(cells["word"].unique()), words)
    table = replace(table, cells=cells[cells["word"].isin(found) | (cells["word"] == "")])
    for name in REQUIRED:
        # A row with one cell is a note. One with more, and no word or talker, has lost it.
        lost = (table.cells[name] == "") & ((table.cells != "").sum(axis=1) > 1)
        refuse(
            path,
            dict.fromkeys(
                table.cells.index[lost], f"it has no {name}; fill it in, or remove the row"
            ),
        )
    table = replace(table, cells=table.cells[(table.cells[list(REQUIRED)] != "").all(axis=1)])
    scales = _choose_scales(table, cues)
    given = {cue: _values(table, cue, s) for cue, s in {**SCALES, **scales}.items() if cue in cells}
    unused = [
        name for name in cells.columns if name not in {*REQUIRED, *OPTIONAL, *WRITTEN, *scales}
    ]
    values = pd.DataFrame(given, index=table.cells.index)
    clips = _clips(table, values)
    _check_spans(table, clips, unused)
    if clips and not cues:  # the suggested files are all equally loud
        scales = {cue: scale for cue, scale in scales.items() if cue != "intensity_db"}
    return Stimuli(table, found, clips, values, scales, unused)


def refuse(path: Path, problems: Mapping[int, str]) -> None:
    if problems:
        raise EarlingError(describe(path, problems))


def describe(path: Path, problems: Mapping[int, str]) -> str:
    place = "{}: " if path.is_dir() else "{}, row {}: "  # a folder's rows are Earling's own
    lines = [place.format(path, row) + problem for row, problem in problems.items()]
    more = [f"and {len(lines) - MOST_NAMED} more rows"] if len(lines) > MOST_NAMED else []
    return "\n".join(lines[:MOST_NAMED] + more)


def _one_spelling(names: pd.Series) -> pd.Series:
    return names.groupby(names.str.casefold()).transform("first")


def _find_words(table: Table, listed: list[str], words: Sequence[str] | None) -> tuple[str, ...]:
    known = {word.casefold(): word for word in listed if word}
    if not known:
        raise EarlingError(f"{table.path} has no rows under its header; list one for each token")
    if words is None:
        return tuple(known.values())
    for word in words:
        if word.casefold() not in known:
            close = difflib.get_close_matches(word.casefold(), known, 15, 0)
            raise EarlingError(
                f"No row of {table.path} has the word {word!r}. For --words, use two of: "
                + ", ".join(known[name] for name in close)
                + (", ..." if len(known) > len(close) else "")
            )
    return tuple(known[word.casefold()] for word in words)


def _choose_scales(table: Table, cues: Sequence[str]) -> Mapping[str, Scale]:
    """Each of `cues` is a known cue, or a column of the table with its step, as in `tilt=3`."""
    names = {
        header_key(name): name for name in table.cells.columns if name not in OPTIONAL | REQUIRED
    }
    names |= {header_key(alias): cue for cue, s in SCALES.items() for alias in (cue, *s.aliases)}
    chosen = {}
    for entry in cues:
        given, _, step = entry.partition("=")
        if (name := names.get(header_key(given))) is None:
            options = ", ".join(dict.fromkeys(names.values()))
            raise EarlingError(f"--cues: there is no cue {given!r}; use some of: {options}")
        size = float(pd.to_numeric(step, errors="coerce"))
        if name == VOICE:
            raise EarlingError(f"--cues: {VOICE} is the bank of who is talking; rename your column")
        if name in SCALES and step:
            raise EarlingError(f"--cues: {name} has a fixed scale; name it without '={step}'")
        if name not in SCALES and not 0 < size < np.inf:
            raise EarlingError(
                f"--cues: give the difference in {name} that a listener half confuses, "
                f"as in {name}=3"
            )
        chosen[name] = SCALES.get(name) or own_scale(name, size)
    return chosen or SCALES


def _values(table: Table, cue: str, scale: Scale) -> pd.Series:
    values, (least, most) = table.numbers(cue), scale.possible
    impossible = (values < least) | (values > most)
    if impossible.any():
        fix = f"is not a possible {scale.label}; use {least:g} to {most:g}, or leave it empty"
        table.fail(impossible.idxmax(), cue, fix)
    if cue == "vot_ms" and 0 < values.abs().max() < 1:
        table.fail(values.abs().idxmax(), cue, "looks like seconds; give milliseconds")
    return values


def _clips(table: Table, given: pd.DataFrame) -> dict[int, Clip]:
    home = table.path if table.path.is_dir() else table.path.parent
    files, starts, ends = table.texts("file"), table.ticks("start"), table.ticks("end")
    clips, problems = {}, {}
    for row, file, folder, start, end in zip(
        table.cells.index, files, table.texts("folder"), starts, ends, strict=True
    ):
        if not file:
            if given.loc[row].isna().all() and any(files):
                problems[row] = "it has neither a file nor any cue; give one, or remove the row"
            continue
        # `cues.csv` names its recordings' folder, so it works wherever it is saved.
        places = [home / own / file.replace("\\", "/") for own in (folder, "")]
        path = next(filter(Path.is_file, places), places[0])
        clips[row] = Clip(path, start or 0, end)
        if not path.is_file():
            problems[row] = f"there is no file {path}; give its path from the table's own folder"
        elif end is not None and end <= (start or 0):
            problems[row] = "its start must be before its end"
        elif fault := length_fault(clips[row]):
            problems[row] = f"{file}: {fault}"
    refuse(table.path, problems)
    if not clips and given.isna().to_numpy().all():
        raise EarlingError(
            f"{table.path} has no recordings and no cues. Add a file column, or columns such as "
            + ", ".join(SCALES)
        )
    return clips


def _check_spans(table: Table, clips: Mapping[int, Clip], unused: Sequence[str]) -> None:
    """Two words in one file, and numbers that tell them apart, are times under other names."""
    if "start" in table.cells and "end" in table.cells:
        return
    rows = table.cells.loc[list(clips)]
    for _, same in rows.groupby(pd.factorize(pd.Series(list(clips.values()), dtype=object))[0]):
        if same["word"].nunique() > 1:
            numeric = (c for c in unused if same[c].str.fullmatch(r"[\d.,:]+").all())
            if times := [column for column in numeric if same[column].nunique() > 1]:
                problem = (
                    f"{same['file'].iloc[0]} is listed for two words. If {' and '.join(times[:2])} "
                    "say where each word is, call them start and end, and give seconds"
                )
                refuse(table.path, {same.index[1]: problem})
