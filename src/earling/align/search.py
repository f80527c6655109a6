"""Viterbi search within a moving window of states, which scores only the mixtures it needs."""

import numpy as np
from numpy.typing import NDArray

from earling.align.arrays import Floats, Indices, kernel
from earling.align.gaussians import Packed, best_gaussian
from earling.align.graph import Graph

DEAD = np.float32(-np.inf)
PATIENCE = 7  # frames in one state
NOTHING_GIVEN = np.empty((0, 0), np.float32)


def best_path(
    graph: Graph,
    mixture: Indices,
    packed: Packed,
    frames: Floats,
    beam: float,
    given: Floats = NOTHING_GIVEN,
    to_end: bool = True,
    overstay: float = 0.0,
) -> Indices:
    """The state at each frame. To go `to_end`, there must be `fewest_frames` for the graph's words.

    `mixture` is each state's. The first mixtures' scores are the columns of `given`; the others
    are scored here. Only states within `beam` of the best are followed, unless none of those
    reaches the end.

    With an `overstay` cost, a phone's state that has lasted too long falls that much further
    below the last of `given` at each frame: one vowel can suit a held note, or a whole word.
    """
    # The first phone stands for the start and the last for the end. Neither takes any time.
    first, stop = np.searchsorted(graph.phone, (1, graph.phone[-1])).tolist()
    score = np.full(len(mixture), DEAD)
    score[1:first] = -graph.cost[1:first]
    choices, origin = _forward(
        graph, mixture, packed, frames, given, beam, score, first, stop, np.float32(overstay)
    )
    ends = graph.before[stop:-1, 0] if to_end else np.arange(stop)
    state = int(ends[score[ends].argmax()])
    if score[state] > DEAD:
        return _trace_back(graph.before, state, choices, origin)
    if beam == np.inf:
        raise ValueError("there are too few frames for the graph")
    return best_path(graph, mixture, packed, frames, np.inf, given, to_end, overstay)


@kernel
def _forward(
    graph: Graph,
    mixture: Indices,
    packed: Packed,
    frames: Floats,
    given: Floats,
    beam: float,
    score: Floats,
    first: int,
    stop: int,
    overstay: np.float32,
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Leaves the last frame's scores in `score`. A state's choice is at `origin[t] + state`."""
    cost, before = graph.cost, graph.before
    emission, scored_at = (
        np.zeros(len(packed.first), np.float32),
        np.zeros(len(packed.first), np.int32),
    )
    choices, origin, used = np.zeros(64 * len(frames), np.uint8), np.zeros(len(frames), np.int64), 0
    entered = np.zeros(len(score), np.int64)
    low, reach = _prune(score, graph.reach, np.int64(1), first, np.float32(0), np.inf)
    for t in range(len(frames)):
        high = min(reach + 1, stop)
        if used + high - low > len(choices):
            choices = _longer(choices, used + high - low)
        origin[t] = used - low
        used += high - low
        best = DEAD
        # Backwards, so that each state still sees its predecessors' scores of the frame before.
        for state in range(high - 1, low - 1, -1):
            value, choice = score[state] if state >= first else DEAD, 0
            for earlier in range(before[state, 0], before[state, 1]):
                if score[earlier] - cost[state] > value:
                    value, choice = score[earlier] - cost[state], 1 + earlier - before[state, 0]
            if value > DEAD:
                m = mixture[state]
                if scored_at[m] <= t:
                    known = m < given.shape[1]
                    emission[m] = given[t, m] if known else best_gaussian(packed, m, frames, t)[0]
                    scored_at[m] = t + 1
                if choice:
                    entered[state] = t
                over = np.float32(t - entered[state] - PATIENCE)
                if overstay and over >= 0 and m >= given.shape[1]:
                    value += min(emission[m], given[t, -1] - overstay * over)
                else:
                    value += emission[m]
                best = max(best, value)
            score[state], choices[origin[t] + state] = value, choice
        low, reach = _prune(score, graph.reach, low, high, best, beam)
    return choices, origin


@kernel
def _prune(
    score: Floats, reach: Indices, low: int, high: int, best: np.float32, beam: float
) -> tuple[int, int]:
    """Returns the first state left alive, and the last that the living lead to."""
    first, last = high, low
    for state in range(low, high):
        # Scores are kept relative to the best, as a long sum would outgrow single precision.
        score[state] -= best
        if score[state] > -beam:
            first, last = min(first, state), max(last, reach[state])
        else:
            score[state] = DEAD
    return first, last


@kernel
def _longer(choices: NDArray[np.uint8], least: int) -> NDArray[np.uint8]:
    longer = np.zeros(2 * least, np.uint8)
    for i in range(len(choices)):
        longer[i] = choices[i]
    return longer


@kernel
def _trace_back(
    before: Indices, state: int, choices: NDArray[np.uint8], origin: NDArray[np.int64]
) -> Indices:
    path = np.zeros(len(origin), np.int32)
    for t in range(len(path) - 1, -1, -1):
        path[t] = state
        choice = np.int64(choices[origin[t] + state])
        if choice > 0:
            state = before[state, 0] + choice - 1
    return path
