"""Pitch to publish: the talker's own range, octave jumps mended, creak marked but not filled."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.acoustics.pitch import CEILING, FLOOR, Candidates, Floats, Singles, candidates
from earling.acoustics.vowel import VOWEL_DEPTH
from earling.core.time import SAMPLE_RATE

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

STEP = 0.01
WIDEST = (50, 900)  # Hz, for a first look at a talker
BELOW, ABOVE = 0.62, 2.5  # the range, as multiples of the lower and the upper quartile
SILENCE = 0.015  # half of Praat's, since a phrase may end far below its peak
FEWEST_FRAMES = 3
STEEPEST = (2.5, 1, 8)  # semitones in a step, more for each frame that it spans, and at most
LONG_GAP = 9  # frames, after which a voice may come back at any pitch
MATCH, WEAKER = 1.5, 0.15  # how far a mended pitch may lie from the octave, and how much weaker
PULSE, PULSE_REACH, PULSE_DEPTH = 32, 11, 9  # samples to a level; levels on each side; dB
RINGING, CLEAR = 1.8, 0.8  # times the talker's median; an autocorrelation
CREAK_DEPTH = 25  # dB below the syllable's peak
UNVOICED, VOICED, MENDED, REMOVED, CREAK = range(5)  # what a frame is


def pitch_range(hertz: Floats) -> tuple[float, float]:
    """A talker's floor and ceiling, from their voiced frames within `WIDEST`."""
    if len(hertz) < FEWEST_FRAMES:
        return FLOOR, CEILING
    low, high = np.quantile(hertz, [0.25, 0.75])
    return max(WIDEST[0], round(BELOW * low)), round(ABOVE * high)


class Voice(NamedTuple):
    """A stretch of speech, frame by frame."""

    candidates: Candidates
    hertz: Floats  # as tracked, before any mending
    decibels: Floats  # of the frame's peak
    pulsed: Flags  # where the sound comes in separate low-pitched pulses

    @classmethod
    def of(cls, samples: Singles, floor: float, ceiling: float, step: float = STEP) -> Self:
        found = candidates(samples, step, floor, ceiling)
        level = 20 * np.log10(found.peak + 1e-9)
        return cls(found, found.track(SILENCE).hertz, level, _pulsed(samples, found.times))

    @property
    def times(self) -> Floats:
        return self.candidates.times

    def frames(self, start: float, end: float) -> slice:
        """At least one."""
        first, stop = self.times.searchsorted((start, end)).clip(max=len(self.times) - 1).tolist()
        return slice(first, max(stop, first + 1))

    def sounding(self, start: float, end: float) -> tuple[float, float]:
        """The part of a vowel's label that is loud and voiced or creaky, or else NaN."""
        own = self.frames(start, end)
        level, voiced = self.decibels[own], np.isfinite(self.hertz[own])
        voiced = voiced if voiced.sum() > 1 else self.pulsed[own]
        if voiced.sum() < 2:
            return np.nan, np.nan
        times = self.times[own][voiced & (level > level[voiced].max() - VOWEL_DEPTH)]
        return max(start, times[0] - STEP), min(end, times[-1] + STEP)

    def syllable(self, own: slice, usual: float) -> tuple[Floats, Indices]:
        """Each frame's pitch and state. `usual` is the talker's median pitch."""
        hertz, level = self.hertz[own].copy(), self.decibels[own]
        voiced = np.flatnonzero(np.isfinite(hertz))
        state = np.where(np.isfinite(hertz), VOICED, UNVOICED)
        breaks = np.flatnonzero(
            ~_continuous(hertz[voiced[1:]], hertz[voiced[:-1]], np.diff(voiced))
        )
        if len(breaks):
            self._mend(own, np.split(voiced, breaks + 1), usual, hertz, state)
        kept = np.isfinite(hertz)
        if kept.sum() < min(FEWEST_FRAMES, len(hertz) / 2):
            state[kept], hertz[:] = UNVOICED, np.nan
        elif hertz[kept].mean() > RINGING * usual:
            # In creak, a first formant that rings on passes for a high pitch, but not a clear one.
            clarity = self.candidates.strength[own][kept].max(axis=1).mean()
            if clarity < CLEAR:
                state[kept], hertz[:] = REMOVED, np.nan
        creak = np.isnan(hertz) & self.pulsed[own] & (level > level.max() - CREAK_DEPTH)
        if (creak[2:] & creak[1:-1] & creak[:-2]).any():
            state[creak] = CREAK
        return hertz, state

    def _mend(
        self, own: slice, runs: list[Indices], usual: float, hertz: Floats, state: Indices
    ) -> None:
        """Outward from the weightiest run, each other one joins on, moves an octave, or goes."""
        offered, strength = self.candidates.hertz[own], self.candidates.strength[own]
        weight = np.sqrt(self.candidates.peak[own]) / (1 + (np.log2(hertz / usual) / 0.6) ** 4)
        main = int(np.argmax([weight[run].sum() for run in runs]))
        for others, near, far in ((runs[main + 1 :], 0, -1), (runs[:main][::-1], -1, 0)):
            edge = runs[main][far]
            for run in others:
                gap, ratio = abs(run[near] - edge), hertz[edge] / hertz[run[near]]
                afresh = gap > LONG_GAP and len(run) > LONG_GAP / 2
                if not afresh and not _continuous(ratio, 1, gap):
                    wanted = hertz[run] * (2 if ratio > 1 else 0.5)
                    apart = np.abs(12 * np.log2(offered[run].clip(1) / wanted[:, None]))
                    best = apart.argmin(axis=1)
                    good = (apart.min(axis=1) < MATCH) & _continuous(wanted[near], hertz[edge], gap)
                    good &= strength[run, best] > strength[run].max(axis=1) - WEAKER
                    # Every other period is unlike its neighbours, or the voice has dropped to fry.
                    lost = CREAK if ratio > 1.5 and len(run) >= FEWEST_FRAMES else REMOVED
                    hertz[run] = np.where(good, offered[run, best], np.nan)
                    state[run] = np.where(good, MENDED, lost)
                kept = run[np.isfinite(hertz[run])]
                edge = kept[far] if len(kept) else edge


def _continuous(first: Floats | float, second: Floats | float, frames: Indices | int) -> Flags:
    """Whether a voice can move from one pitch to the other in that time."""
    most = np.minimum(STEEPEST[0] + STEEPEST[1] * frames, STEEPEST[2])
    return np.abs(12 * np.log2(first / second)) <= most


def _pulsed(samples: Singles, times: Floats) -> Flags:
    """On both sides of the time there is a pulse and a lull, and the sound is no hiss."""
    rows = np.pad(samples, (PULSE * PULSE_REACH, PULSE * (PULSE_REACH + 2)))
    rows = rows[: len(rows) // PULSE * PULSE].reshape(-1, PULSE)
    slopes = np.diff(rows, axis=1)
    power, sharp = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,ij->i", slopes, slopes)
    places = (times * SAMPLE_RATE / PULSE).astype(int).clip(0, len(samples) // PULSE)
    sides = sliding_window_view(sharp, 2 * PULSE_REACH)[places].reshape(-1, 2, PULSE_REACH)
    pulses = sides.max(axis=2).min(axis=1) > 10 ** (PULSE_DEPTH / 10) * sides.min(axis=2).max(
        axis=1
    )
    total = sliding_window_view(power, 2 * PULSE_REACH)[places].sum(axis=1)
    return np.asarray(pulses & (sides.sum(axis=(1, 2)) < 0.4 * total))  # below about 1.6 kHz
