"""Ridge regression on a table's strongest components: a first opinion that cannot memorise."""

from collections.abc import Iterator

import torch
from torch import Tensor

from earling.learners.frame_table import FrameTable

MOST_FEATURES = 900
PENALTIES = (1e3, 4e3, 1.6e4, 6.4e4, 2.5e5, 1e6, 4e6)
ROWS = 4096  # at a time
TRIAL_ROWS, TRIAL_TARGETS = 30_000, 2_500_000  # at most, on which the penalties are tried


class Ridge:
    """The penalty is the one that predicts each example best from all the others."""

    def __init__(self, table: FrameTable, rows: Tensor, offsets: Tensor, targets: Tensor) -> None:
        self._table, self._offsets = table, offsets
        targets = (targets - targets.mean(0)).to(table.device)
        trial = slice(
            None, None, 1 + max((len(rows) - 1) // TRIAL_ROWS, targets.numel() // TRIAL_TARGETS)
        )
        self._mean = torch.zeros((), device=table.device)
        sums = torch.stack([x.float().sum(0) for x in self._features(rows[trial])])
        self._mean = sums.sum(0) / len(rows[trial])
        gram = cross = torch.zeros((), device=table.device)
        for x, y in zip(self._features(rows), targets.split(ROWS), strict=True):
            gram, cross = gram + (x.T @ x).float(), cross + (x.T @ y.to(x.dtype)).float()
        variances, axes = torch.linalg.eigh(gram)
        projections, turn = axes.T @ cross, axes.to(table.dtype)

        def left_out(rows: Tensor, targets: Tensor, penalties: Tensor) -> Tensor:
            """For each penalty, example and target."""
            inverse, found = 1 / (variances.clamp_min(0) + penalties[:, None]), []
            for x, y in zip(self._features(rows), targets.split(ROWS), strict=True):
                rotated = (x @ turn).float()
                leverage = (inverse @ rotated.square().T)[..., None]
                fitted = rotated @ (inverse[..., None] * projections)
                found.append((fitted - leverage * y) / (1 - leverage).clamp_min(0.01))
            return torch.cat(found, 1)

        penalties = torch.tensor(PENALTIES, device=table.device)
        # Each target counts alike, however common it is.
        errors = (left_out(rows[trial], targets[trial], penalties) - targets[trial]).square()
        best = penalties[(errors.mean(1) / targets.var(0).clamp_min(1e-4)).sum(1).argmin()]
        self.left_out = left_out(rows, targets, best[None])[0].cpu()
        self._weights = (axes @ (projections / (variances.clamp_min(0) + best)[:, None])).to(turn)

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.cat([x @ self._weights for x in self._features(rows)]).float().cpu()

    def _features(self, rows: Tensor) -> Iterator[Tensor]:
        strongest = max(MOST_FEATURES // len(self._offsets), 1)
        for part in rows.split(ROWS):
            x = self._table.around(part, self._offsets, strongest)
            yield x.sub_(self._mean.to(x.dtype))
