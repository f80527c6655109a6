"""Every way of saying a transcript, as a graph of phones and then of HMM states.

A phone has three states in a row. The first depends on the phone before it and the last on the
phone after it, so each arc between phones owns two states, and contexts never multiply.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.align.arrays import Floats, Indices, kernel
from earling.mandarin.words import Syllable, Variant, Word

PAUSE, SPEECH = 0, 1  # the first two units, and their mixtures: silence, and any speech at all
ENTRY, MIDDLE, EXIT = 0, 1, 2
STATES_PER_PHONE = 3

# Overlapping frames count the same evidence several times, so odds are scaled up to meet them.
ODDS_SCALE = 10.0
PAUSE_COST = 25.0  # a cheaper pause is taken for the closure of each stop
PAUSE_IN_WORD_COST = 40.0
MOST_ARCS_IN = 64  # the search keeps its choice among them in one byte


class Detours(NamedTuple):
    """Ways round a transcript: through any speech, and past words."""

    cost: float  # of leaving it
    skips: Mapping[int, float]  # and then of passing over so many words
    dearer: Mapping[int, float] = {}  # what leaving or returning costs besides, before these words


Place = tuple[int, int, int, int]  # of a phone: its word, variant, syllable and position in that
NOWHERE = (-1, -1, -1, -1)  # of a pause or a detour


class Graph(NamedTuple):
    """States in an order in which every arc leads forward."""

    places: Indices  # a `Place` for each phone
    phone: Indices  # this and the rest are for each state
    context: Indices  # unit, position in it, and neighbouring unit
    cost: Floats  # of entering
    before: Indices  # its predecessors are this range of states
    reach: Indices  # its last successor
    shortest: int  # the fewest frames that lead through it


class _Phones:
    """The graph of phones as it grows. Phone 0 stands for the start, and takes no time."""

    def __init__(self) -> None:
        self.units = [PAUSE]
        self.places = [NOWHERE]
        self.arcs: list[tuple[int, int, float]] = []
        self.detours: list[int] = []

    def add(
        self, unit: int, place: Place, ends: list[tuple[int, float]], cost: float = 0.0
    ) -> list[tuple[int, float]]:
        """A phone that may follow any of `ends`, each at its own cost. Returns the new end."""
        phone = len(self.units)
        self.units.append(unit)
        self.places.append(place)
        for end, owed in ends[-MOST_ARCS_IN:]:
            self.arcs.append((end, phone, owed + cost))
        return [(phone, 0.0)]

    def add_detour(self, ends: list[tuple[int, float]], costs: Detours) -> list[tuple[int, float]]:
        """Any speech before the next word. It may follow an earlier word's detour."""
        skips = [
            (self.detours[-n], cost) for n, cost in costs.skips.items() if n <= len(self.detours)
        ]
        toll = costs.dearer.get(len(self.detours), 0)
        self.detours.append(len(self.units))
        leaving = [(end, owed + costs.cost + toll) for end, owed in ends]
        [(detour, _)] = self.add(SPEECH, NOWHERE, leaving + skips)
        return [(detour, toll)]

    def add_variant(
        self,
        at: tuple[int, int],
        syllables: Sequence[Syllable],
        units: Mapping[str, int],
        ends: list[tuple[int, float]],
    ) -> list[tuple[int, float]]:
        for number, syllable in enumerate(syllables):
            if number:
                ends = ends + self.add(PAUSE, NOWHERE, ends, PAUSE_IN_WORD_COST)
            for position, phone in enumerate(syllable):
                ends = self.add(units[phone], (*at, number, position), ends)
        return ends


def build_graph(
    words: Sequence[Word], units: Mapping[str, int], detours: Detours | None = None
) -> Graph:
    """`units` numbers the phones."""
    phones = _Phones()
    ends = [(0, 0.0)]
    ends += phones.add(PAUSE, NOWHERE, ends)
    for number, word in enumerate(words):
        if detours:
            ends = ends + phones.add_detour(ends, detours)
        said, unsaid = [], []
        for choice, variant in _distinct(word, units):
            starts = [(end, owed + ODDS_SCALE * variant.cost) for end, owed in ends]
            if variant.syllables:
                said += phones.add_variant((number, choice), variant.syllables, units, starts)
            else:
                unsaid = starts
        free = number + 1 == len(words) or words[number + 1].opens_phrase
        ends = unsaid + said + phones.add(PAUSE, NOWHERE, said, 0.0 if free else PAUSE_COST)
    if detours:
        ends = ends + phones.add_detour(ends, detours)
    phones.add(PAUSE, NOWHERE, ends)  # stands for the end, and takes no time
    source, target, cost = zip(*phones.arcs, strict=True)
    unit, sources, targets = (np.array(c, np.int32) for c in (phones.units, source, target))
    ins, outs = (np.bincount(column, minlength=len(unit)) for column in (targets, sources))
    phone = np.repeat(np.arange(len(unit), dtype=np.int32), ins + 1 + outs)
    middle = np.cumsum(ins + 1 + outs) - outs - 1
    costs = np.array(cost, np.float32)
    context, entering, before, reach = _link(unit, sources, targets, costs, middle, ins, outs)
    return Graph(
        np.array(phones.places, np.int32),
        phone,
        context,
        entering,
        before,
        reach,
        0 if detours else fewest_frames(words),
    )


def _distinct(word: Word, units: Mapping[str, int]) -> Iterable[tuple[int, Variant]]:
    """Of variants that differ only in tone or stress, the search would always take the first."""
    if len(word.variants) == 1:
        return enumerate(word.variants)
    first: dict[tuple[tuple[int, ...], ...], tuple[int, Variant]] = {}
    for choice, variant in enumerate(word.variants):
        sounds = tuple(tuple(units[phone] for phone in own) for own in variant.syllables)
        first.setdefault(sounds, (choice, variant))
    return first.values()


@kernel
def _link(
    units: Indices,
    source: Indices,
    target: Indices,
    arc_cost: Floats,
    middle: NDArray[np.int64],
    ins: NDArray[np.int64],
    outs: NDArray[np.int64],
) -> tuple[Indices, Floats, Indices, Indices]:
    """Each phone is an entry state for each arc in, its `middle`, and an exit for each arc out."""
    count = middle[-1] + 1
    context, before = np.zeros((count, 3), np.int32), np.zeros((count, 2), np.int32)
    cost, reach = np.zeros(count, np.float32), np.zeros(count, np.int32)
    next_entry, next_exit = middle.copy(), middle.copy()
    for p, state in enumerate(middle):
        next_entry[p], next_exit[p] = state - ins[p], state + 1
        context[state, 0], context[state, 1] = units[p], MIDDLE
        before[state, 0], before[state, 1], reach[state] = state - ins[p], state, state + outs[p]
    for arc in range(len(source)):
        p, q = source[arc], target[arc]
        out, into = next_exit[p], next_entry[q]
        next_exit[p] += 1
        next_entry[q] += 1
        context[out, 0], context[out, 1], context[out, 2] = units[p], EXIT, units[q]
        context[into, 0], context[into, 1], context[into, 2] = units[q], ENTRY, units[p]
        before[out, 0], before[out, 1], reach[out] = middle[p], middle[p] + 1, into
        before[into, 0], before[into, 1], reach[into] = out, out + 1, middle[q]
        cost[out] = arc_cost[arc]
    return context, cost, before, reach


def fewest_frames(words: Sequence[Word]) -> int:
    shortest = (min(sum(map(len, v.syllables)) for v in word.variants) for word in words)
    return STATES_PER_PHONE * sum(shortest)
