"""A design file: its keys, and the checks that run before any simulation."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from earling.core.settings import Settings

MOST_UNITS = 1000
FAMILIAR, NEW, RANDOM = "heard", "new", "random"  # as a design file spells them


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("give each name once")
    return names


def _as_written(kind: type, tag: str, other: str) -> Discriminator:
    """A key with two forms is checked as the one that was written, so that it has one error."""
    return Discriminator(lambda value: tag if isinstance(value, kind) else other)


Size = Annotated[float, Field(ge=0, le=1000)]
Trials = Annotated[int, Field(ge=1, le=100_000)]
Words = Annotated[list[str], Field(min_length=1)]
Names = Annotated[Words, AfterValidator(_distinct)]
Units = dict[str, Any]  # by cue; `_check_units` holds each to its own bank
Bank = Annotated[
    Annotated[int, Field(ge=2, le=MOST_UNITS), Tag("count")]
    | Annotated[Names, Field(min_length=2, max_length=MOST_UNITS), Tag("names")],
    _as_written(list, "names", "count"),
]
Talkers = Annotated[
    Annotated[int, Field(ge=1, le=1000), Tag("count")] | Annotated[Names, Tag("names")],
    _as_written(list, "names", "count"),
]
Order = Annotated[
    Annotated[Literal["random", "shuffled", "alternating"], Tag("name")]
    | Annotated[Words, Tag("words")],
    _as_written(list, "words", "name"),
]
Spread = Annotated[
    Annotated[Size, Tag("sd")] | Annotated[Literal["random"], Tag("name")],
    _as_written(str, "name", "sd"),
]


class _Table(Settings):
    model_config = ConfigDict(strict=True)


class Learning(_Table):
    rate: float = Field(default=0.01, gt=0, le=1)
    equation: int = Field(default=1, ge=1, le=2)
    start: Size = 0.0
    tuning: Size = 0.0


class Training(_Table):
    trials: Trials = 120
    order: Order = "random"
    repeats: Trials = 1
    shares: dict[str, Size] = Field(default_factory=dict)
    talkers: Talkers | None = None


class Test(_Table):
    __test__ = False  # not a test of pytest's

    words: Words | None = None
    talker: str = FAMILIAR
    cues: Units = Field(default_factory=dict)
    steady: list[str] | None = None


class Reference(_Table):
    """The many-talker design that brackets the recognition threshold."""

    jitter: Size = 0.0
    linked: bool = False
    trials: Trials | None = None


class Condition(_Table):
    """One simulation."""

    task: Literal["switch", "looking"] = "switch"
    cues: dict[str, Bank]
    words: dict[str, Annotated[Units, Field(min_length=1)]] = Field(min_length=2)
    talkers: dict[str, Units] = Field(default_factory=dict)
    variability: dict[str, Spread] = Field(default_factory=dict)
    learning: Learning = Learning()
    training: Training = Training()
    tests: dict[str, Test] = Field(default={"trained": Test()}, min_length=1)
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
        for check in (_check_names, _check_talkers, _check_training):
            if problems := list(check(self)):
                raise ValueError("\n  ".join(problems))
        return self


class Design(Condition):
    """A file: a condition, variations on it, and parameters to sweep."""

    title: str = "A word-learning design"
    learners: int = Field(default=2000, ge=1, le=10_000_000)
    seed: int = Field(default=0, ge=0, le=2**63)
    conditions: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)


def _unknown(key: str, names: Any, known: Mapping[str, Any], kind: str) -> Iterator[str]:
    options = f"use one of: {', '.join(known)}" if known else f"list it under [{kind}s] first"
    for name in names if isinstance(names, list | dict) else ():
        if name not in known:
            yield f"{key}: there is no {kind} {name!r}; {options}"


def _check_units(condition: Condition, key: str, units: Units) -> Iterator[str]:
    yield from _unknown(key, units, condition.cues, "cue")
    for cue in filter(condition.cues.__contains__, units):
        bank, value, size = condition.cues[cue], units[cue], condition.size(cue)
        names = bank if isinstance(bank, list) else []
        if value not in names and not (type(value) is int and 1 <= value <= size):
            options = f"one of: {', '.join(names)}" if names else f"a whole number from 1 to {size}"
            yield f"{key}.{cue}: there is no unit {value!r}; use {options}"


def _check_names(condition: Condition) -> Iterator[str]:
    """That every cue, unit, word and talker which one table names is defined in another."""
    cues, words, training = condition.cues, condition.words, condition.training
    for word, units in words.items():
        yield from _check_units(condition, f"words.{word}", units)
    yield from _unknown("variability", condition.variability, cues, "cue")
    yield from _unknown("training.order", training.order, words, "word")
    yield from _unknown("training.shares", training.shares, words, "word")
    yield from _unknown("training.talkers", training.talkers, condition.talkers, "talker")
    talkers = dict.fromkeys([FAMILIAR, NEW, *condition.talkers])
    for name, test in condition.tests.items():
        yield from _unknown(f"tests.{name}.words", test.words, words, "word")
        yield from _unknown(f"tests.{name}.steady", test.steady, cues, "cue")
        yield from _unknown(f"tests.{name}.talker", [test.talker], talkers, "talker")
        yield from _check_units(condition, f"tests.{name}.cues", test.cues)


def _check_talkers(condition: Condition) -> Iterator[str]:
    word_cues = condition.word_cues
    for talker, units in condition.talkers.items():
        key = f"talkers.{talker}"
        if talker in (FAMILIAR, NEW):
            yield f'{key}: tests use that name; call the talker "{talker}-1" instead'
        yield from _check_units(condition, key, {c: units[c] for c in units if c not in word_cues})
        for cue in word_cues:
            if cue in units and not re.fullmatch(r"'[+-][0-9]{1,3}'", repr(units[cue])):
                yield f'{key}.{cue}: the words set this cue; a talker can shift it, as in "+1"'
        for cue in condition.talker_cues:
            if cue not in units and condition.variability.get(cue) != RANDOM:
                yield f"{key}: no word sets {cue}, so each talker must, as in {cue} = 1"


def _check_training(condition: Condition) -> Iterator[str]:
    training, words, listed = condition.training, condition.words, len(condition.talkers)
    for cue, spread in condition.variability.items():
        if isinstance(condition.cues[cue], list) and spread not in (RANDOM, 0):
            yield f'variability.{cue}: named units have no order to vary along; use 0 or "random"'
    if (shares := training.shares) and training.order != RANDOM:
        yield 'training.shares: they apply only where training.order = "random"'
    elif shares and (set(shares) != set(words) or abs(sum(shares.values()) - 1) > 0.02):
        even = ", ".join(f"{word} = {1 / len(words):.3g}" for word in words)
        yield f"training.shares: give each word one, and make them sum to 1, as in {{ {even} }}"
    used = len(training.talkers) if isinstance(training.talkers, list) else training.talkers
    if listed and (used or 0) > listed:
        yield f"training.talkers: only {listed} are listed under [talkers]; use 1 to {listed}"
    for name, test in condition.tests.items():
        if test.talker == NEW and listed and used in (None, listed):
            yield (
                f"tests.{name}.talker: every talker takes part in training, so none is new; list "
                "one more under [talkers], and name those of training in training.talkers"
            )
