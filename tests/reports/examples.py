"""A Run of each kind whose talkers, labels and files have Chinese and hostile names."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

import earling
from earling.formats.textgrid import Tier
from earling.runs import claim
from earling.workflows.report import publish
from tests.perception.materials import slope_tagger, syllable, write
from tests.tagging.models import record, save_whisper

CHINESE = "妈"
LABEL = "=妈<u>$x$"
TALKER = '-妈"><img src=x onerror=alert(1)></script>'
FILE = "=妈 &amp; 50% #1'"  # of characters that every system allows in a name
KINDS = [
    *("study", "stimuli", "switch-design", "switch-paper", "metalab"),
    *("training", "annotation", "audit", "measurement", "listening", "continuum", "abx"),
]
NAMED = [kind for kind in KINDS if kind not in ("switch-paper", "metalab", "continuum", "abx")]
TESTS = Path(__file__).parents[1]
STORED = {
    "study": (TESTS / "reports" / "study-with-probes", {"m1": TALKER, "1": LABEL}),
    "stimuli": (TESTS / "switch" / "runs" / "stimuli", {"t0": TALKER, "buk": LABEL}),
    "switch-design": (TESTS / "switch" / "runs" / "switch-design", {"buk": LABEL}),
    "switch-paper": (TESTS / "switch" / "runs" / "switch-paper", {}),
    "metalab": (TESTS / "switch" / "runs" / "metalab", {}),
}


def renamed(run, names):
    tables = {name: table.replace(names) for name, table in run.tables.items()}
    words = [names.get(word, word) for word in run.settings.get("words", ())]
    return replace(run, tables=tables, settings={**run.settings, "words": words})


def melody(units):
    labels = [LABEL if unit.label == "H" else unit.label for unit in units]
    labels[3] = "L" if labels[3] == LABEL else LABEL  # for the audit to find
    return [Tier("melody", [u._replace(label=n) for u, n in zip(units, labels, strict=True)])]


@cache
def corpus(folder):
    for seed, name in enumerate([f"{FILE}/{FILE}", "bo/b"]):
        record(folder / "in" / f"{name}.wav", 50, seed, tiers=melody)
    return folder / "in", {"tiers": ["melody"], "model": save_whisper(folder / "whisper")}


def perception(base, kind, out):
    if kind == "continuum":
        a, b = (write(out.parent / f"{FILE}{n}.wav", syllable(200, n)) for n in (160, 250))
        return earling.continuum(a, b, out, steps=6)
    steps = example(base, "continuum")
    table = pd.DataFrame({"file": [steps.path / file for file in steps.results.file]})
    table.assign(step=range(6), label=[LABEL] * 3 + ["rise"] * 3, talker=TALKER).to_csv(
        stimuli := out.parent / f"{kind}.csv", index=False
    )
    model = slope_tagger(out.parent / f"{kind}-tagger", classes=(LABEL, "rise"))
    if kind == "abx":
        return earling.abx(stimuli, out, models=[model])
    return earling.listen(model, stimuli, out)


@cache
def example(base, kind):
    """Made once under `base`, the session's temporary folder."""
    out = base / "examples" / kind
    if kind in STORED:
        source, names = STORED[kind]
        with claim(out) as folder:
            return publish(renamed(earling.load_run(source), names), folder)
    if kind in ("continuum", "listening", "abx"):
        return perception(base, kind, out)
    speech, options = corpus(out.parent)
    if kind == "measurement":
        return earling.measure(speech, out, tiers=["melody"])
    if kind == "annotation":
        return earling.annotate(speech, out, tagger=example(base, "training").path)
    return {"training": earling.train, "audit": earling.audit}[kind](speech, out, **options)
