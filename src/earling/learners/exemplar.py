"""A learner that abstracts nothing: it stores its examples, and asks the nearest ones."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Labels, Points
from earling.learners.frame_table import FrameTable
from earling.learners.head import Recipe

NEIGHBOUR_COUNTS = (1, 3, 10, 30, 100, 300)
MOST_EXEMPLARS, TRIAL_EXEMPLARS, QUERY_BATCH = 100_000, 1500, 256


class Exemplars:
    def __init__(
        self,
        table: FrameTable,
        labels: Labels,
        recipe: Recipe,
        random: np.random.Generator,
        *_: object,
    ) -> None:
        kept = random.permutation(len(labels))[:MOST_EXEMPLARS]
        self._table, self.offsets = table, torch.tensor(recipe.offsets)
        self._classes, self._label = len(labels.classes), torch.from_numpy(labels.label[kept])
        rows = table.rows(labels)[kept]
        self._stored = torch.cat([self._directions(part) for part in rows.split(QUERY_BATCH)])
        self.neighbours = self._best_count(torch.from_numpy(labels.utterance[kept]))

    def posteriors(self, points: Points) -> NDArray[np.float32]:
        parts = self._table.rows(points).split(QUERY_BATCH)
        similarities = (self._directions(part) @ self._stored.T for part in parts)
        nearest = (_nearest(own, self._label, self.neighbours) for own in similarities)
        return torch.cat([_votes(own, self._classes) for own in nearest]).numpy()

    def arrays(self) -> list[NDArray[np.float32]]:
        return [self._stored.float().cpu().numpy(), self._label.float().numpy()]

    def _best_count(self, utterance: Tensor) -> int:
        """The number of neighbours that best predicts the shown labels, from other utterances."""
        agreement = torch.zeros(len(NEIGHBOUR_COUNTS))
        for part in torch.arange(min(len(utterance), TRIAL_EXEMPLARS)).split(QUERY_BATCH):
            similarity = self._stored[part] @ self._stored.T
            similarity.masked_fill_((utterance[part, None] == utterance).to(similarity.device), -2)
            nearest = _nearest(similarity, self._label, max(NEIGHBOUR_COUNTS))
            for at, count in enumerate(NEIGHBOUR_COUNTS):
                agreement[at] += (
                    _votes(nearest[:, :count], self._classes).argmax(1) == self._label[part]
                ).sum()
        return NEIGHBOUR_COUNTS[int(agreement.argmax())]

    def _directions(self, rows: Tensor) -> Tensor:
        return functional.normalize(self._table.around(rows, self.offsets), dim=1)


def stored_votes(
    arrays: Sequence[NDArray[np.float32]], queries: NDArray[np.float32], count: int, classes: int
) -> NDArray[np.float32]:
    """Posteriors from the `arrays` of a saved learner, with `count` neighbours."""
    stored, label = map(torch.from_numpy, arrays)
    return _votes(
        _nearest(torch.from_numpy(queries) @ stored.T, label.long(), count), classes
    ).numpy()


def _nearest(similarity: Tensor, label: Tensor, count: int) -> Tensor:
    return label[similarity.topk(min(count, len(label)), dim=1).indices.cpu()]


def _votes(nearest: Tensor, classes: int) -> Tensor:
    """Nearer neighbours weigh more, which also settles ties."""
    weights = torch.arange(nearest.shape[1], 0, -1).float().expand_as(nearest)
    votes = torch.zeros(len(nearest), classes).scatter_add_(1, nearest, weights)
    return votes / votes.sum(1, keepdim=True)
