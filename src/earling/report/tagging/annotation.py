"""What `annotate` found: each recording's pitch and labels, to look at and to play."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from earling.report.page import Chapter, fill
from earling.report.tagging import summaries
from earling.report.tagging.strips import strips
from earling.runs import Run

MARKED = {"differs": "wrong", "no sandhi": "notable", "sandhi": "notable"}


def chapter(runs: Sequence[Run]) -> Chapter:
    title = "The class's tones" if runs[0].settings.get("words") else "The tagger's labels"
    return Chapter(title, Markup().join(map(_view, runs)))


def _view(run: Run) -> Markup:
    spelt = summaries.pinyin(run)
    units, shown = _units(run, spelt), list(strips(run))
    for strip in shown:
        own = units[strip["name"]]
        first, stop = (bisect_left(own, strip[edge], key=_middle) for edge in ("start", "end"))
        strip["units"] = own[first:stop]
    verdicts = run.tables["syllables"].verdict.value_counts().to_dict()
    classes = run.results.assign(sum=run.results.n * run.results.mean_probability)
    return fill(
        "annotation.html",
        run=run,
        strips=shown,
        verdicts=verdicts,
        differences=_differences(run),
        speakers=summaries.speakers(run),
        doubtful=summaries.doubtful(run, spelt),
        spelt=bool(spelt),
        classes=classes.groupby(["task", "label"], sort=False)[["n", "sum"]].sum().reset_index(),
    )


def _differences(run: Run) -> list[list[str]]:
    """For each utterance, the words that were not said and the speech that its text lacks."""
    words = run.tables.get("words")
    if words is None:
        return []
    words = words.assign(note=words.note.fillna(""))
    rows = []
    for name, own in words[(words.status != "said") | (words.note != "")].groupby(
        "utterance", sort=False
    ):
        unsaid = (
            w.word if w.status == "not said" else f"{w.unsaid} in {w.word}"
            for w in own[own.status != "said"].itertuples()
        )
        rows.append([str(name), " ".join(map(str, unsaid)), "; ".join(filter(None, own.note))])
    return rows


def _middle(unit: dict[str, Any]) -> float:
    return float(unit["start"] + unit["end"]) / 2


def _units(run: Run, spelt: Mapping[tuple[str, float], str]) -> dict[str, list[dict[str, Any]]]:
    """Those of the tagger's first task, by recording."""
    names = run.tables["excerpts"].utterance
    syllables = run.tables["syllables"].loc[lambda t: t.utterance.isin(names)]
    known = {(s.utterance, s.start): s for s in syllables.itertuples()}
    labels = run.tables["predictions"]
    labels = labels[(labels.task == run.settings["tasks"][0]) & labels.utterance.isin(names)]
    units = defaultdict(list)
    for row in labels.sort_values("start", kind="stable").itertuples():
        unit = {"start": row.start, "end": row.end, "label": row.label, "sure": row.probability}
        if syllable := known.get((row.utterance, row.start)):
            unit |= {
                "label": syllable.heard,  # by the evidence on which the verdict rests
                "sure": syllable.probability,
                "text": syllable.syllable,
                "word": syllable.word,
                "mark": MARKED.get(syllable.verdict, ""),
                "note": f"{syllable.verdict}: dictionary {syllable.citation}, "
                f"expected {syllable.expected}",
                "below": "" if syllable.verdict == "as expected" else _short(syllable),
            }
            if pd.isna(unit["sure"]):  # its tone was not judged, and JSON has no NaN
                unit |= {"label": "?", "sure": 0, "note": f"{unit['note']}; {syllable.note}"}
        else:
            unit["text"] = spelt.get((row.utterance, row.start), "")
        units[row.utterance].append(unit)
    return units


def _short(syllable: Any) -> str:
    return "sandhi" if syllable.verdict == "sandhi" else f"exp. {syllable.expected}"
