"""The convolutional networks of train_tagger.py, which learn from whole sentences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear, pad

from earling.acoustics.contours import FRAME_WIDTH
from earling.core.frames import Floats, Grid, Ticks
from earling.core.progress import progress
from earling.core.seeds import generator
from earling.learners import convolution, segmentation
from earling.learners.compute import working_type
from earling.learners.inference import log_lengths, reading_times
from earling.learners.loop import Optimiser, minimise, one_cycle
from earling.learners.tagger import (
    CONTEXT,
    CONTOUR,
    CONTOUR_PERCENTS,
    JUDGE,
    LABELLER,
    READING_PERCENTS,
    SEGMENTER,
    STATES,
)
from earling.mandarin.units import TONES, UNITS

GRID = Grid(hop=320, window=0)  # Whisper's
CLASSES = {"tone": TONES, "phone": UNITS}
OFFSETS = {"tone": (-3, 0, 3), "phone": (0,)}
JITTER = 12_000  # ticks, as a segmenter's boundaries are not an aligner's
MASK_FRAMES = 8
LONGEST_MASK = 12_000_000


class Units(NamedTuple):
    start: Ticks
    end: Ticks
    label: np.ndarray


class Example(NamedTuple):
    cues: Tensor  # `Contour.by_frame`
    units: Mapping[str, Units]
    frames: Tensor | None = None  # the encoder's, reduced


class Kind(NamedTuple):
    examples: Sequence[Example]
    share: float  # of each batch
    labelled: float = 1  # how much its tones count for the labeller
    judged: float = 1  # and for the judge


@dataclass(frozen=True)
class Recipe:
    width: int
    hidden: tuple[int, ...]  # of each block
    head: int  # the width of a head's hidden layer
    steps: int
    sentences: int  # in a batch
    learning_rate: float
    weight_decay: float
    dropout: float = 0
    input_dropout: float = 0
    masked: float = 0  # the share of the encoder's frames that is hidden, in short runs


class Batch:
    """Examples end to end, with noughts between them as far as the network can see."""

    def __init__(
        self, drawn: Sequence[tuple[Kind, Example]], reach: int, random: np.random.Generator
    ) -> None:
        self.drawn, self._random = drawn, random
        self.spans = [self._span(example) for _, example in drawn]
        starts = np.cumsum([reach, *(len(span) + reach for span in self.spans)])
        self._starts, self._reach = starts[:-1], reach
        self._rows = starts[-1] + -starts[-1] % 256  # few distinct shapes, as each is planned anew

    def _span(self, example: Example) -> np.ndarray:
        """Mostly without the silence at each end."""
        tones, count = example.units["tone"], len(example.cues)
        if not len(tones.start) or self._random.random() < 0.1:
            return np.arange(count)
        first, last = GRID.nearest(np.array([tones.start[0], tones.end[-1]]), count)
        before, after = self._random.integers(5, 30, 2)
        return np.arange(max(0, first - before), min(count, last + after))

    def packed(self, field: str) -> Tensor:
        parts = [getattr(example, field) for _, example in self.drawn]
        whole = torch.zeros(self._rows, parts[0].shape[1], dtype=working_type())
        for part, span, start in zip(parts, self.spans, self._starts, strict=True):
            whole[start : start + len(span)] = part[span[0] : span[-1] + 1]
        return whole

    def frames(self, task: str, offsets: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The output's rows around every frame, and the frames' states."""
        states = [
            segmentation.states(GRID.centres(span[-1] + 1)[span], *example.units[task][:2])
            for (_, example), span in zip(self.drawn, self.spans, strict=True)
        ]
        rows = [self._around(n, span, offsets) for n, span in enumerate(self.spans)]
        return _joined(rows), _joined(states)

    def units(
        self, task: str, percents: Sequence[int], offsets: Sequence[int] = (0,)
    ) -> tuple[Tensor, Units]:
        """The output's rows along each unit, whose edges are moved a little."""
        rows, moved = [], []
        for n, (_, example) in enumerate(self.drawn):
            start, end, label = example.units[task]
            noise = self._random.normal(0, 1.5 * JITTER * self._random.random(), (2, len(start)))
            start, end = (np.array([start, end]) + noise).astype(np.int64)
            moved.append((start, end := np.maximum(start, end), label))
            rows.append(self._around(n, GRID.nearest(reading_times(start, end, percents)), offsets))
        return _joined(rows), Units(*map(np.concatenate, zip(*moved, strict=True)))

    def tone_weights(self, field: str) -> Tensor:
        own = [[getattr(kind, field)] * len(one.units["tone"].label) for kind, one in self.drawn]
        return _joined(own).float()

    def _around(self, n: int, frames: np.ndarray, offsets: Sequence[int]) -> np.ndarray:
        within = (frames[..., None] + offsets).clip(*self.spans[n][[0, -1]])
        return within - self.spans[n][0] + self._starts[n] - self._reach


class Training:
    """Weights by their names in a tagger's file, and what the two networks' losses share."""

    def __init__(self, recipe: Recipe, purpose: str) -> None:
        self.recipe, self.random, self.weights = recipe, generator(0, purpose), {}
        self._mask = cache(self._long_mask)

    def add(self, network: str, shapes: Sequence[tuple[int, ...]], gains: Sequence[float]) -> None:
        arrays = (self.random.normal(0, g, s) for s, g in zip(shapes, gains, strict=True))
        self.weights[network] = [torch.from_numpy(a).float().requires_grad_() for a in arrays]

    def add_context(self, network: str) -> None:
        shapes = [*convolution.shapes(FRAME_WIDTH, self.recipe.width, self.recipe.hidden)]
        gains = [(0, 0.4, 1)[len(shape) - 1] / np.prod(shape[:-1]) ** 0.5 for shape in shapes]
        self.add(network, shapes, [0.25, *gains[1:]])

    def add_head(self, network: str, *sizes: int) -> None:
        shapes = [shape for a, b in pairwise(sizes) for shape in ((b, a), (b,))]
        self.add(network, shapes, [0.5 * (len(shape) - 1) / shape[-1] ** 0.5 for shape in shapes])

    def working(self, network: str) -> list[Tensor]:
        return [weight.to(working_type()) for weight in self.weights[network]]

    def context(self, network: str, cues: Tensor, frames: Tensor | None = None) -> Tensor:
        drop = partial(self.drop, rate=self.recipe.dropout)
        return drop(convolution.convolved(self.working(network), cues, frames, drop))

    def head(self, network: str, x: Tensor) -> Tensor:
        weights, count = self.working(network), len(x)
        x = pad(x, (0, 0, 0, -count % 128))
        for depth, layer in enumerate(zip(weights[::2], weights[1::2], strict=True)):
            x = linear(self.drop(x.relu(), self.recipe.dropout) if depth else x, *layer)
        return x[:count].float()

    def drop(self, x: Tensor, rate: float) -> Tensor:
        start = self.random.integers(LONGEST_MASK - x.numel())
        return x * self._mask(rate)[start : start + x.numel()].view_as(x) if rate else x

    def _long_mask(self, rate: float) -> Tensor:
        kept = self.random.random(LONGEST_MASK, np.float32) >= rate
        return torch.from_numpy(kept).to(working_type()) / (1 - rate)

    def run(self, kinds: Sequence[Kind], loss_of: Callable[[Batch], Tensor]) -> dict[str, Floats]:
        recipe, random, shares = self.recipe, self.random, np.array([k.share for k in kinds])
        reach = sum(convolution.dilations(len(recipe.hidden)))

        def loss_at(_: int) -> Tensor:
            chosen = random.choice(len(kinds), recipe.sentences, p=shares / shares.sum())
            own = [kinds[n] for n in chosen]
            drawn = [(kind, kind.examples[random.integers(len(kind.examples))]) for kind in own]
            return loss_of(Batch(drawn, reach, random))

        named = {f"{k}.{n}": w for k, own in self.weights.items() for n, w in enumerate(own)}
        rate = one_cycle(recipe.learning_rate)
        optimiser = Optimiser(recipe.steps, rate, recipe.weight_decay, second_moment=0.98)
        with progress("Training", recipe.steps) as advance:
            minimise(loss_at, [*named.values()], optimiser, lambda _: advance(1))
        return {name: weight.detach().numpy() for name, weight in named.items()}


def contour_network(kinds: Sequence[Kind], recipe: Recipe) -> dict[str, Floats]:
    training, context, head = Training(recipe, CONTOUR), f"tone.{CONTEXT}", f"tone.{CONTOUR}"
    training.add_context(context)
    training.add_head(head, recipe.width * len(CONTOUR_PERCENTS) + 1, recipe.head, len(TONES))

    def loss_of(batch: Batch) -> Tensor:
        rows, units = batch.units("tone", CONTOUR_PERCENTS)
        along = _read(training.context(context, batch.packed("cues")), rows).flatten(1)
        lengths = torch.from_numpy(log_lengths(*units[:2])).to(along.dtype)
        logits = training.head(head, torch.cat([along, lengths[:, None]], 1))
        return cross_entropy(logits, torch.from_numpy(units.label))

    return training.run(kinds, loss_of)


def shared_network(kinds: Sequence[Kind], recipe: Recipe) -> dict[str, Floats]:
    """Labellers, segmenters and the judge. `input.0` belongs at the end of the projection."""
    training, reduced = Training(recipe, CONTEXT), kinds[0].examples[0].frames.shape[1]
    training.add("input", [(reduced, recipe.width)], [reduced**-0.5])
    training.add_context(CONTEXT)
    heads = {("tone", LABELLER): "labelled", ("tone", JUDGE): "judged", ("phone", LABELLER): None}
    for task, network in heads:
        sizes = recipe.width * len(OFFSETS[task]), recipe.head, len(CLASSES[task])
        training.add_head(f"{task}.{network}", *sizes)
    for task, offsets in OFFSETS.items():
        training.add_head(f"{task}.{SEGMENTER}", recipe.width * len(offsets), STATES)

    def loss_of(batch: Batch) -> Tensor:
        frames = training.drop(batch.packed("frames"), recipe.input_dropout)
        shown = training.random.random(len(frames) // MASK_FRAMES) >= recipe.masked
        frames *= torch.from_numpy(shown.repeat(MASK_FRAMES))[:, None]
        x = training.context(CONTEXT, batch.packed("cues"), frames @ training.working("input")[0])
        losses = []
        for (task, network), field in heads.items():
            rows, units = batch.units(task, READING_PERCENTS, OFFSETS[task])
            logits = training.head(f"{task}.{network}", _read(x, rows).flatten(0, 1))
            labels = torch.from_numpy(units.label.repeat(len(READING_PERCENTS)))
            each = cross_entropy(logits, labels, reduction="none").view(rows.shape[:2]).mean(1)
            losses.append((each * batch.tone_weights(field) if field else each).mean())
        for task, offsets in OFFSETS.items():
            rows, states = batch.frames(task, offsets)
            losses.append(
                cross_entropy(training.head(f"{task}.{SEGMENTER}", _read(x, rows)), states) / 2
            )
        return sum(losses)

    return training.run(kinds, loss_of)


def _read(x: Tensor, rows: Tensor) -> Tensor:
    """The frames of the last axis of `rows`, side by side."""
    return x.index_select(0, rows.flatten()).view(*rows.shape[:-1], -1)


def _joined(parts: Sequence[Sequence]) -> Tensor:
    return torch.from_numpy(np.concatenate(parts))
