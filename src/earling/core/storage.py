"""Files on disk: atomic writes, room for them, and where the cache lives."""

import errno
import hashlib
import io
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs
import soundfile

from earling.core.errors import EarlingError

StrPath = str | os.PathLike[str]
SCRATCH = re.compile(r"\.[0-9a-f]{32}\.partial")
MOVE_CACHE = "Make room, or move the cache with --cache."
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PAUSES = (0.01, 0.1, 0.5, 1, 2)  # in seconds, between tries at a file that is in use


def scratch_name(path: Path) -> Path:
    """A hidden, unused name beside `path`, from which a rename is atomic."""
    return path.with_name(f".{uuid.uuid4().hex}.partial")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Says which disk is full, as the system's error does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL:
            raise
        raise EarlingError(
            f"No room to write {path} ({error.strerror}). Make room there, and run the command "
            "again. `earling cache` shows what the cache takes."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path to write to. It becomes `path` only once the block has ended well."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = scratch_name(path)
        try:
            yield scratch
            move(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Windows refuses while anything has either open, such as a virus scanner or another reader."""
    for pause in _PAUSES:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_array(path: Path, array: np.ndarray) -> None:
    """As `.npy`."""
    _write_from_memory(path, lambda file: np.save(file, array))


def write_wav(path: Path, samples: np.ndarray, rate: int) -> None:
    _write_from_memory(path, lambda file: soundfile.write(file, samples, rate, format="WAV"))


def _write_from_memory(path: Path, save: Callable[[io.BytesIO], None]) -> None:
    """Left to write a file themselves, NumPy and libsndfile lose the cause of a failure."""
    save(buffer := io.BytesIO())
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def check_room(folder: Path, needed: float, what: str, advice: str = MOVE_CACHE) -> None:
    """Refuse, before long work, a folder that cannot take `needed` bytes of `what`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (probe := scratch_name(folder / "probe")).touch()
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise EarlingError(f"Cannot write to {folder} ({error.strerror}). {advice}") from error
    if needed > (free := shutil.disk_usage(folder).free):
        raise EarlingError(
            f"{what} would take {size_text(needed)} in {folder}, which has {size_text(free)} "
            f"free. {advice}"
        )


def size_text(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"


def cache_folder(cache: StrPath | None, part: str) -> Path:
    """One part of the cache: under `cache`, else `$EARLING_CACHE`, else the user's cache folder."""
    root = cache or os.environ.get("EARLING_CACHE") or platformdirs.user_cache_path("earling")
    return Path(root) / part


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def file_stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does, and costs no reading."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def digest(*parts: object) -> str:
    """A cache key or fingerprint of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def source_digest(*patterns: str) -> str:
    """Of these files of the package. In a cache key, it keeps changed code from stale results."""
    package = Path(__file__).parents[1]
    return digest(sorted(file_digest(file) for own in patterns for file in package.glob(own)))
