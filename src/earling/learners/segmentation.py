"""Where the units are, when nobody says: each frame's state, and the best path through them."""

import numba
import numpy as np
from numpy.typing import NDArray

from earling.core.frames import Floats, Ticks
from earling.core.time import TICKS_PER_SECOND

OUTSIDE, BEGINNING, MIDDLE, END = range(4)
SKIP = -6.0  # the log weight of passing over a beginning or an end, which only short units lack
_NEVER = -np.inf
_MOVES = np.array(
    [[0, 0, SKIP, _NEVER], [_NEVER, 0, 0, _NEVER], [SKIP, SKIP, 0, 0], [0, 0, SKIP, 0]], np.float32
)
NEAR = TICKS_PER_SECOND // 5  # sound this close to a unit is accounted for
COMPLETE_SHARE = 0.9
QUIET_DB, LOUD_DB = 35, 20  # below the peak


def states(times: Ticks, start: Ticks, end: Ticks) -> NDArray[np.int64]:
    """The state of the frame at each time. Every unit has a middle, however short it is."""
    state = np.full(len(times), OUTSIDE)
    if not len(start):
        return state
    unit = np.maximum(np.searchsorted(start, times, "right") - 1, 0)
    inside = (start[unit] <= times) & (times < end[unit])
    third = 3 * (times - start[unit]) // np.maximum(end - start, 1)[unit]
    state[inside] = BEGINNING + third[inside]
    state[np.abs(times[:, None] - (start + end) // 2).argmin(axis=0)] = MIDDLE
    return state


def unaccounted(times: Ticks, start: Ticks, end: Ticks, power: Floats) -> NDArray[np.bool_]:
    """Where only some units are labelled, the frames that may hold others. Else none."""
    below = 10 * np.log10((power.max() + 1e-12) / (power + 1e-12))
    gap = np.maximum(start - times[:, None], times[:, None] - end).min(axis=1, initial=NEAR + 1)
    if (gap[below < LOUD_DB] <= NEAR).mean() >= COMPLETE_SHARE:
        return np.zeros(len(times), bool)
    return np.asarray((gap > 0) & (below <= min(QUIET_DB, np.quantile(below, 0.9) - 3)))


def units(log_probabilities: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each unit's first frame, and the one after its last."""
    path = best_path(np.ascontiguousarray(log_probabilities, np.float32), _MOVES)
    before, after = np.r_[OUTSIDE, path[:-1]], np.r_[path[1:], OUTSIDE]
    first = (path != OUTSIDE) & ((before == OUTSIDE) | (path < before))
    return np.flatnonzero(first), np.flatnonzero(after < path) + 1


@numba.njit(nogil=True, cache=True)
def best_path(scores: Floats, moves: Floats) -> NDArray[np.int64]:
    """Viterbi's, from OUTSIDE before the first frame to OUTSIDE after the last."""
    count, size = scores.shape
    came_from = np.zeros((count + 1, size), np.int64)
    best, ahead = np.full(size, -np.inf), np.empty(size)
    best[OUTSIDE] = 0
    for frame in range(count + 1):
        for state in range(size):
            ahead[state] = -np.inf
            for before in range(size):
                if best[before] + moves[before, state] > ahead[state]:
                    ahead[state] = best[before] + moves[before, state]
                    came_from[frame, state] = before
        for state in range(size):
            best[state] = ahead[state] + scores[min(frame, count - 1), state]
    path, state = np.empty(count, np.int64), OUTSIDE
    for frame in range(count, 0, -1):
        state = path[frame - 1] = came_from[frame, state]
    return path
