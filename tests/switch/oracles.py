"""Slow and obvious versions of the model, written from the paper's equations."""

import numpy as np

from earling.switch import kernel

MASK = 2**64 - 1


def update(weights, active, word, rate, equation):
    seen = np.eye(len(weights))[word][:, None]
    if equation == 1:
        return weights + rate * (active * seen - weights)
    return weights + rate * (active * seen * (1 - weights) - (1 - seen) * active * weights)


def splitmix(key, number):
    bits = (key + (int(number) + 1) * 0x9E3779B97F4A7C15) & MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & MASK
    return bits ^ (bits >> 31)


def uniform(stream, number):
    return (splitmix(stream, number) >> 11) / 2**53


def shuffle(values, first, count, among, stream):
    for place in range(first, first + count):
        other = place + int(uniform(stream, place) * (first + among - place))
        values[place], values[other] = values[other], values[place]


def word_order(regime, stream):
    trials, block = regime.stops[-1], len(regime.sequence)
    if regime.order == kernel.RANDOM:
        turns = np.searchsorted(
            regime.cumulative, [uniform(stream, t) for t in range(trials)], "right"
        )
    else:
        turns = list(regime.sequence) * trials
        for first in range(0, trials, block) if regime.order == kernel.SHUFFLED else ():
            shuffle(turns, first, block, block, stream)
    return np.repeat(turns, regime.repeats)[:trials]


def say(exposure, item, talker, stream, number):
    sounds, active = exposure.sounds, np.zeros(exposure.units)
    for slot, choice in enumerate(exposure.says[item, talker]):
        options = slice(*sounds.choice_start[choice : choice + 2])
        picked = np.searchsorted(
            sounds.cumulative[options], uniform(stream, number + slot), "right"
        )
        pattern = sounds.option[options][picked]
        entries = slice(*sounds.pattern_start[pattern : pattern + 2])
        active[sounds.unit[entries]] += sounds.level[entries]
    return active


def one_learner(exposure, regime, key, number):
    """Dense weights, trial by trial, with the same random draws as the fast path.

    Returns the activations as `[stop, test, object]`, and the final weights.
    """
    seed = splitmix(key, number)
    start, cast, order, training, tests = (splitmix(seed, stream) for stream in range(5))
    words, (_, talker_count, slots) = exposure.words, exposure.says.shape
    draws = [uniform(start, n) for n in range(words * exposure.units)]
    weights = regime.start * np.reshape(draws, (words, -1))
    talkers = list(range(talker_count))
    shuffle(talkers, 0, exposure.familiar, exposure.candidates, cast)
    active, others = talkers[: exposure.familiar], talkers[exposure.familiar :]

    def present(item, pool, stream, turn):
        talker = pool[int(uniform(stream, turn * (slots + 1) + slots) * len(pool))]
        return say(exposure, item, talker, stream, turn * (slots + 1))

    history = [weights]
    for trial, word in enumerate(word_order(regime, order)):
        sound = present(word, active, training, trial)
        history.append(update(history[-1], sound, word, regime.rate, regime.rule))
    probes = [
        present(words + n, others if new else active, tests, n)
        for n, new in enumerate(exposure.new_talker)
    ]
    return np.array(
        [[history[stop] @ probe for probe in probes] for stop in regime.stops]
    ), history[-1]


def appendix_b_learner(rng, many, setting):
    """One learner of the paper's sweep, sharing no code with the package: (match, mismatch)."""
    units = np.arange(1, 11)

    def bank(unit):
        width = setting["learning.tuning"]
        return np.exp(-((units - unit) ** 2) / (2 * width**2)) if width else 1.0 * (units == unit)

    def near(centre, spread):
        return np.clip(round(rng.normal(centre, spread)), 1, 10)

    def sound(word, vot_spread):
        f0, voice = rng.integers(1, 11, 2) if many else (near(5, setting["variability.f0"]), 2)
        if many and setting["reference.linked"]:
            voice = f0
        return np.concatenate([bank(near((3, 8)[word], vot_spread)), bank(f0), bank(voice)])

    weights = rng.uniform(0, setting["learning.start"], (2, 30))
    for word in rng.integers(2, size=setting["training.trials"]):
        active = sound(word, setting["reference.jitter"] if many else 0)
        weights = update(
            weights, active, word, setting["learning.rate"], setting["learning.equation"]
        )
    buk, puk = weights @ sound(0, 0), weights @ sound(1, 0)
    return (buk[0] + puk[1]) / 2, (buk[1] + puk[0]) / 2
