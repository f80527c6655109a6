"""Archives in a corpus. They are unpacked once, into the cache, so the corpus never changes."""

import re
from collections.abc import Sequence

from filelock import FileLock

from earling.core import audio
from earling.core.progress import notice, progress
from earling.core.storage import StrPath, cache_folder, check_room, digest, write_text
from earling.corpora.files import File, visible_files
from earling.formats import archives

_AISHELL = re.compile(r"S\d{4}\.tar\.gz|data_aishell\.tgz")
_COUNT = ".files"  # written last, so a folder that is half made or half cleared is made again


def unpacked(files: Sequence[File], cache: StrPath | None) -> list[File]:
    """What the archives hold: any, if there is no other audio, or else only AISHELL-1's."""
    wanted = _wanted(files)
    if not wanted:
        return []
    sizes = [
        (file.place, file.name, (s := file.path.stat()).st_size, s.st_mtime) for file in wanted
    ]
    folder = cache_folder(cache, "corpora") / digest(sizes)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        found, count = visible_files(folder), folder / _COUNT
        if not count.is_file() or count.read_bytes() != b"%d" % len(found):
            count.unlink(missing_ok=True)
            total = sum(size for _, _, size, _ in sizes)
            done = sum(file.path.stat().st_size for file in found)
            check_room(folder, archives.GROWTH * total - done, "The unpacked corpus")
            notice(f"Unpacking into {folder}, this once")
            with progress("Unpacking", total) as advance:
                for file in wanted:
                    archives.unpack(file.path, folder.joinpath(*file.place), advance)
            write_text(count, str(len(found := visible_files(folder))))
    return found


def _wanted(files: Sequence[File]) -> list[File]:
    packed = [file for file in files if file.name.lower().endswith(archives.SUFFIXES)]
    if not packed:
        return []
    if any(file.suffix in audio.SUFFIXES for file in files):
        packed = [file for file in packed if _AISHELL.fullmatch(file.name)]
    folders = {name for place in {file.place for file in files} for name in place}
    return [file for file in packed if file.stem.removesuffix(".tar") not in folders]
