"""Earling: what can a listener learn from sparse, noisy or unvaried speech?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from earling.core.compiled import find_kernel_cache

find_kernel_cache()

# Names load on first use, so that `earling --help` does not wait for torch or pandas.
_HOMES = {
    "EarlingError": "earling.core.errors",
    "Run": "earling.runs",
    "encode": "earling.workflows.encode",
    "demo": "earling.workflows.demo",
    "inspect_corpus": "earling.workflows.inspect",
    "estimate_study": "earling.workflows.study",
    "run_study": "earling.workflows.study",
    "study_text": "earling.workflows.study",
    "load_run": "earling.runs",
    "switch_design": "earling.workflows.switch",
    "switch_measure": "earling.workflows.stimuli",
    "switch_metalab": "earling.workflows.stimuli",
    "switch_replicate": "earling.workflows.switch",
    "switch_run": "earling.workflows.switch",
    "switch_stimuli": "earling.workflows.stimuli",
    "accept": "earling.workflows.accept",
    "annotate": "earling.workflows.annotate",
    "posteriors": "earling.workflows.annotate",
    "measure": "earling.workflows.measure",
    "listen": "earling.workflows.listen",
    "continuum": "earling.workflows.continuum",
    "abx": "earling.workflows.abx",
    "pinyin": "earling.workflows.pinyin",
    "audit": "earling.workflows.audit",
    "evaluate": "earling.workflows.evaluate",
    "train": "earling.workflows.train",
    "figures": "earling.workflows.report",
    "align_corpus": "earling.workflows.align",
    "fetch": "earling.workflows.fetch",
    "cache_usage": "earling.workflows.cache",
    "clear_cache": "earling.workflows.cache",
    "write_report": "earling.workflows.report",
}

if TYPE_CHECKING:
    from earling.core.errors import EarlingError as EarlingError
    from earling.runs import Run as Run
    from earling.runs import load_run as load_run
    from earling.workflows.abx import abx as abx
    from earling.workflows.accept import accept as accept
    from earling.workflows.align import align_corpus as align_corpus
    from earling.workflows.annotate import annotate as annotate
    from earling.workflows.annotate import posteriors as posteriors
    from earling.workflows.audit import audit as audit
    from earling.workflows.cache import cache_usage as cache_usage
    from earling.workflows.cache import clear_cache as clear_cache
    from earling.workflows.continuum import continuum as continuum
    from earling.workflows.demo import demo as demo
    from earling.workflows.encode import encode as encode
    from earling.workflows.evaluate import evaluate as evaluate
    from earling.workflows.fetch import fetch as fetch
    from earling.workflows.inspect import inspect_corpus as inspect_corpus
    from earling.workflows.listen import listen as listen
    from earling.workflows.measure import measure as measure
    from earling.workflows.pinyin import pinyin as pinyin
    from earling.workflows.report import figures as figures
    from earling.workflows.report import write_report as write_report
    from earling.workflows.stimuli import switch_measure as switch_measure
    from earling.workflows.stimuli import switch_metalab as switch_metalab
    from earling.workflows.stimuli import switch_stimuli as switch_stimuli
    from earling.workflows.study import estimate_study as estimate_study
    from earling.workflows.study import run_study as run_study
    from earling.workflows.study import study_text as study_text
    from earling.workflows.switch import switch_design as switch_design
    from earling.workflows.switch import switch_replicate as switch_replicate
    from earling.workflows.switch import switch_run as switch_run
    from earling.workflows.train import train as train


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earling' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
