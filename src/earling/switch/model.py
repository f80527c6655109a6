"""A population of learners: train it, test it, and keep what the tables need."""

from dataclasses import dataclass

import numpy as np

from earling.core.parallel import thread_map
from earling.switch.exposure import Exposure, Floats
from earling.switch.kernel import Regime, run_learners

# Learners go to the cores in batches of a fixed size, so sums don't depend on the core count.
BATCH = 1250


@dataclass(frozen=True, eq=False)
class Population:
    activation: Floats  # [learner, stop, test, object]
    weights: Floats  # [object, unit]: the mean over learners, at the last stop
    evidence: Floats  # [test, object, unit]: each unit's part in the mean activation there


def simulate(exposure: Exposure, regime: Regime, learners: int, key: int) -> Population:
    """Learner n's seed follows from `key` and n alone, whatever the size of the population."""
    activation = np.zeros((learners, len(regime.stops), len(exposure.new_talker), exposure.words))

    def run_batch(first: int) -> Floats:
        return run_learners(exposure, regime, key, first, activation[first : first + BATCH])

    starts = range(0, learners, BATCH)
    totals = thread_map(run_batch, starts) if len(starts) > 1 else [run_batch(0)]
    means = np.asarray(sum(totals)) / learners
    return Population(activation, means[0], means[1:])
