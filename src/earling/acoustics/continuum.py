"""Continua of pitch contours: one recording, resynthesised in equal steps of semitones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from earling.acoustics.pitch import track_pitch
from earling.acoustics.resynthesis import resynthesise
from earling.acoustics.vowel import PITCH_RANGE, Vowel, band, decibels, find_vowel, run_around
from earling.core.errors import EarlingError
from earling.core.frames import Floats
from earling.core.time import SAMPLE_RATE

Values = NDArray[np.float64]

MANDARIN_TONES = {"1": "55", "2": "35", "3": "214", "4": "51"}  # in Chao's tone numerals
TONE_SPAN, LOWEST_TONE = 10, 75  # semitones from level 1 to level 5, and the hertz of level 1
PLACES = np.linspace(0, 1, 41)  # shares of the voiced stretch, at which a contour has its values
CHECKED = slice(2, None, 4)  # the middle of each tenth
SEMITONES_ALLOWED, ATTEMPTS = 0.3, 3
FRAME, LONGEST_CREAK = 0.005, 0.12  # seconds
VOICE_BAND, VOICE_DEPTH = (200, 4000), 20  # above mains hum; decibels below the peak
LEAST_MEASURED = 0.8  # of the ten places, as breath and creak have no pitch
STEEPEST = 1.0  # semitones from one frame to the next; more is creak or an error of the tracker
SMOOTHING = 0.015  # seconds


class ContinuumError(EarlingError):
    """The recording lacks what was to be varied."""


class Step(NamedTuple):
    samples: Floats
    planned: Values  # ten pitches in semitones above 1 Hz, or one time in milliseconds
    measured: Values  # the same, from `samples`; NaN where there was nothing to measure
    measurable: bool = True  # a VOT near zero is not, nor one that is cut at a user's marks

    @property
    def error(self) -> float:
        """The greatest distance from the plan, or infinity if too little could be measured."""
        if not self.measurable:
            return np.nan
        errors = np.abs(self.measured - self.planned)
        return float(np.nanmax(errors)) if np.isfinite(errors).mean() >= LEAST_MEASURED else np.inf


class Voicing(NamedTuple):
    start: float
    end: float
    semitones: Values  # above 1 Hz, at `PLACES`

    @property
    def times(self) -> Values:
        return self.start + PLACES * (self.end - self.start)


def for_analysis(samples: Floats, rate: int) -> Values:
    own = samples if rate == SAMPLE_RATE else soxr.resample(samples, rate, SAMPLE_RATE)
    return np.asarray(own - own.mean(), float)


def loudest_vowel(sound: Values) -> Vowel:
    if (vowel := find_vowel(sound)) is None:
        raise ContinuumError("it has no voiced vowel; check that it holds one syllable")
    return vowel


def find_voicing(samples: Floats, rate: int = SAMPLE_RATE) -> Voicing:
    """The voiced stretch around the loudest vowel, and its smoothed pitch, bridged over creak."""
    sound = for_analysis(samples, rate)
    vowel = loudest_vowel(sound)
    usual = float(np.median(vowel.f0))
    times, hertz = track_pitch(sound, FRAME, max(PITCH_RANGE[0], usual / 2.5), 2.5 * usual)
    places = (times * SAMPLE_RATE).astype(int).clip(0, len(sound) - 1)
    level = decibels(band(sound, *VOICE_BAND), 0.025)[places]
    voiced = np.isfinite(hertz) & (level > level[np.isfinite(hertz)].max(initial=-99) - VOICE_DEPTH)
    voiced &= (times >= 0) & (times <= len(sound) / SAMPLE_RATE)
    if voiced.sum() < 8:
        raise ContinuumError("it has too little voicing to follow its pitch")
    centre = int(np.searchsorted(times, (vowel.start + vowel.end) / 2))
    first, last = run_around(voiced, centre, round(LONGEST_CREAK / FRAME))
    kept = first + np.flatnonzero(voiced[first : last + 1])
    times, pitch = _modal(times[kept], 12 * np.log2(hertz[kept]))
    voicing = Voicing(float(times[0]), float(times[-1]), PLACES)
    around = np.linspace(-SMOOTHING, SMOOTHING, 7)
    smooth = np.interp(voicing.times[:, None] + around, times, pitch).mean(axis=1)
    return voicing._replace(semitones=smooth)


def _modal(times: Values, pitch: Values) -> tuple[Values, Values]:
    """The longest smooth run of frames, and the runs that a voice could reach from it."""
    breaks = (np.abs(np.diff(pitch)) > STEEPEST) | (np.diff(times) > 1.5 * FRAME)
    runs = np.split(np.arange(len(pitch)), np.flatnonzero(breaks) + 1)
    longest = max(range(len(runs)), key=lambda number: len(runs[number]))
    kept = list(runs[longest])
    for side, edge, near in ((runs[longest + 1 :], max, 0), (runs[:longest][::-1], min, -1)):
        for run in (run for run in side if len(run) >= 8):
            last = edge(kept)
            if abs(pitch[run[near]] - pitch[last]) < 2 + 60 * abs(times[run[near]] - times[last]):
                kept += list(run)
    return times[sorted(kept)], pitch[sorted(kept)]


def tone_range(voicing: Voicing) -> tuple[float, float]:
    """The hertz of levels 1 and 5. Three of Mandarin's four tones reach the top of the range."""
    bottom = max(2 ** ((np.quantile(voicing.semitones, 0.9) - TONE_SPAN) / 12), LOWEST_TONE)
    return float(bottom), float(bottom * 2 ** (TONE_SPAN / 12))


def tone_contour(tone: str, hertz: tuple[float, float]) -> Values:
    """Of a Mandarin tone, 1 to 4, or of Chao's numerals such as 213, at `PLACES`."""
    numerals = MANDARIN_TONES.get(tone, tone)
    if not 2 <= len(numerals) <= 4 or set(numerals) - set("12345"):
        raise EarlingError(
            f"--tones: {tone!r} is no tone. Use Mandarin's 1 to 4, or Chao's numerals, as in 213."
        )
    levels = np.interp([int(numeral) for numeral in numerals], (1, 5), 12 * np.log2(hertz))
    return np.asarray(PchipInterpolator(np.linspace(0, 1, len(levels)), levels)(PLACES))


def tone_continuum(
    samples: Floats,
    tones: Sequence[str],
    steps: int = 9,
    rate: int = SAMPLE_RATE,
    hertz: tuple[float, float] | None = None,
) -> list[Step]:
    """One syllable, from the first tone to the second. `hertz` is that of levels 1 and 5."""
    voicing = find_voicing(samples, rate)
    first, last = (tone_contour(tone, hertz or tone_range(voicing)) for tone in tones)
    return pitch_continuum(samples, voicing, first, last, steps, rate)


def pitch_continuum(
    samples: Floats, voicing: Voicing, first: Values, last: Values, steps: int, rate: int
) -> list[Step]:
    """The recording with each contour from `first` to `last`. All else stays as it is."""
    return [_with_pitch(samples, voicing, plan, rate) for plan in np.linspace(first, last, steps)]


def _with_pitch(samples: Floats, voicing: Voicing, plan: Values, rate: int) -> Step:
    """Pulses are found with some error, so the pitch that is asked for is corrected in turn."""
    asked, attempts = plan, []
    for _ in range(ATTEMPTS):
        made = resynthesise(
            samples,
            zip(voicing.times, 2 ** (asked / 12), strict=True),
            rate=rate,
            pitch_range=_limits(voicing.semitones),
        )
        times, hertz = track_pitch(for_analysis(made, rate), FRAME, *_limits(plan))
        found = np.interp(voicing.times, times, 12 * np.log2(hertz))
        attempts.append(Step(made, plan[CHECKED], found[CHECKED]))
        if attempts[-1].error < SEMITONES_ALLOWED / 2:
            break
        asked = asked + 0.7 * np.where(np.abs(plan - found) < 1, plan - found, 0)
    return min(attempts, key=lambda step: step.error)


def _limits(semitones: Values) -> tuple[float, float]:
    return 0.75 * 2 ** (semitones.min() / 12), 1.5 * 2 ** (semitones.max() / 12)
