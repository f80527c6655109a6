"""How each true class gets labelled, estimated from the labels shown and nothing else.

A noise matrix has a row for each true class, which is the distribution of its labels.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from earling.core.frames import Floats

MOST_SCORES = 1_000_000  # labels times classes, in a fit
FITTING_STEPS = 60
# In log likelihood. Reading labels backwards where they are merely very noisy would be ruinous.
LEAST_GAIN = 4.0
ANCHOR_SHARE, ANCHOR_DEVIATIONS = 0.25, 3


class _Fit(NamedTuple):
    likelihood: float
    kept: Tensor  # the share of labels that are right
    matrix: Tensor
    scores: Tensor  # the right way up
    opinion: Tensor  # each example's log probability of each true class


def even_noise(kept: Tensor, draw: Tensor) -> Tensor:
    """Every class keeps its label equally often, and else gets another by the logits `draw`."""
    own = torch.eye(len(draw), dtype=torch.bool)
    return torch.where(own, kept, (1 - kept) * torch.where(own, -1e9, draw).softmax(1))


def estimate_noise(
    scores: Tensor, shown: Tensor, wrong_share: float | None = None
) -> tuple[Tensor, Tensor]:
    """The noise matrix, and `scores` as logits of the true class. No score has seen its own label.

    Even where the other examples leave no doubt of a sound, its label agrees only so often, and
    that ceiling gives the rate. Past a threshold, a class gets its own label less often than other
    classes do, and its score is to be read backwards. The likelihood tells which side holds: a
    class is a minority of the units, so it lies in one tail of its score.
    """
    classes = scores.shape[1]
    if wrong_share is not None:  # as an oracle is told
        kept = torch.tensor(1 - wrong_share)
        matrix = even_noise(kept, torch.zeros(classes))
        return matrix, _fit(
            scores / _sway(kept, torch.tensor(1 / classes)), shown, known=matrix
        ).opinion
    shares = torch.bincount(shown, minlength=classes) / len(shown)
    best = plain = _fit(scores, shown)
    rivals = []
    if (shares > 1.5 * plain.kept).any():  # a few labels soak up the errors
        rivals.append(_fit(scores / _sway(plain.kept, shares), shown))
    # Past the threshold, no label is much commoner than that. Two classes cannot tell the sides.
    if classes > 2 and _agreement(scores, shown) < 1.5 / (classes - 1):
        rivals.append(_fit(-scores, shown, most_kept=1 / classes))
    for rival in rivals:
        if rival.likelihood > max(best.likelihood, plain.likelihood + LEAST_GAIN):
            best = rival
    matrix = _by_class(best.matrix, best.opinion, shown)
    return matrix, _fit(best.scores, shown, known=matrix).opinion


def _agreement(scores: Tensor, shown: Tensor) -> Tensor:
    """How often the surest guesses are the label."""
    height, guess = scores.max(1)
    return (guess == shown)[height.topk(ceil(ANCHOR_SHARE * len(shown))).indices].float().mean()


def _sway(kept: Tensor, shares: Tensor) -> Tensor:
    """How much being of a class raises the chance of its label."""
    return torch.where(kept > shares, 1, -1) * (kept - shares).abs().clamp_min(kept / 4 + 1e-3)


def _fit(scores: Tensor, shown: Tensor, most_kept: float = 1, known: Tensor | None = None) -> _Fit:
    """The scale of the scores, and even noise unless the matrix is `known`, by likelihood."""
    classes, scores = scores.shape[1], scores / scores.std().clamp_min(1e-9)
    sample = slice(None, None, -(-scores.numel() // MOST_SCORES))
    some, labels = scores[sample].T.contiguous(), shown[sample]
    draws = (torch.bincount(shown, minlength=classes) + 1.0).log()
    least = 1 / classes if most_kept == 1 else 0

    def model(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        kept = least + (most_kept - least) * x[1].sigmoid()
        matrix = even_noise(kept, draws + x[2 + classes :]) if known is None else known
        return x[0].exp(), x[2 : 2 + classes], kept, matrix

    def loss_and_slope(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        sharpness, prior, _, matrix = model(x := torch.tensor(values).float().requires_grad_())
        true = (sharpness * some + prior[:, None]).softmax(0)
        given = (matrix.T @ true).gather(0, labels[None]).clamp_min(1e-20)
        loss = (prior.square().sum() / 2 - given.log().double().sum()) / len(labels) ** 0.5
        return loss.item(), torch.autograd.grad(loss, x)[0].double().numpy()

    # The likelihood is flat where labels mean nothing, so the rate starts near its answer.
    agreeing = _agreement(scores, shown)
    odds = float(((agreeing - least) / (most_kept - least)).clamp(0.01, 0.99).logit())
    start = np.r_[0.5, odds, np.zeros(2 * classes)]
    limits = [(-1, 3), (odds - 1, odds + 6), *[(-12, 12)] * (2 * classes)]
    options = {"maxfun": FITTING_STEPS, "ftol": 1e-9}
    found = minimize(
        loss_and_slope, start, method="L-BFGS-B", jac=True, bounds=limits, options=options
    )
    sharpness, prior, kept, matrix = model(torch.tensor(found.x).float())
    opinion = (sharpness * scores + prior).log_softmax(1)
    given = (opinion.exp() @ matrix).gather(1, shown[:, None]).clamp_min(1e-20)
    return _Fit(float(given.double().log().sum()), kept, matrix, scores, opinion)


def _by_class(even: Tensor, opinion: Tensor, shown: Tensor) -> Tensor:
    """Where the surest examples of a class get other labels than even noise explains."""
    rows = []
    for own, row in zip(opinion.T, even, strict=True):
        count = max(int(ANCHOR_SHARE * own.exp().sum()), 1)
        found = torch.bincount(shown[own.topk(count).indices], minlength=len(row)) / count
        spread = ((torch.maximum(found, row) + 1 / count) * (1 - row + 1 / count) / count).sqrt()
        real = (found - row).abs() > ANCHOR_DEVIATIONS * spread
        rows.append(torch.where(real, found.clamp_min(row / 10), row))
    return functional.normalize(torch.stack(rows), p=1, dim=1)


def label_evidence(matrix: Tensor, shown: Tensor) -> Tensor:
    """For each label shown, its log probability under every true class."""
    return matrix.clamp_min(1e-30).log().T[shown]


def true_class_posteriors(logits: Floats, shown: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Each class's probability from the sound alone, and from the sound and its label together.

    The logits are out of sample, and how often a label is wrong is estimated from them.
    """
    labels = torch.from_numpy(shown)
    fit = _fit(torch.from_numpy(logits), labels)
    together = fit.opinion.double() + label_evidence(fit.matrix, labels)
    return fit.opinion.exp().numpy(), together.softmax(1).numpy()
