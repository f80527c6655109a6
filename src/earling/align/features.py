"""Mel cepstra every 10 ms, made independent of level, microphone and digital silence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.align.arrays import Flags, Floats, kernel
from earling.core.frames import Grid
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND, to_seconds

GRID = Grid(hop=160, window=400)
FRAME_TICKS = GRID.hop * TICKS_PER_SECOND // SAMPLE_RATE
FFT_SIZE = 512
PRE_EMPHASIS = np.float32(0.97)
BANDS = 26
CEPSTRA = 13
CONTEXT = 3  # frames on each side that a feature vector is projected from
DIMENSION = 32
BLOCK_FRAMES = 256  # a block's spectra fit the processor's cache
SPEECH_RANGE_DB = 30  # frames further below the peak are not counted as loud
FLOOR_DB = 40  # anything further below the speech is the same silence
SPEAKER_PRIOR_FRAMES = 500  # a recording needs this much speech to half trust its own mean
MODEL_PRIOR_FRAMES = 50
LOCAL_FRAMES = 75  # on each side


class Sound(NamedTuple):
    cepstra: Floats
    loud: Flags  # frames that are probably speech, from their energy alone
    range_db: float  # from the quiet frames to the peak
    decibels: Floats  # above the mean of the loud frames

    def part(self, rows: slice | NDArray[np.int64]) -> "Sound":
        return Sound(self.cepstra[rows], self.loud[rows], self.range_db, self.decibels[rows])


def near(marked: Flags, frames: int) -> Flags:
    """Which frames lie within this many of a marked one."""
    return np.convolve(marked, np.ones(2 * frames + 1))[frames:-frames] > 0


def seconds(frames: int) -> float:
    return to_seconds(frames * FRAME_TICKS)


def _mel_filters() -> Floats:
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE) / 700)
    edges, step = np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2, retstep=True)
    triangles = np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / step)
    # Each row twice, to add up the squares of a spectrum's real and imaginary parts.
    return np.repeat(triangles, 2, axis=0).astype(np.float32)


_FILTERS = _mel_filters()
# Loudness undoes the pre-emphasis and leaves out hum and hiss: vowels stand clearest of noise.
_HERTZ = np.repeat(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE), 2) @ _FILTERS / _FILTERS.sum(axis=0)
_LOUDNESS = ((_HERTZ > 200) * (_HERTZ < 3500) * (500 / _HERTZ) ** 2 / 8).astype(np.float32)
_WINDOW = (np.hanning(GRID.window) ** 0.85).astype(np.float32)
_COSINES = scipy.fft.dct(np.eye(BANDS, dtype=np.float32), norm="ortho")[:, :CEPSTRA].copy()


def band_energies(samples: Floats) -> Floats:
    """Frame i is centred on the 10 ms that start at i * 10 ms."""
    energies = np.empty((len(samples) // GRID.hop, BANDS), np.float32)
    windowed = np.zeros((min(BLOCK_FRAMES, len(energies)), FFT_SIZE), np.float32)
    for first in range(0, len(energies), BLOCK_FRAMES):
        block = energies[first : first + BLOCK_FRAMES]
        start = first * GRID.hop - (GRID.window - GRID.hop) // 2
        _window(samples, start, GRID.hop, _WINDOW, windowed[: len(block)])
        parts = scipy.fft.rfft(windowed[: len(block)]).view(np.float32)
        np.matmul(np.square(parts, out=parts), _FILTERS, out=block)
    return energies


@kernel
def _window(samples: Floats, start: int, hop: int, window: Floats, out: Floats) -> None:
    """Pre-emphasised, windowed frames from `start` on. Beyond the samples there is silence."""
    for frame in range(len(out)):
        at = start + frame * hop
        first, stop = max(0, 1 - at), min(len(window), len(samples) - at)
        for i in range(len(window)):
            out[frame, i] = 0
        row, shape = out[frame, first:stop], window[first:stop]
        now, before = samples[at + first : at + stop], samples[at + first - 1 : at + stop - 1]
        for i in range(len(row)):
            row[i] = (now[i] - PRE_EMPHASIS * before[i]) * shape[i]


def analyse(
    samples: Floats, within: Flags | slice = slice(None), quiet_share: float = 0.05
) -> Sound:
    """Needs at least one frame of samples. The level is that of the loud frames `within`."""
    energies = band_energies(samples)
    decibels = 10 * np.log10(energies @ _LOUDNESS + 1e-20)
    quiet, ordered = np.sort(decibels)[int(quiet_share * len(decibels))], np.sort(decibels[within])
    peak = ordered[-1 - min(len(ordered) // 100, 100)]
    loud = decibels >= max(peak - SPEECH_RANGE_DB, (min(quiet, peak) + peak) / 2)
    usual = decibels[within][loud[within]].mean()
    cepstra = np.log(energies / 10 ** (usual / 10) + 10 ** (-FLOOR_DB / 10)) @ _COSINES
    return Sound(cepstra, loud, float(peak - quiet), decibels - usual)


def speech_statistics(sounds: Sequence[Sound], prior: Floats, prior_frames: float) -> Floats:
    """The loud frames' mean cepstrum above its variance, drawn to `prior` where they are few."""
    loud = np.concatenate([np.empty((0, CEPSTRA)), *(s.cepstra[s.loud] for s in sounds)])
    count = len(loud) + prior_frames
    mean = (loud.sum(axis=0) + prior_frames * prior[0]) / count
    variance = (((loud - mean) ** 2).sum(axis=0) + prior_frames * prior[1]) / count
    return np.array([mean, variance], np.float32)


def typical_speech(sounds: Sequence[Sound]) -> Floats:
    return speech_statistics(sounds, np.ones((2, CEPSTRA), np.float32), 1)


def normalised(sounds: Sequence[Sound], typical: Floats) -> list[Sound]:
    """One speaker's sounds, less the microphone's colouring and the room's loss of contrast.

    A lone syllable's own mean is mostly its vowel, so a short recording leans on its speaker's
    statistics, and a speaker with little speech on the `typical` ones of the training data.
    """
    speaker = speech_statistics(sounds, typical, MODEL_PRIOR_FRAMES)
    results = []
    for sound in sounds:
        mean, variance = speech_statistics([sound], speaker, SPEAKER_PRIOR_FRAMES)
        scale = np.sqrt(typical[1] / variance)
        results.append(sound._replace(cepstra=(sound.cepstra - mean) * scale))
    return results


def locally_normalised(sound: Sound, typical: Floats) -> Floats:
    """Cepstra less the mean of the loud frames nearby, for speech that lies beside other sound."""
    totals = np.cumsum(
        np.c_[sound.cepstra - typical[0], np.ones(len(sound.loud))] * sound.loud[:, None], 0
    )
    at = np.arange(len(totals))
    nearby = (
        totals[np.minimum(at + LOCAL_FRAMES, at[-1])] - totals[np.maximum(at - LOCAL_FRAMES, 0)]
    )
    shift = nearby[:, :-1] / (nearby[:, -1:] + MODEL_PRIOR_FRAMES / 2)
    return (sound.cepstra - typical[0] - shift).astype(np.float32)


def spliced(cepstra: Floats) -> Floats:
    """Each frame beside its neighbours, as a view."""
    rows = np.clip(np.arange(-CONTEXT, len(cepstra) + CONTEXT), 0, len(cepstra) - 1)
    return sliding_window_view(cepstra[rows].ravel(), (2 * CONTEXT + 1) * CEPSTRA)[::CEPSTRA]


def delta_projection(orders: int) -> Floats:
    """Cepstra alone (1), or with slopes and curvatures (3): features until better are learned."""
    offsets = np.arange(-CONTEXT, CONTEXT + 1)
    slope = np.where(np.abs(offsets) <= 2, offsets / 10, 0)
    curvature = (offsets**2 - np.mean(offsets**2)) / 40
    taps = np.stack([offsets == 0, slope, curvature], axis=1) * (np.arange(3) < orders)
    return np.kron(taps, np.eye(CEPSTRA))[:, :DIMENSION].astype(np.float32)
