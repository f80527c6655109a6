"""Finding the files of a corpus, and naming its recordings."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from earling.core import audio
from earling.core.errors import EarlingError

LONGEST_NAME = 200  # bytes, which leaves room for a suffix
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|\ud800-\udfff]|^\.')
# Windows takes these for devices, whatever suffix follows.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))", re.IGNORECASE)


class File(NamedTuple):
    """A path in its parts, which a large corpus could not wait for `Path` to work out."""

    folder: Path
    place: tuple[str, ...]  # the folders between the corpus and the file
    name: str
    stem: str
    suffix: str  # in lower case

    @property
    def path(self) -> Path:
        return self.folder / self.name


def named_file(folder: Path, place: tuple[str, ...], name: str) -> File:
    stem, dot, suffix = name.rpartition(".")
    return File(folder, place, name, *((stem, dot + suffix.lower()) if stem else (name, "")))


def visible_files(root: Path, strict: bool = True) -> list[File]:
    """Every file below `root`, through links, but for hidden ones and other programs' litter."""
    if not root.is_dir():
        raise EarlingError(f"{root} is not a folder")
    files: list[File] = []
    seen: set[str] = set()
    for folder, children, names in os.walk(
        root, followlinks=True, onerror=_fail if strict else None
    ):
        real = os.path.realpath(folder)
        if real in seen:  # a link back into the tree would count recordings twice
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(c for c in children if not c.startswith(".") and c != "__MACOSX")
        parent = Path(folder)
        place = parent.relative_to(root).parts
        shown = (name for name in sorted(names) if not name.startswith((".", "~$")))
        files += (named_file(parent, place, name) for name in shown)
    return files


def _fail(error: OSError) -> None:
    raise error


def recording_ids(files: Sequence[File]) -> list[str]:
    """Each file's stem. Where stems clash, their folders go before, and then the suffix after."""
    ids = [file.stem for file in files]
    for attempt in range(3):
        # Case is folded because these ids name files, on macOS and Windows too.
        counts = Counter(name.casefold() for name in ids)
        if len(counts) == len(ids):
            break
        for index, file in enumerate(files):
            if counts[ids[index].casefold()] > 1:
                path, suffix = [*file.place, file.stem], file.name[len(file.stem) + 1 :]
                ids[index] = "_".join([*path, suffix, str(index)][: len(path) + attempt])
    return ids


def safe_name(name: str) -> str:
    """An id from a manifest names files, so it must not lead out of their folder."""
    return _allowed(name).encode()[-LONGEST_NAME:].decode(errors="ignore")


def name_key(name: str) -> str:
    """The same for a name as macOS stores it, as a manifest gives it, and as a CTM can hold it."""
    return unicodedata.normalize("NFC", _allowed(name)).replace(" ", "_").casefold()


def _allowed(name: str) -> str:
    if device := _DEVICE.match(name):
        name = f"{device[0]}_{name[device.end() :]}"
    return _UNSAFE.sub("_", name)


def recording_key(name: str) -> str:
    """The same for a recording's name with its suffix and without."""
    stem, dot, suffix = name.rpartition(".")
    return name_key(stem if dot + suffix.lower() in audio.SUFFIXES else name)
