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
    shift = round(recipe.shift * min(2 * float(noise.rate), 1))
    evidence = noise.likelihood(shown).clamp_min(1e-30).log()
    places, opinion, evidence = (own.to(table.device) for own in (rows, opinion, evidence))
    head = training.head

    def loss_of(batch: Tensor, done: Tensor) -> Tensor:
        own = OWN_SHARE * ((done - RAMP[0]) / (RAMP[1] - RAMP[0])).clamp(0, 1)
        with torch.no_grad():
            logits = head.forward(table.around(places[batch], head.offsets))[1]
        belief = (1 - own) * opinion[batch] + own * SHARPEST * logits
        targets = (belief + evidence[batch]).softmax(1)
        return functional.cross_entropy(training.logits(places[batch], shift), targets)

    return training.run(rows, loss_of, recipe.steps(len(rows)), monitor)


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
