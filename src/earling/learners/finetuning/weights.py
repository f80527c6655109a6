"""The encoder's operations with weights that learn. These stay in float32, at any precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv1d_weight

from earling.core.parallel import thread_map
from earling.encoders.arithmetic import Route
from earling.encoders.backend import Layer, Weights
from earling.encoders.layers import LayerLoader, normed_shapes
from earling.encoders.torch_backend import TorchBackend
from earling.learners.compute import working_type
from earling.learners.finetuning.halved_attention import HalvedAttention


class TrainingBackend(TorchBackend):
    def __init__(self, route: Route) -> None:
        super().__init__(route.device, route.precision)
        self.parameters: list[Tensor] = []
        self._refreshers: list[Callable[[], None]] = []
        # Beside 8-bit products, bfloat16 loses nothing more.
        self._light = working_type() if route.precision in ("int7", "int8") else self.dtype

    def array(self, values: Weights) -> Tensor:
        self.parameters.append(torch.nn.Parameter(super().array(values)))
        return self.parameters[-1]

    def operand(self, values: Weights) -> Tensor:
        return self.array(values)

    def repack(self) -> None:
        """Call it whenever the weights have changed."""
        list(thread_map(lambda refresh: refresh(), self._refreshers))

    def dense(self, weight: Weights, bias: Weights) -> Layer:
        if self.precision.startswith("int"):
            from earling.learners.finetuning import integer_dense  # imports the kernels

            if integer_dense.fits(weight):
                own = self.array(weight), self.array(bias)
                layer = integer_dense.IntegerDense(*own, self.precision)
                self._refreshers.append(layer.refresh)
                return layer
        return super().dense(weight, bias)

    def attend(self, projected: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
        if projected.is_cpu and self._light == torch.bfloat16:
            mixed: Tensor = HalvedAttention.apply(projected, lengths, heads)
            return mixed
        return super().attend(projected, lengths, heads)

    def grouped(self, weight: Tensor, bias: Tensor, groups: int) -> Layer:
        """A convolution that keeps the number of frames."""
        halved = weight.to(self._light), bias.to(self._light)

        def apply(x: Tensor, gelu: bool = False) -> Tensor:
            y: Tensor = _Grouped.apply(x.to(self._light).T[None].contiguous(), *halved, groups)
            return (functional.gelu(y) if gelu else y)[0].T

        return apply


class _Grouped(torch.autograd.Function):
    """The input's gradient is a convolution too, which cuDNN does 20 times faster as one."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, groups: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.groups = groups
        return functional.conv1d(x, weight, bias, 1, weight.shape[2] // 2, groups=groups)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, weight), groups, slope = (
            context.saved_tensors,
            context.groups,
            gradients[0].contiguous(),
        )
        turned = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2)
        size = weight.shape[2]
        of_x = functional.conv1d(slope, turned, None, 1, (size - 1) // 2, groups=groups)
        of_weight = conv1d_weight(x, weight.shape, slope, 1, size // 2, 1, groups)
        return of_x, of_weight, slope.sum((0, 2)), None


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
            return self.backend.grouped(weight, bias, groups)

        return current
