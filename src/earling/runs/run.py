"""A Run in memory."""

import html
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from earling.runs.folder import REPORT, Folder

NOTEBOOK_BYTES = 5_000_000  # a notebook stores what it shows, and a report may hold much audio


@dataclass(frozen=True)
class Run:
    kind: str  # chooses the report
    settings: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame] = field(repr=False)  # each saved as NAME.csv
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    path: Path = Path()  # the folder, once saved

    @property
    def results(self) -> pd.DataFrame:
        return self.tables["results"]

    @property
    def report(self) -> Path:
        return Folder(self.path).written(REPORT)

    def file(self, table: str) -> Path:
        """`NAME.csv`, or `NAME.new.csv` where the user had edited that."""
        return Folder(self.path).written(f"{table}.csv")

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles apart. Failing that, the results."""
        tables = ", ".join(self.tables)
        heading = f"<p>{html.escape(f'{self.kind} Run in {self.path}. Tables: {tables}.')}</p>"
        if self.report.is_file() and self.report.stat().st_size <= NOTEBOOK_BYTES:
            page = html.escape(self.report.read_text("utf-8"))
            size = "width: 100%; height: 40rem; border: 0"
            return f'{heading}<iframe title="Report" style="{size}" srcdoc="{page}"></iframe>'
        return heading + self.results.to_html(max_rows=30, index=False)


def provenance(*packages: str, **facts: Any) -> dict[str, Any]:
    """When and with what a Run was made. `facts` adds fingerprints, timings and the like."""
    versions = {name: version(name) for name in ("earling", "numpy", *packages)}
    return {
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {**versions, "python": platform.python_version()},
        **facts,
    }
