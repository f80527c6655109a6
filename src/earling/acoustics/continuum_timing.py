"""Continua in time: the duration of a vowel, and the voice onset time of a stop."""

from typing import NamedTuple

import numpy as np
import soxr

from earling.acoustics import vot
from earling.acoustics.continuum import ContinuumError, Step, Values, for_analysis, loudest_vowel
from earling.acoustics.resynthesis import resynthesise
from earling.acoustics.vowel import Vowel, band, decibels, find_vowel
from earling.core.frames import Floats
from earling.core.time import SAMPLE_RATE

MILLISECONDS_ALLOWED = 3
EDGE = 0.15  # of a vowel at each end, whose formant transitions keep their speed
STRETCHES = 0.15, 3  # of the rest
SLACK = 0.0015  # seconds that a vowel may be from its plan
FADE = 0.002  # seconds
NUDGES = (0, -1, 1, -2, 2, -3, 3)  # milliseconds by which a cut may move, to find a clean place


class Stop(NamedTuple):
    """A word that begins with one. Times are seconds."""

    samples: Floats
    burst: float
    voicing: float
    level: float  # of its vowel

    @property
    def vot(self) -> float:
        return 1000 * (self.voicing - self.burst)


def vowel_of(samples: Floats, rate: int) -> Vowel:
    return loudest_vowel(for_analysis(samples, rate))


def duration_continuum(
    samples: Floats, rate: int, vowel: Vowel, other: Vowel, steps: int
) -> list[Step]:
    """The recording, with its vowel's duration going from its own to the other's."""
    own, edge = vowel.end - vowel.start, EDGE * (vowel.end - vowel.start)
    first, last = vowel.start + edge, vowel.end - edge
    plan = np.linspace(own, other.end - other.start, steps)
    stretches = 1 + (plan - own) / (last - first)
    if not STRETCHES[0] <= stretches[-1] <= STRETCHES[1]:
        raise ContinuumError(
            f"its vowel lasts {1000 * own:.0f} ms, and cannot be made to last "
            f"{1000 * plan[-1]:.0f} ms; choose recordings that are closer in duration"
        )
    made = (_stretched(samples, vowel, first, last, stretch, rate) for stretch in stretches)
    return [
        Step(
            new, 1000 * np.array([seconds]), 1000 * (own + np.diff([len(samples), len(new)]) / rate)
        )
        for new, seconds in zip(made, plan, strict=True)
    ]


def _stretched(
    samples: Floats, vowel: Vowel, first: float, last: float, stretch: float, rate: int
) -> Floats:
    """Only the middle is resynthesised. It joins the recording's own ends in phase.

    That leaves it up to half a period too long or short, and resampling takes up what is too much.
    """
    if stretch == 1:
        return samples
    tier = [(first - 1e-4, 1), (first, stretch), (last, stretch), (last + 1e-4, 1)]
    usual, seconds = float(np.median(vowel.f0)), stretch * (last - first)
    new = resynthesise(samples, stretch=tier, rate=rate, pitch_range=(0.6 * usual, 2 * usual))
    early, late = 1 / np.interp([first, last], vowel.times, vowel.f0)
    start = _in_phase(samples, first, new, first, early, rate)
    length = _in_phase(samples, last, new, start + seconds, late, rate) - start
    ratio = np.clip(length, seconds - SLACK, seconds + SLACK) / length
    middle = soxr.resample(new, rate, rate * ratio)
    joined = _spliced(samples, first, middle, start * ratio, rate)
    return _spliced(joined, first + length * ratio, samples, last, rate)


def _in_phase(
    old: Floats, time: float, new: Floats, near: float, period: float, rate: int
) -> float:
    """The time within half a period of `near` at which the new waveform best matches the old."""
    window, half = np.arange(-round(period * rate), round(period * rate)), round(period * rate / 2)
    places = round(near * rate) + np.arange(-half, half + 1)
    match = new.take(places[:, None] + window, mode="clip") @ old.take(
        round(time * rate) + window, mode="clip"
    )
    return float(places[match.argmax()] / rate)


def find_stop(samples: Floats, rate: int) -> Stop:
    sound = for_analysis(samples, rate)
    vowel = loudest_vowel(sound)
    if (found := _landmarks(sound, vowel)) is None:
        raise ContinuumError("no burst was found; it must be one word that begins with a stop")
    level = sound[round(vowel.start * SAMPLE_RATE) : round(vowel.end * SAMPLE_RATE)].std()
    return Stop(samples, *found, float(level))


def vot_continuum(first: Stop, last: Stop, steps: int, rate: int) -> list[Step]:
    """The burst and so much aspiration of the longer stop, spliced to the shorter one's vowel.

    A negative step keeps so much of the shorter one's prevoicing.
    """
    short, long = sorted((first, last), key=lambda stop: stop.vot)
    return [_with_vot(short, long, plan, rate) for plan in np.linspace(first.vot, last.vot, steps)]


def _with_vot(short: Stop, long: Stop, plan: float, rate: int) -> Step:
    attempts = []
    for nudge in NUDGES:
        seconds = (plan + nudge) / 1000
        if plan < 0:
            cut = short.burst + seconds
            made = _spliced(np.zeros_like(short.samples), cut, short.samples, cut, rate)
        else:
            onset, cut = long.samples * short.level / long.level, long.burst + seconds
            made = _spliced(onset, cut, short.samples, max(short.voicing, short.burst), rate)
        vowel = find_vowel(sound := for_analysis(made, rate))
        found = vot.voice_onset_time(sound, vowel) if vowel else np.nan
        attempts.append(Step(made, np.array([plan]), np.array([found])))
        if attempts[-1].error <= MILLISECONDS_ALLOWED - 1:
            break
    return min(attempts, key=lambda step: step.error)


def _spliced(head: Floats, until: float, tail: Floats, since: float, rate: int) -> Floats:
    """They overlap just before the cut, so the tail is whole from `since` on."""
    stop, start = max(round(until * rate), 0), max(round(since * rate), 0)
    count = min(round(FADE * rate), stop, start)
    rise = np.linspace(0, 1, count)
    join = head[stop - count : stop] * (1 - rise) + tail[start - count : start] * rise
    return np.concatenate([head[: stop - count], join, tail[start:]], dtype=np.float32)


def _landmarks(sound: Values, vowel: Vowel) -> tuple[float, float] | None:
    high = decibels(band(sound, 1200, 20_000), 0.002)[:: vot.FRAME]
    lag = vot.voice_onset_time(sound, vowel)
    low = decibels(band(sound, 70, 900), 0.002)[:: vot.FRAME]
    steady = slice(*(round(1000 * time) for time in vowel.steady))
    period = int(np.ceil(1000 / vowel.f0[:5].min()))
    voicing = vot._onset(low, low[steady].max() - vot.VOICING_DEPTH, steady.start, period)
    if voicing < 1000 * vowel.start - vot.PITCH_DELAY:
        voicing = round(1000 * vowel.start)
    burst = vot._burst(high, voicing, steady.start)
    return None if burst is None else (burst / 1000, (burst + lag) / 1000)
