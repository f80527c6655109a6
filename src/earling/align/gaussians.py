"""Mixtures of diagonal Gaussians. A frame is scored by a mixture's best Gaussian alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earling.align.arrays import Doubles, Floats, Indices, inlined, kernel

VARIANCE_PRIOR_FRAMES = 10
FEWEST_FRAMES = 8  # a Gaussian that wins fewer is dropped
FRAMES_PER_GAUSSIAN = 60


class Packed(NamedTuple):
    """The form that kernels read: a score is `constant - sum((x * scale + shift) ** 2)`."""

    first: Indices
    scale: Floats
    shift: Floats
    constant: Floats


@inlined
def best_gaussian(packed: Packed, mixture: int, frames: Floats, row: int) -> tuple[float, int]:
    best, winner = np.float32(-np.inf), packed.first[mixture]
    for gaussian in range(packed.first[mixture], packed.first[mixture + 1]):
        distance = np.float32(0)
        for axis in range(frames.shape[1]):
            z = frames[row, axis] * packed.scale[gaussian, axis] + packed.shift[gaussian, axis]
            distance += z * z
        score = packed.constant[gaussian] - distance
        if score > best:
            best, winner = score, gaussian
    return best, winner  # type: ignore[return-value]


@kernel
def _score_frames(packed: Packed, mixtures: Indices, frames: Floats) -> tuple[Floats, Indices]:
    scores, winners = np.empty(len(frames), np.float32), np.empty(len(frames), np.int32)
    for row in range(len(frames)):
        scores[row], winners[row] = best_gaussian(packed, mixtures[row], frames, row)
    return scores, winners


@kernel
def moments(frames: Floats, classes: Indices, count: int) -> Doubles:
    """For each class, a row of its frames' count, sums and sums of squares. Class -1 is ignored."""
    dimension = frames.shape[1]
    totals = np.zeros((count, 1 + 2 * dimension))
    for row in range(len(frames)):
        if classes[row] >= 0:
            total = totals[classes[row]]
            total[0] += 1
            for axis in range(dimension):
                total[1 + axis] += frames[row, axis]
                total[1 + dimension + axis] += frames[row, axis] ** 2
    return totals


def unpack_moments(totals: Doubles) -> list[Doubles]:
    """Counts (as a column), sums and sums of squares."""
    return np.split(totals, [1, (totals.shape[-1] + 1) // 2], axis=-1)


@dataclass(frozen=True, eq=False)
class Mixtures:
    owner: Indices  # each Gaussian's mixture, ascending; every mixture has at least one
    frames: Floats  # how many each was estimated from
    means: Floats
    variances: Floats

    @classmethod
    def fitted(cls, owner: Indices, totals: Doubles) -> Self:
        """From each Gaussian's `moments`. A mixture that has no frames gets those of all."""
        count = totals[:, 0]
        most = np.maximum.reduceat(count, np.flatnonzero(np.diff(owner, prepend=-1)))
        kept = (count >= FEWEST_FRAMES) | (count == most[owner])
        overall = totals.sum(axis=0) / count.sum()
        frames, sums, squares = unpack_moments(np.where(count[:, None] > 0, totals, overall)[kept])
        scatter = squares - sums**2 / frames
        # Digital silence and synthetic speech repeat exactly, which would leave no variance.
        pooled = scatter.sum(axis=0) / frames.sum() + 1e-4
        variances = (scatter + VARIANCE_PRIOR_FRAMES * pooled) / (frames + VARIANCE_PRIOR_FRAMES)
        columns = (frames[:, 0], sums / frames, np.maximum(variances, 0.05 * pooled))
        return cls(owner[kept], *(column.astype(np.float32) for column in columns))

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def packed(self) -> Packed:
        first = np.searchsorted(self.owner, np.arange(self.owner[-1] + 2)).astype(np.int32)
        weights = self.frames / np.add.reduceat(self.frames, first[:-1])[self.owner]
        scale = 1 / np.sqrt(2 * self.variances)
        constant = np.log(weights) + np.log(scale).sum(axis=1)
        return Packed(first, scale, -self.means * scale, constant)

    def score(self, frames: Floats, mixtures: Indices | int) -> tuple[Floats, Indices]:
        """Each frame's log likelihood under its mixture, and the Gaussian that gave it."""
        return _score_frames(self.packed, np.full(len(frames), mixtures, np.int32), frames)

    def split(self, most: NDArray[np.int64]) -> Self:
        """Halves each mixture's busiest Gaussians, up to its entry in `most`."""
        first = self.packed.first
        order = np.lexsort((-self.frames, self.owner))
        rank = np.argsort(order) - first[self.owner]
        room = (most - np.diff(first))[self.owner]
        copies = 1 + ((rank < room) & (self.frames >= 2 * FRAMES_PER_GAUSSIAN))
        rows = np.repeat(np.arange(len(self)), copies)
        side = np.where(np.diff(rows, prepend=-1), -1, 1) * (copies[rows] - 1)
        direction = np.random.default_rng(len(self)).standard_normal(self.means.shape)
        nudge = 0.1 * side[:, None] * (direction * np.sqrt(self.variances))[rows]
        frames = (self.frames / copies).astype(np.float32)
        means = (self.means[rows] + nudge).astype(np.float32)
        return type(self)(self.owner[rows], frames[rows], means, self.variances[rows])
