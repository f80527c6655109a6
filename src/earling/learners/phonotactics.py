"""Units that touch are labelled together, so that their labels can follow one another."""

import numpy as np
from numpy.typing import NDArray

from earling.core.frames import Floats


def in_sequence(chances: Floats, touching: NDArray[np.bool_], follows: Floats) -> Floats:
    """Each unit's posteriors given all the others', by the forward-backward algorithm.

    `follows[a, b]` weighs class b straight after class a, wherever a unit is `touching` the next.
    """
    forward, behind = chances.copy(), np.ones_like(chances)
    for unit in range(1, len(chances)):
        if touching[unit - 1]:
            forward[unit] *= forward[unit - 1] @ follows
            forward[unit] /= forward[unit].sum()
    for unit in range(len(chances) - 2, -1, -1):
        if touching[unit]:
            behind[unit] = follows @ (behind[unit + 1] * chances[unit + 1])
            behind[unit] /= behind[unit].sum()
    both = forward * behind
    return np.asarray(both / both.sum(axis=1, keepdims=True))
