"""The encoder's operations in torch: for GPUs, and for processors that the kernels do not suit."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.encoders.backend import Layer, Weights
from earling.encoders.torch_attention import attend
from earling.encoders.torch_padding import PLANNED_ON, on_device, rounded, spread


def has_bfloat16(device: str) -> bool:
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class TorchBackend:
    """Products are in `precision`. Normalisation and the residual stream stay in float32."""

    workers = 1  # torch spreads each operation over the device itself
    convolution_frames = 750

    def __init__(self, device: str, precision: str = "float32") -> None:
        self.device, self.precision = torch.device(device), precision
        self.batch_frames = 16_000 if device == "cuda" else 4000
        self.dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32

    def array(self, values: Weights) -> Tensor:
        return torch.tensor(values, device=self.device)

    def operand(self, values: Weights) -> Tensor:
        """A product's weight or bias."""
        return self.array(values).to(self.dtype)

    def to_numpy(self, x: Tensor) -> NDArray[np.floating]:
        return x.half().cpu().numpy()

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts))

    def dense(self, weight: Weights, bias: Weights) -> Layer:
        parameters = self.operand(weight), self.operand(bias)

        def apply(x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
            y = _activated(_linear(x, *(own.to(self.dtype) for own in parameters)), gelu)
            return y if residual is None else y + residual

        return apply

    def convolution(
        self, weight: Weights, bias: Weights, stride: int, padding: int = 0, groups: int = 1
    ) -> Layer:
        if groups > 1:
            return partial(
                convolve, self.operand(weight), self.operand(bias), stride, padding, groups
            )
        # As a matrix product, for which cuDNN need not make a plan at each length.
        matrix, channels = weight.transpose(0, 2, 1).reshape(len(weight), -1), weight.shape[1]
        # A waveform's quiet bands would be lost in bfloat16.
        parameters = list(map(self.operand if channels > 1 else self.array, (matrix, bias)))

        def apply(x: Tensor, gelu: bool = False) -> Tensor:
            x = functional.pad(x, (0, 0, padding, padding)) if padding else x
            windows = (
                x.to(parameters[0].dtype).flatten().unfold(0, matrix.shape[1], stride * channels)
            )
            return _activated(_linear(windows.contiguous(), *parameters), gelu)

        return apply

    def norm(self, gain: Weights, bias: Weights, epsilon: float) -> Layer:
        parameters = self.array(gain), self.array(bias)

        def apply(x: Tensor, gelu: bool = False) -> Tensor:
            normed = functional.layer_norm(x.float(), x.shape[-1:], *parameters, epsilon)
            return _activated(normed, gelu)

        return apply

    def attend(self, projected: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
        return attend(projected, lengths, heads)

    def by_utterance(
        self, layer: Callable[[Tensor], Tensor], x: Tensor, lengths: Sequence[int], reach: int
    ) -> Tensor:
        """All in one call, with `reach` frames of nought after each."""
        shifts = reach * np.repeat(np.arange(len(lengths)), lengths)
        places = on_device(np.arange(len(x)) + shifts, x.device)
        size = len(x) + int(shifts[-1])
        size = size if x.device.type == "cpu" else rounded(size)
        return layer(spread(x, places, size)).index_select(0, places).float()


def convolve(
    weight: Tensor,
    bias: Tensor,
    stride: int,
    padding: int,
    groups: int,
    x: Tensor,
    gelu: bool = False,
) -> Tensor:
    y = functional.conv1d(x.to(weight.dtype).T, weight, bias, stride, padding, groups=groups)
    return _activated(y, gelu).T


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if x.device.type in PLANNED_ON and x.ndim == 2:
        padded = functional.pad(x, (0, 0, 0, rounded(len(x)) - len(x)))
        return functional.linear(padded.to(weight.dtype), weight, bias)[: len(x)]
    return functional.linear(x.to(weight.dtype), weight, bias)


def _activated(x: Tensor, gelu: bool) -> Tensor:
    return functional.gelu(x) if gelu else x
