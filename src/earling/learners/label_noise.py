"""How noisy a set of labels is, estimated from those labels alone."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.core.frames import Floats
from earling.learners.loop import Optimiser, minimise

MOST_LABELS = 14_000
FITTING_STEPS, MOST_RATE = 120, 0.97


@dataclass(frozen=True)
class LabelNoise:
    """With probability `rate` a label ignores its sound, and is drawn from `draw` instead."""

    rate: Tensor
    draw: Tensor

    def likelihood(self, shown: Tensor) -> Tensor:
        """For each shown label, its probability under every true class."""
        kept = (1 - self.rate) * functional.one_hot(shown, len(self.draw))
        return kept + self.rate * self.draw[shown, None]

    @classmethod
    def uniform(cls, wrong_share: float, classes: int) -> "LabelNoise":
        rate = min(wrong_share * classes / (classes - 1), MOST_RATE)
        return cls(torch.tensor(rate), torch.full((classes,), 1 / classes))


def estimate_noise(scores: Tensor, shown: Tensor) -> tuple[LabelNoise, Tensor]:
    """The noise, and `scores` as logits of the true class. No score has seen its own label.

    Even where the other examples leave no doubt of a sound, its label agrees only so often. That
    ceiling gives the rate. It is fitted by maximum likelihood, with the scale of the scores.
    """
    classes, scores = scores.shape[1], scores / scores.std().clamp_min(1e-9)
    sample = slice(None, None, -(-len(shown) // MOST_LABELS))
    some, labels = scores[sample].contiguous(), shown[sample]
    counts = torch.bincount(shown, minlength=classes) + 1.0
    parameters = [torch.tensor(0.7), torch.tensor(0.0), torch.zeros(classes), counts.log()]
    sharpness, rate, prior, draw = (parameter.requires_grad_() for parameter in parameters)

    def noise() -> LabelNoise:
        return LabelNoise(MOST_RATE * rate.sigmoid(), draw.softmax(0))

    def loss_at(_: int) -> Tensor:
        model = noise()
        true = (sharpness.exp() * some + prior).softmax(1).gather(1, labels[:, None])[:, 0]
        return -((1 - model.rate) * true + model.rate * model.draw[labels]).log().mean()

    minimise(loss_at, parameters, Optimiser(FITTING_STEPS, lambda done: 0.2 * (1 - done), 0, 0.9))
    with torch.no_grad():
        return noise(), (sharpness.exp() * scores + prior).log_softmax(1)


def true_class_posteriors(logits: Floats, shown: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Each class's probability from the sound alone, and from the sound and its label together.

    The logits are out of sample, and how often a label is wrong is estimated from them.
    """
    labels = torch.from_numpy(shown)
    noise, from_sound = estimate_noise(torch.from_numpy(logits), labels)
    together = from_sound.double() + noise.likelihood(labels).clamp_min(1e-30).log()
    return from_sound.exp().numpy(), together.softmax(1).numpy()
