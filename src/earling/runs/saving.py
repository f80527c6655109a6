"""The format of a saved Run: a CSV file for each table, and a manifest."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from earling.core.errors import EarlingError
from earling.core.storage import StrPath
from earling.runs.folder import FIGURES, REPORT, Folder, claim
from earling.runs.locking import MANIFEST, finish_saving
from earling.runs.run import Run
from earling.runs.tables import column_types, read_table, write_table

FORMAT_VERSION = 1


@contextmanager
def replacing_run(run: Run, folder: Folder, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """As `Folder.replacing`, with the Run's tables already in what it yields.

    A table that the user edited stays, and is no longer part of the Run: the manifest names the
    new one beside it.
    """
    files = {name: folder.free_name(f"{name}.csv") for name in run.tables}
    old = [REPORT, FIGURES, *_table_files(folder.path), *(f"{name}.csv" for name in run.tables)]
    with folder.replacing([*(folder.path / name for name in old), *stale]) as staging:
        _write(run, staging, files)
        yield staging


def save_run(run: Run, out: StrPath, overwrite: bool = False) -> None:
    """Its tables alone, with no report."""
    with claim(out, overwrite) as folder, replacing_run(run, folder):
        pass


def load_run(path: StrPath) -> Run:
    """Open the Run that a command saved in this folder."""
    finish_saving(folder := Path(path))
    manifest = _read_manifest(folder)
    tables = {
        name: read_table(folder / _file(manifest, name), types, manifest.get("rows", {}).get(name))
        for name, types in manifest["tables"].items()
    }
    if repr(_read_manifest(folder)) != repr(manifest):  # as text, since NaN equals nothing
        raise EarlingError(f"Another command replaced {folder} while it was read. Try again.")
    return Run(manifest["kind"], manifest["settings"], tables, manifest["provenance"], folder)


def _file(manifest: Mapping[str, Any], table: str) -> str:
    return Path(manifest.get("files", {}).get(table, f"{table}.csv")).name


def _table_files(folder: Path) -> list[str]:
    with suppress(EarlingError):  # there is no Run, or it is too damaged to say
        manifest = _read_manifest(folder)
        return [_file(manifest, name) for name in manifest["tables"]]
    return []


def _write(run: Run, folder: Path, files: Mapping[str, str]) -> None:
    for name, table in run.tables.items():
        write_table(folder / files[name], table)
    manifest = {
        "format": FORMAT_VERSION,
        "kind": run.kind,
        "settings": run.settings,
        "provenance": run.provenance,
        "tables": {name: column_types(table) for name, table in run.tables.items()},
        "rows": {name: len(table) for name, table in run.tables.items()},
        "files": {name: file for name, file in files.items() if file != f"{name}.csv"},
    }
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise EarlingError(f"{folder} is not a Run: it has no {MANIFEST}")
    damaged = f"{folder / MANIFEST} is damaged; restore it or run again"
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        found = manifest["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise EarlingError(damaged) from error
    if found != FORMAT_VERSION:
        raise EarlingError(
            f"{folder} has Run format {found}, and this Earling reads {FORMAT_VERSION}: upgrade it"
        )
    if not {"kind", "settings", "provenance", "tables"} <= manifest.keys():
        raise EarlingError(damaged)
    return manifest
