"""For an annotation's page: each speaker's score and errors, the least sure units, and pinyin."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from earling.mandarin.units import FINALS, INITIALS, TONES, UNITS, join_syllable
from earling.report.tagging.strips import tokens
from earling.runs import Run

MOST_ERRORS, MOST_DOUBTFUL = 100, 25  # on the page, of each speaker and of each task
MOST_CONFUSIONS = 3
SURE = 0.9  # a unit of this probability is not worth a listener's time
SHORTEST_INITIAL = 0.035  # seconds
GAP = 0.1  # seconds, at most, between an initial and its final
MARGIN, CONTEXT = 0.1, 0.4  # seconds that are played on each side of a word, and of a unit


def speakers(run: Run) -> list[dict[str, Any]]:
    """Nothing for a Run with no verdicts, or from before they were summed up."""
    if "speakers" not in run.tables:
        return []
    errors = run.tables["errors"].groupby("speaker").head(MOST_ERRORS)
    spans = errors.assign(start=errors.word_start, end=errors.word_end)
    errors = errors.assign(token=_tokens(run, spans, MARGIN))
    syllables = run.tables["syllables"]
    tables = run.tables["confusions"], errors, syllables[syllables.verdict == "not said"]
    groups = [dict(list(table.groupby("speaker"))) for table in tables]
    found = []
    for row in run.tables["speakers"].to_dict("records"):
        tones, wrong, unsaid = (
            own.get(row["speaker"], table[:0]) for own, table in zip(groups, tables, strict=True)
        )
        same = tones.expected == tones.heard
        right, judged = (own.groupby("expected").n.sum() for own in (tones[same], tones))
        details = {
            "tones": {tone: f"{right.get(tone, 0)}/{count}" for tone, count in judged.items()},
            "confused": tones[~same].nlargest(MOST_CONFUSIONS, "n").to_dict("records"),
            "errors": wrong.to_dict("records"),
            "unsaid": list(dict.fromkeys(unsaid.word))[:MOST_ERRORS],
        }
        found.append({str(name): value for name, value in row.items()} | details)
    return found


def doubtful(run: Run, spelt: Mapping[tuple[str, float], str]) -> dict[str, list[Any]]:
    """By task."""
    if "least_sure" not in run.tables:
        return {}
    units = (
        run.tables["least_sure"].query(f"probability < {SURE}").groupby("task").head(MOST_DOUBTFUL)
    )
    labels = [
        spelt.get((unit.utterance, unit.start), unit.label) if unit.task == "tone" else unit.label
        for unit in units.itertuples()
    ]
    units = units.assign(label=labels, token=_tokens(run, units, CONTEXT))
    return {task: list(units[units.task == task].itertuples()) for task in run.settings["tasks"]}


def pinyin(run: Run) -> dict[tuple[str, float], str]:
    """By recording and start, each untranscribed Mandarin tone with its initial and final."""
    units = run.tables["predictions"]
    shown = (run.tables[n].utterance for n in ("excerpts", "least_sure") if n in run.tables)
    units = units[units.utterance.isin({name for names in shown for name in names})]
    tones, phones = (units[units.task == task] for task in ("tone", "phone"))
    finals = phones.label.isin(FINALS)
    if not (tones.label.isin(TONES).all() and phones.label.isin(UNITS).all() and finals.any()):
        return {}
    transcribed = set(run.tables["syllables"][["utterance", "start"]].itertuples(False, None))
    phones = phones.sort_values("start", kind="stable")
    by_recording = {name: list(own.itertuples()) for name, own in phones.groupby("utterance")}
    return {
        (tone.utterance, tone.start): _spelt(tone, by_recording.get(tone.utterance, []))
        for tone in tones.itertuples()
        if (tone.utterance, tone.start) not in transcribed
    }


def _spelt(tone: Any, phones: Sequence[Any]) -> str:
    """`?` stands for a syllable in which no final was found, or for an unlabelled initial."""
    first = bisect_right(phones, tone.start, key=lambda phone: phone.end)
    stop = bisect_left(phones, tone.end, key=lambda phone: phone.start)
    overlaps = {
        at: min(phones[at].end, tone.end) - max(phones[at].start, tone.start)
        for at in range(first, stop)
        if phones[at].label in FINALS
    }
    if not overlaps:
        return f"?{tone.label}"
    final = phones[at := max(overlaps, key=overlaps.__getitem__)]
    before = phones[max(at - 1, 0)]
    joined = before.label in INITIALS and final.start - before.end < GAP
    if not joined and final.start - tone.start >= SHORTEST_INITIAL:
        return f"?{final.label}{tone.label}"
    return f"{join_syllable(before.label if joined else '', final.label)}{tone.label}"


def _tokens(run: Run, units: pd.DataFrame, margin: float) -> list[dict[str, Any]]:
    start, end = (units.start - margin).clip(lower=0), units.end + margin
    spans = units.assign(file=units.audio_file, start=start, end=end)
    return list(tokens(spans, run.path))
