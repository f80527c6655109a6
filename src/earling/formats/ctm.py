"""CTM: a line of `recording channel start duration label [score]` for each unit of one tier."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from earling.core.segments import Interval, Tier
from earling.core.text import read_text
from earling.core.time import to_seconds
from earling.formats.lines import Lines, time

SYMBOLS = "phones.txt"


def read_ctm(path: Path, encoding: str | None = None) -> dict[str, list[Tier]]:
    """By recording, a tier for each channel. The format gives tiers no name."""
    found: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    lines = Lines(read_text(path, encoding), comments=(";;",))
    with lines.expecting(path, "`recording channel start duration label`, in seconds"):
        for name, channel, first, length, label, *_ in lines:
            start = time(first)
            if (end := start + time(length)) < start:
                raise ValueError(length)
            found[name][channel].append(Interval(start, end, sys.intern(label)))
    symbols = _symbols(
        path, {i.label for c in found.values() for own in c.values() for i in own}, encoding
    )
    return {
        name: [
            Tier("", sorted(_named(own, symbols)), speaker=channel if len(channels) > 1 else "")
            for channel, own in channels.items()
        ]
        for name, channels in found.items()
    }


def _symbols(path: Path, labels: set[str], encoding: str | None) -> dict[str, str]:
    """Kaldi's `ali-to-phones` writes numbers, which `phones.txt` explains. Tones are no such."""
    table = path.with_name(SYMBOLS)
    if "tone" in path.name.lower() or not all(map(str.isdigit, labels)) or not table.is_file():
        return {}
    return {fields[-1]: fields[0] for fields in Lines(read_text(table, encoding))}


def _named(intervals: list[Interval], symbols: dict[str, str]) -> list[Interval]:
    return [Interval(a, b, symbols.get(x, x)) for a, b, x in intervals] if symbols else intervals


def ctm_lines(recording: str, tier: Tier) -> Iterator[str]:
    """The channel is the tier's speaker. A field cannot hold a space, so that becomes `_`."""
    for start, end, label in tier.intervals:
        times = (f"{to_seconds(ticks):.6f}".removesuffix("000") for ticks in (start, end - start))
        fields = (recording, tier.speaker or "1", *times, label)
        yield " ".join("_".join(field.split()) for field in fields) + "\n"
