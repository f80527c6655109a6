"""The one pitch tracker: Praat's autocorrelation method."""

from typing import NamedTuple

import numpy as np
import parselmouth
from numpy.typing import NDArray

from earling.core.time import SAMPLE_RATE

FLOOR, CEILING = 70, 600


class PitchTrack(NamedTuple):
    times: NDArray[np.float64]  # seconds from the first sample; they reach a little past both ends
    hertz: NDArray[np.float64]  # NaN where unvoiced


def track_pitch(
    samples: NDArray[np.floating], step: float, floor: float = FLOOR, ceiling: float = CEILING
) -> PitchTrack:
    margin = 2 / floor  # Praat needs three periods, even at the edges or of a very short sound
    padded = np.pad(samples, round(margin * SAMPLE_RATE)).astype(np.float64)
    sound = parselmouth.Sound(padded, SAMPLE_RATE, start_time=-margin)
    pitch = sound.to_pitch_ac(step, floor, pitch_ceiling=ceiling)
    hertz = pitch.selected_array["frequency"]
    return PitchTrack(pitch.xs(), np.where(hertz > 0, hertz, np.nan))
