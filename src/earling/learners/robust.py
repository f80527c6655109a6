"""A head that tolerates wrong labels, and sees nothing but those labels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Labels
from earling.learners.frame_table import FrameTable
from earling.learners.head import Head, HeadTraining, Monitor, Recipe
from earling.learners.label_noise import LabelNoise, estimate_noise
from earling.learners.ridge import Ridge

SHARPEST = 1.4  # what the head's own logits are multiplied by, once it has learned something
# The head's own belief takes this share from the first opinion, over this part of its training.
# With no anchor it drifts toward the common classes.
OWN_SHARE, RAMP = 0.9, (0.2, 0.5)
RIDGE_LABELS = 30_000  # at a time


def robust(
    table: FrameTable,
    labels: Labels,
    recipe: Recipe,
    random: np.random.Generator,
    monitor: Monitor | None = None,
    wrong_share: float | None = None,
) -> Head:
    """Expectation-maximisation over the true labels. Only an oracle is given `wrong_share`.

    Each target is a belief about the sound, weighed by how likely the shown label is under each
    class. The belief is a ridge regression's at first, and then mostly the head's own.
    The head must then reach it from a shifted and thinned view, which it cannot do by memorising.
    With clean labels the targets are those labels, and this is plain training.
    """
    rows, shown, classes = table.rows(labels), torch.from_numpy(labels.label), len(labels.classes)
    scores = _first_opinion(table, rows, shown, classes, recipe, random)
    noise, opinion = estimate_noise(scores, shown)
    noise = noise if wrong_share is None else LabelNoise.uniform(wrong_share, classes)
    training = HeadTraining(table, classes, recipe, random)
    batches, steps = training.batches(len(rows)), recipe.steps(len(rows))
    shift = round(recipe.shift * min(2 * float(noise.rate), 1))

    def loss_at(step: int) -> Tensor:
        batch = next(batches)
        own = float(np.interp(step / steps, RAMP, [0, OWN_SHARE]))
        belief = (1 - own) * opinion[batch]
        if own:
            belief += own * SHARPEST * training.head.logits(rows[batch])
        targets = (belief + noise.likelihood(shown[batch]).clamp_min(1e-30).log()).softmax(1)
        return functional.cross_entropy(training.logits(rows[batch], shift), targets)

    return training.run(loss_at, steps, monitor)


def _first_opinion(
    table: FrameTable,
    rows: Tensor,
    shown: Tensor,
    classes: int,
    recipe: Recipe,
    random: np.random.Generator,
) -> Tensor:
    """Each example's class scores, from other examples' labels."""
    scores, order = torch.empty(len(rows), classes), torch.from_numpy(random.permutation(len(rows)))
    for part in order.tensor_split(-(-len(rows) // RIDGE_LABELS)):
        targets = functional.one_hot(shown[part], classes).float()
        scores[part] = Ridge(table, rows[part], torch.tensor(recipe.offsets), targets).left_out
    return scores
