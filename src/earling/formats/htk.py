"""HTK label files and master label files (MLF), which count time in 100 ns."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.text import decode, read_text
from earling.formats.lines import Lines, time

UNIT = 1e-7
SHORTEST_MEAN = 2000  # ticks; shorter labels were counted in samples or milliseconds
PAUSES = ("sil", "sp")
_FORM = "`start end label`, in units of 100 ns"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_STATE = re.compile(r"s\d+|.+\[\d+\]")
_IN_CONTEXT = re.compile(r"(?:[^-+]+-)?([^-+]+)(?:\+.+)?")
_TRIPHONE = re.compile(r"[^-+]+-[^-+]+\+.+")
_OCTAL = re.compile(rb"\\([23][0-7]{2})")
_BACKSLASH = re.compile(r"\\(['\"\\])")

Row = tuple[int, int, list[str]]  # the span, and its name on each level


def is_timed(text: str) -> bool:
    """A `.lab` file is timed labels to HTK, and a transcript, which may hold numbers, to MFA."""
    first = list(islice(Lines(text), 2))
    if not first or not all(map(_has_times, first)):
        return False
    return len(first) > 1 or (float(first[0][0]) == 0 and len(first[0][1]) > 3)


def read_labels(path: Path, encoding: str | None = None) -> list[Tier]:
    """A transcript has no tiers."""
    text = read_text(path, encoding)
    return parse_labels(text, path, encoding) if is_timed(text) else []


def parse_labels(text: str, path: Path, encoding: str | None = None) -> list[Tier]:
    lines = Lines(_unescaped(text, path, encoding))
    with lines.expecting(path, _FORM):
        return _tiers(_rows(lines), path)


def read_mlf(path: Path, encoding: str | None = None) -> dict[str, list[Tier] | str]:
    """By each entry's path without its suffix: its tiers, or its text if it has no times."""
    found: dict[str, list[Tier] | str] = {}
    lines = Lines(_unescaped(read_text(path, encoding), path, encoding), comments=("#!MLF!#",))
    for _ in lines:
        with lines.expecting(path, 'the name of a label file in quotes, such as "*/a.lab"'):
            _, pattern, redirection = lines.line.split('"', 2)
        if redirection.strip():  # to a folder of label files, which are found without it
            continue
        name = pattern.replace("\\", "/").rsplit(".", 1)[0]
        with lines.expecting(path, _FORM):
            body = _body(lines, path)
            first = next(body, [])
            if first and _has_times(first):
                found[name] = _tiers(_rows(chain([first], body)), path)
            else:
                words = (fields[0] for fields in chain([first], body) if fields)
                found[name] = " ".join(_unquoted(word) for word in words)
    return found


def _body(lines: Lines, path: Path) -> Iterator[list[str]]:
    for fields in lines:
        if fields == ["."]:
            return
        yield fields
    raise EarlingError(f"{path} was cut short: no line with a full stop ends its last entry")


def _has_times(fields: Sequence[str]) -> bool:
    return len(fields) > 2 and all(map(_NUMBER.fullmatch, fields[:2]))


def _rows(lines: Iterable[list[str]]) -> list[Row]:
    """Of the first alternative. Singing and prosody tools write seconds, with a point."""
    rows: list[Row] = []
    alternative = False
    for fields in lines:
        alternative = alternative or fields == ["///"]
        if not alternative:
            first, last, name, *rest = fields
            unit = 1.0 if "." in last and float(last) < 1e5 else UNIT
            if (end := time(last, unit)) < (start := time(first, unit)):
                raise ValueError(last)
            names = [name, *(field for field in rest if not _NUMBER.fullmatch(field))]
            rows.append((start, end, [_unquoted(name) for name in names]))
    return rows


def _unescaped(text: str, path: Path, encoding: str | None) -> str:
    """HTK writes each byte beyond ASCII in octal."""
    data, count = _OCTAL.subn(lambda match: bytes([int(match[1], 8)]), text.encode())
    return decode(data, path, encoding) if count else text


def _unquoted(name: str) -> str:
    if len(name) > 2 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1]
    return sys.intern(_BACKSLASH.sub(r"\1", name) if "\\" in name else name)


def _tiers(rows: Sequence[Row], path: Path) -> list[Tier]:
    """One level has no name. Of several, any for states comes first, then phones, then words."""
    if max(end for _, end, _ in rows) < SHORTEST_MEAN * len(rows):
        raise EarlingError(f"{path} does not count time in units of 100 ns, or in seconds")
    depth = max(len(names) for _, _, names in rows)
    levels = [_level(rows, level) for level in range(depth)]
    if depth > 1 and all(_STATE.fullmatch(state.label) for state in levels[0]):
        return _named_levels(levels[1:], True)
    return _named_levels(levels, False)


def _named_levels(levels: Sequence[list[Interval]], are_models: bool) -> list[Tier]:
    phones = _centres(levels[0])
    if len(levels) == 1:
        return [Tier("phones" if are_models or phones != levels[0] else "", phones)]
    # A word takes in the pause after it.
    pauses = {phone.end: phone.start for phone in phones if phone.label in PAUSES}
    words = [
        word._replace(end=end) if (end := pauses.get(word.end, 0)) > word.start else word
        for word in levels[-1]
    ]
    return [Tier("phones", phones), Tier("words", words)]


def _level(rows: Sequence[Row], level: int) -> list[Interval]:
    """A name above the lowest level lasts until the next."""
    intervals: list[Interval] = []
    for start, end, names in rows:
        if level < len(names):
            intervals.append(Interval(start, end, names[level]))
        elif intervals:
            intervals[-1] = intervals[-1]._replace(end=max(end, intervals[-1].end))
    return sorted(interval for interval in intervals if interval.end > interval.start)


def _centres(models: list[Interval]) -> list[Interval]:
    """`b-a1+m` is the phone `a1`. But `well-known` is a word, and `L+H*` an accent."""
    labels = [model.label for model in models]
    biphones = any("+" in a and a.replace("+", "-") == b for a, b in pairwise(labels))
    if not biphones and not any(map(_TRIPHONE.fullmatch, labels)):
        return models
    centres = (match[1] if (match := _IN_CONTEXT.fullmatch(x)) else x for x in labels)
    return [Interval(a, b, sys.intern(x)) for (a, b, _), x in zip(models, centres, strict=True)]
