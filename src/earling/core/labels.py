"""Points in time, and what a learner is told about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

MOST_CLASSES = 2000


def slices(counts: Mapping[str, int]) -> dict[str, slice]:
    """Each utterance's rows, where all are laid end to end."""
    edges = pairwise(accumulate(counts.values(), initial=0))
    return {name: slice(*edge) for name, edge in zip(counts, edges, strict=True)}


@dataclass(frozen=True, eq=False)
class Points:
    rows: Mapping[str, slice]  # by utterance id, in order and with no gaps
    time: NDArray[np.int64]  # ticks from the utterance's start

    @staticmethod
    def of(times: Mapping[str, NDArray[np.int64]]) -> "Points":
        rows = slices({name: len(own) for name, own in times.items()})
        return Points(rows, np.concatenate(list(times.values())))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def utterance(self) -> NDArray[np.int64]:
        """Each point's utterance, as its place in `rows`."""
        counts = [rows.stop - rows.start for rows in self.rows.values()]
        return np.repeat(np.arange(len(counts)), counts)


@dataclass(frozen=True, eq=False)
class Labels(Points):
    """No true label, boundary or unlabelled unit is here, so training cannot see one."""

    label: NDArray[np.int64]  # indexes `classes`
    classes: tuple[str, ...]


class Classifier(Protocol):
    """What any trained learner offers to scoring and probes."""

    def posteriors(self, points: Points) -> NDArray[np.float32]: ...


Monitor = Callable[[float, Classifier], None]  # the share of training that is done, and its state
