"""The encoder's operations with weights that learn. On x86, the three products of each dense
layer (its output, and both gradients) run in integers, while the weights stay in float32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earling.core.parallel import thread_map
from earling.encoders.backend import Layer, Precision, Weights, gpu, integer_precision
from earling.encoders.kernels.activations import gelu_and_steepness, through_gelu
from earling.encoders.kernels.dense import Columns, Dense
from earling.encoders.kernels.quantise import BLOCK
from earling.encoders.layers import LayerLoader, normed_shapes
from earling.encoders.torch_backend import TorchBackend, convolve


class TrainingBackend(TorchBackend):
    def __init__(self, precision: Precision | None) -> None:
        """A named `precision` runs on the processor."""
        super().__init__("cpu" if precision else gpu() or "cpu")
        halved = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        self.precision = precision or integer_precision() or ("bfloat16" if halved else "float32")
        self.parameters: list[Tensor] = []
        self._packed: list[_Packed] = []

    def array(self, values: Weights) -> Tensor:
        self.parameters.append(torch.nn.Parameter(super().array(values)))
        return self.parameters[-1]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16")

    def repack(self) -> None:
        """Call it whenever the weights have changed."""
        list(thread_map(_Packed.refresh, self._packed))

    def dense(self, weight: Weights, bias: Weights) -> Layer:
        if not self.precision.startswith("int") or any(size % BLOCK for size in weight.shape):
            return super().dense(weight, bias)
        self._packed.append(packed := _Packed(self.array(weight), self.array(bias), self.precision))
        return packed


@dataclass(frozen=True)
class TrainableLayerLoader(LayerLoader):
    """It keeps each parameter under the checkpoint's name for it, so that it can be saved."""

    backend: TrainingBackend
    named: dict[str, Tensor] = field(default_factory=dict)

    def dense(self, name: str, outputs: int, inputs: int) -> Layer:
        return self.stacked_dense([name], outputs, inputs)

    def stacked_dense(self, names: Sequence[str], outputs: int, inputs: int) -> Layer:
        return self._naming(super().stacked_dense(names, outputs, inputs), names)

    def norm(self, name: str, width: int) -> Layer:
        return self._naming(super().norm(name, width), [name])

    def array(self, name: str, *shape: int) -> Tensor:
        return self.named.setdefault(name, super().array(name, *shape))

    def _naming(self, layer: Layer, names: Sequence[str]) -> Layer:
        for kind, parameter in zip(("weight", "bias"), self.backend.parameters[-2:], strict=True):
            views = zip(names, parameter.detach().chunk(len(names)), strict=True)
            self.named.update({f"{name}.{kind}": view for name, view in views})
        return layer

    def normed_convolution(
        self, name: str, width: int, groups: int, kernel: int
    ) -> Callable[[], Layer]:
        """Direction and length learn apart, as they did in pretraining."""
        shapes = normed_shapes(name, width, groups, kernel)
        direction, length, bias = (self.array(own, *shape) for own, shape in shapes.items())

        def current() -> Layer:
            weight = direction * (length * direction.square().sum((0, 1)).rsqrt())
            return partial(convolve, weight, bias, 1, kernel // 2, groups)

        return current


class _Packed:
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
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, packed: _Packed, gelu: bool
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
