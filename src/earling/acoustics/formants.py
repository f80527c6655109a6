"""F1 to F3 by linear prediction, with the ceiling fitted to the talker.

The window, the pre-emphasis and the five formants are Praat's. Praat resamples the sound for each
ceiling. Here the spectrum below the ceiling gives the autocorrelation, so one FFT serves them all.

A ceiling that is too low for the talker invents a formant, which is broad and wanders; one that is
too high merges two, with the same signs.
"""

import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.acoustics.pitch import BATCH, Floats, Singles, kernel
from earling.acoustics.vowel import STEP, Vowel
from earling.core.time import SAMPLE_RATE

CEILINGS = (4200, 4400, 4650, 4850, 5100, 5400, 5650, 5950, 6250, 6550, 6900, 7250, 7600, 8000)
WINDOW, SIZE = 800, 1024  # samples: a Gaussian window of 50 ms acts like another of 25 ms
POLES, EDGE = 10, 50  # a pole within `EDGE` Hz of either end of the band is no formant
PASSBAND = 0.95  # of half the sampling rate: above it, a recorder's filter has cut the sound
ONSET = (0.01, 0.02)  # seconds into the vowel: where a stop's place shows
# Pitch hints at the size of the talker, but weakly, since adults speak high to infants.
USUAL_PITCH, USUAL_CEILING, HINT_WEIGHT = (120, 220, 300), (5000, 6000, 7000), 5
COLUMNS = ("f1", "f2", "f3", "f2_onset", "cost")


def formants_at(
    samples: NDArray[np.floating], times: Floats, ceilings: Sequence[float], nyquist: float
) -> tuple[Floats, Floats]:
    """Frequencies and bandwidths by ceiling, time and formant. NaN where there is none."""
    windows = sliding_window_view(np.pad(samples.astype(np.float32), WINDOW // 2), WINDOW)
    places = np.round(times * SAMPLE_RATE).astype(int).clip(0, len(samples))
    hertz, widths = np.full((2, len(ceilings), len(times), 3), np.nan)
    for first in range(0, len(times), BATCH):
        rows = slice(first, first + BATCH)
        spectra = scipy.fft.rfft(windows[places[rows]] * _gaussian(), SIZE)
        power = spectra.real**2 + spectra.imag**2
        for number, ceiling in enumerate(ceilings):
            _resonances(power, *_band(ceiling, nyquist), hertz[number, rows], widths[number, rows])
    return hertz, widths


@cache
def _gaussian() -> Singles:
    away = (np.arange(WINDOW) - (WINDOW - 1) / 2) / (WINDOW + 1)
    return (np.exp(-48 * away**2) - np.exp(-12)).astype(np.float32)


@cache
def _band(ceiling: float, nyquist: float) -> tuple[float, Floats]:
    """Its top, and the weights that turn a power spectrum into a pre-emphasised autocorrelation.

    A recording that stops short of the ceiling holds fewer formants, and gets fewer poles.
    """
    top = float(ceiling if nyquist >= SAMPLE_RATE / 2 else min(ceiling, PASSBAND * nyquist))
    spacing = SAMPLE_RATE / SIZE
    hertz = np.arange(0, top + spacing / 2, spacing)
    angle = np.pi * hertz / top
    emphasis = np.abs(1 - np.exp(-np.pi * EDGE / top - 1j * angle)) ** 2
    inside = ((top - hertz) / spacing + 0.5).clip(0, 1) * np.where(hertz, 1, 0.5)
    lags = np.arange(1 + int(np.ceil(POLES * top / ceiling)))
    return top, np.cos(lags[:, None] * angle) * emphasis * inside


@kernel
def _resonances(power: Singles, top: float, cosines: Floats, hertz: Floats, widths: Floats) -> None:
    """Levinson's recursion, then the polynomial's roots by Laguerre's method."""
    order = len(cosines) - 1
    row, poly = np.empty(order + 1), np.empty(order + 1, np.complex128)
    for frame in range(len(power)):
        for lag in range(order + 1):
            total = 0.0
            for place in range(cosines.shape[1]):
                total += power[frame, place] * cosines[lag, place]
            row[lag] = total
        error = row[0] * (1 + 1e-9)
        if not error > 0:
            continue
        poly[0] = 1
        for new in range(1, order + 1):
            reflection = 0.0
            for old in range(new):
                reflection -= poly[old].real * row[new - old] / error
            poly[new] = 0
            for old in range(new // 2 + 1):
                early, late = poly[old], poly[new - old]
                poly[old], poly[new - old] = early + reflection * late, late + reflection * early
            error *= 1 - reflection**2
        degree = order
        while degree:
            root = _root(poly, degree)
            paired = degree > 1 and abs(root.imag) > 1e-5
            for factor in range(1 + paired):
                for place in range(1, degree):
                    poly[place] += poly[place - 1] * (root.conjugate() if factor else root)
                degree -= 1
            centre = abs(np.arctan2(root.imag, root.real)) * top / np.pi
            width = -np.log(abs(root)) * 2 * top / np.pi
            if EDGE < centre < top - EDGE:
                for place in range(3):
                    if not hertz[frame, place] < centre:
                        centre, hertz[frame, place] = hertz[frame, place], centre
                        width, widths[frame, place] = widths[frame, place], width


@kernel
def _root(poly: NDArray[np.complex128], degree: int) -> complex:
    root = 0.3 + 0.8j
    for attempt in range(80):
        value, slope, bend = poly[0], 0j, 0j
        for place in range(1, degree + 1):
            value, slope, bend = (
                value * root + poly[place],
                slope * root + value,
                bend * root + slope,
            )
        spread = np.sqrt((degree - 1) * ((degree - 1) * slope * slope - 2 * degree * value * bend))
        below = slope + spread if (slope * spread.conjugate()).real > 0 else slope - spread
        step = degree * value * below.conjugate() / (below.real**2 + below.imag**2 + 1e-300)
        root -= step if attempt % 10 < 9 else step / 2  # which breaks a rare cycle
        if step.real**2 + step.imag**2 < 1e-14:
            break
    return root


def steady_state(hertz: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The median formants over the last axis but one, and a cost that is low if they look real."""
    centre = median(hertz)
    steps = np.abs(np.diff(np.log(hertz), axis=-2))
    with np.errstate(invalid="ignore"):
        mean_step = np.nansum(steps, axis=-2) / np.isfinite(steps).sum(axis=-2)
    broadest = np.log(median(widths) / centre).max(axis=-1)
    return centre, np.log(mean_step + 1e-3).mean(axis=-1) + broadest


def median(values: Floats) -> Floats:
    """As `nanmedian`, which is slow on many short rows."""
    count = np.isfinite(values).sum(axis=-2, keepdims=True)
    middle = np.concatenate([(count - 1) // 2, count // 2], axis=-2)
    return np.asarray(np.take_along_axis(np.sort(values, axis=-2), middle, -2).mean(axis=-2))


def analyses(samples: Floats, vowel: Vowel, nyquist: float) -> Floats:
    """A word's `COLUMNS` under each of `CEILINGS`."""
    early, late = vowel.steady
    steady = np.linspace(early, late, max(3, round((late - early) / STEP) + 1))
    times = np.r_[vowel.start + np.array(ONSET), steady]
    hertz, widths = formants_at(samples, times, CEILINGS, nyquist)
    centre, cost = steady_state(hertz[:, len(ONSET) :], widths[:, len(ONSET) :])
    return np.c_[centre, hertz[:, : len(ONSET), 1].mean(axis=1), cost]


def fit_ceiling(vowels: Sequence[Floats] | Floats, pitch: float) -> int | None:
    """The place in `CEILINGS` that best suits a talker's vowels, by their last column: the cost."""
    costs = np.array(vowels)[:, :, -1]
    usable = np.isfinite(costs).any(axis=0)
    if not usable.any():
        return None
    with warnings.catch_warnings(action="ignore"):  # a vowel with no formants at all
        # Where a ceiling finds no formants in a vowel, it counts as that vowel's worst.
        filled = np.where(np.isnan(costs), np.nanmax(costs, axis=1, keepdims=True), costs)
    usual = np.interp(np.log(pitch), np.log(USUAL_PITCH), np.log(USUAL_CEILING))
    total = np.nanmean(filled, axis=0) + HINT_WEIGHT * (np.log(CEILINGS) - usual) ** 2
    return int(np.where(usable, total, np.inf).argmin())
