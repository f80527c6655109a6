"""A condition's words, talkers and variability, turned into the tables that the kernel reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from earling.core.seeds import generator
from earling.switch import kernel
from earling.switch.design import FAMILIAR, NEW, RANDOM, Condition, Learning, Test, Training
from earling.switch.exposure import Exposure, Floats, Integers, pack, tuning_curves

SILENT = -1  # a word that leaves a bank quiet
MADE_UP_VOICES = 2000  # each learner's talkers are drawn from so many
Voices = Mapping[str, Integers]  # for each cue, every talker's unit, or their shift of a word's


@dataclass(frozen=True, eq=False)
class Layout:
    """An exposure, with the cue that each unit codes and the test that each item belongs to."""

    exposure: Exposure
    banks: Mapping[str, slice]  # each cue's units
    items: list[tuple[str, int]]  # for each test item: its test's name, and the word it stands for


def build(condition: Condition) -> Layout:
    sizes = [condition.size(cue) for cue in condition.cues]
    edges = [0, *accumulate(sizes)]
    banks = {cue: slice(edges[n], edges[n + 1]) for n, cue in enumerate(condition.cues)}
    words = list(condition.words)
    tested = [(n, word) for n, test in condition.tests.items() for word in test.words or words]
    names, candidates, familiar = _talkers(condition)
    voices = _voices(condition, names)
    choices: dict[tuple[str, int, float | str], int] = {}
    items = [*((None, word) for word in words), *((condition.tests[n], w) for n, w in tested)]
    tokens = np.array(
        [_token_choices(condition, *item, names, voices, choices) for item in items], np.int64
    )

    patterns = [row for cue in condition.cues for row in _curves(condition, cue)]
    first_units = np.repeat(edges[:-1], sizes).tolist()
    options = [
        {edges[-1]: 1.0}
        if centre == SILENT
        else {banks[cue].start + u: p for u, p in chances(condition.size(cue), centre, spread)}
        for cue, centre, spread in choices
    ]
    sounds = pack([*patterns, np.zeros(0)], [*first_units, 0], options)
    new = np.array([condition.tests[name].talker == NEW for name, _ in tested])
    exposure = Exposure(
        sounds, tokens.transpose(0, 2, 1).copy(), new, candidates, familiar, edges[-1]
    )
    return Layout(exposure, banks, [(name, words.index(word)) for name, word in tested])


def regime(
    learning: Learning, training: Training, words: list[str], stops: list[int]
) -> kernel.Regime:
    order, sequence = kernel.LISTED, list(range(len(words)))
    if isinstance(training.order, list):
        sequence = [words.index(word) for word in training.order]
    elif training.order != "alternating":
        order = kernel.RANDOM if training.order == RANDOM else kernel.SHUFFLED
    shares = np.cumsum([training.shares.get(word, 1) for word in words], dtype=np.float64)
    return kernel.Regime(
        learning.equation,
        float(learning.rate),
        float(learning.start),
        order,
        np.array(sequence, np.int64),
        shares / shares[-1],
        training.repeats,
        np.array(stops, np.int64),
    )


def _talkers(condition: Condition) -> tuple[list[str], int, int]:
    """The talkers, how many at their head training may draw from, and how many it does."""
    wanted, listed = condition.training.talkers, list(condition.talkers)
    if isinstance(wanted, list):
        return list(dict.fromkeys([*wanted, *listed])), len(wanted), len(wanted)
    if listed:
        return listed, len(listed), wanted or len(listed)
    if all(condition.variability.get(cue) == RANDOM for cue in condition.talker_cues):
        return ["", ""], 1, 1  # voices make no difference: one for training, and one to be new
    return [""] * MADE_UP_VOICES, MADE_UP_VOICES, wanted or 1


def _voices(condition: Condition, names: list[str]) -> Voices:
    voices, talker_cues = {}, condition.talker_cues
    for cue in condition.cues:
        if condition.talkers:
            given = [condition.talkers[name].get(cue) for name in names]
            if cue in talker_cues:
                voices[cue] = np.array([condition.unit(cue, value or 1) for value in given])
            else:
                voices[cue] = np.array([int(shift or 0) for shift in given])
        elif cue in talker_cues:
            voices[cue] = generator(0, "voices", cue).permutation(len(names)) % condition.size(cue)
        else:
            voices[cue] = np.zeros(len(names), np.int64)
    return voices


def _token_choices(
    condition: Condition,
    test: Test | None,
    word: str,
    names: list[str],
    voices: Voices,
    choices: dict[tuple[str, int, float | str], int],
) -> list[Integers]:
    """For each cue and talker, the number in `choices`, which grows, of how the word is said."""
    word_cues, rows = condition.word_cues, []
    units = {**condition.words[word], **(test.cues if test else {})}
    steady = () if test is None else word_cues if test.steady is None else test.steady
    for cue, voice in voices.items():
        if test and test.talker not in (FAMILIAR, NEW):
            voice = np.full_like(voice, voice[names.index(test.talker)])
        if cue in units:
            shift = voice if cue in word_cues else np.zeros_like(voice)
            centres = (condition.unit(cue, units[cue]) + shift).clip(0, condition.size(cue) - 1)
        else:
            centres = np.full_like(voice, SILENT) if cue in word_cues else voice
        fixed = cue in steady or (test is not None and cue in test.cues)
        spread = condition.variability.get(cue, 0)
        if fixed and (spread != RANDOM or cue in units):  # a random voice has no usual value
            spread = 0
        distinct, which = np.unique(centres, return_inverse=True)
        numbers = [choices.setdefault((cue, c, spread), len(choices)) for c in distinct.tolist()]
        rows.append(np.array(numbers)[which])
    return rows


def _curves(condition: Condition, cue: str) -> Floats:
    size, ordered = condition.size(cue), isinstance(condition.cues[cue], int)
    return tuning_curves(np.arange(float(size)), size, condition.learning.tuning if ordered else 0)


@lru_cache(maxsize=1024)
def chances(size: int, centre: int, spread: float | str) -> tuple[tuple[int, float], ...]:
    """A Gaussian draw goes to the nearest unit, and one beyond the bank to the unit at its end."""
    if isinstance(spread, str):
        return tuple((unit, 1 / size) for unit in range(size))
    if spread == 0:
        return ((centre, 1.0),)
    below = [math.erfc((centre - u - 0.5) / (spread * math.sqrt(2))) / 2 for u in range(size - 1)]
    return tuple((u, p) for u, p in enumerate(np.diff([0, *below, 1]).tolist()) if p > 0)
