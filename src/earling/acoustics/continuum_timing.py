"""Continua in time: the duration of a vowel, and the voice onset time of a stop."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from earling.acoustics import vot
from earling.acoustics.continuum import ContinuumError, Step, for_analysis, loudest_vowel
from earling.acoustics.resynthesis import resynthesise
from earling.acoustics.vowel import Vowel, band, find_vowel
from earling.core.frames import Floats
from earling.core.time import SAMPLE_RATE

MILLISECONDS_ALLOWED = 3
EDGE = 0.15  # of a vowel at each end, whose formant transitions keep their speed
STRETCHES = 0.15, 3  # of the rest
SLACK = 0.0015  # seconds that a vowel may be from its plan
FADE = 0.002  # seconds
CUTBACKS = (0, 0.004, 0.008, 0.012, 0.016)  # seconds of a weak start that the vowel may lose
MURMUR = 23  # decibels below the vowel, above 1 kHz
NUDGES = (0, -1, 1, -2, 2)  # milliseconds by which a cut may move, to find a clean place


class Stop(NamedTuple):
    """A recording, and the stop in it. Times are seconds."""

    samples: Floats
    burst: float
    voicing: float
    level: float  # of its vowel
    marked: bool  # by the user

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


def find_stop(samples: Floats, rate: int, marks: tuple[float, float] | None = None) -> Stop:
    """`marks` are the times of its burst and of its voicing, where the user gives them."""
    sound = for_analysis(samples, rate)
    if (found := marks or _clear_stop(sound)) is None:
        raise ContinuumError(
            "no clear burst was found. Give a word that begins with a stop, or mark the lag from "
            "burst to voicing on a tier named vot, in a TextGrid of the same name."
        )
    vowel = sound[round(max(found) * SAMPLE_RATE) :][: SAMPLE_RATE // 10]
    if len(vowel) < SAMPLE_RATE // 50 or not vowel.any():
        raise ContinuumError("there is no vowel after the marked stop; check its TextGrid")
    return Stop(samples, *found, float(vowel.std()), marks is not None)


def _clear_stop(sound: NDArray[np.float64]) -> tuple[float, float] | None:
    """A stop opens straight into its vowel. A click before a nasal is followed by its murmur."""
    if not (found := vot.landmarks(sound, vowel := loudest_vowel(sound))):
        return None
    formants, opens = band(sound, 1000, SAMPLE_RATE / 2), max(found)
    early, whole = (
        formants[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)].std()
        for start, end in ((opens + 0.01, opens + 0.03), (vowel.start, vowel.end))
    )
    return found if early > whole * 10 ** (-MURMUR / 20) else None


def vot_continuum(first: Stop, last: Stop, steps: int, rate: int) -> list[Step]:
    """The burst and so much aspiration of the longer stop, spliced to the shorter one's vowel.

    A negative step keeps so much of the shorter one's prevoicing.
    """
    (short, long), attempts = sorted((first, last), key=lambda stop: stop.vot), []
    for cutback in CUTBACKS:
        plans = np.linspace(first.vot, last.vot, steps)
        attempts.append([_with_vot(short, long, plan, cutback, rate) for plan in plans])
        if not any(step.error > MILLISECONDS_ALLOWED for step in attempts[-1]):
            break
    return min(attempts, key=lambda made: sum(step.error > MILLISECONDS_ALLOWED for step in made))


def _with_vot(short: Stop, long: Stop, plan: float, cutback: float, rate: int) -> Step:
    """Cuts at a user's marks stand, whatever a measurement would say."""
    if short.marked or long.marked or -vot.SHORTEST_LEAD - 1 < plan < vot.SHORTEST_LAG:
        made = _cut(short, long, plan / 1000, cutback, rate)
        return Step(made, np.array([plan]), np.array([np.nan]), measurable=False)
    attempts = []
    for nudge in NUDGES:
        made = _cut(short, long, (plan + nudge) / 1000, cutback, rate)
        vowel = find_vowel(sound := for_analysis(made, rate))
        found = vot.voice_onset_time(sound, vowel) if vowel else np.nan
        attempts.append(Step(made, np.array([plan]), np.array([found])))
        if attempts[-1].error <= MILLISECONDS_ALLOWED - 1:
            break
    return min(attempts, key=lambda step: step.error)


def _cut(short: Stop, long: Stop, lag: float, cutback: float, rate: int) -> Floats:
    """The burst stays where the shorter stop has it, after a closure with no voicing."""
    closed = max(min(short.voicing, short.burst) - FADE, 0)
    if lag < 0:
        silenced = _spliced(short.samples, closed, 0 * short.samples, closed, rate)
        return _spliced(silenced, short.burst + lag, short.samples, short.burst + lag, rate)
    spare = len(short.samples)  # of silence, in case the longer stop has the shorter closure
    other = np.pad(long.samples * short.level / long.level, (spare, 0))
    release = _spliced(
        short.samples, closed, other, spare / rate + long.burst - short.burst + closed, rate
    )
    vowel = max(short.voicing, short.burst) + cutback
    return _spliced(release, short.burst + lag, short.samples, vowel, rate)


def _spliced(head: Floats, until: float, tail: Floats, since: float, rate: int) -> Floats:
    """They overlap just before the cut, so the tail is whole from `since` on."""
    stop, start = max(round(until * rate), 0), max(round(since * rate), 0)
    count = min(round(FADE * rate), stop, start)
    rise = np.linspace(0, 1, count)
    join = head[stop - count : stop] * (1 - rise) + tail[start - count : start] * rise
    return np.concatenate([head[: stop - count], join, tail[start:]], dtype=np.float32)
