"""A head that also learns from speech that nobody labelled, by labelling it itself."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Labels
from earling.learners.frame_table import FrameTable
from earling.learners.head import Head, Monitor, Recipe, fit_head
from earling.learners.ridge import Ridge

TRUSTED = (0.4, 0.55, 0.7, 0.8, 0.85)  # of each class's guesses, round by round
SHOWN_WEIGHT = 3
ROUND_STEPS = 280
DROPOUT = 0.7
MOST_FRAMES, CENTRE_EXAMPLES = 1_000_000, 6000


def self_trained(
    table: FrameTable,
    labels: Labels,
    recipe: Recipe,
    random: np.random.Generator,
    monitor: Monitor | None = None,
) -> Head:
    """It is told no unit's place but the labelled ones', and finds likely centres for itself."""
    rows, shown, classes = table.rows(labels), torch.from_numpy(labels.label), len(labels.classes)
    prior = (torch.bincount(shown, minlength=classes) + 1.0) / (len(shown) + classes)
    centres = _likely_centres(table, labels, rows, recipe.shift, random)
    head = fit_head(table, rows, shown, classes, recipe, random, shift=recipe.shift)
    student = replace(recipe, input_dropout=max(DROPOUT, recipe.input_dropout))
    steps = max(ROUND_STEPS, recipe.steps(len(rows)))
    for share in TRUSTED:
        logits = sum(
            weight * head.logits(centres + n) for n, weight in ((-1, 0.75), (0, 1.5), (1, 0.75))
        )
        confidence, guess = _balanced(torch.as_tensor(logits), prior).max(1)
        trusted = _surest(confidence, guess, share)
        places = torch.cat([rows.repeat(SHOWN_WEIGHT), centres[trusted]])
        targets = torch.cat([shown.repeat(SHOWN_WEIGHT), guess[trusted]])
        head = fit_head(
            table, places, targets, classes, student, random, shift=recipe.shift, steps=steps
        )
    if monitor:  # several heads are trained in turn, so only the last is shown
        monitor(1.0, head)
    return head


def _likely_centres(
    table: FrameTable, labels: Labels, rows: Tensor, reach: int, random: np.random.Generator
) -> Tensor:
    """Frames that look more like a labelled one than their neighbours do."""
    frames = table.all_rows(list(labels.rows))
    if len(frames) > MOST_FRAMES:
        names = random.permutation(list(labels.rows))
        frames = table.all_rows(names[: len(names) * MOST_FRAMES // len(frames) + 1].tolist())
    labelled, others = (x[random.permutation(len(x))[:CENTRE_EXAMPLES]] for x in (rows, frames))
    is_labelled = (torch.arange(len(labelled) + len(others)) < len(labelled)).float()[:, None]
    offsets = torch.arange(-reach - 1, reach + 2, 2)
    ridge = Ridge(table, torch.cat([labelled, others]), offsets, is_labelled)
    score = ridge(frames)[:, 0]
    peak = score == functional.max_pool1d(score[None], 2 * reach + 1, 1, reach)[0]
    return frames[
        peak & (score >= min(ridge.left_out[: len(labelled)].quantile(0.15), score.max()))
    ]


def _balanced(logits: Tensor, prior: Tensor) -> Tensor:
    """Posteriors whose mean is the prior, or each round would starve the rare classes further."""
    posteriors = logits.softmax(1).clamp_min(1e-20)
    for _ in range(8):
        posteriors = functional.normalize(posteriors * prior / posteriors.mean(0), p=1, dim=1)
    return posteriors


def _surest(confidence: Tensor, guess: Tensor, share: float) -> Tensor:
    order = confidence.argsort(descending=True, stable=True)
    of_each_class = (order[guess[order] == label] for label in guess.unique())
    return torch.cat([own[: int(share * len(own))] for own in of_each_class])
