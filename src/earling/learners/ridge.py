"""Ridge regression on a table's strongest components: a first opinion that cannot memorise."""

import torch
from torch import Tensor

from earling.learners.frame_table import FrameTable

MOST_FEATURES = 900
PENALTIES = (1e3, 4e3, 1.6e4, 6.4e4, 2.5e5)


class Ridge:
    """The penalty is the one that predicts each example best from all the others."""

    def __init__(self, table: FrameTable, rows: Tensor, offsets: Tensor, targets: Tensor) -> None:
        self._table, self._offsets = table, offsets
        features, targets = self._features(rows), (targets - targets.mean(0)).to(table.device)
        mean = features.mean(0)
        features -= mean
        variances, axes = torch.linalg.eigh((features.T @ features).float())
        rotated = (features @ axes.to(features.dtype)).float()
        projections, squares = rotated.T @ targets, rotated.square()

        def solve(penalty: float) -> tuple[Tensor, Tensor]:
            inverse = 1 / (variances.clamp_min(0) + penalty)
            weights, leverage = inverse[:, None] * projections, (squares @ inverse)[:, None]
            return (rotated @ weights - leverage * targets) / (1 - leverage).clamp_min(
                0.01
            ), weights

        fits = map(solve, PENALTIES)
        left_out, weights = min(fits, key=lambda fit: float((fit[0] - targets).square().sum()))
        self.left_out = left_out.cpu()
        self._weights = (axes @ weights).to(features.dtype)
        self._offset = mean @ self._weights

    def __call__(self, rows: Tensor) -> Tensor:
        parts = [self._features(part) @ self._weights - self._offset for part in rows.split(4096)]
        return torch.cat(parts).float().cpu()

    def _features(self, rows: Tensor) -> Tensor:
        strongest = max(MOST_FEATURES // len(self._offsets), 1)
        return self._table.around(rows, self._offsets, strongest)
