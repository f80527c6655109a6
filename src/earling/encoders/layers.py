"""A checkpoint's named weights as a backend's layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from earling.encoders.backend import Array, Backend, Layer, Weights
from earling.encoders.checkpoint import Checkpoint


@dataclass(frozen=True)
class LayerLoader:
    checkpoint: Checkpoint
    backend: Backend
    epsilon: float  # of layer normalisation

    def pair(self, name: str, *shape: int) -> tuple[Weights, Weights]:
        """The weight and the bias."""
        read = self.checkpoint.weight
        return read(f"{name}.weight", *shape), read(f"{name}.bias", shape[0])

    def dense(self, name: str, outputs: int, inputs: int) -> Layer:
        return self.backend.dense(*self.pair(name, outputs, inputs))

    def stacked_dense(self, names: Sequence[str], outputs: int, inputs: int) -> Layer:
        """Several dense layers on the same input, with their outputs side by side."""
        pairs = [self.pair(name, outputs, inputs) for name in names]
        return self.backend.dense(*map(np.concatenate, zip(*pairs, strict=True)))

    def array(self, name: str, *shape: int) -> Array:
        return self.backend.array(self.checkpoint.weight(name, *shape))

    def norm(self, name: str, width: int) -> Layer:
        return self.backend.norm(*self.pair(name, width), self.epsilon)

    def normed_convolution(
        self, name: str, width: int, groups: int, kernel: int
    ) -> Callable[[], Layer]:
        """Its weight is stored as a direction and a length, which each batch joins once."""
        shapes = normed_shapes(name, width, groups, kernel).items()
        direction, length, bias = (self.checkpoint.weight(own, *shape) for own, shape in shapes)
        weight = direction * (length / np.sqrt(np.square(direction).sum(axis=(0, 1))))
        layer = self.backend.convolution(weight, bias, 1, kernel // 2, groups)
        return lambda: layer


def normed_shapes(name: str, width: int, groups: int, kernel: int) -> dict[str, tuple[int, ...]]:
    return {
        f"{name}.weight_v": (width, width // groups, kernel),
        f"{name}.weight_g": (1, 1, kernel),
        f"{name}.bias": (width,),
    }
