"""Sharing a batch's passes among cores, or among the processes that torchrun starts."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial, reduce

import torch
from torch import Tensor, distributed

from earling.core.parallel import thread_map
from earling.encoders.arithmetic import gpu
from earling.learners.loop import Gradients, slopes

Pass = Callable[[], Tensor]  # its part of the batch's loss
PATIENCE = timedelta(hours=48)  # the others wait while the first process aligns, encodes or scores


@contextmanager
def process_group(device: str | None) -> Iterator[None]:
    """Join the processes that torchrun started. Each takes the GPU of its own number."""
    if on_cuda := device in (None, "cuda") and gpu() == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if on_cuda else "gloo"
    distributed.init_process_group(backend, timeout=PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def wait_for_all() -> None:
    if _among_others():
        distributed.all_reduce(torch.zeros(1))


def leads() -> bool:
    return not _among_others() or distributed.get_rank() == 0


def sharing(parameters: Sequence[Tensor], workers: int) -> "Cores | Processes":
    return Processes(parameters) if _among_others() else Cores(parameters, workers)


def _among_others() -> bool:
    return distributed.is_available() and distributed.is_initialized()


class Cores:
    def __init__(self, parameters: Sequence[Tensor], workers: int) -> None:
        self._parameters, self.lanes, self.workers = parameters, workers, workers

    def slopes(self, passes: Sequence[Pass]) -> Gradients:
        """Summed in the order of the passes, so that the same run gives the same weights."""
        total, sums = 0.0, list[Tensor | None]([None] * len(self._parameters))
        for first in range(0, len(passes), self.lanes):
            wave = passes[first : first + self.lanes]
            losses, gradients = zip(*thread_map(self._of_pass, wave, self.lanes), strict=True)
            columns = zip(sums, *gradients, strict=True)
            total, sums = total + sum(losses), list(thread_map(_summed, columns, self.lanes))
        return total, sums

    def _of_pass(self, loss: Pass) -> Gradients:
        return slopes(loss(), self._parameters)


def _summed(gradients: Sequence[Tensor | None]) -> Tensor | None:
    found = [gradient for gradient in gradients if gradient is not None]
    return reduce(Tensor.add_, found) if found else None


class _Passes(torch.nn.Module):
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        super().__init__()
        self.weights = torch.nn.ParameterList(parameters)

    def forward(self, loss: Pass) -> Tensor:
        return loss()


class Processes:
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters, self.lanes, self.workers = parameters, distributed.get_world_size(), 1
        # Layerdrop and the head-only stage leave weights out of an update.
        self._module = torch.nn.parallel.DistributedDataParallel(
            _Passes(parameters), find_unused_parameters=True
        )

    def slopes(self, passes: Sequence[Pass]) -> Gradients:
        self._module.zero_grad()
        # A process with no pass of its own must still join in the sum.
        own = passes[distributed.get_rank() :: self.lanes] or [partial(_nought, passes[0])]
        total = torch.zeros(1)
        for loss_of in own:
            with nullcontext() if loss_of is own[-1] else self._module.no_sync():
                loss = self._module(loss_of)
                (loss * self.lanes).backward()  # the processes' gradients are averaged
            total += loss.item()
        distributed.all_reduce(total)
        return total.item(), [parameter.grad for parameter in self._parameters]


def _nought(loss: Pass) -> Tensor:
    return 0 * loss()
