"""The one scorer, for studies and taggers alike: accuracy with its interval, and confusions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from earling.core.corpus import Utterance
from earling.core.seeds import generator
from earling.core.segments import Segments
from earling.learners.bootstrap import Bootstrap, Estimate

FEWEST_GROUPS = 8
Classes = NDArray[np.integer]  # one for each unit, or a row of them for each seed


class Scorer:
    """The true labels of one task on some utterances. Predictions index the same classes."""

    def __init__(self, utterances: Sequence[Utterance], tier: Segments) -> None:
        names = [utterance.id for utterance in utterances]
        self.utterances, self.truth = utterances, tier.subset(names)
        self.places = tier.places(names)  # of its units in `tier`

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.utterances)

    def correct(self, predicted: Classes) -> NDArray[np.bool_]:
        return np.asarray(predicted == self.truth.label)

    def accuracy(self, predicted: Classes) -> Estimate:
        found = self.bootstrap.mean(self.correct(predicted), self.truth.centres)
        if 1 < len(self.bootstrap.groups) < FEWEST_GROUPS:
            # A handful of utterances may agree by chance, so their units are resampled too.
            count, known = len(self.truth), np.flatnonzero(np.isfinite(found))[1:]
            found[known] = generator(0, "units").binomial(count, found[known].clip(0, 1)) / count
        return found

    def confusions(self, predicted: Classes) -> pd.DataFrame:
        """How often (`n`) each `label` was `heard` as each class."""
        names = np.array(self.truth.classes, object)
        pairs, counts = np.unique(self.truth.label * len(names) + predicted, return_counts=True)
        true, given = np.divmod(pairs, len(names))
        return pd.DataFrame({"label": names[true], "heard": names[given], "n": counts})

    def by(self, field: str) -> dict[str, Self]:
        """A scorer for each `speaker` or `split` that has units."""
        groups = defaultdict(list)
        for utterance in self.utterances:
            if (rows := self.truth.rows[utterance.id]).stop > rows.start:
                groups[getattr(utterance, field)].append(utterance)
        return {name: type(self)(own, self.truth) for name, own in groups.items()}


def edit_distance(first: NDArray[Any], second: NDArray[Any]) -> int:
    steps = row = np.arange(len(second) + 1)
    for item in first:
        best = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (second != item))]
        row = np.minimum.accumulate(best - steps) + steps  # insertions, all at once
    return int(row[-1])
