"""A tagger's predictions, as tables and as tiers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import nan
from operator import itemgetter

import numpy as np
import pandas as pd

from earling.align.output import Words
from earling.align.tiers import Tiers
from earling.align.utterances import NOT_SAID, WordRow
from earling.core.corpus import Corpus, Utterance
from earling.core.segments import Interval, Segments
from earling.core.time import TICKS_PER_SECOND
from earling.learners.tagger import Tagger
from earling.tagging import verdicts
from earling.tagging.annotation import Annotation, Predictions

PREDICTIONS = ["utterance", "task", "start", "end", "label", "probability", "speaker"]
SYLLABLES = [
    *("utterance", "start", "end", "word", "syllable", "citation", "expected", "heard"),
    *("probability", "expected_probability", "verdict", "note", "speaker"),
]


def predictions(tagger: Tagger, done: Annotation) -> pd.DataFrame:
    """Times are seconds in the recording."""
    keys = [(whole, task) for whole, tasks in done.predictions.items() for task in tasks]
    parts = [done.predictions[whole][task] for whole, task in keys]
    labels = [_labels(tagger, task, part) for (_, task), part in zip(keys, parts, strict=True)]
    return _spans([whole for whole, _ in keys], parts).assign(
        task=np.repeat(np.array([task for _, task in keys], object), list(map(len, labels))),
        label=np.concatenate(labels),
        probability=np.concatenate([part.probability for part in parts]).astype(float).round(4),
    )[PREDICTIONS]


def posteriors(tagger: Tagger, done: Annotation, task: str) -> pd.DataFrame:
    """A column for each class."""
    parts = [tasks[task] for tasks in done.predictions.values()]
    index = pd.MultiIndex.from_frame(_spans(list(done.predictions), parts))
    return pd.DataFrame(
        np.concatenate([part.posteriors for part in parts]), index, tagger.classes[task]
    )


def _spans(wholes: Sequence[Utterance], parts: Sequence[Predictions]) -> pd.DataFrame:
    owners = pd.DataFrame(
        [(u.recording, u.speaker, u.start) for u in wholes],
        columns=["utterance", "speaker", "origin"],
    )
    table = owners.loc[owners.index.repeat([len(part.start) for part in parts])]
    origin = table.pop("origin").to_numpy()
    return table.reset_index(drop=True).assign(
        start=(origin + np.concatenate([part.start for part in parts])) / TICKS_PER_SECOND,
        end=(origin + np.concatenate([part.end for part in parts])) / TICKS_PER_SECOND,
    )


def _labels(tagger: Tagger, task: str, predicted: Predictions) -> np.ndarray:
    return np.array(tagger.tasks[task].classes, object)[predicted.label]


def syllables(
    tagger: Tagger, done: Annotation, aligned: Corpus, given: Mapping[str, Segments], words: Words
) -> pd.DataFrame:
    """Each syllable's tone: in the dictionary, after sandhi, and as the tagger has it.

    One that was not said has no times and no tone of its own, and keeps its place in the text.
    """
    rows: list[tuple[object, ...]] = []
    for whole, tasks in done.predictions.items():
        if "tone" not in given or whole.id not in given["tone"].rows:
            continue
        predicted, units = tasks["tone"], given["tone"].intervals(whole.id)
        middles = (predicted.start + predicted.end) // 2
        text, pinyin, listed = (
            _labels_at(aligned, name, whole, middles) for name in ("words", "syllables", "tones")
        )
        listed = [tone or unit.label for tone, unit in zip(listed, units, strict=True)]
        others = verdicts.other_syllables(tagger, tasks)
        judged = verdicts.judge(tagger.tasks["tone"], predicted, listed, others)
        notes = {word.start: word.note for word in words.get(whole, ())}
        own = list(
            _unsaid(words.get(whole, ()), dict(zip((u.start for u in units), text, strict=True)))
        )
        for unit, *said, judgement in zip(units, text, pinyin, listed, judged, strict=True):
            span = ((whole.start + at) / TICKS_PER_SECOND for at in unit[:2])
            note = "; ".join(filter(None, (notes.get(unit.start), judgement.note)))
            own.append((unit.start, (*span, *said, unit.label, *judgement._replace(note=note))))
        own.sort(key=itemgetter(0))
        rows += ((whole.recording, *row, whole.speaker) for _, row in own)
    return pd.DataFrame(rows, columns=SYLLABLES)


def _unsaid(words: Sequence[WordRow], labels: Mapping[int, str]) -> Iterator[tuple[int, tuple]]:
    """The rows of syllables that were not said, each with the time that it comes before."""
    at = 0
    for word in words:
        if word.start is not None and word.end is not None:
            began = word.word.startswith(labels.get(word.start, ""))
            at = word.end if began else word.start
        for syllable in word.unsaid.split():
            tone = syllable[-1] if syllable[-1].isdigit() else ""
            yield at, (nan, nan, word.word, syllable, tone, tone, "", nan, nan, NOT_SAID, word.note)
        at = word.end or at


def _labels_at(corpus: Corpus, tier: str, whole: Utterance, times: np.ndarray) -> list[str]:
    intervals = corpus.tiers[tier].intervals(whole.id) if tier in corpus.tiers else []
    intervals = [Interval(0, 0, ""), *intervals]
    places = np.searchsorted([interval.start for interval in intervals], times, "right") - 1
    found = (intervals[place] for place in places)
    return [i.label if time < i.end else "" for i, time in zip(found, times, strict=True)]


def recordings(
    tagger: Tagger, done: Annotation, aligned: Corpus, given: Mapping[str, Segments]
) -> Iterator[tuple[str, list[tuple[Utterance, Tiers]]]]:
    """Each recording's utterances, all with the same tiers."""
    by_recording = defaultdict(list)
    for whole in done.predictions:
        by_recording[whole.recording].append(whole)
    for name, wholes in by_recording.items():
        known = {n: aligned.tiers[n] for n in ("words", "syllables") if n in aligned.tiers}
        known |= {f"{tagger.tasks[task].tier}_expected": tier for task, tier in given.items()}
        known = {n: tier for n, tier in known.items() if any(w.id in tier.rows for w in wholes)}
        yield (
            name,
            [(whole, _tiers(tagger, done.predictions[whole], known, whole)) for whole in wholes],
        )


def _tiers(
    tagger: Tagger,
    tasks: Mapping[str, Predictions],
    known: Mapping[str, Segments],
    whole: Utterance,
) -> Tiers:
    tiers = {name: tier.intervals(whole.id) for name, tier in known.items()}
    for task, predicted in tasks.items():
        columns = predicted.start.tolist(), predicted.end.tolist(), _labels(tagger, task, predicted)
        tiers[tagger.tasks[task].tier] = list(map(Interval, *columns))
    return tiers


def results(predicted: pd.DataFrame, tagger: Tagger) -> pd.DataFrame:
    """How many units of each class were found in each speaker's speech, and how surely."""
    groups = predicted.groupby(["task", "label", "speaker"]).probability
    table = groups.agg(n="size", mean_probability="mean").reset_index().round(4)
    order = table.task.map({task: number for number, task in enumerate(tagger.tasks)})
    columns = ["task", "label", "n", "mean_probability", "speaker"]
    return table[columns].iloc[np.argsort(order.to_numpy(), kind="stable")]
