"""A Run: the settings, provenance and tidy tables of one piece of work. The report's only input."""

from earling.runs.folder import MANIFEST, check_destination, claim, claims_out, finish_saving
from earling.runs.run import REPORT, Run, provenance
from earling.runs.saving import FORMAT_VERSION, load_run, save_run
from earling.runs.tables import skipped_table, to_csv

__all__ = [
    "FORMAT_VERSION",
    "MANIFEST",
    "REPORT",
    "Run",
    "check_destination",
    "claim",
    "claims_out",
    "finish_saving",
    "load_run",
    "provenance",
    "save_run",
    "skipped_table",
    "to_csv",
]
