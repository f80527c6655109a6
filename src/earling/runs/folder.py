"""Where commands write. Only a file that Earling wrote, and that is unchanged, is ever replaced.

A hidden record holds the digest of each file written. Any other file is the user's, and stays.
"""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import (
    StrPath,
    atomic,
    check_room,
    file_digest,
    scratch_name,
    write_text,
    writing,
)
from earling.runs.locking import MANIFEST, commit, files_in, locked, sweep

RUN, REPORT, FIGURES = "run", "report.html", "figures"
LEAST_ROOM = 5_000_000  # bytes, for the smallest Run and its report
ELSEWHERE = "Choose another --out."
# What a command writes last. In a folder with no record, a file saved since has been edited.
_LAST = {RUN: MANIFEST, "align": "fit.csv"}
# A second TextGrid or array beside the user's would be read as that of another recording.
_WRITTEN_BESIDE = (".csv", ".ctm", ".html", ".svg", ".pdf")
_TAGGER, _WEIGHTS = "tagger.json", ".safetensors"
_MOST_NAMED = 50
_LITTER = ("desktop.ini", "thumbs.db")  # hidden on Windows, where cloud drives add them


@dataclass
class Record:
    files: dict[str, str] = field(default_factory=dict)  # digests, by path within the folder
    settings: dict[str, Any] = field(default_factory=dict)  # of a command that can add recordings
    recordings: dict[str, Any] = field(default_factory=dict)  # what it knows of each finished one
    shared: dict[str, Any] = field(default_factory=dict)  # files that hold all recordings' results
    unrecorded_until: int = 0  # files no newer are probably Earling's, from before the record
    drawn_until: int = 0  # the same for a report and its figures, which came later


class Folder:
    """A folder that this command has claimed."""

    def __init__(self, path: Path, overwrite: bool = False, kind: str = RUN) -> None:
        self.path, self.overwrite, self._file = path, overwrite, f".earling-{kind}.json"
        last = _modified(path / _LAST[kind]) if kind in _LAST else 0
        try:
            self.record = Record(**json.loads((path / self._file).read_bytes()))
        except (OSError, ValueError, TypeError):
            self.record = Record(unrecorded_until=last, drawn_until=_modified(path / REPORT))
        # Whoever empties a folder leaves the hidden record behind.
        self.used = bool(last) or any((path / name).exists() for name in self.record.files)

    def name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def unchanged(self, name: str) -> bool:
        path, known = self.path / name, self.record.files.get(name)
        return bool(known) and _is_plain(path) and file_digest(path) == known

    def edited(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.record.files and not self.unchanged(name)]

    def written(self, name: str) -> Path:
        """Where Earling's version of this file is: there, or beside the user's."""
        names = takewhile(lambda own: own == name or (self.path / own).exists(), _versions(name))
        return self.path / next((own for own in names if own in self.record.files), name)

    def free_name(self, name: str) -> str:
        """`name`, or where the user's file has that, `NAME.new.EXT`."""
        return next(own for own in _versions(name) if not self.is_users(own))

    def require_settings(self, settings: Mapping[str, Any]) -> None:
        """Recordings are added only to what was made with the same settings."""
        settings, before = json.loads(json.dumps(settings, default=str)), self.record.settings
        if self.used and not self.overwrite and settings != before:
            changed = [name for name in settings | before if before.get(name) != settings.get(name)]
            raise EarlingError(
                f"{self.path} holds results made with other settings ({', '.join(changed)}). "
                "Choose another --out, or pass --overwrite."
            )
        self.record.settings = settings

    @contextmanager
    def replacing(self, stale: Iterable[Path] = ()) -> Iterator[Path]:
        """Yields an empty folder, whose files all join this one once the block has ended well.

        Earling's files that are `stale`, or in a `stale` folder, go even if nothing replaces them.
        """
        staging = scratch_name(self.path / MANIFEST)
        try:
            with writing(self.path):
                staging.mkdir()
                yield staging
                self._commit(staging, {self.name(path) for path in stale})
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _commit(self, staging: Path, stale: set[str]) -> None:
        new = {p.relative_to(staging).as_posix(): file_digest(p) for p in files_in(staging)}
        old = {*new, *stale}
        old |= {name for name in self.record.files if _within(name, old)}
        old = {name for name in old if name in new or not (self.path / name).is_dir()}
        files = {name: own for name, own in self.record.files.items() if name not in old}
        obsolete, kept, backed_up = self._sorted(old, new, staging)
        lines = []
        for name in sorted(kept):
            lines.append(str(self.path / name))
            if name in new and name.endswith(_WRITTEN_BESIDE):
                beside = self.free_name(name)
                (staging / name).rename(staging / beside)
                new[beside] = new.pop(name)
            elif new.pop(name, None):
                (staging / name).unlink()
            if (beside := self.free_name(name)) in new:
                lines[-1] += f" (the new version is {PurePosixPath(beside).name})"
        backup = next(own for n in count(1) if not (self.path / (own := f"backup-{n}")).exists())
        for name in backed_up:
            # Under another suffix, so that a reader of alignments does not find two of each.
            usable = self._unit(name, staging) not in ("", MANIFEST)
            copy = staging / backup / (name if usable else f"{name}.bak")
            copy.parent.mkdir(parents=True, exist_ok=True)
            try:
                copy.hardlink_to(self.path / name)
            except OSError:  # some file systems have no links
                shutil.copy2(self.path / name, copy)
        self.record.files = dict(sorted((files | new).items()))
        write_text(staging / self._file, json.dumps(vars(self.record)))
        commit(staging, (obsolete | backed_up) - set(new))
        if lines:
            notice(f"Kept, as edited or not written by Earling:\n{_listed(lines)}")
        if backed_up:
            notice(
                f"Moved to {self.path / backup}, since they may hold your edits:\n"
                + _listed(sorted(backed_up))
            )

    def _sorted(
        self, names: set[str], new: Mapping[str, str], staging: Path
    ) -> tuple[set[str], set[str], set[str]]:
        """Of the files that exist: those that may go, those that stay, and those to back up."""
        there = {name for name in names if _exists(self.path / name)}
        obsolete = {
            name
            for name in there
            if self.unchanged(name)
            or (
                name in new
                and _is_plain(path := self.path / name)
                and file_digest(path) == new[name]
            )
        }
        kept = {name for name in there - obsolete if self.is_users(name)}
        backed_up = there - obsolete - kept
        # An edited description with new weights would be a tagger that nobody trained.
        for unit in {self._unit(name, staging) for name in there - obsolete} - {""}:
            members = {name for name in there if self._unit(name, staging) == unit}
            obsolete, kept, backed_up = obsolete - members, kept - members, backed_up - members
            (backed_up if members & set(new) else kept).update(members)
        return obsolete, kept, backed_up

    def _unit(self, name: str, staging: Path) -> str:
        """The tagger or Run whose files go together, and can have no other names."""
        for parent in PurePosixPath(name).parents[:-1]:
            marks = (
                root / parent / own for root in (self.path, staging) for own in (_TAGGER, MANIFEST)
            )
            if any(mark.exists() for mark in marks):
                return str(parent)
        if name == _TAGGER or name.endswith(_WEIGHTS):
            return _TAGGER
        return name if name == MANIFEST else ""

    def is_users(self, name: str) -> bool:
        if not _is_plain(path := self.path / name):
            return _exists(path)
        if name in self.record.files:
            return not self.unchanged(name)
        drawn = _within(name, {REPORT, FIGURES})
        return _modified(path) > (
            self.record.drawn_until if drawn else self.record.unrecorded_until
        )


@contextmanager
def claim(
    out: StrPath, overwrite: bool = False, kind: str = RUN, *, adding: bool = False
) -> Iterator[Folder]:
    """Check the folder, and keep other commands out of it. Enter it once, before long work.

    A Run needs a folder of its own. A command that writes plain files gives its name as `kind`,
    and may share one. One that is `adding` goes on to call `require_settings`.
    """
    path = Path(out)
    not_ours = f"{path} exists and is not a Run. Choose a new or empty folder."
    if path.is_file():
        raise EarlingError(not_ours if kind == RUN else f"{path} is a file. --out names a folder.")
    with _made(path):
        check_room(path, LEAST_ROOM, "The results", ELSEWHERE)
        with locked(path):
            if kind == RUN and not (path / MANIFEST).exists() and _holds_files(path):
                raise EarlingError(not_ours)
            folder = Folder(path, overwrite, kind)
            if folder.used and not overwrite and not (adding and folder.record.settings):
                held = "a Run" if kind == RUN else f"the results of `earling {kind}`"
                raise EarlingError(
                    f"{path} already holds {held}. Choose another --out, or pass --overwrite."
                )
            if not (adding and folder.used):
                folder.record = replace(folder.record, settings={}, recordings={}, shared={})
            sweep(path)
            yield folder


@contextmanager
def claim_file(out: StrPath, overwrite: bool = False) -> Iterator[Path]:
    """Check one file's name before long work. Yields the path to write, which becomes `out`."""
    path = Path(out)
    record = path.with_name(f".{path.name}.earling")

    def old_digests() -> list[str]:
        if not _exists(path):
            return []
        known = record.read_text("utf-8", "replace").split() if record.is_file() else []
        if not _is_plain(path) or (found := file_digest(path)) not in known:
            raise EarlingError(
                f"{path} exists, and was edited or not written by Earling, so not even "
                "--overwrite replaces it. Choose another name, or move it away."
            )
        if not overwrite:
            raise EarlingError(f"{path} exists. Choose another name, or pass --overwrite.")
        return [found]

    old_digests()
    with _made(path.parent):
        check_room(path.parent, 0, path.name, "Choose another name.")
        with atomic(path) as scratch:
            yield scratch
            # Both digests, so that a kill before the rename leaves a file that is still known.
            write_text(record, "\n".join([*old_digests(), file_digest(scratch)]))


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """New folders that stay empty are removed again."""
    made = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    try:
        yield
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()


def _holds_files(folder: Path) -> bool:
    return any(path.name.lower() not in _LITTER for path in folder.glob("[!.]*"))


def _versions(name: str) -> Iterator[str]:
    path = PurePosixPath(name)
    return (str(path.with_stem(path.stem + ".new" * times)) for times in count())


def _within(name: str, stale: set[str]) -> bool:
    """Earling's version beside an edited file is as stale as that file."""
    path = PurePosixPath(name)
    while path.suffix in _WRITTEN_BESIDE and path.stem.endswith(".new"):
        path = path.with_stem(path.stem.removesuffix(".new"))
    return any(str(own) in stale for own in (path, *path.parents))


def _modified(path: Path) -> int:
    """Above 0 for any file, even one whose archive held no times."""
    return max(path.stat().st_mtime_ns, 1) if path.is_file() else 0


def _exists(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_NAMED:,} more"] * (len(lines) > _MOST_NAMED)
    return "\n".join(f"  {line}" for line in lines[:_MOST_NAMED] + more)
