"""A study's measures over seeds, ready for paired comparisons."""

from collections import defaultdict
from collections.abc import Sequence

from earling.learners.bootstrap import Estimate, over_seeds, ratio
from earling.study.evaluation import TrialResult

Key = tuple[str, str, str]  # task, condition, learner


class Evidence:
    def __init__(self, results: Sequence[TrialResult], learner: str, split: str) -> None:
        self.learner, self.split = learner, split
        self.groups: dict[Key, list[TrialResult]] = defaultdict(list)
        for result in results:
            if not result.failure:
                self.groups[result.trial[:3]].append(result)
        self.groups = dict(self.groups)

    def measure(self, name: str, task: str, condition: str, learner: str = "") -> Estimate:
        """Raises KeyError if the study did not run it. The learner is the main one by default."""
        group = self.groups[task, condition, learner or self.learner]
        return over_seeds([result.measures[name] for result in group])

    def accuracy(self, task: str, condition: str, learner: str = "") -> Estimate:
        return self.measure(self.split, task, condition, learner)

    def retained(self, task: str, condition: str, learner: str = "") -> Estimate:
        """As a share of the main learner's accuracy with all labels."""
        return ratio(self.accuracy(task, condition, learner), self.accuracy(task, "all"))
