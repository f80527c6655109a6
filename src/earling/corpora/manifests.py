"""Finding a corpus's manifests, and the audio that they name."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from earling.core import audio
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.corpora.files import File, name_key, named_file, recording_key
from earling.corpora.split_names import foremost, named_split
from earling.corpora.transcripts import is_transcript_list
from earling.formats import kaldi, lhotse
from earling.formats.entries import Entry

TABLES = (".csv", ".tsv", ".xlsx")
FOLDERS_UP = 3  # Kaldi and lhotse count paths from the recipe, two or three above the manifest
_TABBED_HEADER = re.compile(rb"(?i)\b(file ?(name)?|path)\t|\t(file ?(name)?|path)\b")

Content = TypeVar("Content")


def is_lhotse(file: File) -> bool:
    return file.suffix in lhotse.SUFFIXES and bool(lhotse.NAME.fullmatch(file.name))


def found_entries(files: Sequence[File], encoding: str | None = None) -> list[Entry]:
    """Those of Kaldi's folders, or else of lhotse's manifests, or else of tables at the top."""
    scps = [file for file in files if file.name == kaldi.RECORDINGS]
    entries = [entry for file in scps for entry in kaldi.read_data_folder(file.path, encoding)]
    entries = entries or lhotse.read_manifests(
        [file.path for file in files if is_lhotse(file)], encoding
    )
    return entries or _in_tables(files, encoding, needs_text=True)


def described_recordings(files: Sequence[File], encoding: str | None) -> dict[File, Entry]:
    """What tables that are no manifest say of whole recordings."""
    entries = [
        entry._replace(split=split)
        for entry in _in_tables(files, encoding, needs_text=False)
        if (split := named_split([entry.split]) or named_split([entry.manifest.stem]))
        or entry.speaker
        or entry.text
    ]
    if not entries:
        return {}
    finder, rows = Finder(files, entries), defaultdict(list)
    for entry in entries:
        if file := finder.find(entry):
            rows[file].append(entry)
    return {
        file: own[0]._replace(
            speaker=speakers.pop() if len(speakers := {e.speaker for e in own} - {""}) == 1 else "",
            split=foremost(entry.split for entry in own),
            text=own[0].text if len(own) == 1 else "",
        )
        for file, own in rows.items()
    }


def _in_tables(files: Sequence[File], encoding: str | None, needs_text: bool) -> list[Entry]:
    """Those at the top, or in a split's folder."""
    entries: list[Entry] = []
    stems = {file.stem for file in files if file.suffix in audio.SUFFIXES}
    for file in files:
        at_top = all(named_split([name]) for name in file.place)
        if at_top and (file.suffix in TABLES or (file.stem not in stems and _is_tabbed(file))):
            from earling.formats import manifest  # pandas is slow to load

            read = manifest.read_manifest if needs_text else manifest.read_speaker_table
            entries += if_that_table(partial(read, encoding=encoding), file.path) or ()
    return entries


def _is_tabbed(file: File) -> bool:
    """Excel's "Unicode Text" and "Tab delimited Text" are tables named `.txt`."""
    if file.suffix != ".txt" or is_transcript_list(file):
        return False
    with file.path.open("rb") as opened:
        return bool(_TABBED_HEADER.search(opened.read(1000).replace(b"\0", b"")))


def given_entries(file: File, files: Sequence[File], encoding: str | None = None) -> list[Entry]:
    """Those of one manifest. lhotse's supervisions take their recordings from those beside it."""
    if file.name == kaldi.RECORDINGS:
        return kaldi.read_data_folder(file.path, encoding)
    if file.suffix in lhotse.SUFFIXES:
        beside = (f for f in files if not f.place and is_lhotse(f) and "recordings" in f.name)
        needed = [f.path for f in beside if "supervisions" in file.name]
        return lhotse.read_manifests([*needed, file.path], encoding)
    if file.suffix in (*TABLES, ".txt"):
        from earling.formats.manifest import read_manifest  # pandas is slow to load

        return read_manifest(file.path, needs_text=False, encoding=encoding)
    raise EarlingError(f"{file.path} is not a folder, a manifest or a .tgz archive")


def if_that_table(read: Callable[[Path], Content], path: Path) -> Content | None:
    """A table that the user has not named may be about something else, and must not stop them."""
    from earling.formats import tables

    try:
        return read(path)
    except tables.RowError:
        raise
    except tables.ColumnsError:
        pass
    except EarlingError as error:
        notice(f"Ignored: {error}")
    return None


def manifest_split(manifest: Path, root: Path) -> str:
    """As in `data/train_clean/wav.scp` and `cuts_dev.jsonl.gz`."""
    return named_split(Path(os.path.relpath(manifest, root)).parts)


class Finder:
    """The files that manifests name, also where a corpus has moved since they were written."""

    def __init__(self, files: Sequence[File], entries: Iterable[Entry]) -> None:
        recordings = [file for file in files if file.suffix in audio.SUFFIXES]
        self._known = {os.path.abspath(file.path): file for file in recordings}  # noqa: PTH100
        self._named: dict[str, list[File]] = defaultdict(list)
        for file in recordings:
            self._named[name_key(file.stem)].append(file)
        self._listed: dict[str, set[str]] = defaultdict(set)
        for entry in entries:
            self._listed[_stem_and_folder(entry.audio)[0]].add(entry.audio)

    def find(self, entry: Entry) -> File | None:
        path = entry.audio.replace("\\", "/")
        for full in _readings(path, entry.manifest):
            if full in self._known:
                return self._known[full]
            if os.path.isfile(full):  # noqa: PTH113
                outside = Path(full)
                return named_file(outside.parent, outside.parent.parts[1:], outside.name)
        stem, folder = _stem_and_folder(path)
        files = self._named.get(stem, [])
        if len(files) > 1 or len(self._listed[stem]) > 1:  # another talker's would be wrong
            files = [file for file in files if file.folder.name == folder]
        return files[0] if len(files) == 1 else None


def _readings(path: str, manifest: Path) -> Iterator[str]:
    for up in range(1, FOLDERS_UP + 2):
        yield os.path.abspath(os.path.join(manifest, *[os.pardir] * up, path))  # noqa: PTH100, PTH118


def _stem_and_folder(path: str) -> tuple[str, str]:
    *_, folder, name = ["", *path.replace("\\", "/").split("/")]
    return recording_key(name), folder
