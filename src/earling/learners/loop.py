"""The training loop that every learner shares."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from earling.core.errors import EarlingError
from earling.core.parallel import thread_map

Gradients = tuple[float, Sequence[Tensor | None]]  # a loss, and its gradient for each parameter


class DivergedError(EarlingError):
    """Training failed, which must not pass for a low score."""


@dataclass(frozen=True)
class Optimiser:
    steps: int
    rate: Callable[[float], float]  # from the share of the steps that are done
    weight_decay: float = 0.0
    second_moment: float = 0.999
    workers: int = 1  # that share out the parameters


def one_cycle(peak: float) -> Callable[[float], float]:
    """A linear rise over the first tenth, then a cosine fall."""
    return lambda done: peak * min(10 * done, (1 + math.cos(math.pi * done)) / 2)


def three_stages(peak: float) -> Callable[[float], float]:
    """fairseq's: a rise from 0.01 of the peak for 10%, a hold for 40%, and a decay to 0.05."""
    return lambda done: peak * min(0.01 + 9.9 * done, 1, 0.05 ** (2 * done - 1))


class State:
    """All that a step depends on, besides the data: weights, Adam's moments, and the step."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.rows = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in parameters
        ]
        self.tensors = [tensor for row in self.rows for tensor in row]
        self.step = 0


def slopes(loss: Tensor, parameters: Sequence[Tensor]) -> Gradients:
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
    return loss.item(), gradients  # in this order, so that a GPU is not waited for halfway


def train(
    state: State,
    gradients_at: Callable[[int], Gradients],
    optimiser: Optimiser,
    after_step: Callable[[int], None] = lambda _: None,
) -> None:
    """AdamW, from the state's step. It ends on the last: choosing one would take clean labels."""
    while state.step < optimiser.steps:
        _update(state, gradients_at(state.step), optimiser)
        state.step += 1
        after_step(state.step)


def minimise(
    loss_at: Callable[[int], Tensor],
    parameters: Sequence[Tensor],
    optimiser: Optimiser,
    after_step: Callable[[int], None] = lambda _: None,
) -> None:
    """`train` from the start, with one pass for each step."""
    train(State(parameters), lambda step: slopes(loss_at(step), parameters), optimiser, after_step)


def _update(state: State, found: Gradients, optimiser: Optimiser) -> None:
    loss, gradients = found
    if not math.isfinite(loss):
        raise DivergedError(f"Training diverged at step {state.step}; lower the learning rate")
    pairs = zip(state.rows, gradients, strict=True)
    used = [(*row, gradient.contiguous()) for row, gradient in pairs if gradient is not None]
    adam = partial(_adam, optimiser, optimiser.rate((state.step + 0.5) / optimiser.steps))
    if optimiser.workers == 1:
        return adam(used)
    list(thread_map(adam, ([row] for row in used), optimiser.workers))


@torch.no_grad()
def _adam(optimiser: Optimiser, rate: float, rows: Sequence[Sequence[Tensor]]) -> None:
    weights, means, squares, counts, gradients = map(list, zip(*rows, strict=True))
    # The functional form, because making a torch optimiser imports the compiler for two seconds.
    adamw(
        weights, gradients, means, squares, [], counts,
        fused=True, amsgrad=False, maximize=False, eps=1e-8, lr=rate,
        beta1=0.9, beta2=optimiser.second_moment, weight_decay=optimiser.weight_decay,
    )  # fmt: skip
