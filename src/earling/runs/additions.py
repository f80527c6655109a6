"""Repeating a command on a corpus that has grown: only new and changed recordings are done."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from earling.core.corpus import Corpus, Utterance
from earling.core.progress import notice
from earling.core.storage import digest, file_digest, file_stamp
from earling.runs.folder import Folder
from earling.runs.tables import column_types, read_table

_PLACES, _FILES = ("corpus", "alignments"), ("lexicon", "aligner")


class Additions:
    """What is left to do in a folder that was claimed for `adding`.

    `paths` has each recording's own file, if it gets one. `inputs(recording)` is all that decides
    its result besides its audio and utterances. A recording that has left the corpus keeps its
    results, which could not be made again.
    """

    def __init__(
        self,
        folder: Folder,
        settings: Mapping[str, Any],
        corpus: Corpus,
        paths: Mapping[str, Path],
        inputs: Callable[[str], object] = lambda recording: None,
    ) -> None:
        self._folder, self._corpus = folder, corpus
        self._before = before = folder.record.recordings
        folder.require_settings(_comparable(settings, folder.path))
        utterances = defaultdict(list)
        for utterance in corpus.utterances:
            utterances[utterance.recording].append(utterance)
        self._entries = {name: _entry(own, inputs(name)) for name, own in utterances.items()}
        # A second `a.wav` renames the first, and a recording may have become unusable.
        audio = {entry["audio"] for entry in self._entries.values()}
        unusable = {os.path.realpath(entry.file) for entry in corpus.skipped} - audio
        others = {name: own for name, own in before.items() if name not in self._entries}
        self._renamed = [own for own in others.values() if own["audio"] in audio]
        self._by_audio = {own["audio"]: own for own in self._renamed}
        self.paths = {name: self._former(name, path) or path for name, path in paths.items()}
        self.kept: dict[str, Any] = {}
        if not folder.overwrite and self._shared_files_are_whole():
            self.kept = {name: before[name] for name in self._entries if self._is_done(name)}
            self.kept |= {n: o for n, o in others.items() if o["audio"] not in audio | unusable}
        if done := len(self._entries.keys() & self.kept.keys()):
            notice(
                f"Already in {folder.path}: {done:,}. Left to do: {len(self._entries) - done:,}."
            )

    @property
    def new(self) -> Corpus:
        return self._corpus.where(lambda utterance: utterance.recording not in self.kept)

    @property
    def stale(self) -> list[Path]:
        """The files of recordings that are done again, which must not pass for the new result."""
        renamed = [self._folder.path / own["file"] for own in self._renamed if own["file"]]
        return renamed + [path for name, path in self.paths.items() if name not in self.kept]

    def redo(self, recordings: Iterable[str]) -> None:
        for name in recordings:
            self.kept.pop(name, None)

    def finished(self, reasons: Mapping[str, str]) -> Corpus:
        """Note that the new are done but for these utterances. Returns old and new together."""
        new = {name: dict(own) for name, own in self._entries.items() if name not in self.kept}
        for name, entry in new.items():
            entry["skipped"] = {own: reasons[own] for own in entry["utterances"] if own in reasons}
            has_file = name in self.paths and len(entry["skipped"]) < len(entry["utterances"])
            entry["file"] = self._folder.name(self.paths[name]) if has_file else None
        self._folder.record.recordings = entries = self.kept | new
        skipped = {own: why for entry in entries.values() for own, why in entry["skipped"].items()}
        return self._corpus.skipping(skipped)

    def totals(self) -> dict[str, float]:
        """Of the finished, old and new."""
        done = [
            [seconds for name, seconds in own["utterances"].items() if name not in own["skipped"]]
            for own in self._folder.record.recordings.values()
        ]
        return {"recordings": sum(map(bool, done)), "seconds": round(sum(map(sum, done)), 2)}

    def earlier_files(self) -> dict[str, Path]:
        """Those that hold the tiers of all recordings, by the name that they should have."""
        shared = self._folder.record.shared if self.kept else {}
        return {name: self._folder.written(name) for name, types in shared.items() if not types}

    def earlier_tables(self) -> dict[str, pd.DataFrame]:
        """Without the rows of any `utterance` that is done again."""
        names = {*self.kept, *(name for own in self.kept.values() for name in own["utterances"])}
        tables = {}
        for name, types in self._folder.record.shared.items():
            if types and self.kept:
                table = read_table(self._folder.written(name), types, None)
                rows = table.utterance.isin(names) if "utterance" in table else slice(None)
                tables[Path(name).stem] = table[rows]
        return tables

    def record(self, tables: Mapping[str, pd.DataFrame], files: Iterable[str]) -> None:
        """What holds the results of many recordings, for the next command to add to."""
        shared = {f"{name}.csv": column_types(table) for name, table in tables.items()}
        self._folder.record.shared = shared | {name: {} for name in files}

    def _former(self, name: str, path: Path) -> Path | None:
        """A second talker's folder changes the layout, and an edited file must keep its place."""
        audio = self._entries[name]["audio"]
        entry = self._before.get(name) or self._by_audio.pop(audio, {})
        if entry.get("audio") != audio or not entry["file"]:
            return None
        former, home = Path(entry["file"]), self._folder.path
        if former.is_absolute() or ".." in former.parts or former.suffix != path.suffix:
            return None
        # Under its audio's stem, only its folder tells a file from a namesake's.
        if former.name == path.name or (home / former).parent == path.parent:
            return home / former
        if self._folder.is_users(entry["file"]):
            notice(f"Its recording is now {name}, so move your edited {home / former} to {path}.")
        return None

    def _is_done(self, name: str) -> bool:
        entry = self._before.get(name, {})
        if entry.get("fingerprint") != self._entries[name]["fingerprint"]:
            return False
        return not entry["file"] or (self._folder.path / entry["file"]).exists()

    def _shared_files_are_whole(self) -> bool:
        """Rows that someone has edited are no longer Earling's results."""
        for name in self._folder.record.shared if self._before else ():
            if not self._folder.unchanged(self._folder.name(path := self._folder.written(name))):
                notice(f"{path} was edited or removed, so every recording is done again.")
                return False
        return True


def joined(
    earlier: Mapping[str, pd.DataFrame], new: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Each table's earlier rows, and then its new ones."""
    tables = {**earlier, **new}
    for name in earlier.keys() & new.keys():
        if filled := [own for own in (earlier[name], new[name]) if len(own)]:
            tables[name] = pd.concat(filled, ignore_index=True)
    return tables


def _entry(utterances: list[Utterance], inputs: object) -> dict[str, Any]:
    spans = [(u.id, u.start, u.end, u.speaker, u.text, u.channel) for u in utterances]
    audio = utterances[0].audio
    return {
        "audio": (path := os.path.realpath(audio)),
        "fingerprint": digest(path, file_stamp(audio), spans, inputs),
        "utterances": {utterance.id: utterance.seconds for utterance in utterances},
    }


def _comparable(settings: Mapping[str, Any], out: Path) -> dict[str, Any]:
    """The same from any working folder, and not the same once a lexicon has been changed."""
    found = {**settings, "Earling's version": version("earling")}
    for name, value in settings.items():
        if name in _PLACES and value:
            path = Path(value).resolve()
            same_disk = path.anchor == out.resolve().anchor
            found[name] = os.path.relpath(path, out.resolve()) if same_disk else path
        elif name in _FILES and value and Path(value).is_file():
            found[name] = file_digest(Path(value))
    return found
