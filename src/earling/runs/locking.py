"""One command at a time in a folder, whose contents change all at once or not at all.

New files gather in a hidden folder. One rename, to `.saving`, commits them. Whoever comes next
finishes moving them into place, so a kill at any point leaves the old files or the new.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from earling.core.errors import EarlingError
from earling.core.storage import SCRATCH, move

MANIFEST = "run.json"
LOCK, SAVING, OBSOLETE = ".earling.lock", ".saving", ".obsolete"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    lock = filelock.FileLock(file := folder.resolve() / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise EarlingError(
            f"Another command is writing to {folder}. Wait for it, or choose another folder."
        ) from error
    except (NotImplementedError, OSError):
        pass  # some clusters' file systems have no locks, and must still take a Run
    try:
        _move_in(folder)
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            file.unlink()
        lock.release()


def commit(staging: Path, obsolete: Iterable[str]) -> None:
    """The files of `staging` join the locked folder around it, as the `obsolete` leave."""
    folder = staging.parent
    for own in {path.parent for path in files_in(staging)}:
        for parent in (own.relative_to(staging), *own.relative_to(staging).parents):
            if (folder / parent).is_file():
                raise EarlingError(f"{folder / parent} is a file where a folder goes. Rename it.")
    (staging / OBSOLETE).write_text(json.dumps(sorted(obsolete)), "utf-8")
    move(staging, folder / SAVING)
    _move_in(folder)


def finish_saving(folder: Path) -> None:
    """Complete a save that a kill cut short. Call it before reading."""
    if (folder / SAVING / MANIFEST).exists():
        with locked(folder):
            pass


def sweep(folder: Path) -> None:
    """Remove what killed commands were writing."""
    for entry in folder.iterdir():
        if SCRATCH.fullmatch(entry.name):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _move_in(folder: Path) -> None:
    try:
        _move_files(folder)
    except PermissionError as error:  # on Windows, most often a table that is open in Excel
        raise EarlingError(
            f"Cannot replace {error.filename2 or error.filename}, which is open in another program "
            f"or read-only. The new results wait in {folder / SAVING}. Close the file, and the "
            "next command on this folder moves them in."
        ) from error


def _move_files(folder: Path) -> None:
    """Any step may be repeated. A Run's manifest leaves first and comes last."""
    ready = folder / SAVING
    if (ready / MANIFEST).exists():
        (folder / MANIFEST).unlink(missing_ok=True)
    if (ready / OBSOLETE).exists():
        for name in json.loads((ready / OBSOLETE).read_bytes()):
            # A Run may come from someone else, and must not reach out of its folder.
            if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
                (folder / name).unlink(missing_ok=True)
                with suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (folder / parent).rmdir()
        (ready / OBSOLETE).unlink()
    for file in sorted(files_in(ready), key=lambda path: path == ready / MANIFEST):
        target = folder / file.relative_to(ready)
        target.parent.mkdir(parents=True, exist_ok=True)
        move(file, target)
    shutil.rmtree(ready, ignore_errors=True)
