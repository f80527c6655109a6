"""Training the network that finds a task's units where nobody has marked them."""

from collections.abc import Sequence

import numpy as np

from earling.acoustics.tracks import powers_at
from earling.core.frames import Floats
from earling.core.labels import Labels, Points
from earling.core.seeds import generator
from earling.corpora.tasks import Labelled, widened
from earling.learners import segmentation
from earling.learners.head import Recipe, frozen
from earling.learners.inputs import Inputs
from earling.learners.tagger import SEGMENTER, STATES

MOST_CHUNKS = 8000  # more changes little
# For a tagger whose labeller is what matters: a study's, or a fine-tuned one.
SAMPLE_SECONDS = 1200


def train_segmenter(
    inputs: Inputs, labelled: Labelled, task: str, offsets: Sequence[int], seed: int
) -> list[Floats]:
    """From the boundaries of the units, and none of their labels."""
    table, tier = inputs.table, widened(labelled.corpus.tiers[task])
    chunks = [u for u in labelled.corpus.utterances if tier.rows[u.id].stop > tier.rows[u.id].start]
    times, states = {}, []
    for chunk in (*chunks[:: max(1, -(-len(chunks) // MOST_CHUNKS))], *inputs.nonspeech):
        rows, own = tier.rows.get(chunk.id, slice(0)), table.grid.centres(table.spans[chunk.id][1])
        units, known = (tier.start[rows], tier.end[rows]), np.ones(len(own), bool)
        if labelled.tasks[task].named and chunk.id in tier.rows:
            known = ~segmentation.unaccounted(own, *units, powers_at(chunk, own))
        times[chunk.id] = own[known]
        states.append(segmentation.states(own, *units)[known])
    points = Points.of(times)
    labels = Labels(points.rows, points.time, np.concatenate(states), ("",) * STATES)
    recipe = Recipe(
        tuple(offsets), (128,), epochs=2, learning_rate=3e-3, input_dropout=0.3, shift=0
    )
    return frozen(table, labels, recipe, generator(seed, task, SEGMENTER)).arrays()
