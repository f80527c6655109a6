"""A small network on frozen frames, and the paper's loss: cross-entropy at labelled frames only."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Classifier, Labels, Monitor, Points
from earling.learners.frame_table import FrameTable
from earling.learners.loop import Gradients, Optimiser, State, one_cycle, slopes, train
from earling.learners.replay import Replay

FEWEST_STEPS, MOST_STEPS = 150, 20_000
DECAY_LABELS, MOST_DECAY = 384_000, 2.0
READ_BATCH = 2048
MONITOR_CALLS = 8  # in the course of a learner's training
Loss = Callable[[Tensor, Tensor], Tensor]


def weight_decay(heard: int) -> float:
    """A fixed amount divided among the labels heard, so that it fades as the corpus grows."""
    return min(DECAY_LABELS / heard, MOST_DECAY)


def monitoring(
    monitor: Monitor | None, classifier: Classifier, steps: int
) -> Callable[[int], None]:
    """What to call after each step, so that `monitor` is called `MONITOR_CALLS` times."""
    shares = {steps * n // MONITOR_CALLS: n / MONITOR_CALLS for n in range(1, MONITOR_CALLS + 1)}
    return lambda done: monitor(shares[done], classifier) if monitor and done in shares else None


@dataclass(frozen=True)
class Recipe:
    offsets: tuple[int, ...]  # the frames that the head sees, from the one that it labels
    hidden: tuple[int, ...]
    epochs: float
    learning_rate: float
    input_dropout: float
    shift: int  # how many frames a label still holds for, on each side of its own
    hidden_dropout: float = 0.15
    batch: int = 256

    def steps(self, labels: int) -> int:
        return int(np.clip(self.epochs * labels // self.batch, FEWEST_STEPS, MOST_STEPS))


class Head:
    """Layers of (weight, bias) with ReLU between, over the frames at `offsets`."""

    def __init__(
        self, table: FrameTable, offsets: Sequence[int], weights: Sequence[Tensor]
    ) -> None:
        self.table, self.offsets = table, torch.tensor(offsets, device=table.device)
        self.weights = [weight.to(table.device) for weight in weights]

    def forward(
        self, x: Tensor, drop: Callable[[Tensor, int], Tensor] = lambda x, _: x
    ) -> tuple[Tensor, Tensor]:
        """The last hidden layer, and the logits."""
        layers = list(zip(self.weights[::2], self.weights[1::2], strict=True))
        for depth, (weight, bias) in enumerate(layers):
            hidden = x.relu() if depth else x
            x = functional.linear(drop(hidden, depth), weight.to(x.dtype), bias.to(x.dtype))
        return hidden, x.float()

    def arrays(self) -> list[NDArray[np.float32]]:
        return [weight.detach().cpu().numpy() for weight in self.weights]

    def logits(self, rows: Tensor) -> Tensor:
        return torch.cat([logits for _, logits in self._read(rows)]).cpu()

    def posteriors(self, points: Points) -> NDArray[np.float32]:
        return self.logits(self.table.rows(points)).softmax(1).numpy()

    def hidden(self, points: Points) -> NDArray[np.float32]:
        return torch.cat(
            [state.float().cpu() for state, _ in self._read(self.table.rows(points))]
        ).numpy()

    @torch.no_grad()
    def _read(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for part in rows.split(READ_BATCH):
            yield self.forward(self.table.around(part, self.offsets))


class HeadTraining:
    """A new head, with its own random stream: workers and other heads do not change its result."""

    def __init__(
        self, table: FrameTable, classes: int, recipe: Recipe, random: np.random.Generator
    ) -> None:
        self.recipe, self.random = recipe, random
        sizes = (table.values.shape[1] * len(recipe.offsets), *recipe.hidden, classes)
        weights = []
        for inputs, outputs in pairwise(sizes):
            start = (2 * random.random((outputs, inputs), np.float32) - 1) * inputs**-0.5
            weights += [torch.from_numpy(start), torch.zeros(outputs)]
        self.head = Head(table, recipe.offsets, weights)
        for weight in self.head.weights:
            weight.requires_grad_()
        self._rates = (recipe.input_dropout, *[recipe.hidden_dropout] * len(recipe.hidden))
        self._masks = [self._mask(*own) for own in zip(sizes, self._rates, strict=False)]

    def logits(self, rows: Tensor, shift: int = 0) -> Tensor:
        """With dropout, for at most a batch of rows, each moved by up to `shift` frames."""
        if shift and rows.is_cuda:
            rows = rows + torch.randint_like(rows, -shift, shift + 1)
        elif shift:
            rows = rows + torch.from_numpy(self.random.integers(-shift, shift + 1, len(rows)))
        return self.head.forward(self.head.table.around(rows, self.head.offsets), self._drop)[1]

    def run(self, rows: Tensor, loss_of: Loss, steps: int, monitor: Monitor | None = None) -> Head:
        """`loss_of` takes indices of `rows`, and the share of the steps that are done."""
        weights, batches = self.head.weights, self._batches(rows)

        def eager(*inputs: Tensor) -> Gradients:
            return slopes(loss_of(*inputs), weights)

        gradients: Callable[..., Gradients] = eager
        if self.head.table.values.is_cuda:
            torch.cuda.manual_seed(int(self.random.integers(2**62)))
            gradients = Replay(loss_of, weights, next(batches), torch.tensor(0.0))
        train(
            State(weights),
            lambda step: gradients(next(batches), torch.tensor(step / steps)),
            Optimiser(
                steps, one_cycle(self.recipe.learning_rate), weight_decay(steps * self.recipe.batch)
            ),
            monitoring(monitor, self.head, steps),
        )
        return self.head

    def _batches(self, rows: Tensor) -> Iterator[Tensor]:
        """Shuffled anew each epoch, without end."""
        size, waiting = min(self.recipe.batch, len(rows)), np.empty(0, np.int64)
        while True:
            if len(waiting) < size:
                waiting = np.concatenate([waiting, self.head.table.shuffled(rows, self.random)])
            yield torch.from_numpy(waiting[:size])
            waiting = waiting[size:]

    def _mask(self, width: int, rate: float) -> Tensor:
        # Drawing a mask costs more than the layer, so each is a random stretch of one long draw.
        kept = self.random.random(2 * self.recipe.batch * width, np.float32) >= rate
        return torch.from_numpy(kept).to(self.head.table.dtype) / (1 - rate)

    def _drop(self, x: Tensor, depth: int) -> Tensor:
        if x.is_cuda:  # a replayed step can draw only there
            return functional.dropout(x, self._rates[depth])
        mask = self._masks[depth]
        start = int(self.random.integers(len(mask) - x.numel()))
        return x * mask[start : start + x.numel()].view_as(x)


def fit_head(
    table: FrameTable,
    rows: Tensor,
    targets: Tensor,
    classes: int,
    recipe: Recipe,
    random: np.random.Generator,
    *,
    monitor: Monitor | None = None,
    shift: int = 0,
    steps: int | None = None,
) -> Head:
    training = HeadTraining(table, classes, recipe, random)
    places, targets = rows.to(table.device), targets.to(table.device)

    def loss_of(batch: Tensor, _: Tensor) -> Tensor:
        return functional.cross_entropy(training.logits(places[batch], shift), targets[batch])

    return training.run(rows, loss_of, steps or recipe.steps(len(rows)), monitor)


def frozen(
    table: FrameTable,
    labels: Labels,
    recipe: Recipe,
    random: np.random.Generator,
    monitor: Monitor | None = None,
    shift: int = 0,
) -> Head:
    rows, targets, classes = table.rows(labels), torch.from_numpy(labels.label), len(labels.classes)
    return fit_head(table, rows, targets, classes, recipe, random, monitor=monitor, shift=shift)


def majority(table: FrameTable, labels: Labels, recipe: Recipe, *_: object) -> Head:
    """A head that ignores its frames, and gives each class its share of the labels."""
    counts = torch.bincount(torch.from_numpy(labels.label), minlength=len(labels.classes))
    weight = torch.zeros(len(counts), table.values.shape[1] * len(recipe.offsets))
    return Head(table, recipe.offsets, [weight, (counts / counts.max()).clamp_min(1e-9).log()])
