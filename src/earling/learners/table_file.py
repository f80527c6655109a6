"""A large table's values, in a temporary file of which only a part is in memory at a time."""

import mmap
import os
import sys
import tempfile
from pathlib import Path

import psutil

from earling.core.storage import check_room, writing

MOST_RESIDENT = 350_000_000  # bytes


class TableFile:
    def __init__(self, size: int, scratch: Path) -> None:
        check_room(scratch, size, "The table of frames")
        # The mapping outlives the handle, and the system frees the file even after a kill.
        with writing(scratch), tempfile.TemporaryFile(dir=scratch) as file:
            if sys.platform == "linux":  # or a disk that fills up later would end in a bus error
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            self.memory = mmap.mmap(file.fileno(), size)
        self._process = psutil.Process()
        self._before = self._process.memory_info().rss

    def trim(self) -> None:
        """Hand pages back to the system, as a scheduler counts them against the job."""
        grown = self._process.memory_info().rss - self._before
        if sys.platform != "win32" and grown > MOST_RESIDENT:
            self.memory.madvise(mmap.MADV_DONTNEED)
            self._before = self._process.memory_info().rss
