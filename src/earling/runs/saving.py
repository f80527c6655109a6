"""The format of a saved Run: a CSV file for each table, and a manifest."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from earling.core.errors import EarlingError
from earling.core.storage import StrPath
from earling.runs.folder import MANIFEST, claim, finish_saving, replacing
from earling.runs.run import REPORT, Run
from earling.runs.tables import column_type, read_table, to_csv

FORMAT_VERSION = 1


def save_run(
    run: Run,
    out: StrPath,
    overwrite: bool = False,
    beside: Callable[[Path], None] | None = None,
    stale: Iterable[Path] = (),
) -> None:
    """All or nothing. Of what `out` holds, only the old Run's own files and the `stale` ones go.

    `beside` writes other files of the Run, such as a tagger, into the folder that it is given.
    """
    with claim(out, overwrite) as folder:
        old = [folder / REPORT, *_table_files(folder), *stale]
        with replacing(folder, old) as staging:
            if beside:
                beside(staging)
            _write(run, staging)


def load_run(path: StrPath) -> Run:
    """Open the Run that a command saved in this folder."""
    finish_saving(folder := Path(path))
    manifest = _read_manifest(folder)
    tables = {
        name: read_table(folder / f"{name}.csv", types, manifest.get("rows", {}).get(name))
        for name, types in manifest["tables"].items()
    }
    if repr(_read_manifest(folder)) != repr(manifest):  # as text, since NaN equals nothing
        raise EarlingError(f"Another command replaced {folder} while it was read. Try again.")
    return Run(manifest["kind"], manifest["settings"], tables, manifest["provenance"], folder)


def _table_files(folder: Path) -> list[Path]:
    with suppress(EarlingError):  # there is no Run, or it is too damaged to say
        return [folder / Path(f"{name}.csv").name for name in _read_manifest(folder)["tables"]]
    return []


def _write(run: Run, folder: Path) -> None:
    for name, table in run.tables.items():
        (folder / f"{name}.csv").write_text(to_csv(table), encoding="utf-8", newline="\n")
    manifest = {
        "format": FORMAT_VERSION,
        "kind": run.kind,
        "settings": run.settings,
        "provenance": run.provenance,
        # Without types, tone "1" would come back as a number and talker "NA" as missing.
        "tables": {
            name: {column: column_type(table[column]) for column in table}
            for name, table in run.tables.items()
        },
        "rows": {name: len(table) for name, table in run.tables.items()},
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
