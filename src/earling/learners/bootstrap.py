"""Intervals that respect the data: whole talkers or utterances are resampled, never frames."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.core.corpus import Utterance
from earling.core.labels import Points
from earling.core.seeds import generator

RESAMPLES = 2000
FEWEST_TALKERS = 8  # with fewer, resampled talkers give intervals that are far too narrow

# A figure on the data as they are, then on each resample. All figures of one split share their
# resamples, so a difference or a ratio of two is a paired comparison.
Estimate = NDArray[np.float64]


class Bounds(NamedTuple):
    value: float
    low: float
    high: float


def bounds(estimate: Estimate) -> Bounds:
    """The figure and its 95% interval."""
    resampled = estimate[1:][np.isfinite(estimate[1:])]
    low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
    return Bounds(float(estimate[0]), float(low), float(high))


def ratio(numerator: Estimate, denominator: Estimate) -> Estimate:
    return numerator / np.where(denominator == 0, np.nan, denominator)


class Bootstrap:
    def __init__(self, utterances: Sequence[Utterance]) -> None:
        by_talker = len({utterance.speaker for utterance in utterances}) >= FEWEST_TALKERS
        self.unit = "talkers" if by_talker else "utterances"
        names = [utterance.speaker if by_talker else utterance.id for utterance in utterances]
        self.groups, places = np.unique(names, return_inverse=True)
        self._group = {u.id: place for u, place in zip(utterances, places, strict=True)}

    def totals(
        self, values: NDArray[np.generic], points: Points, where: object = ...
    ) -> NDArray[np.float64]:
        """For each of `groups`, the sum of the values at its points, and their count."""
        groups = np.array([self._group[name] for name in points.rows])[points.utterance]
        groups, values = groups[where], values[where]  # type: ignore[call-overload]
        size = len(self.groups)
        return np.array([np.bincount(groups, values, size), np.bincount(groups, minlength=size)])

    def mean(self, values: NDArray[np.generic], points: Points, where: object = ...) -> Estimate:
        """The mean of a value at each point, or at those that `where` picks."""
        return mean_of_groups(self.totals(values, points, where))


def mean_of_groups(totals: NDArray[np.floating]) -> Estimate:
    """From each group's sum and count. Equally many groups get the same resamples."""
    weights = _resamples(totals.shape[1])
    sums, counts = np.einsum("rg,kg->kr", weights, np.array(totals, np.float32))
    return ratio(sums.astype(np.float64), counts.astype(np.float64))


@lru_cache(maxsize=8)
def _resamples(count: int) -> NDArray[np.float32]:
    drawn = generator(0, "resamples").multinomial(count, [1 / count] * count, RESAMPLES)
    # One group says nothing of how the figure would vary.
    return np.vstack([np.ones(count), drawn * (count > 1)]).astype(np.float32)


def over_seeds(estimates: Sequence[Estimate], *apart: str) -> Estimate:
    """The mean over seeds, which are resampled too: another seed draws other labels.

    Figures resample the same seeds, unless they are set `apart` by different names.
    """
    stack = np.array(estimates)
    drawn = generator(0, "seeds", *apart).integers(len(stack), size=stack.shape)
    drawn[:, 0] = np.arange(len(stack))
    return np.asarray(np.take_along_axis(stack, drawn, axis=0).mean(axis=0))
