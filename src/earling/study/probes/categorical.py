"""Is a unit treated as one category throughout, with a sharp change at its edge?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.core.frames import Frames, Grid
from earling.core.labels import Points
from earling.core.segments import Segments
from earling.learners.bootstrap import Bootstrap, Estimate, ratio

# From one unit's centre (-1), through the boundary (0), to the next one's centre (1).
POSITIONS = np.linspace(-1, 1, 13)
MIDDLE_THIRD = (4, 8)


class UnitFrames(NamedTuple):
    points: Points
    label: NDArray[np.int64]
    central: NDArray[np.bool_]


def unit_frames(truth: Segments, grid: Grid) -> UnitFrames:
    """Every frame inside a unit. A unit too short to hold a frame's centre still has its own."""
    centre, times = grid.nearest(truth.centre), grid.centres_until(truth.end.max())
    first = np.minimum(np.searchsorted(times, truth.start), centre)
    counts = np.maximum(np.searchsorted(times, truth.end), centre + 1) - first
    unit, edges = np.repeat(np.arange(len(truth)), counts), np.r_[0, counts.cumsum()]
    frame = first[unit] + np.arange(len(unit)) - edges[unit]
    rows = {name: slice(edges[own.start], edges[own.stop]) for name, own in truth.rows.items()}
    return UnitFrames(Points(rows, times[frame]), truth.label[unit], frame == centre[unit])


def _at(posteriors: Frames, points: Points, times: NDArray[np.int64]) -> NDArray[np.floating]:
    return np.concatenate([posteriors.at(name, times[own]) for name, own in points.rows.items()])


def frame_probabilities(
    posteriors: Frames, truth: Segments, bootstrap: Bootstrap
) -> dict[str, Estimate]:
    """The true class's mean probability at central frames, at the others, and at all."""
    points, label, central = unit_frames(truth, posteriors.grid)
    true = _at(posteriors, points, points.time)[np.arange(len(label)), label]
    chosen = {"central": central, "other": ~central, "all": ...}
    return {name: bootstrap.mean(true, points, where) for name, where in chosen.items()}


def boundary_curve(
    posteriors: Frames, truth: Segments, bootstrap: Bootstrap
) -> tuple[NDArray[np.float64], Estimate]:
    """Both classes' mean probabilities at `POSITIONS`, over touching units that differ.

    Also the steepness: the change in the middle third, over a straight line's. It is 1 for a
    gradual change and 3 for a step.
    """
    centres = truth.centres
    after = np.minimum(np.arange(len(truth)) + 1, len(truth) - 1)
    pairs = (
        (truth.end == truth.start[after])
        & (truth.label != truth.label[after])
        & (centres.utterance == centres.utterance[after])
    )
    reach = np.where(
        POSITIONS < 0,
        (truth.end - centres.time)[:, None],
        (centres.time[after] - truth.end)[:, None],
    )
    found = _at(posteriors, centres, truth.end[:, None] + (POSITIONS * reach).astype(np.int64))
    units = np.arange(len(truth))
    first, second = found[units, :, truth.label], found[units, :, truth.label[after]]
    lead, (early, late) = first - second, MIDDLE_THIRD
    middle = bootstrap.mean(lead[:, early] - lead[:, late], centres, pairs)
    whole = bootstrap.mean(lead[:, 0] - lead[:, -1], centres, pairs)
    curves = np.array([first[pairs].sum(0), second[pairs].sum(0)], np.float64) / (
        pairs.sum() or np.nan
    )
    return curves, 3 * ratio(middle, whole)
