"""Few distinct shapes on a GPU: cuDNN and Apple's driver keep a plan for each one."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

PLANNED_ON = ("mps",)  # where even a matrix product has a plan


def rounded(size: int) -> int:
    """Up to one of four sizes in each doubling."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step


def spread(x: Tensor, places: Tensor, size: int) -> Tensor:
    """So many rows, which are nought but for those of `x` at these places."""
    return x.new_zeros(size, *x.shape[1:]).index_copy(0, places, x)


def on_device(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """On CUDA, without waiting for the work that is queued there."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
