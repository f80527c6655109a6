"""Talker normalisation: each voice's frames are moved to lie as the training frames do.

It uses no labels, only who spoke. A talker with little speech is hardly moved.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from earling.core.corpus import Utterance
from earling.core.parallel import thread_map
from earling.learners.compute import one_thread_each, working_type
from earling.learners.frame_table import FrameTable

SAMPLE_FRAMES = 16_000
PRIOR_FRAMES = 5000  # the talker's statistics and the corpus's weigh equally at 100 seconds


@one_thread_each()
def moments(table: FrameTable, utterances: Sequence[Utterance]) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of their frames."""
    return _moments(table, [utterance.id for utterance in utterances])[:2]


@one_thread_each()
def normalise_talkers(
    table: FrameTable, utterances: Sequence[Utterance], usual_mean: Tensor, usual_spread: Tensor
) -> None:
    """Match each talker's mean and covariance to these, in place."""
    by_talker: dict[str, list[str]] = defaultdict(list)
    for utterance in utterances:
        by_talker[utterance.speaker].append(utterance.id)

    def move(names: Sequence[str]) -> None:
        mean, spread, count = _moments(table, names)
        trust = count / (count + PRIOR_FRAMES)
        mean = torch.lerp(usual_mean, mean, trust)
        matrix = _transport(torch.lerp(usual_spread, spread, trust), usual_spread)
        offset, matrix = (x.to(working_type()) for x in (usual_mean - mean @ matrix, matrix))
        for name in names:
            moved = torch.addmm(offset, table.block(name).to(working_type()), matrix)
            table.write(table.spans[name][0] - table.margin, moved)

    list(thread_map(move, by_talker.values()))


def _moments(table: FrameTable, names: Sequence[str]) -> tuple[Tensor, Tensor, int]:
    rows = table.all_rows(sorted(names))
    frames = torch.cat(
        [table.read(own) for own in rows[:: -(-len(rows) // SAMPLE_FRAMES)].split(1000)]
    ).float()
    mean = frames.mean(0)
    spread = (frames - mean).T @ (frames - mean) / len(frames)
    return mean, spread + 1e-3 * torch.eye(len(spread)), len(rows)


def _transport(source: Tensor, target: Tensor) -> Tensor:
    """The linear map that turns one covariance into another while moving points least."""
    root = torch.linalg.cholesky(target.double())
    variances, axes = torch.linalg.eigh(root.T @ source.double() @ root)
    half = (root @ axes * variances**-0.25).float()
    return half @ half.T
