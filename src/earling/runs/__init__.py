"""A Run: the settings, provenance and tidy tables of one piece of work. The report's only input."""

from earling.runs.additions import Additions, joined
from earling.runs.folder import FIGURES, REPORT, Folder, claim, claim_file
from earling.runs.locking import MANIFEST, finish_saving
from earling.runs.run import Run, provenance
from earling.runs.saving import FORMAT_VERSION, load_run, replacing_run, save_run
from earling.runs.tables import skipped_table, to_csv, write_table

__all__ = [
    "FIGURES",
    "FORMAT_VERSION",
    "MANIFEST",
    "REPORT",
    "Additions",
    "Folder",
    "Run",
    "claim",
    "claim_file",
    "finish_saving",
    "joined",
    "load_run",
    "provenance",
    "replacing_run",
    "save_run",
    "skipped_table",
    "to_csv",
    "write_table",
]
