"""One condition, simulated, with the names needed to read the result."""

from collections.abc import Sequence
from dataclasses import dataclass

from earling.core.errors import EarlingError
from earling.core.seeds import generator
from earling.switch import banks, tasks
from earling.switch.design import Condition
from earling.switch.exposure import Floats
from earling.switch.model import Population, simulate

MOST_ACTIVATIONS = 100_000_000  # 800 MB
MOST_EVIDENCE = 25_000_000  # test items, times words, times units
MOST_UPDATES = 100_000_000_000  # about a quarter of an hour on two cores


@dataclass(frozen=True, eq=False)
class Simulation:
    layout: banks.Layout
    population: Population

    def items(self, test: str) -> list[tuple[int, int]]:
        return [(n, word) for n, (name, word) in enumerate(self.layout.items) if name == test]

    def responses(self, test: str) -> tasks.Responses:
        return tasks.responses(self.population.activation, self.items(test))

    def evidence(self, test: str) -> dict[str, tuple[float, float]]:
        """Each cue's part in the mean match and mismatch."""
        items, by_unit = self.items(test), self.population.evidence
        rivals = tasks.rivals(self.population.activation, items)
        numbers, words = map(list, zip(*items, strict=True))
        match: Floats = by_unit[numbers, words].mean(axis=0)
        mismatch: Floats = by_unit[numbers, rivals].mean(axis=0)
        return {
            cue: (float(match[bank].sum()), float(mismatch[bank].sum()))
            for cue, bank in self.layout.banks.items()
        }


def identity(condition: Condition) -> str:
    """All that shapes training, bar its length. Conditions that share it share their learners."""
    training = condition.training
    schedule = training.order, training.repeats, training.shares, training.talkers
    stimuli = condition.cues, condition.words, condition.talkers, condition.variability
    return repr((stimuli, schedule, condition.learning))


def run_condition(
    condition: Condition, learners: int, seed: int, stops: Sequence[int] = ()
) -> Simulation:
    """Learners are tested after each of `stops` trials: by default, when training ends."""
    layout, words = banks.build(condition), list(condition.words)
    stops = stops or [condition.training.trials]
    regime = banks.regime(condition.learning, condition.training, words, list(stops))
    key = int(generator(seed, "switch", identity(condition)).integers(2**63))
    return Simulation(layout, simulate(layout.exposure, regime, learners, key))


def activations(condition: Condition, stops: int = 1) -> int:
    """How many numbers one learner's tests leave."""
    items = sum(len(test.words or condition.words) for test in condition.tests.values())
    return stops * items * len(condition.words)


def check_size(conditions: Sequence[Condition], learners: int, stops: int = 1) -> None:
    for condition in conditions:
        units = sum(map(condition.size, condition.cues))
        if activations(condition) * units > MOST_EVIDENCE:
            raise EarlingError(
                f"tests: {len(condition.words)} words on {units:,} units are too many to test them "
                f'all; name a few, as in tests.trained.words = ["{next(iter(condition.words))}"]'
            )
    updates = sum(c.training.trials * len(c.cues) for c in conditions) * 2  # with the reference
    largest = max(activations(condition, stops) for condition in conditions)
    most = min(MOST_UPDATES // updates, MOST_ACTIVATIONS // largest)
    if learners > most:
        fix = f"use at most {most:,}" if most else "use fewer trials, words or settings"
        raise EarlingError(f"learners: {learners:,} are too many for a design this large; {fix}")
