"""Tables as CSV that spreadsheets open safely, and that reads back as it was."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from earling.core.corpus import Skipped
from earling.core.errors import EarlingError
from earling.core.text import FROM_CELL, TO_CELL

ROWS_AT_ONCE = 50_000  # a table of millions of rows is never held as text


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    """CSV in which users' text stays text when a spreadsheet opens it."""
    safe = _replace_text(table, *TO_CELL)
    safe.columns = table.columns.str.replace(*TO_CELL, regex=True)
    return str(safe.to_csv(index=False, header=header, lineterminator="\n"))


def write_table(path: Path, table: pd.DataFrame) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for first in range(0, max(len(table), 1), ROWS_AT_ONCE):
            file.write(to_csv(table.iloc[first : first + ROWS_AT_ONCE], header=not first))


def read_table(path: Path, types: Mapping[str, str], rows: int | None) -> pd.DataFrame:
    """`rows` is how many were written, where that is known."""
    blanks = {name: [""] for name, kind in types.items() if kind != "str"}
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            header = [re.sub(*FROM_CELL, name) for name in next(csv.reader(text), [])]
        # Columns are taken by position, so one that was added or moved would be misread.
        if header != list(types):
            raise ValueError(f"its columns should be {', '.join(types)}")
        with path.open("rb") as file:
            table = pd.read_csv(
                file,
                header=0,
                names=list(types),
                dtype=types,
                keep_default_na=False,
                na_values=blanks,
            )
            file.seek(-1, os.SEEK_END)
            ended = file.read() == b"\n"
    except (OSError, ValueError, csv.Error) as error:
        raise EarlingError(f"{path} is missing or damaged ({error}); restore it") from error
    if len(table) < (rows or 0) or not ended:
        raise EarlingError(f"{path} has been cut short; restore it, or run again")
    return _replace_text(table, *FROM_CELL).astype(types)


def column_types(table: pd.DataFrame) -> dict[str, str]:
    """Without them, tone "1" would come back as a number and talker "NA" as missing."""
    numeric = pd.api.types.is_numeric_dtype
    return {name: str(kind) if numeric(kind) else "str" for name, kind in table.dtypes.items()}


def _replace_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    result = table.copy(deep=False)
    for name, kind in column_types(table).items():
        if kind == "str":
            codes, texts = table[name].astype("string").fillna("").factorize()
            result[name] = texts.str.replace(pattern, replacement, regex=True).array.take(codes)
    return result


def skipped_table(skipped: Iterable[Skipped]) -> pd.DataFrame:
    rows = [(entry.utterance, entry.file, entry.reason) for entry in skipped]
    return pd.DataFrame(rows, columns=["utterance", "file", "reason"])
