"""Users' CSV and XLSX tables, with each row's number as their spreadsheet shows it."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from earling.core.errors import EarlingError
from earling.core.text import EncodingError, read_text
from earling.core.time import to_ticks
from earling.formats.lines import LONGEST_SECONDS

Rows = list[list[str]]
Aliases = Mapping[str, Sequence[str]]

MOST_BYTES = 100_000_000
HEADER_WITHIN = 50  # rows
BLANKS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "?", "--undefined--"}
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LONE_COMMA = r"^(\d+),(?=\d+$)"


class ColumnsError(EarlingError):
    """The table lacks the columns that were asked for, so it may be about something else."""


class RowError(EarlingError):
    """It is the table that was asked for, and has a fault."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by row number

    def numbers(self, column: str) -> pd.Series:
        """A column's numbers, with a point or a comma for decimals. A blank becomes NaN."""
        text = self.cells[column].str.normalize("NFKC")
        text = text.str.replace(r"[\s'’]", "", regex=True).str.replace("−", "-")
        text = text[~text.str.lower().isin(BLANKS)]
        unclear = text.str.fullmatch(_THOUSANDS.pattern)
        if unclear.any() and not text[~unclear].str.contains("[.,]").any():
            self.fail(
                unclear.idxmax(),
                column,
                "may be thousands or a decimal; write it without the comma, as 1234 or 1.234",
            )
        decimal_comma = text[~unclear].str.contains(r",\d*(?:[eE].*)?$").any()
        plain = text.str.replace(",", "")
        if decimal_comma:
            swapped = text.str.replace(".", "").str.replace(",", ".")
            plain = plain.mask(text.str.contains(r",[^.]*$"), swapped)
        for row, value in plain.items():
            if not _NUMBER.fullmatch(value):
                self.fail(row, column, "is not a number; write one, or leave the cell empty")
        return plain.astype(float).reindex(self.cells.index)

    def ticks(self, column: str) -> list[int | None]:
        """A column of seconds. A blank, or a column that is not there, gives None."""
        if column not in self.cells:
            return [None] * len(self.cells)
        # Nobody writes a time with a mark for thousands and no decimals.
        cells = self.cells.assign(
            **{column: self.cells[column].str.replace(_LONE_COMMA, r"\1.", regex=True)}
        )
        seconds = Table(self.path, cells).numbers(column)
        if (wrong := (seconds < 0) | (seconds > LONGEST_SECONDS)).any():
            self.fail(wrong.idxmax(), column, "is not a time in seconds from the recording's start")
        return [None if math.isnan(value) else to_ticks(value) for value in seconds.tolist()]

    def texts(self, column: str) -> list[str]:
        return self.cells[column].tolist() if column in self.cells else [""] * len(self.cells)

    def fail(self, row: object, column: str, problem: str) -> None:
        value = self.cells[column].to_dict()[row]
        raise RowError(f"{self.path}, row {row}: {column} {value!r} {problem}")


def header_key(name: str) -> str:
    """`F0 (Hz)` and `f0_hz` are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_table(
    path: Path, required: Aliases, optional: Aliases | None = None, encoding: str | None = None
) -> Table:
    """The table under the first row that names every `required` column.

    A column that has one of the aliases is renamed to its key. Others keep their own names.
    """
    if not path.is_file():
        raise EarlingError(f"{path} is not a file; give a CSV or XLSX table")
    if path.stat().st_size > MOST_BYTES:
        raise EarlingError(f"{path} is over {MOST_BYTES // 10**6} MB; keep only the rows you need")
    known = {**required, **(optional or {})}
    names = {header_key(alias): name for name in known for alias in (name, *known[name])}
    nearest: set[str] = set()
    for rows in (
        sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _splits(path, encoding)
    ):
        for number, row in enumerate(rows[:HEADER_WITHIN]):
            header = [names.get(header_key(cell), _clean(cell)) for cell in row]
            if set(required) <= set(header):
                return _table(path, header, rows, number, known)
            nearest = max(nearest, set(required) & set(header), key=len)
    lacking = " or ".join(name for name in required if name not in nearest)
    raise ColumnsError(
        f"{path} has no {lacking} column; its header must name {', '.join(required)}"
    )


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").strip()


def _table(path: Path, header: list[str], rows: Rows, at: int, known: Aliases) -> Table:
    for name in known:
        if len(twins := [rows[at][n] for n, other in enumerate(header) if other == name]) > 1:
            raise RowError(f"{path}: columns {twins} all mean {name}; rename all but one")
    width = max(number for number, name in enumerate(header) if name) + 1
    kept = {}
    for number, row in enumerate(rows[at + 1 :], at + 2):
        cells = [_clean(cell) for cell in row]
        if any(cells[len(header) :]):
            raise RowError(
                f"{path}, row {number}: it has more cells than the header; quote any cell that "
                "holds the separator, and name every column"
            )
        if any(cells) and row != rows[at]:
            kept[number] = (cells + [""] * width)[:width]
    table = pd.DataFrame(list(kept.values()), list(kept), header[:width], dtype=str)
    return Table(path, table.loc[:, (table.columns != "") & ~table.columns.duplicated()])


def _splits(path: Path, encoding: str | None) -> Iterator[Rows]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise EarlingError(f"{path} is in a format that Earling can't read; save it as XLSX or CSV")
    try:
        text = read_text(path, encoding)
    except EncodingError as error:
        # A table that lists recordings must stop the command, and not pass for somebody's notes.
        if re.search(
            rb"(?i)\.(wav|flac|mp3|m4a|opus|ogg)\b", path.read_bytes().replace(b"\0", b"")
        ):
            raise RowError(error) from error
        raise
    for separator in ",;\t|":
        try:
            yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise EarlingError(f"{path} is not a CSV table ({error}); save it again") from error


def sheets(path: Path) -> Iterator[Rows]:
    try:
        book = pd.read_excel(
            path, None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise EarlingError(f"{path} is not an XLSX workbook ({error}); save it again") from error
    for sheet in book.values():
        yield sheet.fillna("").to_numpy().tolist()
