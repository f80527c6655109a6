"""Praat TextGrids, long, short, chronological and binary.

praatio is not used: it drops minus signs, takes a file that was cut short for a whole one, and
writes more slowly than the aligner aligns.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.storage import write_text
from earling.core.text import read_text
from earling.core.time import to_seconds, to_ticks

SUFFIX = ".textgrid"
_BINARY = b"ooBinaryFile\x08TextGrid"
_INDENT = "\n" + 12 * " "
_INTERVAL = _INDENT.join(
    ["        intervals [{0}]:", "xmin = {1} ", "xmax = {2} ", "text = {3} \n"]
)
_POINT = _INDENT.join(["        points [{0}]:", "number = {1} ", "mark = {3} \n"])
# As Praat reads: only quoted strings and free-standing numbers count, and `!` starts a comment.
_TOKEN = re.compile(
    r'"((?:[^"]|"")*+)"|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)|![^\n]*'
)


def read_textgrid(path: Path, encoding: str | None = None, blanks: bool = False) -> list[Tier]:
    """The tiers in order, with times in ticks. Names may repeat. `blanks` keeps the unlabelled."""
    return [
        replace(tier, intervals=sorted(own for own in tier.intervals if blanks or own.label))
        for tier in _read(path, encoding)
    ]


def _read(path: Path, encoding: str | None) -> list[Tier]:
    with path.open("rb") as file:
        if file.read(len(_BINARY)) == _BINARY:
            return _as_praat_reads(path)
    tokens = (m for m in _TOKEN.finditer(read_text(path, encoding)) if m.lastindex)
    try:
        kind = _string(tokens)
        if kind == "Praat chronological TextGrid text file":
            return _chronological(tokens)
        if not kind.startswith("ooTextFile") or _string(tokens) != "TextGrid":
            raise ValueError("it does not start as one")
        _number(tokens), _number(tokens)
        tiers = [_tier(tokens) for _ in range(int(_number(tokens)))]
        if next(tokens, None):  # a script or a text editor added to it, and left the count
            raise ValueError("it holds more tiers or intervals than its `size` lines say")
        return tiers
    except (ValueError, OverflowError) as error:
        raise EarlingError(
            f"{path} is not a whole TextGrid ({error}); save it from Praat as a text file"
        ) from error


def write_textgrid(path: Path, tiers: Sequence[Tier], end: int) -> None:
    """Praat's long form, in UTF-8, from 0 to `end` ticks. Gaps become empty intervals."""
    start = min([0, *(tier.intervals[0].start for tier in tiers if tier.intervals)])
    first, last = _seconds(start), _seconds(end)
    parts = [
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = {first} \nxmax = {last} \n'
        f"tiers? <exists> \nsize = {len(tiers)} \nitem []: \n"
    ]
    for number, tier in enumerate(tiers, 1):
        kind, plural = ("TextTier", "points") if tier.points else ("IntervalTier", "intervals")
        entries = sorted(tier.intervals) if tier.points else _with_gaps(tier.intervals, start, end)
        parts.append(
            f'    item [{number}]:\n        class = "{kind}" \n'
            f"        name = {_quoted(tier.name)} \n"
            f"        xmin = {first} \n        xmax = {last} \n"
            f"        {plural}: size = {len(entries)} \n"
        )
        form = _POINT if tier.points else _INTERVAL
        parts += (
            form.format(place, _seconds(a), _seconds(b), _quoted(label))
            for place, (a, b, label) in enumerate(entries, 1)
        )
    write_text(path, "".join(parts))


def _with_gaps(intervals: Sequence[Interval], start: int, end: int) -> list[Interval]:
    filled = []
    for interval in sorted(own for own in intervals if own.end > own.start):
        if interval.end > end:
            raise ValueError(f"{interval} ends after its TextGrid")
        if interval.start > start:
            filled.append(Interval(start, interval.start, ""))
        filled.append(interval)
        start = interval.end
    return [*filled, Interval(start, end, "")] if start < end else filled


def _seconds(ticks: int) -> str:
    return str(to_seconds(ticks)).removesuffix(".0")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _tier(tokens: Iterator[re.Match[str]]) -> Tier:
    tier = _heading(tokens)
    return replace(tier, intervals=[_entry(tokens, tier) for _ in range(int(_number(tokens)))])


def _chronological(tokens: Iterator[re.Match[str]]) -> list[Tier]:
    """Every tier's heading, and then all entries by time, each after the number of its tier."""
    _number(tokens), _number(tokens)
    tiers = {number: _heading(tokens) for number in range(1, int(_number(tokens)) + 1)}
    entries: dict[int, list[Interval]] = {number: [] for number in tiers}
    for first in tokens:
        if (number := int(_number(iter([first])))) not in tiers:
            raise ValueError(f"it has no tier {number}")
        entries[number].append(_entry(tokens, tiers[number]))
    return [replace(tier, intervals=entries[number]) for number, tier in tiers.items()]


def _as_praat_reads(path: Path) -> list[Tier]:
    import parselmouth

    with tempfile.TemporaryDirectory() as folder:
        try:
            parselmouth.read(str(path)).save_as_short_text_file(f"{folder}/text")
        except parselmouth.PraatError as error:
            raise EarlingError(f"{path} is not a whole TextGrid; save it again") from error
        return _read(Path(folder, "text"), None)


def _heading(tokens: Iterator[re.Match[str]]) -> Tier:
    kind, name = _string(tokens), _string(tokens).strip()
    if kind not in ("IntervalTier", "TextTier"):
        raise ValueError(f"{kind!r} is no kind of tier")
    _number(tokens), _number(tokens)
    return Tier(name, [], points=kind == "TextTier")


def _entry(tokens: Iterator[re.Match[str]], tier: Tier) -> Interval:
    start = to_ticks(_number(tokens))
    end = start if tier.points else to_ticks(_number(tokens))
    if end < start:
        raise ValueError(f"an interval of {tier.name!r} ends before it starts")
    return Interval(start, end, _string(tokens).strip())


def _string(tokens: Iterator[re.Match[str]]) -> str:
    return _next(tokens, 1, "a quoted text").replace('""', '"')


def _number(tokens: Iterator[re.Match[str]]) -> float:
    return float(_next(tokens, 2, "a number"))


def _next(tokens: Iterator[re.Match[str]], group: int, expected: str) -> str:
    match = next(tokens, None)
    if match is None:
        raise ValueError("it ends too soon")
    if match[group] is None:
        line = match.string.count("\n", 0, match.start()) + 1
        raise ValueError(f"{expected} is missing before line {line}")
    return match[group]
