"""The environments themselves. Each maps one utterance's true labels to those that are shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

UNLABELLED = -1
Ints = NDArray[np.int64]
# (true labels in order, number of classes, random stream) -> a class or UNLABELLED for each.
Environment = Callable[[Ints, int, Generator], Ints]


@dataclass(frozen=True)
class Amount:
    """So many of an utterance's labels: `share` of them, plus `count`."""

    share: float = 0.0
    count: int = 0

    def places(self, total: int, random: Generator) -> Ints:
        # Rounded at random: 1% of 14 labels would otherwise always be none.
        number = int(self.share * total + random.random()) + self.count
        return random.permutation(total)[: max(number, 0)]


def everything(truth: Ints, classes: int, random: Generator) -> Ints:
    return truth.copy()


def keep(truth: Ints, classes: int, random: Generator, *, amount: Amount) -> Ints:
    return _only(truth, amount.places(len(truth), random))


def wrong(truth: Ints, classes: int, random: Generator, *, amount: Amount) -> Ints:
    """Some labels become another class, drawn uniformly."""
    shown, places = truth.copy(), amount.places(len(truth), random)
    shown[places] = _other_class(truth[places], classes, random)
    return shown


def wrong_among(
    truth: Ints, classes: int, random: Generator, *, amount: Amount, options: Sequence[Ints]
) -> Ints:
    """Some labels become one of `options[true class]`, which never holds the true class."""
    shown, places = truth.copy(), amount.places(len(truth), random)
    draws = random.random(len(places))
    shown[places] = [
        options[label][int(draw * len(options[label]))]
        for label, draw in zip(truth[places], draws, strict=True)
    ]
    return shown


def stretch(
    truth: Ints, classes: int, random: Generator, *, pattern: Sequence[str], apart: bool = False
) -> Ints:
    """One run of labels, each `correct`, `random` or `incorrect` as the pattern says.

    With `apart`, no two are neighbours: the same noise, without the context. An utterance too
    short for the pattern keeps its correct label first.
    """
    roles = list(pattern)
    if len(roles) > len(truth):
        first = min(roles.index("correct"), len(roles) - len(truth))
        roles = roles[first : first + len(truth)]
    steps, room = np.arange(len(roles)), len(truth) - len(roles) + 1
    if apart and room >= len(roles):
        places = np.sort(random.permutation(room)[: len(roles)]) + steps
    else:
        places = random.integers(room) + steps
    shown = _only(truth, places)
    for place, role in zip(places, roles, strict=True):
        if role == "random":
            shown[place] = random.integers(classes)
        elif role == "incorrect":
            shown[place] = _other_class(truth[place], classes, random)
    return shown


def _only(truth: Ints, places: Ints) -> Ints:
    shown = np.full_like(truth, UNLABELLED)
    shown[places] = truth[places]
    return shown


def _other_class(labels: Ints, classes: int, random: Generator) -> Ints:
    return (labels + random.integers(1, classes, np.shape(labels))) % classes
