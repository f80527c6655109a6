"""Probabilities that mean what they say: of the labels given 0.8, four in five are right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from earling.core.frames import Floats
from earling.learners.inference import blended
from earling.learners.tagger import Blend

TEMPERATURES = (0.25, 25)
CONTOUR_WEIGHTS = (0, 0.25, 0.5, 1, 2)
MOST_UNITS = 20_000
BINS = 10


def blend(
    logits: Floats,
    contour_logits: Floats,
    label: NDArray[np.int64],
    weights: Sequence[float] = CONTOUR_WEIGHTS,
) -> Blend:
    """The one that makes the labels likeliest, for held-out logits."""
    step = -(-len(label) // MOST_UNITS)
    logits, contour_logits, label = logits[::step], contour_logits[::step], label[::step]
    # Laplace's rule: a few units that are all right are no ground for certainty.
    doubt = 1 / (len(label) + 2)

    def loss(temperature: float, weight: float) -> float:
        candidate = Blend(temperature=temperature, contour_weight=weight)
        scores = blended(candidate, logits, contour_logits)
        return -float(
            (1 - doubt) * scores[np.arange(len(label)), label].mean() + doubt * scores.mean()
        )

    fits = {
        weight: minimize_scalar(loss, bounds=TEMPERATURES, args=(weight,), options={"xatol": 0.01})
        for weight in weights
    }
    best = min(fits, key=lambda weight: fits[weight].fun)
    return Blend(temperature=round(fits[best].x, 2), contour_weight=best)


def bins(confidence: NDArray[np.floating]) -> NDArray[np.int64]:
    return np.minimum((confidence * BINS).astype(np.int64), BINS - 1)


def calibration_error(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    return float(np.abs(np.bincount(bins(confidence), confidence - right)).sum() / len(right))
