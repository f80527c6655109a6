"""What a study will cost, from a few steps of each learner on a little of its speech."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from earling.core.corpus import sample_of
from earling.core.labels import Classifier, Labels
from earling.core.progress import progress
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.learners.compute import gpu_memory, one_thread_each
from earling.learners.finetuning.frozen_layers import Example, FrozenFrames, encode_frozen_layers
from earling.learners.finetuning.learner import Finetuning
from earling.learners.frame_table import MEMORY_BYTES
from earling.study.conditions import Environment
from earling.study.conditions.labelling import Labelling
from earling.study.data import study_data
from earling.study.evaluation import Evaluator, TrialResult
from earling.study.inputs import main_features
from earling.study.settings import Job, Study, Trial
from earling.study.training import (
    FinetuningTrainer,
    HeadTrainer,
    Trainer,
    make_trainer,
    sharing_inputs,
)

SAMPLE_SECONDS = {"train": 120, "dev": 15, "test": 15}
TIMED_UPDATES, TIMED_SECONDS = 5, 2  # at least, and the first two updates are not counted


@dataclass(frozen=True)
class CostEstimate:
    """For this machine, and an empty cache. Probes and the report are not counted."""

    runs: pd.DataFrame = field(repr=False)  # task, condition, learner, seed, labels, seconds
    encoding_seconds: float
    memory_bytes: float
    gpu_bytes: float
    cache_bytes: float
    checkpoint_bytes: float

    @property
    def seconds(self) -> float:
        return self.encoding_seconds + float(self.runs.seconds.sum())


def estimate(
    study: Study, labelled: Labelled, encoder: Encoder, environments: Mapping[str, Environment]
) -> CostEstimate:
    whole = study_data(study, labelled)
    study = study.scaled(whole.splits["train"].seconds)
    chosen = {
        utterance.id
        for split, own in whole.splits.items()
        for utterance in sample_of(own.utterances, SAMPLE_SECONDS[split])
    }
    sample, jobs = whole.where(lambda u: u.id in chosen), study.jobs(tuple(whole.tasks))
    brief, scale = (
        study.model_copy(update={"probes": ()}),
        whole.corpus.seconds / sample.corpus.seconds,
    )
    timer = _Timer(
        brief, sample, whole, labelling := Labelling(study, whole, environments), encoder
    )
    compact = study.encoder.compacts(whole.corpus.seconds)
    rows: dict[Trial, tuple[int, float]] = {}
    with TemporaryDirectory() as scratch, _peak_memory() as peak:
        for cache in (
            Path(scratch, "warm-up"),
            Path(scratch, "cache"),
        ):  # the first compiles kernels
            started = time.monotonic()
            features = main_features(study, sample.corpus, encoder, cache, compact)
            if study.finetunes:
                encode_frozen_layers(sample.corpus, encoder, study.finetuning, cache, compact)
        encoding = time.monotonic() - started
        with progress("Timing a few steps", len(jobs)) as advance:
            for group in sharing_inputs(jobs, labelling):
                trainer = make_trainer(brief, sample, features, encoder, group, None, cache)
                for job in group:
                    rows |= timer.rows(trainer, job)
                    advance(1)
        cached = sum(file.stat().st_size for file in cache.rglob("*.npy"))
    runs = [(*trial, *rows[trial]) for job in jobs for trial in job]
    return CostEstimate(
        pd.DataFrame(runs, columns=[*Trial._fields, "labels", "seconds"]),
        scale * encoding,
        peak[0] + min(scale * timer.table_bytes, MEMORY_BYTES),
        gpu_memory(),
        scale * cached,
        timer.checkpoint_bytes,
    )


class _EnoughError(Exception):
    """Ends a training that was only being timed."""


class _Timer:
    def __init__(
        self,
        study: Study,
        sample: Labelled,
        whole: Labelled,
        labelling: Labelling,
        encoder: Encoder,
    ) -> None:
        self._whole, self._labelling = whole, labelling
        self._in_sample, self._evaluator = (
            Labelling(study, sample, {}),
            Evaluator(study, sample, encoder.grid),
        )
        self._scored_scale = _scored_seconds(whole) / _scored_seconds(sample)
        self._timings: dict[object, tuple[float, float]] = {}  # of a step, and of scoring
        self.table_bytes = self.checkpoint_bytes = 0

    def rows(self, trainer: Trainer, job: Job) -> dict[Trial, tuple[int, float]]:
        """Each trial's labels and seconds. Two tasks that share a network share its time."""
        # `confuse` takes features, and keeps every label.
        counted = (
            t._replace(condition="all") if t.condition.startswith("confuse") else t for t in job
        )
        labels, first = (
            [self._labelling.shown(t).labels for t in counted],
            job[0]._replace(condition="all"),
        )
        if isinstance(trainer, HeadTrainer):
            seconds = self._head(trainer, first, len(labels[0]))
        else:
            seconds = self._finetuning(trainer, first, labels)
        return {
            trial: (len(own), seconds / len(job)) for trial, own in zip(job, labels, strict=True)
        }

    def _head(self, trainer: HeadTrainer, trial: Trial, labels: int) -> float:
        recipe = trainer.recipe(trial.task, labels)
        self.table_bytes = max(self.table_bytes, trainer.inputs.table.values.nbytes)
        if (key := (trial.learner, trial.task, recipe.hidden)) not in self._timings:
            shown, started = self._in_sample.shown(trial), time.monotonic()
            with one_thread_each():
                head = trainer.fit(trial, shown, recipe)
                step = (time.monotonic() - started) / recipe.steps(len(shown.labels))
                self._timings[key] = step, self._scoring(trial, head)
        step, scoring = self._timings[key]
        return (step * recipe.steps(labels) + scoring) / trainer.workers

    def _finetuning(self, trainer: FinetuningTrainer, trial: Trial, shown: list[Labels]) -> float:
        settings = trainer.study.finetuning
        if "finetuned" not in self._timings:  # the head is too small a part for the task to matter
            endless = settings.model_copy(update={"updates": 10**6, "head_only": 0})
            labels, times = {trial.task: self._in_sample.shown(trial).labels}, []
            learner = Finetuning(
                trainer.encoder.checkpoint,
                trainer.frozen,
                labels,
                endless,
                0,
                settings.route(trainer.encoder),
            )

            def clock(_: float) -> None:
                times.append(time.monotonic())
                if len(times) > TIMED_UPDATES and times[-1] - times[2] > TIMED_SECONDS:
                    raise _EnoughError

            with suppress(_EnoughError):
                learner.run(advance=clock)
            scoring = self._scoring(trial, learner.classifiers[trial.task])
            timed = trainer.frozen.examples(labels[trial.task], reach=settings.reach)
            self._timings["finetuned"] = (
                float(np.median(np.diff(times)[2:])) / _heard(timed),
                scoring,
            )
            self.checkpoint_bytes = learner.snapshot_bytes
        step, scoring = self._timings["finetuned"]
        seconds = {u.id: u.seconds for u in self._whole.corpus.utterances}
        examples = FrozenFrames({}, seconds).examples(*shown, reach=settings.reach)
        steps = settings.steps([own.seconds for own in examples], sum(map(len, shown)))
        # An update of the head alone is a forward pass, a third of the work.
        whole = steps * (1 - settings.head_only * 2 / 3)
        return step * _heard(examples) * whole + scoring * len(shown)

    def _scoring(self, trial: Trial, classifier: Classifier) -> float:
        started = time.monotonic()
        self._evaluator.evaluate(TrialResult(trial, 0, 0), classifier)
        return self._scored_scale * (time.monotonic() - started)


def _heard(examples: list[Example]) -> float:
    """The share of their speech that is near enough to a label to be worked on."""
    return sum(own.work for own in examples) / sum(own.seconds for own in examples)


def _scored_seconds(data: Labelled) -> float:
    return sum(data.splits[split].seconds for split in data.scored)


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Sampled, because only some systems keep the peak."""
    peak, stop, process = [0], threading.Event(), psutil.Process()

    def sample() -> None:
        while not stop.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        stop.set()
