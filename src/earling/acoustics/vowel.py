"""Where a word's vowel is, and its pitch, level and voice quality."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import parselmouth
from numpy.typing import NDArray

from earling.acoustics.pitch import track_pitch
from earling.core.time import SAMPLE_RATE

Floats = NDArray[np.float64]

STEP = 0.005  # seconds between frames
PITCH_RANGE = (60, 800)  # from a low male voice to infant-directed speech
VOWEL_BAND = (300, 4000)  # nasals and the voicing of a closure lie mostly below it
PEAK_BAND = (300, 1000)  # a loud "sh", in which Praat may hear a pitch, lies above it
PEAK_FRAMES = 20  # on each side of the loudest stretch's centre
VOWEL_DEPTH = 20  # dB below its peak at which a vowel has ended
LONGEST_BREAK = 0.04  # seconds of creak, which Praat calls unvoiced, that a vowel may hold
SHORTEST_VOWEL = 0.03
STEADY = (0.15, 0.45)  # of the vowel: after the onset's transition, and before any glide


@dataclass(frozen=True, eq=False)
class Vowel:
    """The loudest vowel of a recording, with its voiced frames."""

    start: float
    end: float
    times: Floats
    f0: Floats

    @property
    def steady(self) -> tuple[float, float]:
        early, late = (self.start + share * (self.end - self.start) for share in STEADY)
        return early, late

    def pitch(self) -> float:
        return float(np.median(np.interp(np.linspace(*self.steady, 15), self.times, self.f0)))

    def slope(self) -> float:
        """Semitones a second: the median over pairs of frames, which octave errors hardly move."""
        first, second = np.triu_indices(len(self.times), 1)
        semitones = 12 * np.log2(self.f0[second] / self.f0[first])
        return float(np.median(semitones / (self.times[second] - self.times[first])))

    def dip(self) -> float:
        """Semitones by which the middle of the contour lies below the mean of its ends."""
        thirds = np.array_split(np.unwrap(12 * np.log2(self.f0), period=12), 3)  # no octave jumps
        early, middle, late = (np.median(part) if len(part) else np.nan for part in thirds)
        return float((early + late) / 2 - middle)


def band(samples: Floats, low: float, high: float) -> Floats:
    """A band of the signal, with no delay. The edges are soft, so it rings for about a cycle."""
    size = 1 << (len(samples) + SAMPLE_RATE // 20).bit_length()
    filtered = np.fft.irfft(np.fft.rfft(samples, size) * _response(size, low, high))
    return filtered[: len(samples)]


@cache
def _response(size: int, low: float, high: float) -> Floats:
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    return np.asarray(hertz**4 / (hertz**4 + low**4) / (1 + (hertz / high) ** 4))


def decibels(samples: Floats, seconds: float) -> Floats:
    """The level at each sample, over a window of this length around it."""
    window = np.hanning(int(seconds * SAMPLE_RATE) | 1)
    power = np.convolve(samples**2, window / window.sum(), "same")
    return np.asarray(10 * np.log10(power + 1e-14))


def run_around(inside: NDArray[np.bool_], centre: int, gap: int = 0) -> tuple[int, int]:
    """The first and last true places that reach `centre` across at most `gap` false ones."""
    places = np.flatnonzero(inside)
    runs = np.split(places, np.flatnonzero(np.diff(places) > gap + 1) + 1)
    run = min(runs, key=lambda run: max(run[0] - centre, centre - run[-1]))
    return int(run[0]), int(run[-1])


def find_vowel(samples: Floats) -> Vowel | None:
    track = track_pitch(samples, STEP, *PITCH_RANGE)
    times, f0 = track.times.clip(0), np.nan_to_num(track.hertz) * (track.times >= 0)
    places = (times * SAMPLE_RATE).astype(int).clip(max=len(samples) - 1)
    level = decibels(band(samples, *VOWEL_BAND), 0.025)[places]
    if not f0.any():
        return None
    sonority = decibels(band(samples, *PEAK_BAND), 0.025)[places]
    # The release of a final stop may be louder than a close vowel, but not for as long.
    power = np.where(f0 > 0, 10 ** (sonority / 10), 0)
    lasting = np.convolve(np.pad(power**0.5, PEAK_FRAMES), np.ones(2 * PEAK_FRAMES + 1), "valid")
    near = np.abs(np.arange(len(power)) - lasting.argmax()) <= PEAK_FRAMES
    peak = int((power * near).argmax())
    first, last = run_around(level > level[peak] - VOWEL_DEPTH, peak)
    voiced = (f0 > 0) & (times >= times[first]) & (times <= times[last])
    first, last = run_around(voiced, peak, round(LONGEST_BREAK / STEP))
    if times[last] - times[first] < SHORTEST_VOWEL:
        return None
    kept = first + np.flatnonzero(voiced[first : last + 1])
    return Vowel(float(times[first]), float(times[last]), times[kept], f0[kept])


def stretch(samples: Floats, start: float, end: float, margin: float) -> Floats:
    """The samples from `margin` seconds before `start` to as long after `end`, or zeros."""
    padded = np.pad(samples, round(margin * SAMPLE_RATE))
    return padded[round(start * SAMPLE_RATE) : round((end + 2 * margin) * SAMPLE_RATE)]


def intensity(samples: Floats, vowel: Vowel) -> float:
    """In Praat's decibels, where a full-scale sine wave has 91."""
    part = stretch(samples, vowel.start, vowel.end, 0)
    return float(parselmouth.Sound(part - part.mean(), SAMPLE_RATE).get_intensity())


def harmonicity(samples: Floats, vowel: Vowel) -> float:
    """The harmonics-to-noise ratio in dB, which is low in a breathy or creaky voice."""
    floor = max(PITCH_RANGE[0], 0.75 * float(np.quantile(vowel.f0, 0.1)))
    part = parselmouth.Sound(stretch(samples, vowel.start, vowel.end, 1 / floor), SAMPLE_RATE)
    frames = part.to_harmonicity_cc(2 * STEP, floor).values[0]
    voiced = frames[frames > -200]  # Praat's mark for silence
    return float(np.median(voiced)) if len(voiced) else np.nan
