"""The statistics of identification and discrimination experiments, on plain arrays.

A share is the probability of the second of two labels, given that the answer is one of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, fdtri

from earling.core.seeds import generator
from earling.learners.bootstrap import (
    FEWEST_TALKERS,
    RESAMPLES,
    Bounds,
    Estimate,
    bounds,
    mean_of_groups,
)

Values = NDArray[np.float64]

FEWEST_STEPS = 3
STEEPEST = 20  # log odds between neighbouring steps; a steeper curve gives the same answers
LEAST_SCATTER = 0.005  # of shares about their curve, so that a clean step still has an interval
GRID, ZOOMS = 100, 3  # of the search for the ends of an interval
RIDGE = 1e-3  # keeps the weight of a cue that separates the labels perfectly finite
NO_BOUNDS = Bounds(np.nan, np.nan, np.nan)


class Curve(NamedTuple):
    boundary: Bounds  # the step at which the share is a half
    slope: Bounds  # log odds of the second label for each unit of step


def second_share(posteriors: ArrayLike, first: int, second: int) -> Values:
    """A forced choice between two of the labels along the last axis."""
    pair = np.asarray(posteriors, float)[..., [first, second]] + 1e-30
    return np.asarray(pair[..., 1] / pair.sum(axis=-1))


def crosses(shares: Values) -> NDArray[np.bool_]:
    """Whether each curve ends on the other side of a half from where it starts."""
    return np.asarray((shares[..., 0] - 0.5) * (shares[..., -1] - 0.5) < 0)


def boundary_and_slope(steps: ArrayLike, shares: ArrayLike) -> tuple[Values, Values]:
    """Of the least-squares logistic through each curve, whose last axis follows the sorted steps.

    Both are NaN for a curve that does not cross.
    """
    x, given = np.asarray(steps, float), np.asarray(shares, float)
    falls = given[..., -1] < given[..., 0]
    y = np.where(falls[..., None], 1 - given, given).reshape(-1, len(x))
    low, high = _parameter_range(x, STEEPEST)
    curves = _logistic(x, starts := _grid(low, high, 41, 16))
    best = starts[((curves**2).sum(axis=1) - 2 * y @ curves.T).argmin(axis=1)]
    damping = np.full(len(y), 1e-3)
    for _ in range(25):  # Levenberg and Marquardt's method, on all the curves at once
        fitted, slope = _logistic(x, best), np.exp(best[:, 1:])
        gain = slope * fitted * (1 - fitted)
        jacobian = np.stack([-gain, gain * (x - best[:, :1])], axis=1)
        normal = jacobian @ jacobian.mT
        normal += np.eye(2) * (damping[:, None, None] * normal + 1e-12)
        move = np.linalg.solve(normal, jacobian @ (y - fitted)[..., None])[..., 0]
        tried = np.clip(best + move, low, high)
        if np.abs(tried - best).max() < 1e-5:
            break
        better = ((y - _logistic(x, tried)) ** 2).sum(axis=1) < ((y - fitted) ** 2).sum(axis=1)
        best[better], damping = tried[better], np.where(better, damping / 3, damping * 10)
    boundary, log_slope = np.where(crosses(given), best.T.reshape(2, *falls.shape), np.nan)
    return boundary, np.where(falls, -1, 1) * np.exp(log_slope)


def resampled_means(values: ArrayLike) -> Estimate:
    """The mean over the first axis, then over each resample of it. Equal counts are paired."""
    given = np.asarray(values, float)
    columns = given.reshape(len(given), -1).T
    means = [mean_of_groups(np.array([own, np.ones(len(own))])) for own in columns]
    return np.transpose(means).reshape(-1, *given.shape[1:])


def fit_curve(steps: ArrayLike, shares: ArrayLike) -> Curve:
    """Of one series, or of the mean of several in rows, with 95% intervals.

    Enough series are resampled. With fewer, the intervals hold the curves that an F test does not
    reject, given the scatter about the best: they say nothing of other recordings.
    """
    x, series = np.asarray(steps, float), np.atleast_2d(np.asarray(shares, float))
    if len(x) < FEWEST_STEPS or not crosses(mean := series.mean(axis=0)):
        return Curve(NO_BOUNDS, NO_BOUNDS)
    if len(series) >= FEWEST_TALKERS:
        boundaries, slopes = boundary_and_slope(x, means := resampled_means(series))
        # Dropping the resamples that do not cross would make the intervals too narrow.
        nearer_end = np.where(np.abs(means[:, 0] - 0.5) < np.abs(means[:, -1] - 0.5), x[0], x[-1])
        boundaries = np.where(np.isnan(boundaries), nearer_end, boundaries)
        return Curve(bounds(boundaries), bounds(np.nan_to_num(slopes)))
    boundary, slope = map(float, boundary_and_slope(x, mean))
    y, best = mean if slope > 0 else 1 - mean, np.array([[boundary, np.log(abs(slope))]])
    least, spare = float(((y - _logistic(x, best)) ** 2).sum()), len(x) - 2
    limit = least + max(least / spare, LEAST_SCATTER**2) * fdtri(1, spare, 0.95)
    allowed = _parameter_range(x, 10 * STEEPEST)
    low, high = allowed
    for _ in range(ZOOMS):  # each grid spans what the last one kept, and a margin
        tried = _grid(low, high, GRID, GRID)
        kept = np.vstack([best, tried[((y - _logistic(x, tried)) ** 2).sum(axis=1) <= limit]])
        margin = 4 * (high - low) / GRID
        low, high = np.clip([kept.min(axis=0) - margin, kept.max(axis=0) + margin], *allowed)
    low, high = kept.min(axis=0), kept.max(axis=0)
    slopes = np.sign(slope) * np.exp([low[1], high[1] if high[1] < allowed[1, 1] else np.inf])
    return Curve(
        Bounds(boundary, float(low[0]), float(high[0])),
        Bounds(slope, *np.sort(slopes).tolist()),
    )


def _logistic(x: Values, parameters: Values) -> Values:
    # Vectorised along the curves, which are many, and through tanh, which is faster than expit.
    return (
        np.asarray(1 + np.tanh(np.exp(parameters[:, 1]) / 2 * (x[:, None] - parameters[:, 0]))).T
        / 2
    )


def _parameter_range(x: Values, steepest: float) -> Values:
    """The least boundary and log slope, and the greatest."""
    return np.c_[x[[0, -1]], np.log([0.02 / np.ptp(x), steepest / np.diff(x).min()])]


def _grid(low: Values, high: Values, *counts: int) -> Values:
    return np.stack(np.meshgrid(*map(np.linspace, low, high, counts)), -1).reshape(-1, 2)


def two_step_distances(representations: ArrayLike) -> Values:
    """The angle, as a share of 180 degrees, between vectors two steps apart. Steps are axis -2."""
    vectors = np.asarray(representations, float)
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return np.arccos((unit[..., 2:, :] * unit[..., :-2, :]).sum(axis=-1).clip(-1, 1)) / np.pi


def predicted_discrimination(posteriors: ArrayLike) -> Values:
    """Two-step ABX accuracy of a listener who keeps only labels, and guesses where they agree.

    This is the Haskins model, for any number of labels on the last axis. Steps are axis -2.
    """
    given = np.asarray(posteriors, float)
    return np.asarray(0.5 + ((given[..., 2:, :] - given[..., :-2, :]) ** 2).sum(axis=-1) / 4)


def between_and_within(steps: ArrayLike, pairs: ArrayLike, boundary: float) -> tuple[float, float]:
    """The mean of a two-step measure over the pairs that span the boundary, and over the rest."""
    x, values = np.asarray(steps, float), np.asarray(pairs, float)
    spans = (x[:-2] < boundary) & (boundary < x[2:])
    between, within = (values[..., own][np.isfinite(values[..., own])] for own in (spans, ~spans))
    if not (len(between) and len(within)):
        return np.nan, np.nan
    return float(between.mean()), float(within.mean())


def cue_weights(cues: ArrayLike, shares: ArrayLike) -> tuple[list[Bounds], list[Bounds]]:
    """Logistic regression on standardised cues, which are columns. With sandwich intervals.

    Each cue's coefficient, and its weight: its size over the sum of all their sizes.
    """
    given, y = np.asarray(cues, float), np.asarray(shares, float)
    x = np.c_[np.ones(len(y)), (given - given.mean(axis=0)) / given.std(axis=0)]
    beta = np.zeros(x.shape[1])
    for _ in range(30):
        fitted = expit(x @ beta)
        inverse = np.linalg.inv((x.T * fitted * (1 - fitted)) @ x + RIDGE * np.eye(len(beta)))
        beta += np.clip(inverse @ (x.T @ (y - fitted) - RIDGE * beta), -2, 2)
    leverage = fitted * (1 - fitted) * ((x @ inverse) * x).sum(axis=1)
    influence = x @ inverse * ((y - fitted) / (1 - leverage))[:, None]
    draws = generator(0, "cues").multivariate_normal(beta, influence.T @ influence, RESAMPLES)
    slopes = np.vstack([beta, draws])[:, 1:]
    weights = np.abs(slopes) / np.maximum(np.abs(slopes).sum(axis=1, keepdims=True), 1e-30)
    return [bounds(own) for own in slopes.T], [bounds(own) for own in weights.T]
