"""ABX discrimination: how often an item X is nearer to B than to A, which has X's label.

The distance is the angle between frames, averaged along their dynamic time warping.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from earling.core.errors import EarlingError
from earling.core.frames import Floats
from earling.core.parallel import core_count, thread_map
from earling.core.seeds import generator

Integers = NDArray[np.int64]
Errors = NDArray[np.float64]  # by mode, talker of A and B, label of A, label of B; NaN if no cell

MODES = ("within", "across")
ITEMS_OF_TALKER, ITEMS_OF_LABEL = 300, 10  # kept in one context: whichever allows more
NEIGHBOURS = 3  # X comes from so many talkers on each side, in a ring of those with the context
MOST_CONTRASTS = 10_000_000  # talkers times pairs of labels
BLOCK_FRAMES, MOST_WORKERS = 384, 8
# Abramowitz and Stegun's 4.4.46, over pi. Unlike the library's arccosine, it is vectorised.
ARCCOS = tuple(
    np.float32(term / np.pi)
    for term in (
        *(-0.0012624911, 0.0066700901, -0.0170881256, 0.0308918810),
        *(-0.0501743046, 0.0889789874, -0.2145988016, 1.5707963050),
    )
)

kernel = numba.njit(nogil=True, cache=True, fastmath={"contract", "nsz", "nnan"})


@dataclass(frozen=True, eq=False)
class Triplets:
    """Which items are compared. It serves every representation of them."""

    items: pd.DataFrame  # those in use, sorted by context, talker and label
    talkers: pd.Index
    labels: pd.Index
    talker: Integers  # of each item, as places in those
    label: Integers
    blocks: Integers  # the first item and the stop of one talker in a context, then of another

    @classmethod
    def of(cls, items: pd.DataFrame) -> Self:
        """From the columns `label`, `talker` and `context`."""
        drawn = items.iloc[generator(0, "abx").permutation(len(items))]
        keys, rivals = (
            ["context", "talker", "label"],
            drawn.groupby("context").label.transform("nunique"),
        )
        most = np.maximum(ITEMS_OF_LABEL, ITEMS_OF_TALKER // rivals)
        kept = drawn[(rivals > 1) & (drawn.groupby(keys).cumcount() < most)]
        kept = kept.sort_index().sort_values(keys, kind="stable")
        talker, talkers = pd.factorize(kept.talker, sort=True)
        label, labels = pd.factorize(kept.label, sort=True)
        if len(talkers) * len(labels) ** 2 > MOST_CONTRASTS:
            raise EarlingError(
                f"{len(labels):,} labels and {len(talkers):,} talkers make too many contrasts for "
                "ABX. Keep fewer of either."
            )
        sizes = kept.groupby(keys[:2], sort=False).size()
        spans = np.c_[sizes.cumsum() - sizes, sizes.cumsum()]
        contexts = sizes.groupby(level=0).indices.values()
        blocks = [(*spans[own[a]], *spans[own[b]]) for own in contexts for a, b in _ring(len(own))]
        return cls(kept, talkers, labels, talker, label, np.array(blocks, np.int64).reshape(-1, 4))

    def errors(self, frames: Sequence[NDArray[np.floating]]) -> Errors:
        """The mean over cells, for the frames of each of `items`. A tie is half an error."""
        edges = np.r_[0, np.cumsum([len(own) for own in frames])]
        joined = np.ascontiguousarray(np.concatenate(frames, dtype=np.float32))
        joined /= np.sqrt(np.maximum(np.einsum("ij,ij->i", joined, joined), 1e-30))[:, None]
        shape = 2, len(MODES), len(self.talkers), len(self.labels), len(self.labels)

        def score(blocks: Integers) -> NDArray[np.float64]:
            totals = np.zeros(shape)
            _score(joined, edges, self.talker, self.label, blocks, totals)
            return totals

        workers = min(core_count(), MOST_WORKERS)
        with threadpool_limits(1, "blas"):
            parts = thread_map(score, (self.blocks[n::workers].copy() for n in range(workers)))
            sums, cells = sum(parts, np.zeros(shape))
        return np.asarray(sums / np.where(cells > 0, cells, np.nan))


def _ring(count: int) -> Iterator[tuple[int, int]]:
    """Each talker with itself and with its neighbours, so that work grows as the talkers do."""
    pairs = ((a, (a + gap) % count) for gap in range(NEIGHBOURS + 1) for a in range(count))
    return iter(dict.fromkeys((min(pair), max(pair)) for pair in pairs))


@kernel
def _score(
    frames: Floats,
    edges: Integers,
    talker: Integers,
    label: Integers,
    blocks: Integers,
    totals: NDArray[np.float64],
) -> None:
    """One matrix of distances serves both of its talkers as X."""
    for first, stop, other, last in blocks:
        distances = _distances(frames, edges, first, stop, other, last)
        one, two, within = label[first:stop], label[other:last], first == other
        _count(distances, one, two, within, totals[:, 0 if within else 1, talker[other]])
        if not within:
            _count(distances.T.copy(), two, one, within, totals[:, 1, talker[first]])


@kernel
def _distances(
    frames: Floats, edges: Integers, first: int, stop: int, other: int, last: int
) -> Floats:
    distances, within = np.zeros((stop - first, last - other), np.float32), first == other
    room = edges[last] - edges[other]
    cost, length = np.empty(room, np.float32), np.empty(room, np.int32)
    start = first
    while start < stop:
        end, left = start + 1, start if within else other
        while end < stop and edges[end] - edges[start] < BLOCK_FRAMES:
            end += 1
        angles = frames[edges[start] : edges[end]] @ frames[edges[left] : edges[last]].T
        _to_angles(angles.reshape(-1))
        for x in range(start, end):
            rows = angles[edges[x] - edges[start] : edges[x + 1] - edges[start]]
            for y in range(x + 1 if within else other, last):
                found = _warp(rows, edges[y] - edges[left], edges[y + 1] - edges[y], cost, length)
                distances[x - first, y - other] = found
                if within:
                    distances[y - first, x - other] = found
        start = end
    return distances


@kernel
def _to_angles(cosines: Floats) -> None:
    one = np.float32(1)
    for at in range(len(cosines)):
        size, angle = min(abs(cosines[at]), one), np.float32(0)
        for term in ARCCOS:
            angle = angle * size + term
        angle *= np.sqrt(one - size)
        cosines[at] = one - angle if cosines[at] < 0 else angle


@kernel
def _warp(angles: Floats, left: int, width: int, cost: Floats, length: NDArray[np.int32]) -> float:
    """The cheapest path's cost over its length. `cost` and `length` hold one row of the lattice."""
    best = np.float32(0)
    for j in range(width):
        best += angles[0, left + j]
        cost[j], length[j] = best, j + 1
    for i in range(1, len(angles)):
        row = angles[i, left : left + width]
        diagonal, diagonal_steps = cost[0], length[0]
        best, steps = diagonal + row[0], diagonal_steps + 1
        cost[0], length[0] = best, steps
        for j in range(1, width):
            above, above_steps = cost[j], length[j]
            steps = diagonal_steps if diagonal <= best else steps
            best = min(best, diagonal)
            steps = (above_steps if above < best else steps) + 1
            best = min(best, above) + row[j]
            cost[j], length[j], diagonal, diagonal_steps = best, steps, above, above_steps
    return float(cost[width - 1] / length[width - 1])


@kernel
def _count(
    distances: Floats, x_label: Integers, label: Integers, within: bool, totals: NDArray[np.float64]
) -> None:
    """Adds each cell's error rate, and 1, to `totals`. Rows are X, and both labels are sorted."""
    wrong, sizes, pairs = np.zeros(len(label)), np.zeros(totals.shape[1]), 0
    for own in label:
        sizes[own] += 1
    for x, own in enumerate(x_label):
        row = distances[x]
        for a in range(len(label)):
            if label[a] == own and not (within and a == x):
                pairs += 1
                for b in range(len(label)):
                    wrong[b] += 0.5 * (row[b] < row[a]) + 0.5 * (row[b] <= row[a])
        if pairs and (x + 1 == len(x_label) or x_label[x + 1] != own):
            for b, other in enumerate(label):
                if other != own:
                    totals[0, own, other] += wrong[b] / (pairs * sizes[other])
                    totals[1, own, other] += 1 / sizes[other]
                wrong[b] = 0
            pairs = 0
