"""A tagger's answers for a labelled corpus, and the tables that sum them up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from earling.acoustics.tracks import powers_at
from earling.core.corpus import Corpus, Utterance
from earling.core.frames import Floats, Ticks
from earling.core.progress import progress
from earling.core.segments import Segments
from earling.core.storage import StrPath
from earling.core.time import TICKS_PER_SECOND
from earling.corpora.tasks import Task, widened
from earling.encoders.features import Features
from earling.learners import calibration
from earling.learners.bootstrap import bounds
from earling.learners.inference import Posteriors, cached_posteriors
from earling.learners.scoring import Scorer, edit_distance
from earling.learners.segmentation import unaccounted
from earling.learners.tagger import Tagger

UNSPLIT, HELD_OUT = "all", "held-out"


class Answers(NamedTuple):
    corpus: Corpus
    task: str
    classes: Sequence[str]
    probabilities: Floats  # of those classes, for each unit, given its boundaries
    edits: Mapping[str, int]  # with no boundaries given, in each chunk that is labelled throughout


def held_out(corpus: Corpus, task: str, probabilities: Floats) -> Answers:
    marked = replace(
        corpus, utterances=tuple(replace(u, split=HELD_OUT) for u in corpus.utterances)
    )
    return Answers(marked, task, corpus.tiers[task].classes, probabilities, {})


def answer(
    tagger: Tagger, tasks: Mapping[str, Task], features: Features, cache: StrPath | None = None
) -> list[Answers]:
    corpus, classes = features.corpus, tagger.classes
    tiers = {task: widened(tier) for task, tier in corpus.tiers.items()}
    found = {t: np.empty((len(tiers[t]), len(classes[t])), "f") for t in tiers}
    edits: dict[str, dict[str, int]] = {task: {} for task in tiers}
    # The products are so small that more threads only wait.
    with threadpool_limits(1, "blas"), progress("Scoring", len(corpus.utterances)) as advance:
        for posteriors in cached_posteriors(tagger, features, cache):
            chunk, times = posteriors.chunk, posteriors.times
            for task, tier in tiers.items():
                units = tier.start[rows := tier.rows[chunk.id]], tier.end[rows]
                found[task][rows] = posteriors.by_unit(task, *units)
                if not tasks[task].named or labelled_throughout(chunk, times, tier):
                    edits[task][chunk.id] = edits_in(posteriors, task, classes[task], tier)
            advance(1)
    return [Answers(corpus, task, classes[task], found[task], edits[task]) for task in tiers]


def labelled_throughout(chunk: Utterance, times: Ticks, tier: Segments) -> bool:
    """If only some units are labelled, finding the others is no error."""
    rows = tier.rows[chunk.id]
    return not unaccounted(times, tier.start[rows], tier.end[rows], powers_at(chunk, times)).any()


def edits_in(posteriors: Posteriors, task: str, classes: Sequence[str], tier: Segments) -> int:
    """From the units that the tagger finds in a chunk to those of the `tier`."""
    given = posteriors.by_unit(task, *posteriors.segment(task)).argmax(1)
    true = np.array(tier.classes)[tier.label[tier.rows[posteriors.chunk.id]]]
    return edit_distance(true, np.array(classes)[given])


def unit_table(corpus: Corpus, task: str) -> pd.DataFrame:
    """A row for each unit, with times in its recording."""
    tier, by_id = corpus.tiers[task], {u.id: u for u in corpus.utterances}
    chunks = pd.DataFrame(
        [
            (u.recording, u.speaker, u.split or UNSPLIT, u.start)
            for u in map(by_id.__getitem__, tier.rows)
        ],
        columns=["utterance", "talker", "split", "origin"],
    )
    units = chunks.iloc[tier.centres.utterance].reset_index(drop=True)
    origin = units.pop("origin")
    return units.assign(
        task=task,
        start=(origin + tier.start) / TICKS_PER_SECOND,
        end=(origin + tier.end) / TICKS_PER_SECOND,
        label=np.array(tier.classes, object)[tier.label],
    )


def score_tables(answers: Sequence[Answers]) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for corpus, task, classes, probabilities, edits in answers:
        tier = corpus.tiers[task]
        both = tuple(dict.fromkeys((*tier.classes, *classes)))
        predicted = np.array([both.index(name) for name in classes])[probabilities.argmax(1)]
        confidence = probabilities.max(1)
        for split, scorer in (
            Scorer(corpus.utterances, replace(tier, classes=both)).by("split").items()
        ):
            own = predicted[scorer.places], confidence[scorer.places]
            talkers = [
                {"talker": name, **_scores(one, own[0][one.places], own[1][one.places], edits)}
                for name, one in scorer.by("speaker").items()
            ]
            interval = {"talkers": len(talkers), "resampled": scorer.bootstrap.unit}
            tables = {
                "results": pd.DataFrame([_scores(scorer, *own, edits) | interval]),
                "talkers": pd.DataFrame(talkers),
                "confusions": scorer.confusions(own[0]),
                "reliability": _reliability(scorer.correct(own[0]), own[1]),
            }
            for name, table in tables.items():
                keyed = table.assign(task=task, split=split or UNSPLIT)
                parts[name].append(keyed[["task", "split", *table]])
        given = {"heard": np.array(both, object)[predicted], "probability": confidence}
        parts["units"].append(unit_table(corpus, task).assign(**given).round(6))
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    for name in ("confusions", "reliability"):
        tables[name] = tables[name].sort_values(list(tables[name].columns), ignore_index=True)
    for name in ("talkers", "units"):  # the name that every command's tables have for it
        tables[name] = tables[name].assign(speaker=tables[name].talker)
    return tables


def _scores(
    scorer: Scorer, predicted: NDArray[np.int64], confidence: Floats, edits: Mapping[str, int]
) -> dict[str, Any]:
    truth = scorer.truth
    segmented = [name for name in truth.rows if name in edits]
    units = len(truth.places(segmented))
    return {
        **dict(zip(("accuracy", "low", "high"), bounds(scorer.accuracy(predicted)), strict=True)),
        "n": len(truth),
        "commonest_share": np.bincount(truth.label).max() / len(truth),
        "calibration_error": calibration.calibration_error(confidence, scorer.correct(predicted)),
        "error_rate": sum(edits[name] for name in segmented) / units if units else np.nan,
    }


def _reliability(correct: NDArray[np.bool_], confidence: Floats) -> pd.DataFrame:
    units = pd.DataFrame({"bin": calibration.bins(confidence), "p": confidence, "correct": correct})
    columns = {"confidence": ("p", "mean"), "accuracy": ("correct", "mean"), "n": ("p", "size")}
    return units.groupby("bin").agg(**columns).reset_index()


def cautions(tagger: Tagger, corpus: Corpus) -> dict[str, list[str]]:
    """What flatters or wrongs a tagger on this corpus."""
    labels = ((task, tier.counts()) for task, tier in corpus.tiers.items())
    return {
        "shared_talkers": sorted({*tagger.description.talkers} & {*corpus.speakers}),
        "unknown_labels": [
            label
            for task, counts in labels
            for label, count in counts.items()
            if count and label not in tagger.classes[task]
        ],
    }
