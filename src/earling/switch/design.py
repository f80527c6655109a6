"""A design file: its keys, and the checks that run before any simulation."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from earling.core.settings import Settings

MOST_UNITS = 1000
MOST_TRIALS = 100_000
MOST_TALKERS = 1000
MOST_LEARNERS = 10_000_000
HEARD, NEW, RANDOM = "heard", "new", "random"
ORDERS = (RANDOM, "shuffled", "alternating")


def _rule(accepts: Callable[[Any], bool], wanted: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not accepts(value):
            raise ValueError(f"{value!r} is impossible; use {wanted}")
        return value

    return BeforeValidator(check)


def _whole(value: Any, least: int, most: float) -> bool:
    return type(value) is int and least <= value <= most


def _real(value: Any, least: float, most: float) -> bool:
    return type(value) in (int, float) and least <= value <= most


def _names(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, str) for v in value)


def _distinct(value: Any) -> bool:
    return _names(value) and len(set(value)) == len(value)


def _count(most: int, example: int) -> BeforeValidator:
    wanted = f"a whole number from 1 to {most:,}, such as {example}"
    return _rule(lambda value: _whole(value, 1, most), wanted)


def _size(example: str) -> BeforeValidator:
    return _rule(lambda value: _real(value, 0, 1000), f"a number from 0 to 1000, such as {example}")


def _one_of(*options: Any) -> BeforeValidator:
    wanted = " or ".join(f'"{o}"' if isinstance(o, str) else str(o).lower() for o in options)
    return _rule(lambda value: any(type(value) is type(o) and value == o for o in options), wanted)


Unit = Annotated[
    int | str,
    _rule(lambda v: type(v) in (int, str), "a unit's whole number, such as 3, or its name"),
]
Bank = Annotated[
    int | list[str],
    _rule(
        lambda v: _whole(v, 2, MOST_UNITS) or (_distinct(v) and 2 <= len(v) <= MOST_UNITS),
        f'a count from 2 to {MOST_UNITS}, such as 10, or different names, such as ["b", "p"]',
    ),
]
Spread = Annotated[
    float | str,
    _rule(
        lambda v: v == RANDOM or _real(v, 0, MOST_UNITS),
        'a standard deviation in units, such as 0.9, or "random"',
    ),
]
Order = Annotated[
    str | list[str],
    _rule(
        lambda v: v in ORDERS or _names(v), '"random", "shuffled", "alternating" or a list of words'
    ),
]
Talkers = Annotated[
    int | list[str] | None,
    _rule(
        lambda v: v is None or _whole(v, 1, MOST_TALKERS) or _distinct(v),
        f"a count from 1 to {MOST_TALKERS}, such as 18, or a list of different talkers",
    ),
]
Rate = Annotated[
    float, _rule(lambda v: _real(v, 0, 1) and v > 0, "a rate above 0 and at most 1, such as 0.01")
]
Trials = Annotated[int, _count(MOST_TRIALS, 120)]


class Learning(Settings):
    rate: Rate = 0.01
    equation: Annotated[int, _one_of(1, 2)] = 1
    start: Annotated[float, _size("0.1")] = 0.0
    tuning: Annotated[float, _size("0.3")] = 0.0


class Training(Settings):
    trials: Trials = 120
    order: Order = RANDOM
    repeats: Annotated[int, _count(MOST_TRIALS, 7)] = 1
    shares: dict[str, Annotated[float, _size("0.5")]] = Field(default_factory=dict)
    talkers: Talkers = None


class Test(Settings):
    __test__ = False  # not a test of pytest's

    words: list[str] | None = None
    talker: str = HEARD
    cues: dict[str, Unit] = Field(default_factory=dict)
    steady: list[str] | None = None


class Reference(Settings):
    """The many-talker design that brackets the recognition threshold."""

    jitter: Annotated[float, _size("0.9")] = 0.0
    linked: Annotated[bool, _one_of(True, False)] = False
    trials: Trials | None = None


class Condition(Settings):
    """One simulation."""

    task: Annotated[Literal["switch", "looking"], _one_of("switch", "looking")] = "switch"
    cues: dict[str, Bank]
    words: dict[str, dict[str, Unit]]
    talkers: dict[str, dict[str, Unit]] = Field(default_factory=dict)
    variability: dict[str, Spread] = Field(default_factory=dict)
    learning: Learning = Learning()
    training: Training = Training()
    tests: dict[str, Test] = Field(default_factory=lambda: {"trained": Test()})
    reference: Reference = Reference()

    @property
    def word_cues(self) -> list[str]:
        return [cue for cue in self.cues if any(cue in word for word in self.words.values())]

    @property
    def talker_cues(self) -> list[str]:
        word_cues = self.word_cues
        return [cue for cue in self.cues if cue not in word_cues]

    def size(self, cue: str) -> int:
        bank = self.cues[cue]
        return bank if isinstance(bank, int) else len(bank)

    def unit(self, cue: str, value: int | str) -> int:
        """A unit's place in its bank, from 0."""
        bank = self.cues[cue]
        return bank.index(value) if isinstance(bank, list) and value in bank else int(value) - 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for check in (
            _check_words,
            _check_talkers,
            _check_variability,
            _check_training,
            _check_tests,
        ):
            if problems := list(check(self)):
                raise ValueError("\n  ".join(problems))
        return self


def _unknown(key: str, names: Any, known: Mapping[str, Any], kind: str) -> Iterator[str]:
    options = f"use one of: {', '.join(known)}" if known else f"list it under [{kind}s] first"
    yield from (f"{key}: there is no {kind} {n!r}; {options}" for n in names if n not in known)


def _check_units(condition: Condition, key: str, units: Mapping[str, Any]) -> Iterator[str]:
    yield from _unknown(key, units, condition.cues, "cue")
    for cue, value in units.items():
        bank = condition.cues.get(cue)
        if isinstance(bank, int) and not _whole(value, 1, bank):
            yield f"{key}.{cue}: there is no unit {value!r}; use a whole number from 1 to {bank}"
        elif isinstance(bank, list) and value not in bank and not _whole(value, 1, len(bank)):
            yield f"{key}.{cue}: there is no unit {value!r}; use one of: {', '.join(bank)}"


def _check_words(condition: Condition) -> Iterator[str]:
    if len(condition.words) < 2:
        yield "words: list at least two, such as buk = { vot = 3 } and puk = { vot = 8 }"
    for word, units in condition.words.items():
        if not units:
            yield f"words.{word}: give it at least one cue, such as {word} = {{ vot = 3 }}"
        yield from _check_units(condition, f"words.{word}", units)


def _is_shift(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[+-][0-9]{1,3}", value))


def _check_talkers(condition: Condition) -> Iterator[str]:
    word_cues = condition.word_cues
    for talker, units in condition.talkers.items():
        key = f"talkers.{talker}"
        if talker in (HEARD, NEW):
            yield f'{key}: tests use that name; call the talker "{talker}-1" instead'
        yield from _check_units(condition, key, {c: units[c] for c in units if c not in word_cues})
        for cue in word_cues:
            if cue in units and not _is_shift(units[cue]):
                yield f'{key}.{cue}: the words set this cue; a talker can shift it, as in "+1"'
        for cue in condition.talker_cues:
            if cue not in units and condition.variability.get(cue) != RANDOM:
                yield f"{key}: no word sets {cue}, so each talker must, as in {cue} = 1"


def _check_variability(condition: Condition) -> Iterator[str]:
    yield from _unknown("variability", condition.variability, condition.cues, "cue")
    for cue, spread in condition.variability.items():
        if isinstance(condition.cues.get(cue), list) and spread not in (RANDOM, 0):
            yield f'variability.{cue}: named units have no order to vary along; use 0 or "random"'


def _check_training(condition: Condition) -> Iterator[str]:
    training, listed = condition.training, len(condition.talkers)
    if isinstance(training.order, list):
        yield from _unknown("training.order", training.order, condition.words, "word")
    yield from _unknown("training.shares", training.shares, condition.words, "word")
    if training.shares and training.order != RANDOM:
        yield 'training.shares: they apply only where training.order = "random"'
    elif training.shares and (
        set(training.shares) != set(condition.words)
        or abs(sum(training.shares.values()) - 1) > 0.02
    ):
        even = ", ".join(f"{word} = {1 / len(condition.words):.3g}" for word in condition.words)
        yield f"training.shares: give each word one, and make them sum to 1, as in {{ {even} }}"
    if isinstance(training.talkers, list):
        yield from _unknown("training.talkers", training.talkers, condition.talkers, "talker")
    elif listed and (training.talkers or 0) > listed:
        yield f"training.talkers: only {listed} are listed under [talkers]; use 1 to {listed}"


def _check_tests(condition: Condition) -> Iterator[str]:
    heard = condition.training.talkers or list(condition.talkers)
    all_heard = len(condition.talkers) == (heard if isinstance(heard, int) else len(heard))
    if not condition.tests:
        yield "tests: list at least one, such as [tests.trained], or leave the table out"
    for name, test in condition.tests.items():
        key = f"tests.{name}"
        if test.words == []:
            yield f'{key}.words: name at least one, such as ["{next(iter(condition.words))}"]'
        yield from _unknown(f"{key}.words", test.words or (), condition.words, "word")
        yield from _unknown(f"{key}.steady", test.steady or (), condition.cues, "cue")
        yield from _check_units(condition, f"{key}.cues", test.cues)
        talkers = dict.fromkeys([HEARD, NEW, *condition.talkers])
        yield from _unknown(f"{key}.talker", [test.talker], talkers, "talker")
        if test.talker == NEW and condition.talkers and all_heard:
            yield (
                f"{key}.talker: every talker is heard in training, so none is new; list one more "
                f"under [talkers], and name the heard ones in training.talkers"
            )


class Design(Condition):
    """A file: a condition, variations on it, and parameters to sweep."""

    title: str = "A word-learning design"
    learners: Annotated[int, _count(MOST_LEARNERS, 2000)] = 2000
    seed: Annotated[int, _rule(lambda v: _whole(v, 0, 2**63), "a whole number, such as 0")] = 0
    conditions: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
