"""A Run's folder: one command at a time, and contents that change all at once or not at all.

New files gather in a hidden folder. One rename, to `.saving`, makes them the Run. Whoever comes
next finishes moving them into place, so a kill at any point leaves the old Run or the new.
"""

import inspect
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import ParamSpec, TypeVar

import filelock

from earling.core.errors import EarlingError
from earling.core.storage import SCRATCH, StrPath, check_room, move, scratch_name, writing

MANIFEST = "run.json"
LOCK, SAVING, OBSOLETE = ".earling.lock", ".saving", ".obsolete"
LEAST_ROOM = 5_000_000  # bytes, for the smallest Run and its report
ELSEWHERE = "Choose another --out."

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def check_destination(out: StrPath, overwrite: bool) -> Path:
    """Refuse a folder that saving would harm, that is in use, or that cannot be written."""
    with claim(out, overwrite) as folder:
        return folder


@contextmanager
def claim(out: StrPath, overwrite: bool) -> Iterator[Path]:
    """Check the folder, and keep other commands out of it. Enter it before long work.

    It may be nested. Hidden entries are left alone, and a new folder that stays empty is removed.
    """
    folder = Path(out)
    not_ours = f"{folder} exists and is not a Run. Choose a new or empty folder."
    if folder.is_file():
        raise EarlingError(not_ours)
    made = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    try:
        if folder.resolve() not in _held.get():
            check_room(folder, LEAST_ROOM, "A Run", ELSEWHERE)
        with _locked(folder):
            _move_in(folder)
            if not (folder / MANIFEST).exists():
                if any(not entry.name.startswith(".") for entry in folder.iterdir()):
                    raise EarlingError(not_ours)
            elif not overwrite:
                raise EarlingError(
                    f"{folder} already holds a Run. Choose another --out, or pass --overwrite."
                )
            _sweep(folder)
            yield folder
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()


def claims_out(workflow: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Runs a function that has the parameters `out` and `overwrite` under their `claim`."""
    signature = inspect.signature(workflow)

    @wraps(workflow)
    def claiming(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        given = signature.bind(*args, **kwargs).arguments
        with claim(given["out"], given.get("overwrite", False)):
            return workflow(*args, **kwargs)

    return claiming


@contextmanager
def replacing(folder: Path, obsolete: Iterable[Path]) -> Iterator[Path]:
    """Yields an empty folder, whose files then join a claimed `folder` as the `obsolete` leave."""
    staging = scratch_name(folder / MANIFEST)
    try:
        with writing(folder):
            staging.mkdir()
            yield staging
            names = [path.relative_to(folder).as_posix() for path in obsolete]
            (staging / OBSOLETE).write_text(json.dumps(names), "utf-8")
            move(staging, folder / SAVING)
            _move_in(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def finish_saving(folder: Path) -> None:
    """Complete a save that a kill cut short. Call it before reading."""
    if (folder / SAVING / MANIFEST).exists():
        with _locked(folder):
            _move_in(folder)


def _move_in(folder: Path) -> None:
    """Any step may be repeated. The manifest leaves first and comes last."""
    ready = folder / SAVING
    if (ready / MANIFEST).exists():
        (folder / MANIFEST).unlink(missing_ok=True)
        if (ready / OBSOLETE).exists():
            for name in json.loads((ready / OBSOLETE).read_bytes()):
                # A Run may come from someone else, and must not reach out of its folder.
                if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
                    (folder / name).unlink(missing_ok=True)
            (ready / OBSOLETE).unlink()
        files = [path for path in ready.rglob("*") if path.is_file()]
        for file in sorted(files, key=lambda path: path == ready / MANIFEST):
            target = folder / file.relative_to(ready)
            target.parent.mkdir(parents=True, exist_ok=True)
            move(file, target)
    shutil.rmtree(ready, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Remove what killed commands were writing."""
    for entry in folder.iterdir():
        if SCRATCH.fullmatch(entry.name):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    if (key := folder.resolve()) in _held.get():
        yield
        return
    lock = filelock.FileLock(key / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise EarlingError(
            f"Another command is writing to {folder}. Wait for it, or choose another folder."
        ) from error
    except (NotImplementedError, OSError):
        pass  # some clusters' file systems have no locks, and must still take a Run
    token = _held.set(_held.get() | {key})
    try:
        yield
    finally:
        _held.reset(token)
        with suppress(OSError):  # Windows refuses, and there the release removes it
            (key / LOCK).unlink()
        lock.release()
