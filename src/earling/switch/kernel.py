"""The compiled inner loop: one learner after another is trained and tested.

Equation 1 decays every weight on every trial. The decay is kept in one shared factor, so a trial
touches only the active units. Equation 2 reduces to `rate * a * (v - w)`, which is sparse as it is.
"""

from typing import NamedTuple

import numba
import numpy as np

from earling.switch.exposure import Exposure, Floats, Integers, Sounds

RANDOM, SHUFFLED, LISTED = range(3)

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# A learner's separate random streams.
START, TALKERS, ORDER, TRAINING, TESTS = np.arange(5)
SMALLEST_FACTOR = 1e-100
# Trials are drawn a stretch at a time and then learned. Interleaved, each draw waits for the last
# weight's update.
STRETCH = 256

# Nothing in the loop allocates, so no references to its arrays need counting.
_inner = numba.njit(
    _nrt=False,
    error_model="numpy",
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


class Regime(NamedTuple):
    """How learners are trained."""

    rule: int  # the paper's equation: 1 or 2
    rate: float
    start: float  # weights start uniformly below this
    order: int  # RANDOM, SHUFFLED or LISTED
    sequence: Integers  # one block of words, for SHUFFLED and LISTED
    cumulative: Floats  # each word's share of RANDOM trials, summed
    repeats: int  # presentations of a word in a row
    stops: Integers  # learners are tested after these numbers of trials, in rising order


class _Learner(NamedTuple):
    """Working space, which each learner takes over from the last."""

    weights: Floats  # [object, unit], still to be multiplied by the shared factor
    talkers: Integers  # those of training come first
    words: Integers  # [trial]
    patterns: Integers  # [trial of the stretch, slot]


def run_learners(exposure: Exposure, regime: Regime, key: int, first: int, out: Floats) -> Floats:
    """Fill `out[learner, stop, test, object]`, which starts at zero, for the learners from number
    `first` on. Returns sums over them at the last stop, as `[1 + test, object, unit]`: first of
    the weights, and then of what each unit gave to each test's activation."""
    total = np.zeros((1 + len(exposure.new_talker), exposure.words, exposure.units))
    _, talkers, slots = exposure.says.shape
    space = _Learner(
        np.empty_like(total[0]),
        np.empty(talkers, np.int64),
        np.empty(regime.stops[-1] + len(regime.sequence), np.int64),
        np.empty((STRETCH, slots), np.int64),
    )
    _run(exposure, regime, np.uint64(key), first, space, out, total)
    return total


@_inner
def _mix(key: np.uint64, number: int) -> np.uint64:
    """Output `number` of SplitMix64, which needs none of those before it."""
    bits = key + np.uint64(number + 1) * GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@_inner
def _uniform(stream: np.uint64, number: int) -> float:
    return float(np.int64(_mix(stream, number) >> np.uint64(11))) * 2.0**-53


@_inner
def _search(cumulative: Floats, first: int, stop: int, draw: float) -> int:
    """The first entry above `draw`. The guess is right at once where chances are equal."""
    found = first + int(draw * (stop - first))
    # One test that nearly always fails: `found > first and ...` is a coin toss for the CPU.
    while draw < cumulative[found - 1] * (found > first):
        found -= 1
    while draw >= cumulative[found]:
        found += 1
    return found


@_inner
def _choose(sounds: Sounds, choice: int, stream: np.uint64, number: int) -> int:
    first, stop = sounds.choice_start[choice], sounds.choice_start[choice + 1]
    if stop - first > 1:
        first = _search(sounds.cumulative, first, stop, _uniform(stream, number))
    return sounds.option[first]


@_inner
def _shuffle(values: Integers, first: int, count: int, among: int, stream: np.uint64) -> None:
    """Of the `among` values from `first` on, bring a random `count` to the front."""
    for place in range(first, first + count):
        other = place + int(_uniform(stream, place) * (first + among - place))
        values[place], values[other] = values[other], values[place]


@_inner
def _begin(exposure: Exposure, regime: Regime, seed: np.uint64, learner: _Learner) -> None:
    stream, weights = _mix(seed, START), learner.weights
    for word in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            weights[word, unit] = regime.start * _uniform(stream, word * exposure.units + unit)
    for talker in range(len(learner.talkers)):
        learner.talkers[talker] = talker
    _shuffle(
        learner.talkers, np.int64(0), exposure.familiar, exposure.candidates, _mix(seed, TALKERS)
    )


@_inner
def _order_words(regime: Regime, stream: np.uint64, words: Integers) -> None:
    trials, block, shares = regime.stops[-1], len(regime.sequence), regime.cumulative
    turns = (trials + regime.repeats - 1) // regime.repeats
    if regime.order == RANDOM:
        for turn in range(turns):
            words[turn] = _search(shares, np.int64(0), len(shares), _uniform(stream, turn))
    else:
        for first in range(0, turns, block):
            for place in range(block):
                words[first + place] = regime.sequence[place]
            if regime.order == SHUFFLED:
                _shuffle(words, first, block, block, stream)
    if regime.repeats > 1:
        for trial in range(trials - 1, 0, -1):
            words[trial] = words[trial // regime.repeats]


@_inner
def _draw(exposure: Exposure, stream: np.uint64, first: int, stop: int, learner: _Learner) -> None:
    slots, patterns = exposure.says.shape[2], learner.patterns
    for trial in range(first, stop):
        draw = _uniform(stream, trial * (slots + 1) + slots) if exposure.familiar > 1 else 0.0
        talker = learner.talkers[int(draw * exposure.familiar)]
        for slot in range(slots):
            patterns[trial - first, slot] = exposure.says[learner.words[trial], talker, slot]
    for slot in range(slots):
        for trial in range(first, stop):
            choice, number = patterns[trial - first, slot], trial * (slots + 1) + slot
            patterns[trial - first, slot] = _choose(exposure.sounds, choice, stream, number)


@_inner
def _rescale(weights: Floats, factor: float) -> None:
    for word in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            weights[word, unit] *= factor


@_inner
def _learn(
    sounds: Sounds, regime: Regime, first: int, stop: int, learner: _Learner, factor: float
) -> float:
    weights = learner.weights
    for trial in range(first, stop):
        if regime.rule == 1:
            factor *= 1.0 - regime.rate
        if factor < SMALLEST_FACTOR:
            _rescale(weights, factor)
            factor = 1.0
        word, step = learner.words[trial], regime.rate / factor
        for slot in range(learner.patterns.shape[1]):
            pattern = learner.patterns[trial - first, slot]
            for entry in range(sounds.pattern_start[pattern], sounds.pattern_start[pattern + 1]):
                unit, change = sounds.unit[entry], step * sounds.level[entry]
                if regime.rule == 2:
                    for other in range(len(weights)):
                        weights[other, unit] *= 1.0 - change
                weights[word, unit] += change
    return factor


@_inner
def _test(
    exposure: Exposure,
    stream: np.uint64,
    learner: _Learner,
    factor: float,
    out: Floats,
    total: Floats,
    last: bool,
) -> None:
    sounds, familiar, slots = exposure.sounds, exposure.familiar, exposure.says.shape[2]
    for test in range(out.shape[0]):
        number = test * (slots + 1)
        draw, new = _uniform(stream, number + slots), len(learner.talkers) - familiar
        place = familiar + int(draw * new) if exposure.new_talker[test] else int(draw * familiar)
        for slot in range(slots):
            choice = exposure.says[out.shape[1] + test, learner.talkers[place], slot]
            pattern = _choose(sounds, choice, stream, number + slot)
            for entry in range(sounds.pattern_start[pattern], sounds.pattern_start[pattern + 1]):
                for word in range(out.shape[1]):
                    unit = sounds.unit[entry]
                    given = sounds.level[entry] * factor * learner.weights[word, unit]
                    out[test, word] += given
                    if last:
                        total[1 + test, word, unit] += given


@_inner
def _add(total: Floats, weights: Floats, factor: float) -> None:
    for word in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            total[word, unit] += factor * weights[word, unit]


@numba.njit(cache=True, nogil=True, _nrt=False, no_cfunc_wrapper=True)
def _run(
    exposure: Exposure,
    regime: Regime,
    key: np.uint64,
    first: int,
    learner: _Learner,
    out: Floats,
    total: Floats,
) -> None:
    for number in range(len(out)):
        seed = _mix(key, first + number)
        _begin(exposure, regime, seed, learner)
        _order_words(regime, _mix(seed, ORDER), learner.words)
        factor, trial = 1.0, np.int64(0)
        for stop in range(len(regime.stops)):
            while trial < regime.stops[stop]:
                end = min(trial + STRETCH, regime.stops[stop])
                _draw(exposure, _mix(seed, TRAINING), trial, end, learner)
                factor = _learn(exposure.sounds, regime, trial, end, learner, factor)
                trial = end
            last = stop == len(regime.stops) - 1
            _test(exposure, _mix(seed, TESTS), learner, factor, out[number, stop], total, last)
        _add(total[0], learner.weights, factor)
