"""The labels of each of a study's trials. Every learner is shown the same ones."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from earling.core.frames import Frames
from earling.corpora.tasks import Labelled
from earling.study.conditions import Environment, Shown, apply_condition
from earling.study.conditions.environments import Ints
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
        self._confusable = cache(self._nearest_classes)

    def shown(self, trial: Trial) -> Shown:
        condition = self._study.condition(trial.condition)
        return apply_condition(
            self._data.truth(trial.task, "train"),
            self._data.splits["train"].utterances,
            condition,
            trial.seed,
            confusable=self._confusable(trial.task) if condition.family == "confuse" else (),
            custom=self._environments.get(trial.condition),
        )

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
