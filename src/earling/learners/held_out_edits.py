"""A new tagger's errors when it must find the units itself, on held-out speech."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from earling.core.corpus import sample_of
from earling.core.frames import Floats
from earling.core.parallel import thread_map
from earling.core.progress import progress
from earling.corpora.tasks import Labelled, widened
from earling.learners.compute import one_thread_each
from earling.learners.inference import Posteriors
from earling.learners.inputs import Inputs
from earling.learners.segmenter_training import SAMPLE_SECONDS, train_segmenter
from earling.learners.tagger import SEGMENTER, Tagger
from earling.learners.tagger_scores import edits_in, labelled_throughout

SCORED_SECONDS = 600  # of each fold: some 2,000 syllables


def held_out_edits(
    tagger: Tagger,
    inputs: Inputs,
    labelled: Labelled,
    dealt: Mapping[str, NDArray[np.int64]],
    networks: Mapping[tuple[str, int], Mapping[str, Sequence[Floats]]],
    seed: int,
) -> dict[str, dict[str, int]]:
    """By task and chunk. Each fold's `networks` get a segmenter that learns from the other folds.

    It learns from a sample and is scored on one, so that the time does not grow with the corpus.
    """
    tiers, table = {task: widened(own) for task, own in labelled.corpus.tiers.items()}, inputs.table

    def one_fold(job: tuple[str, int]) -> dict[str, int]:
        task, fold = job
        tier, model = tiers[task], tagger.tasks[task]
        folds = {name: set(dealt[task][rows].tolist()) for name, rows in tier.rows.items()}
        held = [chunk for chunk in labelled.corpus.utterances if folds[chunk.id] == {fold}]
        scored = [
            chunk
            for chunk in sample_of(held, SCORED_SECONDS)
            if not model.named
            or labelled_throughout(chunk, table.grid.centres(table.spans[chunk.id][1]), tier)
        ]
        others = labelled.where(lambda chunk: bool(folds[chunk.id]) and fold not in folds[chunk.id])
        if not scored or not others.corpus.utterances:
            return {}
        sample = others.sample(SAMPLE_SECONDS)
        own = {
            **networks[job],
            SEGMENTER: train_segmenter(inputs, sample, task, model.offsets, seed),
        }
        weights = inputs.tagger({task: model}, {(task, name): own[name] for name in own}).weights
        unseen, edits = replace(tagger, weights=weights), {}
        for chunk in scored:
            frames = table.read(table.all_rows([chunk.id])).float().cpu().numpy()
            posteriors = Posteriors(unseen, chunk, table.grid, frames)
            edits[chunk.id] = edits_in(posteriors, task, model.classes, tier)
        return edits

    found: dict[str, dict[str, int]] = {task: {} for task in tiers}
    jobs = sorted(networks)
    with (
        one_thread_each(),
        threadpool_limits(1, "blas"),
        progress("Finding held-out units", len(jobs)) as advance,
    ):
        for (task, _), edits in zip(jobs, thread_map(one_fold, jobs, table.workers), strict=True):
            found[task] |= edits
            advance(1)
    return found
