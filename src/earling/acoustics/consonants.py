"""What lies before and after a word's vowel: murmur, frication, and the word's own edges."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.acoustics.vowel import STEP, Floats, Vowel, run_around
from earling.core.time import SAMPLE_RATE

WINDOW, HOP = SAMPLE_RATE // 50, round(STEP * SAMPLE_RATE)
HERTZ = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
BANDS = ((100, 400), (700, 3000), (3000, 8000))  # voicing, formants and frication
NOISE_FROM = 2000  # Hz: voicing, the first formants and hum lie below
# Levels are in dB, and lengths in frames.
ABOVE_BACKGROUND = np.array([[8], [8], [5]])  # a wide band's noise is steadier
FAINTEST, OTHER_SPEECH = 50, 12  # below the peak
RELEASE_DEPTH = 12  # below the vowel's high band; fainter noise after a vowel is its echo
VOICING_DEPTH = 10  # a murmur's low band is this near the vowel's
MURMUR_DEPTH = 13  # and its upper bands are at least this far below
FRICATION_TILT = -10  # of the high band against the low, from the vowel's; a murmur's is less
LONGEST_CLOSURE, LONGEST_TRANSITION, LONGEST_CLICK, SHORTEST_NOISE = 30, 8, 8, 5


class Word(NamedTuple):
    """Times are in seconds from the first sample."""

    start: float
    end: float
    oral: tuple[float, float]  # the vowel, less any murmur at its ends
    cues: dict[str, float]  # a length of 0 means that there is no such sound
    alone: bool  # nothing else in the recording is nearly as loud


def find_word(samples: Floats, vowel: Vowel) -> Word:
    windows = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)[::HOP]
    power = np.abs(scipy.fft.rfft(windows * np.hanning(WINDOW))) ** 2
    sums = [power[:, (low <= HERTZ) & (high > HERTZ)].sum(axis=1) for low, high in BANDS]
    levels = 10 * np.log10(np.array(sums) + 1e-12)
    background = np.quantile(levels, 0.05, axis=1, keepdims=True)
    audible = levels > np.maximum(background + ABOVE_BACKGROUND, levels.max() - FAINTEST)

    first, last = (min(round(time / STEP), len(power) - 1) for time in (vowel.start, vowel.end))
    inside = np.isin(np.arange(len(power)), np.arange(first, last + 1))
    upper = levels[1:].mean(axis=0)
    core = inside & (upper > upper[inside].max() - MURMUR_DEPTH)
    low, _, high = levels - np.median(levels[:, core], axis=1, keepdims=True)
    first, last = np.flatnonzero(core)[[0, -1]]

    noisy = audible[2] & ~inside & (~audible[0] | (high - low > FRICATION_TILT))
    noisy[last:] &= high[last:] > -RELEASE_DEPTH
    murmur = (low > -VOICING_DEPTH) & (audible[0] | inside) & ~noisy
    # A click before the word is no part of it. After the vowel, it may be a stop's release.
    sound = inside | noisy | audible[1]
    sound[:first] = _lasting(sound)[:first]
    start, end = run_around(sound | inside, first, LONGEST_CLOSURE)
    cues, edges = {}, [start, end]
    for side, frames, gap in (
        ("onset", np.arange(first)[::-1], LONGEST_TRANSITION),
        ("final", np.arange(last + 1, len(power)), LONGEST_CLOSURE),
    ):
        beyond = frames[~inside[frames] & (frames >= start) & (frames <= end)]
        voiced, noise = frames[_leading(murmur[frames], 1)], beyond[_leading(noisy[beyond], gap)]
        cues[f"{side}_murmur_ms"] = 1000 * STEP * len(voiced)
        cues[f"{side}_noise_ms"] = 1000 * STEP * len(noise)
        cues[f"{side}_noise_hz"] = _centre_of_gravity(power[noise])
        edges += voiced.tolist()
    start, end = min(edges), max(edges)
    loud = levels[:2].max(axis=0) > levels[:2].max() - OTHER_SPEECH
    alone = loud[:start].sum() + loud[end + 1 :].sum() <= LONGEST_CLOSURE / 2
    return Word(STEP * start, STEP * end, (STEP * int(first), STEP * int(last)), cues, bool(alone))


def _lasting(sound: NDArray[np.bool_]) -> NDArray[np.bool_]:
    run = np.cumsum(~sound)
    return np.asarray(sound & (np.bincount(run, sound)[run] > LONGEST_CLICK))


def _leading(wanted: NDArray[np.bool_], gap: int) -> NDArray[np.intp]:
    """The true places at the head of the array, up to the first `gap` false ones in a row."""
    places = np.flatnonzero(wanted)
    return places[np.logical_and.accumulate(np.diff(places, prepend=-1) <= gap + 1)]


def _centre_of_gravity(power: Floats) -> float:
    if len(power) < SHORTEST_NOISE:
        return np.nan
    return float(np.average(HERTZ, weights=power.sum(axis=0) * (HERTZ >= NOISE_FROM)))
