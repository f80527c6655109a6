"""Files with a record on each line, as Kaldi and HTK write them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.time import to_ticks

LONGEST_SECONDS = 24 * 3600  # of a recording


class Lines:
    """The lines that hold anything, as fields. It knows how far it has come, for errors."""

    def __init__(self, text: str, comments: tuple[str, ...] = ()) -> None:
        self.number, self.line = 0, ""
        self._lines, self._comments = enumerate(text.split("\n"), 1), comments

    def __iter__(self) -> Iterator[list[str]]:
        for number, line in self._lines:
            if (fields := line.split()) and not fields[0].startswith(self._comments):
                self.number, self.line = number, line.strip()
                yield fields

    @contextmanager
    def expecting(self, path: Path, form: str) -> Iterator[None]:
        """Names the line at which the block's parsing fails."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise EarlingError(
                f"{path}, line {self.number}: {self.line[:60]!r} is not {form}; mend or remove it"
            ) from error


def cells(line: str, separator: str = "\t") -> list[str]:
    """Without the quotes and the empty columns at either side that a spreadsheet saves."""
    found = [cell.strip() for cell in line.strip().split(separator)] if line.strip() else []
    return [
        re.sub('^"(.*)"$', r"\1", cell).replace('""', '"') if '"' in cell else cell
        for cell in found
    ]


def time(value: str | float, unit: float = 1.0) -> int:
    """In ticks, from a count of `unit` seconds."""
    seconds = float(value) * unit
    if not math.fabs(seconds) <= LONGEST_SECONDS:
        raise ValueError(f"{value} is no time in a recording")
    return to_ticks(seconds)
