"""Plain acoustic measures, frame by frame: a log-mel spectrogram, pitch and power."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.acoustics.pitch import track_pitch
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.frames import Grid
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND

Floats = NDArray[np.float32]

MEL_GRID = Grid(hop=160, window=0)  # frame i is centred on sample 160 i
MEL_WINDOW = 400
MEL_RANGE = 8  # powers of ten below the peak, under which all is the same silence
PITCH_GRID = Grid(hop=320, window=400)
HOP = SAMPLE_RATE // 50  # of the loudness track
HOP_TICKS = TICKS_PER_SECOND // 50


@cache
def _mel_filters(bands: int) -> Floats:
    """Slaney's: evenly spaced below 1 kHz and by ratio above, each of equal area."""
    ratio = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / ratio, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(ratio * (mels - 15)))
    hertz = np.fft.rfftfreq(MEL_WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, edges[n : n + 3], [0, 1, 0]) for n in range(bands)]
    return (2 * np.array(triangles).T / (edges[2:] - edges[:-2])).astype(np.float32)


def log_mel(samples: Floats, bands: int = 80) -> Floats:
    """Base-10 logarithms of band energies, on `MEL_GRID`."""
    padded = np.pad(samples, MEL_WINDOW // 2, mode="reflect")
    windows = sliding_window_view(padded, MEL_WINDOW)[:: MEL_GRID.hop]
    spectra = scipy.fft.rfft(windows * np.hanning(MEL_WINDOW + 1)[:-1].astype(np.float32))
    energies = np.log10(np.maximum(np.abs(spectra) ** 2 @ _mel_filters(bands), 1e-10))
    return np.maximum(energies, energies.max() - MEL_RANGE)


def semitones(samples: Floats) -> NDArray[np.float64]:
    """Praat's pitch on `PITCH_GRID`, in semitones above 1 Hz. Unvoiced frames are NaN."""
    track = track_pitch(samples, PITCH_GRID.hop / SAMPLE_RATE)
    times = PITCH_GRID.centres(PITCH_GRID.count(len(samples))) / TICKS_PER_SECOND
    return np.interp(times, track.times, 12 * np.log2(track.hertz))


def powers(samples: Floats) -> Floats:
    """The mean square of each 20 ms, less any constant offset."""
    return np.asarray(samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1))


def powers_at(chunk: Utterance, times: NDArray[np.int64]) -> Floats:
    power = powers(audio.read_utterance(chunk))
    return np.asarray(power[np.minimum(times // HOP_TICKS, len(power) - 1)])
