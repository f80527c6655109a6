"""A corpus's frames, reduced and packed into one array, from which every head draws its batches."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from earling.core.corpus import Utterance
from earling.core.frames import Frames, Grid
from earling.core.labels import Points
from earling.core.parallel import thread_map
from earling.core.seeds import generator
from earling.core.storage import check_room, writing
from earling.core.time import SAMPLE_RATE
from earling.learners.compute import one_thread_each, working_type

SAMPLE_UTTERANCES, SAMPLE_FRAMES = 400, 16_000  # from which the projection is estimated
# Between none (0) and full (1). Weak directions hold tone, but also noise.
WHITENING = 0.25
MEMORY_BYTES = 1_500_000_000  # a larger table lives in a file


def stacked(sources: Sequence[Frames], utterance: str) -> Tensor:
    return torch.cat([torch.from_numpy(s.arrays[utterance]) for s in sources], dim=1)


@dataclass(frozen=True)
class Projection:
    """Standardise, keep the principal components, and average over neighbouring frames."""

    mean: Tensor
    matrix: Tensor
    smoothing: int  # frames on each side

    @classmethod
    @one_thread_each()
    def fit(
        cls,
        sources: Sequence[Frames],
        utterances: Sequence[str],
        dimensions: int | None,
        smoothing: int,
    ) -> Self:
        """From the training speech alone, and no labels. No `dimensions` means no rotation."""
        chosen = sorted(utterances)[:: -(-len(utterances) // SAMPLE_UTTERANCES)]
        each = SAMPLE_FRAMES // len(chosen)

        def some_frames(name: str) -> Tensor:
            frames = stacked(sources, name)
            return frames[:: -(-len(frames) // each)].float()

        sample = torch.cat(list(thread_map(some_frames, chosen)))
        mean = sample.mean(0)
        spread = sample.sub_(mean).square().mean(0).sqrt() + 1e-4
        if dimensions is None:
            return cls(mean, (1 / spread).diag().to(working_type()), smoothing)
        variance, axes = _principal_components(sample.div_(spread), dimensions)
        scale = variance ** (-WHITENING / 2) / (variance ** (1 - WHITENING)).mean().sqrt()
        return cls(mean, (axes * scale / spread[:, None]).to(working_type()), smoothing)

    def __call__(self, frames: Tensor, margin: int) -> Tensor:
        """With `margin` more frames at each end, where the first and the last repeat."""
        centred = frames.sub(self.mean.to(frames.dtype)).to(self.matrix.dtype)
        projected = (centred @ self.matrix).float()
        reach, count = margin + self.smoothing, len(frames) + 2 * margin
        padded = projected[torch.arange(-reach, len(frames) + reach).clamp(0, len(frames) - 1)]
        width = 2 * self.smoothing + 1
        return sum((padded[at : at + count] for at in range(1, width)), padded[:count]) / width


@dataclass(frozen=True)
class FrameTable:
    grid: Grid
    values: Tensor
    spans: Mapping[str, tuple[int, int]]  # each utterance's first row and its count, margins aside
    margin: int

    @classmethod
    @one_thread_each()
    def build(
        cls,
        sources: Sequence[Frames],
        utterances: Sequence[Utterance],
        projection: Projection,
        margin: int,
        scratch: Path,
    ) -> Self:
        """A head may look `margin` frames past either end of an utterance."""
        grid = sources[0].grid
        room = (int(u.seconds * SAMPLE_RATE / grid.hop) + 2 + 2 * margin for u in utterances)
        starts = list(accumulate(room, initial=0))
        values = _allocate(starts[-1], projection.matrix.shape[1], scratch)

        def fill(job: tuple[Utterance, int]) -> tuple[str, tuple[int, int]]:
            name, start = job[0].id, job[1]
            rows = projection(stacked(sources, name), margin)
            values[start : start + len(rows)] = rows
            return name, (start + margin, len(rows) - 2 * margin)

        spans = dict(thread_map(fill, zip(utterances, starts, strict=False)))
        return cls(grid, values, spans, margin)

    def block(self, utterance: str) -> Tensor:
        """A view of its rows, margins and all."""
        first, count = self.spans[utterance]
        return self.values[first - self.margin : first + count + self.margin]

    def rows(self, points: Points) -> Tensor:
        """The row of the frame nearest each point."""
        first, count = np.array([self.spans[name] for name in points.rows])[points.utterance].T
        return torch.from_numpy(first + self.grid.nearest(points.time, count))

    def all_rows(self, utterances: Sequence[str]) -> Tensor:
        return torch.cat([self.spans[u][0] + torch.arange(self.spans[u][1]) for u in utterances])

    def around(self, rows: Tensor, offsets: Tensor, strongest: int = 0) -> Tensor:
        """For each row, the frames at these offsets side by side, or their strongest components."""
        frames = self.values[:, -strongest:].index_select(0, (rows[:, None] + offsets).flatten())
        return frames.view(len(rows), -1).to(working_type())


def frame_offsets(milliseconds: Iterable[int], grid: Grid) -> tuple[int, ...]:
    return tuple(sorted({round(ms * SAMPLE_RATE / (1000 * grid.hop)) for ms in milliseconds}))


def _principal_components(sample: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Variances, weakest first, and axes. By subspace iteration, as finding all is slow."""
    parts = thread_map(lambda x: (x.T @ x).float(), sample.to(working_type()).split(4000))
    covariance = torch.stack(list(parts)).sum(0) / len(sample)
    start = generator(0, "components").standard_normal((len(covariance), count + count // 4 + 8))
    basis = torch.from_numpy(start).float()
    for _ in range(3):
        basis = torch.linalg.qr(covariance @ basis).Q
    variance, axes = torch.linalg.eigh(basis.T @ covariance @ basis)
    return variance[-count:].clamp_min(1e-4), basis @ axes[:, -count:]


def _allocate(rows: int, width: int, scratch: Path) -> Tensor:
    if (size := 2 * rows * width) <= MEMORY_BYTES:
        return torch.empty(rows, width, dtype=torch.bfloat16)
    check_room(scratch, size, "The table of frames")
    # The mapping outlives the handle, and the system frees the file even after a kill.
    with writing(scratch), tempfile.TemporaryFile(dir=scratch) as file:
        if sys.platform == "linux":  # or a disk that fills up later would end in a bus error
            os.posix_fallocate(file.fileno(), 0, size)
        return torch.from_numpy(np.memmap(file, np.int16, shape=(rows, width))).view(torch.bfloat16)
