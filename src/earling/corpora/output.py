"""Tiers written out: a TextGrid or an ELAN file for each recording, or CTM or CSV for them all."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, TextIO, get_args

from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.storage import atomic
from earling.core.text import TO_CELL
from earling.core.time import to_seconds
from earling.corpora.files import safe_name
from earling.corpora.tiers import ROLES
from earling.formats.ctm import ctm_lines
from earling.formats.elan import write_elan
from earling.formats.textgrid import write_textgrid

Format = Literal["textgrid", "elan", "ctm", "csv"]
Parts = Sequence[tuple[Utterance, Mapping[str, Sequence[Interval]]]]
TABLE = "labels.csv"
_SUFFIXES = {"textgrid": ".TextGrid", "elan": ".eaf"}


class Output:
    """Where the tiers of some recordings go. Folders under `out` mirror those of the audio."""

    def __init__(self, utterances: Iterable[Utterance], out: Path, kind: str = "textgrid") -> None:
        if (kind := kind.lower()) not in get_args(Format):
            raise EarlingError(f"--format is one of {', '.join(get_args(Format))}, not {kind!r}")
        self.out, self.kind, self.written = out, kind, set[Path]()
        self.sources = {utterance.recording: utterance.audio for utterance in utterances}
        folders = _mirrored({path.parent for path in self.sources.values()})
        self.paths = {
            name: out / folders[path.parent] / f"{name}{_SUFFIXES[kind]}"
            for name, path in self.sources.items()
            if kind in _SUFFIXES
        }

    def files(self) -> list[Path]:
        """Those that it may replace. A tagger's own tiers are not known before they are written."""
        shared = {"csv": [TABLE], "ctm": [f"{role}.ctm" for role in sorted(ROLES)]}
        return [*self.paths.values(), *(self.out / name for name in shared.get(self.kind, ()))]

    @contextmanager
    def writing(self, staging: Path | None = None) -> Iterator[Callable[[str, list[Tier]], None]]:
        """Yields `write(recording, tiers)`. What goes to `staging` is meant to move to `out`."""
        folder = staging or self.out
        with ExitStack() as stack:

            @cache
            def opened(name: str) -> TextIO:
                self.written.add(self.out / name)
                scratch = stack.enter_context(atomic(folder / name))
                return stack.enter_context(scratch.open("w", encoding="utf-8", newline=""))

            def write(recording: str, tiers: list[Tier]) -> None:
                if self.kind == "csv":
                    _write_rows(opened(TABLE), recording, tiers)
                elif self.kind == "ctm":
                    for tier in _with_channels(tiers):
                        opened(f"{safe_name(tier.name)}.ctm").writelines(ctm_lines(recording, tier))
                else:
                    self._write_file(recording, tiers, folder)

            yield write

    def _write_file(self, recording: str, tiers: list[Tier], folder: Path) -> None:
        final, source = self.paths[recording], self.sources[recording]
        path = folder / final.relative_to(self.out)
        self.written.add(final)
        if len({tier.speaker for tier in tiers}) > 1:
            tiers = [replace(tier, name=f"{tier.speaker} - {tier.name}") for tier in tiers]
        if self.kind == "elan":
            write_elan(path, tiers, source, final.parent)
        else:
            write_textgrid(path, tiers, audio.duration(source))


def recording_tiers(parts: Parts) -> list[Tier]:
    """By speaker, with a further set wherever one speaker's utterances overlap."""
    ends: dict[str, int] = {}
    found: dict[tuple[str, str], list[Interval]] = defaultdict(list)
    for utterance, tiers in sorted(parts, key=lambda part: part[0].start):
        speaker, at = utterance.speaker, utterance.start
        while ends.get(speaker, 0) > at:
            speaker += "+"
        ends[speaker] = utterance.end
        for name, intervals in tiers.items():
            found[speaker, name] += (Interval(at + a, at + b, label) for a, b, label in intervals)
    return [Tier(name, own, speaker=speaker) for (speaker, name), own in found.items()]


def _mirrored(folders: set[Path]) -> dict[Path, Path]:
    parts = {folder: Path(os.path.abspath(folder)).parts[1:] for folder in folders}  # noqa: PTH100
    shared = len(os.path.commonprefix(list(parts.values())))  # noqa: RUF071
    return {folder: Path(*own[shared:]) for folder, own in parts.items()}


def _with_channels(tiers: list[Tier]) -> list[Tier]:
    alone = len({tier.speaker for tier in tiers}) == 1
    return [replace(tier, speaker="") for tier in tiers] if alone else tiers


def _write_rows(file: TextIO, recording: str, tiers: Sequence[Tier]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    if not file.tell():
        writer.writerow(("utterance", "speaker", "tier", "start", "end", "label"))
    for tier in tiers:
        names = [re.sub(*TO_CELL, name) for name in (recording, tier.speaker, tier.name)]
        writer.writerows(
            (*names, to_seconds(a), to_seconds(b), re.sub(*TO_CELL, label))
            for a, b, label in tier.intervals
        )
