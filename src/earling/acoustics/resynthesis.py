"""Speech with another pitch contour or other durations, by Praat's overlap-add (PSOLA)."""

from collections.abc import Iterable

import numpy as np
import parselmouth
from numpy.typing import NDArray
from parselmouth.praat import call, run

from earling.acoustics.pitch import CEILING, FLOOR
from earling.core.frames import Floats
from earling.core.time import SAMPLE_RATE

Points = Iterable[tuple[float, float]]  # seconds in the original, and a value; lines join them


def resynthesise(
    samples: NDArray[np.floating],
    hertz: Points | None = None,
    stretch: Points | None = None,
    rate: int = SAMPLE_RATE,
    pitch_range: tuple[float, float] = (FLOOR, CEILING),
) -> Floats:
    """With this pitch, and so many times as long at each point. Praat stretches at most 3 times."""
    sound = parselmouth.Sound(samples.astype(np.float64), rate)
    manipulation = call(sound, "To Manipulation", 0.01, *pitch_range)
    for kind, points in (("Pitch", hertz), ("Duration", stretch)):
        if points is not None:
            tier = call(f"Create {kind}Tier", kind, 0, sound.duration)
            for time, value in points:
                call(tier, "Add point", float(time), float(value))
            call([manipulation, tier], f"Replace {kind.lower()} tier")
    # Praat stretches voiceless sound in pieces of random lengths.
    run("random_initializeWithSeedUnsafelyButPredictably(1)")
    changed = call(manipulation, "Get resynthesis (overlap-add)")
    run("random_initializeSafelyAndUnpredictably()")
    return np.asarray(changed.values[0], np.float32)
