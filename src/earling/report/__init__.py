"""Runs -> one self-contained HTML page. Reports draw what the tables hold, and compute nothing."""

from collections.abc import Sequence
from importlib import import_module

from earling.core.errors import EarlingError
from earling.report.page import Chapter, page, plot_style
from earling.runs import Run

# Each module has `chapter(runs: Sequence[Run]) -> Chapter`, for Runs of that kind side by side.
_CHAPTERS = {
    "annotation": "earling.report.tagging.annotation",
    "audit": "earling.report.tagging.audit",
    "evaluation": "earling.report.tagging.scores",
    "training": "earling.report.tagging.scores",
    "measurement": "earling.report.measurement",
    "listening": "earling.report.listening",
    "continuum": "earling.report.listening.continuum",
    "abx": "earling.report.abx",
    "study": "earling.report.study",
    "metalab": "earling.report.stimuli.infants",
    "stimuli": "earling.report.stimuli.prediction",
    "switch-design": "earling.report.switch.design",
    "switch-paper": "earling.report.switch.paper",
}


def render(runs: Sequence[Run]) -> str:
    return page(chapters(runs))


def chapters(runs: Sequence[Run]) -> list[Chapter]:
    """One for each kind of Run."""
    made = []
    for kind in dict.fromkeys(run.kind for run in runs):
        if kind not in _CHAPTERS:
            raise EarlingError(f"This Earling has no report for a {kind!r} Run: upgrade it")
        with plot_style():
            module = import_module(_CHAPTERS[kind])
            made.append(module.chapter([run for run in runs if run.kind == kind]))
    return made
