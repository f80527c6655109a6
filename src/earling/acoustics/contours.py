"""Each unit's pitch contour. An encoder loses pitch in very high voices and in lone syllables."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.tracks import HOP_TICKS, PITCH_GRID, powers, semitones
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.frames import Floats, Ticks

PLACES = np.linspace(-0.1, 1.1, 12)  # as shares of a unit's length
CORE = slice(3, -2)  # the places that give a unit's level
WIDTH = 3 * len(PLACES) + 4
PITCH_COLUMNS = np.r_[: 2 * len(PLACES), -4, -3]  # of those features: all but loudness and length
QUIETEST = -50  # decibels from the peak
FARTHEST = 15  # semitones from the median; beyond, Praat has tracked a fricative
STEEPEST = 2, 0.7  # semitones in a step, and more for each frame that it spans
BESIDE, STRAY_FRAMES = (60_000, 300_000), 2  # ticks from a unit's edges


class Contour(NamedTuple):
    """Of one chunk, on `PITCH_GRID`."""

    semitones: Floats
    decibels: Floats

    @classmethod
    def of(cls, samples: Floats) -> Self:
        pitch = semitones(samples).astype(np.float32)
        decibels = 10 * np.log10(powers(samples)[: len(pitch)] + 1e-10)
        return cls(pitch, np.maximum(decibels - decibels.max(), QUIETEST))

    @classmethod
    def read(cls, chunk: Utterance) -> Self:
        return cls.of(audio.read_utterance(chunk))

    def shapes(self, start: Ticks, end: Ticks) -> Floats:
        """For each unit: pitch, voicing and loudness along it, then its level and its length.

        All are scaled to a spread of about 1. A chunk with no voice gives noughts.
        """
        if not (voiced := self._voiced).any():
            return np.zeros((len(start), WIDTH), np.float32)
        times, pitch = PITCH_GRID.centres(len(voiced)), self.semitones[voiced]
        at = start[:, None] + (end - start)[:, None] * PLACES
        shape = np.interp(at, times[voiced], _without_jumps(pitch, times[voiced]))
        level = np.median(np.interp(at[:, CORE], times[voiced], pitch), axis=1)
        loudness = np.interp(at, times, self.decibels, QUIETEST, QUIETEST)
        return np.c_[
            (shape - np.median(shape[:, CORE], axis=1, keepdims=True)).clip(-10, 10) / 3,
            np.interp(at, times, voiced, 0, 0),
            (loudness - loudness.max(axis=1, keepdims=True)) / 15,
            (level - np.median(pitch)) / 4,
            (level - 90) / 8,  # 181 Hz
            np.log((end - start).clip(HOP_TICKS) / 250_000),
            np.full(len(start), np.log(voiced.sum() / 40)),  # how far that median can be trusted
        ].astype(np.float32)

    def pitch(self, start: Ticks, end: Ticks) -> tuple[Floats, Floats]:
        """Each unit's level in hertz, and its semitones from that at `PLACES`. NaN if unvoiced."""
        shapes = self.shapes(start, end)
        shapes[~shapes[:, len(PLACES) : 2 * len(PLACES)][:, CORE].any(axis=1)] = np.nan
        return np.exp2((8 * shapes[:, -3] + 90) / 12), 3 * shapes[:, : len(PLACES)]

    def alone(self, start: Ticks, end: Ticks) -> NDArray[np.bool_]:
        """Which units have no voice beside them, as in a word list."""
        voiced = PITCH_GRID.centres(len(self.semitones))[self._voiced]
        near, far = BESIDE
        bounds = np.searchsorted(voiced, [start - far, start - near, end + near, end + far])
        return np.asarray(bounds[1] - bounds[0] + bounds[3] - bounds[2] <= STRAY_FRAMES)

    @property
    def _voiced(self) -> NDArray[np.bool_]:
        voiced = np.isfinite(self.semitones) & (self.decibels > QUIETEST)
        usual = np.median(self.semitones[voiced]) if voiced.any() else 0
        return np.asarray(voiced & (np.abs(self.semitones - usual) < FARTHEST))


def _without_jumps(pitch: Floats, times: Ticks) -> Floats:
    """Creak and octave errors move the track faster than a voice can."""
    steps = np.diff(pitch)
    possible = np.abs(steps) <= STEEPEST[0] + STEEPEST[1] * np.diff(times) / HOP_TICKS
    return np.asarray(np.r_[0, np.cumsum(steps * possible)])
