"""`earling cache`."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from earling.core.errors import EarlingError
from earling.core.storage import SCRATCH, StrPath, cache_folder

_KEY = "[0-9a-f]{32}"
# The cache may be a folder of the user's, so only a file with such a path counts as Earling's.
_ENTRIES = {
    "features": rf"{_KEY}/layer-\d+/[0-9a-f]{{2}}/{_KEY}\.npy",
    "alignments": rf"{_KEY}\.(json|safetensors)",
    "cues": rf"{_KEY}\.json",
    "corpora": rf"{_KEY}/.+",
    "nonspeech": rf"{_KEY}\.wav",
}
LEFTOVERS = "leftovers"  # what killed commands were writing
PARTS = (*_ENTRIES, LEFTOVERS)
WRITING_SECONDS = 60  # a younger unfinished file may belong to a command that is running


class _Entry(NamedTuple):
    part: str
    path: Path
    size: int


def cache_usage(cache: StrPath | None = None) -> pd.DataFrame:
    """The `files` and `bytes` of each `part` of the cache."""
    return _usage(list(_entries(cache)), PARTS)


def clear_cache(cache: StrPath | None = None, parts: Sequence[str] = ()) -> pd.DataFrame:
    """Delete these `parts`, by default all, and return what went. Other people's files stay."""
    parts = [parts] if isinstance(parts, str) else list(dict.fromkeys(parts or PARTS))
    if unknown := [part for part in parts if part not in PARTS]:
        raise EarlingError(f"The cache has no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    doomed = [entry for entry in _entries(cache) if entry.part in parts]
    for entry in doomed:
        entry.path.unlink(missing_ok=True)
    root = cache_folder(cache, "")
    emptied = {up for entry in doomed for up in entry.path.relative_to(root).parents[:-1]}
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds something else
            (root / folder).rmdir()
    return _usage(doomed, parts)


def _entries(cache: StrPath | None) -> Iterator[_Entry]:
    if (root := cache_folder(cache, "")).is_file():
        raise EarlingError(f"{root} is a file. --cache names a folder.")
    for part, pattern in _ENTRIES.items():
        for folder, _, names in os.walk(root / part):
            within = "".join(f"{name}/" for name in Path(folder).relative_to(root / part).parts)
            for name in names:
                unfinished = SCRATCH.fullmatch(name)
                if unfinished or re.fullmatch(pattern, within + name):
                    with suppress(FileNotFoundError):  # a running command has moved it
                        status = (path := Path(folder, name)).lstat()
                        left = unfinished and time.time() - status.st_mtime > WRITING_SECONDS
                        yield _Entry(LEFTOVERS if left else part, path, status.st_size)


def _usage(entries: Sequence[_Entry], parts: Sequence[str]) -> pd.DataFrame:
    sizes = {part: [entry.size for entry in entries if entry.part == part] for part in parts}
    rows = [(part, len(own), sum(own)) for part, own in sizes.items()]
    return pd.DataFrame(rows, columns=["part", "files", "bytes"])
