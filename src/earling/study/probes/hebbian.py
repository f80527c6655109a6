"""Apfelbaum and McMurray's learner, with tones as its words and measured cues as its input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.contours import PLACES, Contour
from earling.core.corpus import Utterance
from earling.core.frames import Floats
from earling.core.progress import progress
from earling.core.segments import Segments
from earling.core.time import TICKS_PER_SECOND
from earling.switch.stimuli.patterns import bank
from earling.switch.stimuli.scales import SCALES

CUES = ("f0", "f0_slope", "f0_slope", "duration_ms")  # a slope for each half of the voiced part
ANCHORS = (4, 7, 9)  # of the contour's places: the final's start, middle and end, roughly
Indices = NDArray[np.int64]


class Responses(NamedTuple):
    predicted: Indices  # the tone whose unit is the most active
    mismatch: NDArray[np.float64]  # the other tones' mean activation, relative to the right one's


def patterns(chunks: Sequence[Utterance], tones: Segments) -> Floats:
    """For each syllable of these chunks, in order: the activation of every cue's bank of units."""
    rows = []
    with progress("Measuring syllables", len(chunks)) as advance:
        for chunk in chunks:
            own = tones.rows[chunk.id]
            rows.append(_cues(Contour.read(chunk), tones.start[own], tones.end[own]))
            advance(1)
    banks = []
    for name, values in zip(CUES, np.concatenate(rows).T, strict=True):
        scale = SCALES[name]
        places = scale.perceive(values.clip(*scale.possible)) / scale.step
        banks.append(np.nan_to_num(bank(places)))  # a syllable with no voice leaves them silent
    return np.hstack(banks).astype(np.float32)


def _cues(contour: Contour, start: Indices, end: Indices) -> NDArray[np.float64]:
    hertz, shape = contour.pitch(start, end)
    seconds = (end - start) / TICKS_PER_SECOND
    slopes = np.diff(shape[:, ANCHORS]) / np.diff(PLACES[list(ANCHORS)]) / seconds[:, None]
    return np.c_[hertz, slopes, 1000 * seconds]


def respond(
    trained: Floats, labels: Indices, tested: Floats, truth: Indices, classes: int
) -> Responses:
    """Shown each tone equally often, in random order, Equation 1 learns each one's mean pattern."""
    shown = np.eye(classes, dtype=np.float32)[labels]
    activation = tested @ (trained.T @ shown / shown.sum(0).clip(1))
    match = activation[np.arange(len(truth)), truth]
    others = (activation.sum(1) - match) / (classes - 1)
    return Responses(activation.argmax(1), others / match.mean())
