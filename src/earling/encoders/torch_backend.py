"""The encoder's operations in torch: for GPUs, and for processors other than x86."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.encoders.backend import Layer, Weights
from earling.encoders.torch_attention import attend


class TorchBackend:
    precision = "float32"
    workers = 1  # torch spreads each operation over the device itself
    batch_frames = 4000
    convolution_frames = 750

    def __init__(self, device: str) -> None:
        self.device = torch.device(device)

    def array(self, values: Weights) -> Tensor:
        return torch.tensor(values, device=self.device)

    def to_numpy(self, x: Tensor) -> NDArray[np.float32]:
        return x.cpu().numpy()

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts))

    def dense(self, weight: Weights, bias: Weights) -> Layer:
        parameters = self.array(weight), self.array(bias)

        def apply(x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
            y = _activated(functional.linear(x, *parameters), gelu)
            return y if residual is None else y + residual

        return apply

    def convolution(
        self, weight: Weights, bias: Weights, stride: int, padding: int = 0, groups: int = 1
    ) -> Layer:
        return partial(convolve, self.array(weight), self.array(bias), stride, padding, groups)

    def norm(self, gain: Weights, bias: Weights, epsilon: float) -> Layer:
        parameters = self.array(gain), self.array(bias)

        def apply(x: Tensor, gelu: bool = False) -> Tensor:
            return _activated(functional.layer_norm(x, x.shape[-1:], *parameters, epsilon), gelu)

        return apply

    def attend(self, projected: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
        return attend(projected, lengths, heads)


def convolve(
    weight: Tensor,
    bias: Tensor,
    stride: int,
    padding: int,
    groups: int,
    x: Tensor,
    gelu: bool = False,
) -> Tensor:
    return _activated(functional.conv1d(x.T, weight, bias, stride, padding, groups=groups), gelu).T


def _activated(x: Tensor, gelu: bool) -> Tensor:
    return functional.gelu(x) if gelu else x
