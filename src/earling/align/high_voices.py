"""A child's voice, made more like those of the adults that a model learned from."""

import numpy as np
import soxr

from earling.acoustics.tracks import semitones
from earling.align.arrays import Floats
from earling.core.time import SAMPLE_RATE

HIGH_HERTZ = 270  # a median that few women reach
LONGER_TRACT = 1.25
MOST_SECONDS = 600  # a word list is shorter, and resynthesis is slow


def deepened(samples: Floats) -> Floats | None:
    """With lower pitch and formants, and the same timing. None unless the voice is high."""
    if len(samples) > MOST_SECONDS * SAMPLE_RATE:
        return None
    hertz = np.exp2(semitones(samples) / 12)
    if (hertz > HIGH_HERTZ).sum() <= (hertz <= HIGH_HERTZ).sum():
        return None
    from earling.acoustics.resynthesis import resynthesise  # Praat is slow to import

    slowed = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * LONGER_TRACT)
    return resynthesise(slowed, stretch=[(0, 1 / LONGER_TRACT)])[: len(samples)]
