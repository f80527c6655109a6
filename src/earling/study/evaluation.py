"""Scoring one trained learner, and putting it to the probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earling.core.corpus import Utterance, sample_of
from earling.core.frames import Frames, Grid
from earling.core.labels import Classifier, Labels, Monitor, Points
from earling.core.segments import Segments
from earling.corpora.tasks import Labelled
from earling.learners.bootstrap import Bootstrap, Estimate
from earling.learners.scoring import Scorer
from earling.study.conditions import Shown
from earling.study.conditions.exposure import Exposure
from earling.study.probes import categorical, clustering
from earling.study.settings import Study, Trial

PROBED_TRAINING_SECONDS, PROBED_SECONDS = 1200, 600
NOISY = ("all", "wrong", "wrong4", "confuse")
CATEGORICAL = ("all", "keep", "wrong")
TRAINED_TALKERS = "trained talkers"
CLUSTERED = ("all", "keep=25%", "wrong=25%", "wrong=75%")  # the paper's Figure 8


@dataclass
class TrialResult:
    trial: Trial
    labels: int
    wrong_share: float
    predicted: dict[str, NDArray[np.int16]] = field(default_factory=dict)  # by split
    # Accuracy under each split's name, and each probe's figures under theirs.
    measures: dict[str, Estimate] = field(default_factory=dict)
    growth: list[tuple[float, float, float]] = field(default_factory=list)  # done, shown, true
    boundary: NDArray[np.float64] | None = None
    hidden: NDArray[np.float32] | None = None
    finetuning: list[object] | None = None  # its updates, its precision and its weights' digest
    finished: bool = False
    failure: str = ""  # why training gave no learner to score

    @classmethod
    def of(cls, trial: Trial, shown: Shown) -> Self:
        return cls(trial, len(shown.labels), shown.wrong_share)


class Evaluator:
    """Holds the true labels, which no learner is handed."""

    def __init__(self, study: Study, data: Labelled, grid: Grid) -> None:
        self._study, self._data, self._grid = study, data, grid
        self.scorers = {
            (task, split): Scorer(data.splits[split].utterances, data.truth(task, split))
            for task in data.tasks
            for split in data.scored
        }
        self._headline = data.scored[-1]
        self.bootstrap = Bootstrap(data.splits[self._headline].utterances)
        self._probed = sample_of(data.splits[self._headline].utterances, PROBED_SECONDS)

    def evaluate(
        self, result: TrialResult, classifier: Classifier, exposure: Exposure | None = None
    ) -> None:
        for split in self._data.scored:
            scorer = self.scorers[result.trial.task, split]
            predicted = classifier.posteriors(scorer.truth.centres).argmax(axis=1)
            result.predicted[split] = predicted.astype(np.int16)
            result.measures[split] = scorer.accuracy(predicted)
        if exposure and (spare := self.spare_scorer(result.trial.task, exposure)):
            predicted = classifier.posteriors(spare.truth.centres).argmax(axis=1)
            result.measures[TRAINED_TALKERS] = spare.accuracy(predicted)
        self._probe(result, classifier)

    def spare_scorer(self, task: str, exposure: Exposure) -> Scorer | None:
        """For new utterances by the talkers that were trained on, if they have any."""
        chunks = [u for u in self._data.splits["train"].utterances if u.whole in exposure.spare]
        return Scorer(chunks, self._data.truth(task, "train")) if chunks else None

    def _probe(self, result: TrialResult, classifier: Any) -> None:
        trial, probes = result.trial, self._study.probes
        main, family = trial.learner == self._study.learner, self._family(trial)
        truth, bootstrap = self.probed_truth(trial.task), self.bootstrap
        condition = self._study.condition(trial.condition)
        own = self._study.environments  # a user's take every probe
        categorical_learner = main or trial.learner == "single-frame"
        if "categorical" in probes and categorical_learner and family in (*CATEGORICAL, *own):
            posteriors = self._frame_posteriors(classifier, truth)
            result.measures |= categorical.frame_probabilities(posteriors, truth, bootstrap)
            curve = categorical.boundary_curve(posteriors, truth, bootstrap)
            result.boundary, result.measures["steepness"] = curve
        if "clustering" in probes and main and condition.plain_name in (*CLUSTERED, *own):
            points, labels, central = self.clustered(trial.task)
            hidden = classifier.hidden(points)
            scores = clustering.silhouettes(hidden, labels)
            for name, where in (("central", central), ("other", ~central)):
                result.measures[f"silhouette {name}"] = bootstrap.mean(scores, points, where)
            drawn = trial.seed == self._study.seeds[0] and condition.percent == 100
            result.hidden = hidden if drawn else None

    def monitor(
        self, result: TrialResult, shown: Shown, save: Callable[[TrialResult], None]
    ) -> Monitor | None:
        """The memorisation probe: training accuracy against the labels shown and the true ones."""
        trial = result.trial
        wanted = "memorisation" in self._study.probes and trial.learner == self._study.learner
        if not wanted or self._family(trial) not in (*NOISY, *self._study.environments):
            return None
        heard = [u for u in self._data.splits["train"].utterances if u.id in shown.labels.rows]
        bootstrap = Bootstrap(recalled := sample_of(heard, PROBED_TRAINING_SECONDS))
        labels, places = _of_utterances(shown.labels, recalled)
        truth = self._data.truth(trial.task, "train").label[shown.units[places]]

        def measure(done: float, classifier: Classifier) -> None:
            predicted = classifier.posteriors(labels).argmax(axis=1)
            for name, target in (("shown", shown.labels.label[places]), ("true", truth)):
                result.measures[name] = bootstrap.mean(predicted == target, labels)
            # A run that was stopped repeats the measurements since its checkpoint.
            result.growth = [point for point in result.growth if point[0] < done]
            result.growth.append((done, result.measures["shown"][0], result.measures["true"][0]))
            save(result)

        return measure

    def probed_truth(self, task: str) -> Segments:
        return self._data.truth(task, self._headline).subset(u.id for u in self._probed)

    def clustered(self, task: str) -> categorical.UnitFrames:
        return clustering.sample(categorical.unit_frames(self.probed_truth(task), self._grid))

    def _family(self, trial: Trial) -> str:
        return self._study.condition(trial.condition).family

    def _frame_posteriors(self, classifier: Classifier, truth: Segments) -> Frames:
        ends = {name: truth.end[rows].max(initial=0) for name, rows in truth.rows.items()}
        points = Points.of({name: self._grid.centres_until(end) for name, end in ends.items()})
        found = classifier.posteriors(points)
        return Frames(self._grid, {name: found[rows] for name, rows in points.rows.items()})


def _of_utterances(
    labels: Labels, utterances: Sequence[Utterance]
) -> tuple[Points, NDArray[np.int64]]:
    rows = {u.id: np.arange(labels.rows[u.id].start, labels.rows[u.id].stop) for u in utterances}
    return Points.of({u: labels.time[own] for u, own in rows.items()}), np.concatenate(
        list(rows.values())
    )
