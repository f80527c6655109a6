"""Large files over HTTP. A download that breaks goes on from where it stopped."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from earling.core.errors import EarlingError
from earling.core.progress import notice, progress
from earling.core.storage import writing

PAUSES = (1, 3, 10)  # seconds before each further try that brings nothing new
TIMEOUT = 60
_BLOCK = 1 << 20


class Archive(NamedTuple):
    name: str
    size: int
    md5: str


def download(url: str, archive: Archive, path: Path) -> None:
    """Completes `path`. What is there stays for the next try, unless it turns out wrong."""
    path.touch()
    pauses, most = iter(PAUSES), path.stat().st_size
    with progress(f"Downloading {archive.name}", archive.size) as advance:
        advance(most)
        while most < archive.size:
            try:
                _receive(url, archive, path, advance)
                cause = "the connection closed"
            except urllib.error.HTTPError as error:
                if error.code < http.HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise EarlingError(f"{url} answers {error}; try another --mirror") from error
                cause = str(error)
            except (OSError, http.client.HTTPException) as error:
                cause = str(getattr(error, "reason", error))
            if (size := path.stat().st_size) > most:
                pauses, most = iter(PAUSES), size
            elif (pause := next(pauses, None)) is None:
                raise EarlingError(
                    f"Cannot download {url} ({cause}). Run the command again to go on from "
                    f"{size / archive.size:.0%}, or try another --mirror."
                )
            else:
                time.sleep(pause)
    if not is_whole(path, archive):
        path.unlink()
        raise EarlingError(f"{url} came damaged, by its checksum. Run the command again.")


def is_whole(path: Path, archive: Archive) -> bool:
    if path.stat().st_size != archive.size:
        return False
    notice(f"Checking {archive.name}")
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return md5.hexdigest() == archive.md5


def _receive(url: str, archive: Archive, path: Path, advance: Callable[[float], None]) -> None:
    have = path.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"})
    with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
        start = have if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
        # A login page must not take the place of hours of downloading.
        if response.headers.get("Content-Length") not in (None, str(archive.size - start)):
            raise EarlingError(f"{url} is not the size of {archive.name}; try another --mirror")
        with writing(path), path.open("r+b") as file:
            file.seek(start)
            while block := response.read1(min(_BLOCK, archive.size - file.tell())):
                file.write(block)
                advance(max(0, min(len(block), file.tell() - have)))
