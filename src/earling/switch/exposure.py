"""Training and test stimuli, as flat tables. Made-up designs and recordings both end here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# A unit this faint changes no sum in its twelfth digit, and leaving it out keeps patterns short.
FAINTEST = 1e-12


class Sounds(NamedTuple):
    """Patterns of activation over the auditory units, and choices among those patterns.

    Both are ragged: pattern p is the entries `pattern_start[p]` to `pattern_start[p + 1]` of
    `unit` and `level`, and a choice is likewise a stretch of `option` and `cumulative`.
    """

    pattern_start: Integers
    unit: Integers
    level: Floats
    choice_start: Integers
    option: Integers  # a pattern
    cumulative: Floats  # the chance of this option or an earlier one


class Exposure(NamedTuple):
    """The words and talkers of a study. To say an item is to make one choice for each slot."""

    sounds: Sounds
    says: Integers  # [item, talker, slot] -> choice. The trained words come first, then the tests
    new_talker: NDArray[np.bool_]  # [test]: is it said by a talker who took no part in training?
    candidates: int  # training draws from so many talkers at the head of the list
    familiar: int  # and each learner is trained on so many of those
    units: int

    @property
    def words(self) -> int:
        return len(self.says) - len(self.new_talker)


def pack(patterns: Sequence[Floats], first_units: Sequence[int], choices: Sequence[dict]) -> Sounds:
    """Pattern p is dense from unit `first_units[p]`. A choice maps patterns to their chances."""
    active = [np.flatnonzero(pattern > FAINTEST) for pattern in patterns]
    totals = [np.cumsum(list(choice.values()), dtype=np.float64) for choice in choices]
    return Sounds(
        np.cumsum([0, *map(len, active)], dtype=np.int64),
        np.concatenate([a + first for a, first in zip(active, first_units, strict=True)]),
        np.concatenate([pattern[a] for pattern, a in zip(patterns, active, strict=True)]),
        np.cumsum([0, *map(len, choices)], dtype=np.int64),
        np.array([pattern for choice in choices for pattern in choice], np.int64),
        np.concatenate([total / total[-1] for total in totals]),
    )


def tuning_curves(centres: Floats, units: int, width: float) -> Floats:
    """A bank's activation for each centre, which counts units from 0. Width 0 lights one unit."""
    distance = np.arange(units) - centres[..., None]
    if width == 0:
        return (np.abs(distance) < 0.5).astype(np.float64)
    return np.exp(-0.5 * (distance / width) ** 2)
