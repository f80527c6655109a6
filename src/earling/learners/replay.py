"""A small network's step as one CUDA graph. Launched one by one, its kernels idle the GPU."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from earling.learners.loop import Gradients


class Replay:
    """`loss_of` must do the same operations at every call, and wait for none of their results."""

    def __init__(
        self, loss_of: Callable[..., Tensor], parameters: Sequence[Tensor], *example: Tensor
    ) -> None:
        self._inputs = [own.to(parameters[0].device) for own in example]
        self._graph, stream = torch.cuda.CUDAGraph(), _stream(parameters[0].device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # libraries set themselves up at their first call
            torch.autograd.grad(loss_of(*self._inputs), parameters)
        with torch.cuda.graph(self._graph, stream=stream):
            loss = loss_of(*self._inputs)
            self._gradients = torch.autograd.grad(loss, parameters)
        self._loss = loss.detach()

    def __call__(self, *inputs: Tensor) -> Gradients:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given, non_blocking=True)
        self._graph.replay()
        return self._loss.item(), self._gradients


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)
