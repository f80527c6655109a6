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
from earling.core.storage import atomic, file_stamp
from earling.core.text import FROM_CELL, TO_CELL
from earling.core.time import to_seconds
from earling.corpora.files import name_key, safe_name
from earling.corpora.machine_labels import UNCHECKED
from earling.corpora.tiers import ROLES
from earling.corpora.user_tiers import ELAN, lanes_of, read_user_files, renamed_beside
from earling.formats.ctm import ctm_lines
from earling.formats.elan import write_elan
from earling.formats.textgrid import write_textgrid

Format = Literal["textgrid", "elan", "ctm", "csv"]
Parts = Sequence[tuple[Utterance, Mapping[str, Sequence[Interval]]]]
TABLE = "labels.csv"
_SUFFIXES = {"textgrid": ".TextGrid", "elan": ELAN}


class Output:
    """Where the tiers of some recordings go. Folders under `out` mirror those of the audio."""

    def __init__(
        self,
        utterances: Iterable[Utterance],
        out: Path,
        kind: str = "textgrid",
        user_files: Mapping[str, Sequence[Path]] | None = None,
        encoding: str | None = None,
    ) -> None:
        """Each recording's TextGrid or ELAN file also gets the tiers of its `user_files`."""
        if (kind := kind.lower()) not in get_args(Format):
            raise EarlingError(f"--format is one of {', '.join(get_args(Format))}, not {kind!r}")
        self.out, self.kind, self.shared = out, kind, list[str]()
        self.sources = {utterance.recording: utterance.audio for utterance in utterances}
        self._user_files, self._encoding = user_files or {}, encoding
        folders = _mirrored({path.parent for path in self.sources.values()})
        self.paths = {
            name: out / folders[path.parent] / f"{name}{_SUFFIXES[kind]}"
            for name, path in self.sources.items()
            if kind in _SUFFIXES
        }

    def shared_paths(self) -> list[Path]:
        """Those that it may replace. A tagger's own tiers are not known before they are written."""
        tiers = (role + mark for role in sorted(ROLES) for mark in ("", UNCHECKED))
        shared = {"csv": [TABLE], "ctm": [f"{tier}.ctm" for tier in tiers]}
        return [self.out / name for name in shared.get(self.kind, ())]

    def user_stamps(self, recording: str) -> list[tuple[int, int]]:
        """These change when the tiers that it copies do."""
        return list(map(file_stamp, self._copied(recording)))

    @contextmanager
    def writing(
        self,
        staging: Path | None = None,
        earlier: Mapping[str, Path] | None = None,
        kept: Iterable[str] = (),
    ) -> Iterator[Callable[[str, list[Tier]], None]]:
        """Yields `write(recording, tiers)`. What goes to `staging` is meant to move to `out`.

        CTM and CSV files start with what the `earlier` ones hold of the `kept` recordings.
        """
        folder, keys = staging or self.out, set(map(name_key, kept))
        with ExitStack() as stack:

            @cache
            def opened(name: str) -> TextIO:
                self.shared.append(name)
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

            for name, path in (earlier or {}).items():
                _copy_rows(path, opened(safe_name(name)), keys)
            yield write

    def _copied(self, recording: str) -> list[Path]:
        """Not what Earling itself wrote beside the audio."""
        if recording not in self.paths:
            return []
        own = self.paths[recording]
        return [file for file in self._user_files.get(recording, ()) if file != own.resolve()]

    def _write_file(self, recording: str, tiers: list[Tier], folder: Path) -> None:
        final, source = self.paths[recording], self.sources[recording]
        path = folder / final.relative_to(self.out)
        if len({tier.speaker for tier in tiers}) > 1:
            tiers = [replace(tier, name=f"{tier.speaker} - {tier.name}") for tier in tiers]
        users = read_user_files(self._copied(recording), self._encoding)
        base = next((f for f in users if self.kind == "elan" and f.suffix.lower() == ELAN), None)
        users = renamed_beside(tiers, users, base)
        names = [tier.name for tier in users.pop(base)] if base else []
        copies = [lane for own in users.values() for tier in own for lane in lanes_of(tier)]
        if self.kind == "elan":
            write_elan(path, tiers + copies, source, final.parent, base, names)
        else:
            ends = (tier.intervals[-1].end for tier in copies if tier.intervals)
            write_textgrid(path, tiers + copies, max([audio.duration(source), *ends]))


def _copy_rows(source: Path, target: TextIO, keys: set[str]) -> None:
    with source.open(encoding="utf-8", newline="") as file:
        if source.suffix == ".ctm":
            target.writelines(line for line in file if name_key(line.split(" ")[0]) in keys)
        else:
            target.write(next(file))
            rows = (r for r in csv.reader(file) if name_key(re.sub(*FROM_CELL, r[0])) in keys)
            csv.writer(target, lineterminator="\n").writerows(rows)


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
