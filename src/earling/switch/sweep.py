"""A condition and its reference, in every setting of a sweep."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from earling.core.parallel import thread_map
from earling.switch.design import Condition
from earling.switch.simulation import activations, check_size, identity, run_condition
from earling.switch.tasks import Responses
from earling.switch.variants import changed, many_talker_reference, settings

TRIALS = "training.trials"
REMEMBERED_ACTIVATIONS = 20_000_000
ByTest = Mapping[str, Responses]


@dataclass(frozen=True, eq=False)
class Point:
    setting: Mapping[str, Any]
    design: ByTest
    reference: ByTest


@dataclass(frozen=True, eq=False)
class _Job:
    """Equal to any job that gives the same learners, such as a reference that settings share."""

    condition: Condition
    stops: tuple[int, ...]

    def _key(self) -> tuple[Any, ...]:
        return identity(self.condition), repr(self.condition.tests), self.stops

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Job) and self._key() == other._key()


class Sweep:
    """Every setting is checked on construction. Trial counts share one run, tested on the way."""

    def __init__(self, condition: Condition, axes: Mapping[str, list[Any]], learners: int) -> None:
        table = condition.model_dump()
        self._stops = tuple(
            sorted(changed(table, {TRIALS: n}).training.trials for n in axes.get(TRIALS, ()))
        )
        others = {key: values for key, values in axes.items() if key != TRIALS}
        longest = {TRIALS: self._stops[-1]} if self._stops else {}
        self._plan = [(setting, changed(table, setting | longest)) for setting in settings(others)]
        self._axes, self._learners = list(axes), learners
        stop_count = len(self._stops) or 1
        check_size([condition for _, condition in self._plan], learners, stop_count)
        self._remembered = REMEMBERED_ACTIVATIONS // (learners * activations(condition, stop_count))

    def __len__(self) -> int:
        return len(self._plan) * (len(self._stops) or 1)

    def run(self, seed: int) -> Iterator[Point]:
        @lru_cache(maxsize=self._remembered)
        def responses(job: _Job) -> ByTest:
            simulation = run_condition(job.condition, self._learners, seed, job.stops)
            return {test: simulation.responses(test) for test in job.condition.tests}

        def points(planned: tuple[dict[str, Any], Condition]) -> list[Point]:
            setting, condition = planned
            design = responses(_Job(condition, self._stops))
            fixed = condition.reference.trials
            job = _Job(many_talker_reference(condition), (fixed,) if fixed else self._stops)
            reference = responses(job)
            return [
                Point(
                    {key: setting.get(key, trials) for key in self._axes},
                    {test: found.at(stop) for test, found in design.items()},
                    {test: found.at(0 if fixed else stop) for test, found in reference.items()},
                )
                for stop, trials in enumerate(self._stops or [condition.training.trials])
            ]

        # A large population fills the cores by itself, and several at once would fill the memory.
        for batch in thread_map(points, self._plan, None if self._remembered > 100 else 1):
            yield from batch
