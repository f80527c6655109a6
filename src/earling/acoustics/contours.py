"""Each unit's pitch contour. An encoder loses pitch in very high voices and in lone syllables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.tracks import HOP_TICKS, PITCH_GRID, powers, semitones
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.frames import Floats, Ticks
from earling.core.parallel import thread_map
from earling.core.storage import digest

PLACES = np.linspace(-0.1, 1.1, 12)  # as shares of a unit's length
CORE = slice(3, -2)  # the places that give a unit's level
WIDTH = 3 * len(PLACES) + 4
PITCH_COLUMNS = np.r_[: 2 * len(PLACES), -4, -3]  # of those features: all but loudness and length
QUIETEST = -50  # decibels from the peak
FARTHEST = 15  # semitones from the median; beyond, Praat has tracked a fricative
STEEPEST = 2, 0.7  # semitones in a step, and more for each frame that it spans
BESIDE, STRAY_FRAMES = (60_000, 300_000), 2  # ticks from a unit's edges
FRAME_WIDTH = 12
SYLLABLE, PHRASE = 6, 30  # frames on each side
RANGE_SECONDS = 120  # of a talker's short recordings, which is plenty for three percentiles
SPAN_SECONDS, OWN_SPANS = 10, 5  # a longer recording is sampled in so many spans of that length
OTHER_VOICE = 3  # semitones between medians


class Contour(NamedTuple):
    """Of one chunk, on `PITCH_GRID`."""

    semitones: Floats
    decibels: Floats
    talker: Floats | None = None  # a `pitch_range`; if there is none, the chunk's own serves

    @classmethod
    def of(cls, samples: Floats) -> Self:
        pitch = semitones(samples).astype(np.float32)
        decibels = 10 * np.log10(powers(samples)[: len(pitch)] + 1e-10)
        return cls(pitch, np.maximum(decibels - decibels.max(), QUIETEST))

    def among(self, ranges: Mapping[tuple[str, str], Floats], chunk: Utterance) -> Self:
        """With its talker's range, if `talker_ranges` found one."""
        return self._replace(talker=ranges.get((chunk.speaker, chunk.recording)))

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

    def by_frame(self, times: Ticks) -> Floats:
        """Pitch in the range of the talker, chunk, phrase and syllable; slope, voicing, loudness.

        `times` are evenly spaced. A chunk with no voice gives noughts.
        """
        if not (voiced := self._voiced).any():
            return np.zeros((len(times), FRAME_WIDTH), np.float32)
        grid, pitch = PITCH_GRID.centres(len(voiced)), self.semitones[voiced]
        known, chunk = grid[voiced], pitch_range([pitch])
        talker = chunk if self.talker is None else self.talker
        track, shape = (np.interp(times, known, p) for p in (pitch, _without_jumps(pitch, known)))
        voicing, loudness = np.interp(times, grid, voiced), np.interp(times, grid, self.decibels)
        phrase = _averaged(voicing * (track - chunk[1]), PHRASE) / (
            _averaged(voicing, PHRASE) + 0.01
        )
        trust = np.log(np.minimum([chunk[3], talker[3]], 1000) / 100) / 2
        return np.c_[
            ((track - talker[1]) / max(talker[2] - talker[0], 3)).clip(-1.5, 1.5) * 2,
            (track - chunk[1]).clip(-12, 12) / 3,
            (track - chunk[1] - phrase).clip(-12, 12) / 3,
            (shape - _averaged(shape, SYLLABLE)).clip(-6, 6) / 1.2,
            np.diff(shape, prepend=shape[0]).clip(-3, 3) * 1.5,
            2 * voicing - 1,
            loudness / 12 + 1.5,
            np.diff(loudness, prepend=loudness[0]) / 5,
            (track - 90) / 8,
            np.tile([*trust, 1], (len(times), 1)),  # the last tells the chunk from what is beyond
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
    def voiced_pitch(self) -> Floats:
        return self.semitones[self._voiced]

    @property
    def _voiced(self) -> NDArray[np.bool_]:
        voiced = np.isfinite(self.semitones) & (self.decibels > QUIETEST)
        usual = np.median(self.semitones[voiced]) if voiced.any() else 0
        return np.asarray(voiced & (np.abs(self.semitones - usual) < FARTHEST))


def pitch_range(tracks: Iterable[Floats]) -> Floats:
    """The 10th, 50th and 90th percentiles of voiced frames, and how many there are."""
    pitch = np.concatenate([*tracks])
    return np.asarray(np.r_[np.percentile(pitch, (10, 50, 90)), len(pitch)], np.float32)


def talker_ranges(utterances: Sequence[Utterance]) -> dict[tuple[str, str], Floats]:
    """By speaker and recording: the `pitch_range` of a sample of all that speaker's speech.

    One folder may hold several voices, so a recording that is plainly another keeps its own.
    """
    spans: dict[str, dict[str, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for whole in utterances:
        edges = np.linspace(
            whole.start, whole.end, 2 + int(whole.seconds // SPAN_SECONDS), dtype=int
        )
        spans[whole.speaker][whole.recording] += (
            replace(whole, start=start, end=end) for start, end in pairwise(edges.tolist())
        )
    ranges = {}
    for speaker, recordings in spans.items():
        # Long recordings are all sampled, as each may be another voice.
        long = {name: _spread(own, OWN_SPANS) for name, own in recordings.items() if len(own) > 1}
        short = [own[0] for own in recordings.values() if len(own) == 1]
        seconds = sum(span.seconds for span in short)
        sample = [
            *chain(*long.values()),
            *_spread(short, RANGE_SECONDS * len(short) / (seconds or 1)),
        ]
        tracks: dict[str, list[Floats]] = defaultdict(list)
        for span, pitch in zip(sample, thread_map(_voiced_pitch, sample), strict=True):
            tracks[span.recording] += [pitch] if len(pitch) else []
        if any(tracks.values()):
            pooled = pitch_range(chain(*tracks.values()))
            for name in recordings:
                own = pitch_range(tracks[name]) if name in long and tracks[name] else pooled
                ranges[speaker, name] = own if abs(own[1] - pooled[1]) > OTHER_VOICE else pooled
    return ranges


def _spread(spans: Sequence[Utterance], count: float) -> list[Utterance]:
    """In an order of no meaning, as every fourth word of a list may have the same tone."""
    return sorted(spans, key=lambda span: digest(span.recording, span.start))[: int(count) + 1]


def _voiced_pitch(span: Utterance) -> Floats:
    with suppress(audio.AudioError):  # it is reported when it is tagged
        if span.end - span.start > 2 * HOP_TICKS:
            return Contour.read(span).voiced_pitch
    return np.empty(0, np.float32)


def _averaged(track: NDArray[np.floating], reach: int) -> NDArray[np.floating]:
    return np.convolve(np.pad(track, reach, "edge"), np.ones(2 * reach + 1), "valid") / (
        2 * reach + 1
    )


def _without_jumps(pitch: Floats, times: Ticks) -> Floats:
    """Creak and octave errors move the track faster than a voice can."""
    steps = np.diff(pitch)
    possible = np.abs(steps) <= STEEPEST[0] + STEEPEST[1] * np.diff(times) / HOP_TICKS
    return np.asarray(np.r_[0, np.cumsum(steps * possible)])
