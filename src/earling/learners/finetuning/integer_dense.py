"""A dense layer whose three products, its output and both gradients, run in integers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from earling.encoders.backend import Weights
from earling.encoders.kernels.activations import gelu_and_steepness, through_gelu
from earling.encoders.kernels.dense import Columns, Dense
from earling.encoders.kernels.quantise import BLOCK


def fits(weight: Weights) -> bool:
    return not any(size % BLOCK for size in weight.shape)


class IntegerDense:
    def __init__(self, weight: Tensor, bias: Tensor, precision: str) -> None:
        self._weight, self._bias, self.precision = weight, bias, precision

    def __call__(self, x: Tensor, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        if not torch.is_grad_enabled():
            added = None if residual is None else _array(residual)
            return torch.from_numpy(self.forward(_array(x), gelu, added))
        y: Tensor = _IntegerLinear.apply(x, self._weight, self._bias, self, gelu)
        return y if residual is None else y.add_(residual)

    def refresh(self) -> None:
        self.forward = Dense(_array(self._weight), _array(self._bias), self.precision)
        self.backward = Columns(_array(self._weight), self.precision)


class _IntegerLinear(torch.autograd.Function):
    """What the backward pass needs is kept in integers, to spare memory."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, packed: IntegerDense, gelu: bool
    ) -> Tensor:
        y = packed.forward(_array(x))
        steepness = np.empty(y.shape if gelu else 0, np.int16)
        if gelu:
            gelu_and_steepness(y, steepness)
        context.kept = packed, Columns(_array(x), packed.precision), steepness
        return torch.from_numpy(y)

    @staticmethod
    def backward(
        context: Any, *gradients: Tensor
    ) -> tuple[Tensor | None, Tensor, Tensor, None, None]:
        (packed, inputs, steepness), slope = context.kept, _array(gradients[0].contiguous())
        del context.kept  # or it would last until the whole pass has ended
        if steepness.size:
            slope = through_gelu(slope, steepness)
        of_x = torch.from_numpy(packed.backward(slope)) if context.needs_input_grad[0] else None
        of_bias = torch.from_numpy(slope).sum(0)
        return of_x, torch.from_numpy(inputs.of_columns(slope)), of_bias, None, None


def _array(x: Tensor) -> Weights:
    return x.detach().numpy()
