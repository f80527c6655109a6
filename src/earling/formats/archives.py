"""Gzipped tar archives, and those inside them. Nothing lands outside the folder that is given."""

import gzip
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import IO

from earling.core.errors import EarlingError
from earling.core.storage import writing

SUFFIXES = (".tgz", ".tar.gz")
GROWTH = 1.5  # of speech as it is unpacked
_BLOCK = 1 << 20


def unpack(archive: Path, folder: Path, advance: Callable[[float], None]) -> None:
    """Makes only plain files and folders: a link becomes a copy. `advance` takes bytes read."""
    with archive.open("rb") as file, writing(folder):
        done = 0

        def moved() -> None:
            nonlocal done
            advance(file.tell() - done)
            done = file.tell()

        try:
            _extract(file, folder, moved, nested=False)
        except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
            raise EarlingError(f"Cannot unpack {archive}: {error}. Download it again.") from error


def _extract(packed: IO[bytes], folder: Path, moved: Callable[[], None], nested: bool) -> None:
    links = []
    with gzip.open(packed) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            if posixpath.basename(member.name).startswith("._"):  # macOS's litter
                continue
            target = _inside(folder, member.name)
            if member.issym() or member.islnk():
                home = posixpath.dirname(member.name) if member.issym() else ""
                links.append((_inside(folder, posixpath.join(home, member.linkname)), target))
            elif member.isfile() and (content := tar.extractfile(member)):
                if not nested and member.name.lower().endswith(SUFFIXES):
                    _extract(content, target.parent, moved, nested=True)
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file, _BLOCK)
                moved()
        while stream.read(_BLOCK):  # gzip checks its CRC only at the very end
            pass
    for source, target in links:
        if source.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


def _inside(folder: Path, name: str) -> Path:
    """Judged as Windows would, which takes both slashes and has drives."""
    path = PureWindowsPath(posixpath.normpath(name))
    if path.anchor or any(not part.strip(". ") or ":" in part for part in path.parts):
        raise ValueError(f"{name!r} would lie outside the folder")
    return folder.joinpath(*path.parts)
