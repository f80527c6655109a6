"""Accuracy against the amount of speech, and a trend that carries it to the paper's amount."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from earling.core.seeds import generator
from earling.learners.bootstrap import Estimate, bounds, ratio
from earling.study.evidence import Evidence, Key
from earling.study.published import ACCURACY, labels_in_paper

FEWEST_SIZES = 3  # for a trend
TREND_POINTS = 25
FARTHEST = 20  # times the measured speech, that a trend is carried
KEY = ["task", "condition", "learner"]
MEASURES = ["accuracy", "low", "high", "retained", "retained_low", "retained_high"]


class Size(NamedTuple):
    percent: float
    minutes: float  # of training speech, as drawn
    evidence: Evidence
    commonest: Mapping[str, float]  # by task, what that class alone would score

    def unlearned(self, task: str) -> bool:
        """With every label, the main learner is no better, so ratios mean nothing."""
        tasks = [own for own in self.commonest if task in (own, "both")]
        return any(
            not bounds(self.evidence.accuracy(own, "all")).low > self.commonest[own]
            for own in tasks
            if (own, "all", self.evidence.learner) in self.evidence.groups
        )


def size_tables(sizes: Sequence[Size]) -> dict[str, pd.DataFrame]:
    """`sizes` ascend, to the whole training split."""
    curve, trend, seeds = [], list[tuple[object, ...]](), []
    for key in dict.fromkeys(key for size in sizes[:-1] for key in size.evidence.groups):
        for percent, minutes, evidence, _ in (
            size for size in sizes if key in size.evidence.groups
        ):
            compared = (key[0], "all", evidence.learner) in evidence.groups
            retained = bounds(evidence.retained(*key)) if compared else (np.nan,) * 3
            accuracy = bounds(evidence.accuracy(*key))
            curve.append((*key, percent, minutes, _labels(evidence, key), *accuracy, *retained))
            seeds += [
                (*key, percent, own.trial.seed, own.labels, own.measures[evidence.split][0])
                for own in evidence.groups[key]
            ]
        trend += _trend_rows(sizes, key)
    tables = {
        "size_curve": pd.DataFrame(
            curve, columns=[*KEY, "percent", "minutes", "labels", *MEASURES]
        ),
        "size_trend": pd.DataFrame(
            trend, columns=[*KEY, "labels", *MEASURES, "paper", "paper_retained"]
        ),
        "size_results": pd.DataFrame(
            seeds, columns=[*KEY, "percent", "seed", "labels", "accuracy"]
        ),
    }
    return {name: table for name, table in tables.items() if len(table)}


def fitted_trend(shares: Mapping[float, Estimate], at: NDArray[np.float64]) -> Estimate:
    """For each of the sizes `at`, from a line of log odds against log size in each resample.

    The resamples also scatter the points by as much as they miss the line.
    """
    odds = logit(np.clip(np.nan_to_num(np.array(list(shares.values()))), 0.001, 0.99))
    sizes = np.log(list(shares))
    misfit = odds[:, 0] - np.polyval(np.polyfit(sizes, odds[:, 0], 1), sizes)
    spread = np.sqrt(np.square(misfit).sum() / (len(sizes) - 2))
    odds[:, 1:] += generator(0, "misfit").normal(0, spread, odds[:, 1:].shape)
    slope, height = np.polyfit(sizes, odds, 1)
    return np.asarray(expit(height + slope * np.log(at)[:, None]))


def _trend_rows(sizes: Sequence[Size], key: Key) -> Iterator[tuple[object, ...]]:
    """The paper's values stand in the row for its number of labels."""
    whole, sizes = sizes[-1], [size for size in sizes if not size.unlearned(key[0])]
    own, full = (
        {size.minutes: size.evidence.accuracy(*k) for size in sizes if k in size.evidence.groups}
        for k in (key, (key[0], "all", whole.evidence.learner))
    )
    if len(own) < FEWEST_SIZES or whole.minutes not in own:
        return
    rate, paper = _labels(whole.evidence, key) / whole.minutes, labels_in_paper(*key[:2])
    theirs = [paper / rate] if paper else []
    span = min(own), min(max([whole.minutes, *theirs]), FARTHEST * whole.minutes)
    at = np.unique([*np.geomspace(*span, TREND_POINTS), *theirs])
    fitted = fitted_trend(own, at)
    retained = fitted * np.nan
    if full.keys() >= own.keys():
        ceiling = fitted_trend(full, at)
        if key[1] != "all":  # fitted as a share, or it could overtake the learner with every label
            fitted = ceiling * fitted_trend({m: ratio(x, full[m]) for m, x in own.items()}, at)
        retained = fitted / ceiling
    fitted[at > 1.001 * span[1]] = retained[at > 1.001 * span[1]] = np.nan
    for minutes, accuracy, share in zip(at, fitted, retained, strict=True):
        published = ACCURACY[key[:2]] if minutes in theirs else np.nan
        in_paper = published, published / ACCURACY[key[0], "all"]
        yield (*key, round(rate * minutes), *bounds(accuracy), *bounds(share), *in_paper)


def _labels(evidence: Evidence, key: Key) -> int:
    return round(float(np.mean([result.labels for result in evidence.groups[key]])))
