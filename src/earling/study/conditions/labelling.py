"""The labels of each of a study's trials. Every learner is shown the same ones."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np

from earling.core.frames import Frames
from earling.corpora.tasks import Labelled
from earling.study.conditions import Environment, Shown, apply_condition
from earling.study.conditions.environments import Ints
from earling.study.conditions.exposure import Exposure, some_minutes, some_talkers, usual_budget
from earling.study.settings import Study, Trial

CONFUSABLE = 3  # classes that each one can be mistaken for
MEAN_UTTERANCES = 1000


class Labelling:
    def __init__(
        self,
        study: Study,
        data: Labelled,
        environments: Mapping[str, Environment],
        encoded: Frames | None = None,
    ) -> None:
        """`encoded` is needed by `confuse` conditions alone."""
        self._study, self._data, self._encoded = study, data, encoded
        self._environments = environments
        self._confusable, self._exposure = cache(self._nearest_classes), cache(self._draw)
        self._some_minutes = cache(partial(some_minutes, data.splits["train"].utterances))
        self._minutes = data.splits["train"].seconds / 60

    def exposure(self, trial: Trial) -> Exposure | None:
        """None if its condition withholds no utterance."""
        percent = self._study.condition(trial.condition).percent
        if percent < 100:
            return self._at_size(percent, trial.seed)
        return self._exposure(trial.condition, trial.seed)

    def minutes(self, percent: float) -> float:
        """Of the whole utterances that make so much of the training speech, over the seeds."""
        if percent == 100:
            return self._minutes
        chunks, seeds = self._data.splits["train"].utterances, self._study.seeds
        drawn = [self._at_size(percent, seed).training for seed in seeds]
        return sum(u.seconds for own in drawn for u in chunks if u.whole in own) / 60 / len(seeds)

    def _at_size(self, percent: float, seed: int) -> Exposure:
        return self._some_minutes(self._minutes * percent / 100, seed)

    def shown(self, trial: Trial) -> Shown:
        condition, exposed = self._study.condition(trial.condition), self.exposure(trial)
        chunks = self._data.splits["train"].utterances
        return apply_condition(
            self._data.truth(trial.task, "train"),
            [u for u in chunks if u.whole in exposed.training] if exposed else chunks,
            condition,
            trial.seed,
            confusable=self._confusable(trial.task) if condition.family == "confuse" else (),
            custom=self._environments.get(condition.plain_name),
        )

    def _draw(self, name: str, seed: int) -> Exposure | None:
        study, chunks = self._study, self._data.splits["train"].utterances
        condition = study.condition(name)
        if condition.family == "minutes":
            return self._some_minutes(condition.number, seed)
        if condition.family == "talkers":
            budget = study.talkers.utterances or usual_budget(chunks, max(study.talker_counts))
            return some_talkers(
                chunks, int(condition.value), budget, seed, "talkers" in study.probes
            )
        return None

    def _nearest_classes(self, task: str) -> Sequence[Ints]:
        """By the cosine between the classes' mean frames, so it serves any inventory."""
        assert self._encoded is not None
        truth = self._data.truth(task, "train")
        truth = truth.subset(sorted(truth.rows)[:: -(-len(truth.rows) // MEAN_UTTERANCES)])
        centre, classes = truth.centre, len(truth.classes)
        parts = [self._encoded.at(name, centre[rows]) for name, rows in truth.rows.items()]
        frames = np.concatenate(parts).astype(np.float32)
        sums = np.zeros((classes, frames.shape[1]))
        np.add.at(sums, truth.label, (frames - frames.mean(0)) / (frames.std(0) + 1e-4))
        directions = sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)
        likeness = np.where(np.eye(classes, dtype=bool), -2, directions @ directions.T)
        return list(np.argsort(-likeness)[:, : min(CONFUSABLE, classes // 2)])
