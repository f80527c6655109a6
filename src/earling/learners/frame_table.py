"""A corpus's frames, reduced and packed into one array, from which every head draws its batches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earling.core.corpus import Utterance
from earling.core.frames import Frames, Grid
from earling.core.labels import Points
from earling.core.parallel import core_count, thread_map
from earling.core.seeds import generator
from earling.core.time import SAMPLE_RATE
from earling.learners.compute import one_thread_each, working_type
from earling.learners.table_file import TableFile

SAMPLE_UTTERANCES, SAMPLE_FRAMES = 400, 16_000  # from which the projection is estimated
# Between none (0) and full (1). Weak directions hold tone, but also noise.
WHITENING = 0.25
MEMORY_BYTES = 500_000_000  # a larger table is rounded to bytes, and lives in a file
MOST_WORKERS = 8  # more would wait on Python's lock, and each holds a learner in memory
STEPS_A_DEVIATION = 20
STRETCH_ROWS, POOL_BYTES, COPIED_ROWS = 512, 120_000_000, 100_000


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
            return frames[:: -(-len(frames) // each)].to(
                torch.float32, copy=True
            )  # a view keeps them all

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
    step: Tensor | None = None  # by component, if the values are bytes
    file: TableFile | None = None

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
        grid, width = sources[0].grid, projection.matrix.shape[1]
        room = (int(u.seconds * SAMPLE_RATE / grid.hop) + 2 + 2 * margin for u in utterances)
        starts = list(accumulate(room, initial=0))
        if 2 * starts[-1] * width <= MEMORY_BYTES:
            table = cls(grid, torch.empty(starts[-1], width, dtype=torch.bfloat16), {}, margin)
        else:
            some = utterances[:: -(-len(utterances) // SAMPLE_UTTERANCES)]
            powers = (projection(stacked(sources, u.id), 0).square().mean(0) for u in some)
            spread = torch.stack(list(powers)).mean(0).sqrt() + 1e-4
            file = TableFile(starts[-1] * width, scratch)
            values = torch.frombuffer(file.memory, dtype=torch.int8).view(-1, width)
            table = cls(grid, values, {}, margin, (spread / STEPS_A_DEVIATION).bfloat16(), file)

        def fill(job: tuple[Utterance, int]) -> tuple[str, tuple[int, int]]:
            name, start = job[0].id, job[1]
            table.write(start, rows := projection(stacked(sources, name), margin))
            return name, (start + margin, len(rows) - 2 * margin)

        return replace(table, spans=dict(thread_map(fill, zip(utterances, starts, strict=False))))

    def on(self, device: str) -> Self:
        """Heads train where their table is. It goes to a CUDA device that has room to spare."""
        if device != "cuda" or self.values.nbytes > torch.cuda.mem_get_info()[0] / 2:
            return self
        values = torch.empty_like(self.values, device=device)
        for there, here in zip(
            values.split(COPIED_ROWS), self.values.split(COPIED_ROWS), strict=True
        ):
            there.copy_(here)
            self._trim()
        step = None if self.step is None else self.step.to(device)
        return replace(self, values=values, step=step, file=None)

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def workers(self) -> int:
        """How many heads train at a time."""
        return 1 if self.values.is_cuda else min(core_count(), MOST_WORKERS)

    @cached_property
    def dtype(self) -> torch.dtype:
        """Of the frames that it gives, and of the products of the heads that read them."""
        return working_type(self.device.type)

    def write(self, first: int, frames: Tensor) -> None:
        own = (
            frames if self.step is None else (frames.float() / self.step).round_().clamp_(-127, 127)
        )
        self.values[first : first + len(frames)] = own
        self._trim()

    def read(self, rows: Tensor, strongest: int = 0) -> Tensor:
        """These frames as they were written, or their strongest components."""
        frames = self.values[:, -strongest:].index_select(0, rows.to(self.device))
        self._trim()
        return frames if self.step is None else frames.to(self.dtype).mul_(self.step[-strongest:])

    def block(self, utterance: str) -> Tensor:
        """Its frames, margins and all."""
        first, count = self.spans[utterance]
        return self.read(torch.arange(first - self.margin, first + count + self.margin))

    def rows(self, points: Points) -> Tensor:
        """The row of the frame nearest each point."""
        first, count = np.array([self.spans[name] for name in points.rows])[points.utterance].T
        return torch.from_numpy(first + self.grid.nearest(points.time, count))

    def all_rows(self, utterances: Sequence[str]) -> Tensor:
        return torch.cat([self.spans[u][0] + torch.arange(self.spans[u][1]) for u in utterances])

    def around(self, rows: Tensor, offsets: Tensor, strongest: int = 0) -> Tensor:
        """For each row, the frames at these offsets side by side, or their strongest components."""
        places = rows.to(self.device)[:, None] + offsets.to(self.device)
        return self.read(places.flatten(), strongest).view(len(rows), -1).to(self.dtype)

    def shuffled(self, rows: Tensor, random: np.random.Generator) -> NDArray[np.int64]:
        """An order for an epoch. A file is read in long stretches, a few hundred at a time."""
        order = random.permutation(len(rows))
        if self.values.nbytes <= 2 * POOL_BYTES or self.step is None:
            return order
        stretches = len(self.values) // STRETCH_ROWS + 1
        pools = random.permutation(stretches) % -(-self.values.nbytes // POOL_BYTES)
        return order[np.argsort(pools[rows.numpy()[order] // STRETCH_ROWS], kind="stable")]

    def _trim(self) -> None:
        if self.file:
            self.file.trim()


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
