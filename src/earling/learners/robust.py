"""A head that tolerates wrong labels, and sees nothing but those labels."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Labels
from earling.learners.frame_table import FrameTable
from earling.learners.head import Head, HeadTraining, Monitor, Recipe
from earling.learners.label_noise import estimate_noise, label_evidence
from earling.learners.ridge import Ridge

SHARPEST = 1.5  # what the head's own logits are multiplied by, once it has learned something
# The head's own belief takes this share from the first opinion, over this part of its training.
# With no anchor it drifts toward the common classes.
OWN_SHARE, RAMP = 0.8, (0.2, 0.5)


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
    scores = Ridge(table, rows, torch.tensor(recipe.offsets), torch.eye(classes)[shown]).left_out
    noise, opinion = estimate_noise(scores, shown, wrong_share)
    doubt = min(2.5 * float(1 - opinion.exp().mean(0) @ noise.diagonal()), 1)
    # A head that mostly teaches itself is biased by heavy dropout, so shifts take over part of it.
    lighter = replace(recipe, input_dropout=recipe.input_dropout * (1 - 0.4 * doubt))
    training = HeadTraining(table, classes, lighter, random)
    head, shift = training.head, round(recipe.shift * doubt)
    places, shown, opinion, noise = (x.to(table.device) for x in (rows, shown, opinion, noise))

    def loss_of(batch: Tensor, done: Tensor) -> Tensor:
        share = OWN_SHARE * ((done - RAMP[0]) / (RAMP[1] - RAMP[0])).clamp(0, 1)
        with torch.no_grad():
            own = head.forward(table.around(places[batch], head.offsets))[1]
        belief = (1 - share) * opinion[batch] + share * SHARPEST * own
        targets = (belief + label_evidence(noise, shown[batch])).softmax(1)
        return functional.cross_entropy(training.logits(places[batch], shift), targets)

    return training.run(rows, loss_of, recipe.steps(len(rows)), monitor)
