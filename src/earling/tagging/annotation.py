"""Recordings through a tagger: the units of each task, and their posteriors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earling.core.corpus import Corpus, Utterance
from earling.core.frames import Floats, Ticks
from earling.core.progress import progress
from earling.core.segments import Segments
from earling.core.storage import StrPath
from earling.corpora.tasks import widened
from earling.encoders.encoder import FrameSource
from earling.learners.inference import Posteriors, corpus_posteriors
from earling.learners.tagger import Tagger, TaskModel
from earling.tagging.excerpts import Excerpts


class Predictions(NamedTuple):
    """Units of one task. Times are ticks from the utterance's start."""

    start: Ticks
    end: Ticks
    posteriors: Floats  # units by the tagger's classes
    expected: Ticks  # the class that was given, or -1 if none was or the tagger lacks it
    evidence: Floats  # the posteriors on which verdicts rest

    @property
    def label(self) -> Ticks:
        return np.asarray(self.posteriors.argmax(1))

    @property
    def probability(self) -> Floats:
        return np.asarray(self.posteriors.max(1))

    @property
    def expected_probability(self) -> Floats:
        found = self.posteriors[np.arange(len(self.start)), self.expected]
        return np.where(self.expected < 0, np.nan, found)


@dataclass
class Annotation:
    predictions: dict[Utterance, dict[str, Predictions]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # why an utterance has none
    excerpts: Excerpts = field(default_factory=Excerpts)


def annotation(
    tagger: Tagger,
    encoder: FrameSource,
    corpus: Corpus,
    given: Mapping[str, Segments],
    cache: StrPath | None = None,
    by_frame: bool = False,
    others: Sequence[Utterance] = (),
) -> Annotation:
    """Labels the units that are `given` for a task and an utterance, and finds them elsewhere.

    With `by_frame`, each frame is a unit that starts and ends at its centre. The `others` were
    labelled before, and count toward their talkers' pitch ranges.
    """
    done, wholes = Annotation(), {utterance.id: utterance for utterance in corpus.utterances}
    parts: dict[Utterance, dict[str, list[Predictions]]] = defaultdict(lambda: defaultdict(list))
    with progress("Annotating", corpus.seconds) as advance:
        for posteriors in corpus_posteriors(tagger, encoder, corpus, done.reasons, cache, others):
            whole = wholes[posteriors.chunk.whole]
            done.excerpts.add(posteriors.chunk, posteriors.contour)
            for task in tagger.tasks:
                parts[whole][task].append(
                    _frames(posteriors, task, whole)
                    if by_frame
                    else _units(tagger, posteriors, task, whole, given)
                )
            advance(posteriors.chunk.seconds)
    for whole, tasks in parts.items():
        if whole.id not in done.reasons:
            done.predictions[whole] = {
                task: Predictions(*map(np.concatenate, zip(*own, strict=True)))
                for task, own in tasks.items()
            }
    return done


def _frames(posteriors: Posteriors, task: str, whole: Utterance) -> Predictions:
    times = posteriors.times + posteriors.chunk.start - whole.start
    found = posteriors.by_frame(task)
    return Predictions(times, times, found, np.full(len(times), -1), found)


def _units(
    tagger: Tagger,
    posteriors: Posteriors,
    task: str,
    whole: Utterance,
    given: Mapping[str, Segments],
) -> Predictions:
    chunk, model = posteriors.chunk, tagger.tasks[task]
    origin = chunk.start - whole.start
    if task in given and whole.id in given[task].rows:
        return given_units(model, posteriors, task, _within(given[task], whole, chunk), origin)
    start, end = posteriors.segment(task)
    found = posteriors.by_unit(task, start, end)
    start, end = start + origin, np.minimum(end, chunk.end - chunk.start) + origin
    start, end = ((start + end) // 2,) * 2 if model.points else (start, end)
    return Predictions(start, end, found, np.full(len(start), -1), found)


def given_units(
    model: TaskModel, posteriors: Posteriors, task: str, units: Segments, origin: int = 0
) -> Predictions:
    """For the units of one chunk, which starts at `origin`."""
    wide = widened(units)
    spans = task, wide.start - origin, wide.end - origin
    found = evidence = posteriors.by_unit(*spans)
    if model.verdict:
        evidence = posteriors.evidence(task, model.verdict, *spans[1:])
    known = [model.classes.index(c) if c in model.classes else -1 for c in units.classes]
    return Predictions(
        units.start, units.end, found, np.array(known, np.int64)[units.label], evidence
    )


def _within(tier: Segments, whole: Utterance, chunk: Utterance) -> Segments:
    """The units whose centres lie in the chunk. They are in order of time."""
    rows = tier.rows[whole.id]
    centres = whole.start + (tier.start[rows] + tier.end[rows]) // 2
    first = np.searchsorted(centres, chunk.start) if chunk.start > whole.start else 0
    stop = np.searchsorted(centres, chunk.end) if chunk.end < whole.end else len(centres)
    own = slice(rows.start + first, rows.start + stop)
    return Segments(tier.classes, {}, tier.start[own], tier.end[own], tier.label[own])
