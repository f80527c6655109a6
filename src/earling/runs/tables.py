"""Tables as CSV that spreadsheets open safely, and that reads back as it was."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from earling.core.corpus import Skipped
from earling.core.errors import EarlingError
from earling.core.text import FROM_CELL, TO_CELL


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which users' text stays text when a spreadsheet opens it."""
    safe = _replace_text(table, *TO_CELL)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path, types: Mapping[str, str], rows: int | None) -> pd.DataFrame:
    """`rows` is how many were written, where that is known."""
    blanks = {name: [""] for name, kind in types.items() if kind != "str"}
    try:
        content = path.read_bytes()
        table = pd.read_csv(
            io.BytesIO(content),
            header=0,
            names=list(types),
            dtype=types,
            keep_default_na=False,
            na_values=blanks,
        )
    except (OSError, ValueError) as error:
        raise EarlingError(f"{path} is missing or damaged ({error}); restore it") from error
    if len(table) < (rows or 0) or not content.endswith(b"\n"):
        raise EarlingError(f"{path} has been cut short; restore it, or run again")
    return _replace_text(table, *FROM_CELL).astype(types)


def column_type(column: pd.Series) -> str:
    return str(column.dtype) if pd.api.types.is_numeric_dtype(column) else "str"


def _replace_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    text = [name for name in table if column_type(table[name]) == "str"]
    result = table.astype(dict.fromkeys(text, "string"))
    for name in text:
        result[name] = result[name].fillna("").str.replace(pattern, replacement, regex=True)
    return result.set_axis(table.columns.str.replace(pattern, replacement, regex=True), axis=1)


def skipped_table(skipped: Iterable[Skipped]) -> pd.DataFrame:
    rows = [(entry.utterance, entry.file, entry.reason) for entry in skipped]
    return pd.DataFrame(rows, columns=["utterance", "file", "reason"])
