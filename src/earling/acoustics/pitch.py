"""The one pitch tracker: Boersma's autocorrelation method, with Praat's frames and costs.

It gives Praat's track, several times sooner and without holding the GIL.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.core.time import SAMPLE_RATE

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})

FLOOR, CEILING = 70, 600
PERIODS, CANDIDATES = 3, 15  # in a window and for a frame, where the first is "unvoiced"
SILENCE, VOICING = 0.03, 0.45
OCTAVE_COST, JUMP_COST, VOICING_COST = 0.01, 0.35, 0.14
TAPS, FINE = 16, 4  # a peak is interpolated from so many lags on each side, at so many places a lag
BATCH = 128  # frames, which then stay in the processor's cache


class PitchTrack(NamedTuple):
    times: Floats  # seconds from the first sample; they reach a little past both ends
    hertz: Floats  # NaN where unvoiced


class Candidates(NamedTuple):
    """Each frame's possible pitches. A place that holds none has 0 Hz."""

    times: Floats
    hertz: Floats
    strength: Floats  # the autocorrelation at that period
    peak: Floats  # each frame's amplitude, as a share of the recording's

    def track(self, silence: float = SILENCE, jump_cost: float = JUMP_COST) -> PitchTrack:
        unvoiced = VOICING + np.maximum(0, 2 - self.peak * (1 + VOICING) / silence)
        scale = 0.01 / (self.times[1] - self.times[0]) if len(self.times) > 1 else 1.0
        hertz, back = np.empty(len(self.times)), np.zeros(self.hertz.shape, np.int8)
        score = self.strength.copy()
        score[:, 0] = unvoiced
        octaves = np.log2(np.maximum(self.hertz, 1))
        _best_path(octaves, score, scale * jump_cost, scale * VOICING_COST, back, hertz)
        return PitchTrack(self.times, np.where(hertz > 0, 2**hertz, np.nan))


def track_pitch(
    samples: NDArray[np.floating], step: float, floor: float = FLOOR, ceiling: float = CEILING
) -> PitchTrack:
    return candidates(samples, step, floor, ceiling).track()


def candidates(
    samples: NDArray[np.floating], step: float, floor: float, ceiling: float
) -> Candidates:
    margin = 2 / floor  # a window needs three periods, even at the edges or of a very short sound
    padded = np.pad(samples.astype(np.float32), round(margin * SAMPLE_RATE))
    seconds = len(padded) / SAMPLE_RATE
    count = int((seconds - PERIODS / floor) / step) + 1
    times = seconds / 2 + step * (np.arange(count) - (count - 1) / 2)
    centres = np.floor(times * SAMPLE_RATE - 0.5 + 1e-6).astype(int) + 1
    period, half = int(SAMPLE_RATE / floor), int(PERIODS * SAMPLE_RATE / floor) // 2 - 1
    lags = 2 * half // PERIODS + 2
    size = scipy.fft.next_fast_len(2 * half + lags + TAPS, real=True)
    window = np.hanning(2 * half + 2)[1:-1].astype(np.float32)
    taper = _autocorrelation(window[None], size, lags)
    windows = sliding_window_view(padded, 2 * half)
    hertz, strength = np.zeros((2, count, CANDIDATES))
    peak = np.empty(count)
    for first in range(0, count, BATCH):
        rows = slice(first, first + BATCH)
        frames = windows[centres[rows] - half]
        frames -= frames[:, half - period : half + period].mean(axis=1, keepdims=True)
        frames *= window
        peak[rows] = np.abs(frames[:, half - period // 2 - 1 : half + period // 2 + 1]).max(axis=1)
        correlation = _autocorrelation(frames, size, lags) / taper
        _peaks(correlation, _sinc(), float(ceiling), hertz[rows], strength[rows])
    loudest = max(float(np.abs(padded - padded.mean()).max()), 1e-20)
    return Candidates(times - margin, hertz, strength, peak / loudest)


def _autocorrelation(frames: Singles, size: int, lags: int) -> Singles:
    """From `TAPS` before lag 0 to as many after the last."""
    spectra = scipy.fft.rfft(frames, size)
    spectra *= spectra.conj()
    whole = scipy.fft.irfft(spectra, size, overwrite_x=True)
    wanted = np.concatenate([whole[:, TAPS:0:-1], whole[:, : lags + TAPS]], axis=1)
    return np.asarray(wanted / (whole[:, :1] + np.float32(1e-30)))


@cache
def _sinc() -> Singles:
    """Weights that interpolate from one lag before a peak to one after."""
    apart = np.arange(-TAPS, TAPS + 1) - np.linspace(-1, 1, 2 * FINE + 1)[:, None]
    return (np.sinc(apart) * np.cos(np.pi * apart / (2 * TAPS + 2)) ** 2).astype(np.float32)


@kernel
def _peaks(
    correlation: Singles, sinc: Singles, ceiling: float, hertz: Floats, strength: Floats
) -> None:
    fine = np.empty(len(sinc))
    for frame in range(len(correlation)):
        row, pitches, scores, count = correlation[frame], hertz[frame], strength[frame], 1
        for lag in range(2, len(row) - 2 * TAPS):
            at = lag + TAPS
            if not (row[at] > VOICING / 2 and row[at] > row[at - 1] and row[at] >= row[at + 1]):
                continue
            top, near = FINE, row[lag : lag + 2 * TAPS + 1]
            for place in range(len(fine)):
                total = np.float32(0)
                for tap in range(2 * TAPS + 1):
                    total += sinc[place, tap] * near[tap]
                fine[place] = total
            for place in range(1, 2 * FINE):
                if fine[place] > fine[top]:
                    top = place
            slope = (fine[top + 1] - fine[top - 1]) / 2
            shift = slope / (2 * fine[top] - fine[top - 1] - fine[top + 1] + 1e-12)
            height = fine[top] + slope * shift / 2
            pitch = SAMPLE_RATE / (lag - 1 + (top + shift) / FINE)
            score = (height if height < 1 else 1 / height) + OCTAVE_COST * np.log2(pitch / ceiling)
            if count < CANDIDATES:
                pitches[count], scores[count], count = pitch, score, count + 1
                continue
            weakest = 1
            for other in range(2, CANDIDATES):
                if scores[other] < scores[weakest]:
                    weakest = other
            if score > scores[weakest]:
                pitches[weakest], scores[weakest] = pitch, score
        # Peaks above the ceiling took places too, which keeps a fricative's others out.
        for place in range(1, count):
            if not pitches[place] < ceiling:
                pitches[place] = 0


@kernel
def _best_path(
    octaves: Floats,
    score: Floats,
    jump_cost: float,
    voicing_cost: float,
    back: NDArray[np.int8],
    chosen: Floats,
) -> None:
    for frame in range(1, len(score)):
        for new in range(CANDIDATES):
            if new and octaves[frame, new] == 0:
                continue
            best = score[frame - 1, 0] - (voicing_cost if new else 0.0)
            for old in range(1, CANDIDATES):
                if octaves[frame - 1, old] > 0:
                    jump = abs(octaves[frame, new] - octaves[frame - 1, old])
                    total = score[frame - 1, old] - (jump_cost * jump if new else voicing_cost)
                    if total > best:
                        best, back[frame, new] = total, old
            score[frame, new] += best
    place, last = 0, len(score) - 1
    for other in range(1, CANDIDATES):
        if octaves[last, other] > 0 and score[last, other] > score[last, place]:
            place = other
    for frame in range(last, -1, -1):
        chosen[frame] = octaves[frame, place]
        place = back[frame, place]
