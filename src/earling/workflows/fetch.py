"""`earling fetch`."""

import shutil
from pathlib import Path

from filelock import FileLock

from earling.core.errors import EarlingError
from earling.core.progress import progress
from earling.core.storage import StrPath, check_room, move
from earling.corpora.download import Archive, download, is_whole
from earling.formats.archives import GROWTH, unpack

OPENSLR = "https://www.openslr.org/resources"
# The sizes are those that Kaldi's recipe checks, and the checksums those that PaddleSpeech's does.
CORPORA = {
    "aishell1": (
        "33",
        [
            Archive("resource_aishell.tgz", 1_246_920, "957d480a0fcac85fc18e550756f624e5"),
            Archive("data_aishell.tgz", 15_582_913_665, "2f494334227864a8a8fec932999db9d8"),
        ],
    ),
}


def fetch(name: str, out: StrPath | None = None, *, mirror: str = OPENSLR) -> Path:
    """Download a public corpus, check it and unpack it in `out`, by default a folder of its name.

    Called again, it goes on from where it stopped. It returns the folder, to use as a corpus.
    """
    if name not in CORPORA:
        raise EarlingError(f"Earling cannot fetch {name!r}, only {', '.join(CORPORA)}")
    if not mirror.startswith(("https://", "http://")):
        raise EarlingError(f"--mirror is an address such as {OPENSLR}, not {mirror!r}")
    folder, (number, archives) = Path(out or name), CORPORA[name]
    check_room(folder, 0, name, "Choose another --out.")
    with FileLock(folder / ".lock"):  # a second command waits, and then finds the work done
        wanted = [archive for archive in archives if not _home(folder, archive).is_dir()]
        for archive in wanted:
            shutil.rmtree(_staging(folder, archive), ignore_errors=True)
        check_room(folder, sum(_needed(folder, a) for a in wanted), name, "Choose another --out.")
        for archive in wanted:
            file, partial = folder / archive.name, _partial(folder, archive)
            if not file.is_file():
                download(f"{mirror.rstrip('/')}/{number}/{archive.name}", archive, file := partial)
            elif not is_whole(file, archive):
                raise EarlingError(
                    f"{file} is damaged or unfinished; remove it, and run this again"
                )
            _unpack(file, archive, folder)
            partial.unlink(missing_ok=True)
    return folder


def _unpack(file: Path, archive: Archive, folder: Path) -> None:
    """Its folder appears only when it is whole."""
    staging, home = _staging(folder, archive), _home(folder, archive)
    try:
        with progress(f"Unpacking {archive.name}", archive.size) as advance:
            unpack(file, staging, advance)
        move(staging / home.name, home)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _needed(folder: Path, archive: Archive) -> float:
    files = (folder / archive.name, _partial(folder, archive))
    have = max((file.stat().st_size for file in files if file.is_file()), default=0)
    return (1 + GROWTH) * archive.size - have


def _home(folder: Path, archive: Archive) -> Path:
    return folder / Path(archive.name).stem


def _partial(folder: Path, archive: Archive) -> Path:
    return folder / f"{archive.name}.partial"


def _staging(folder: Path, archive: Archive) -> Path:
    return folder / f".{archive.name}.unpacking"
