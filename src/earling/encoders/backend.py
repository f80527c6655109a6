"""The few operations that an encoder is made of."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = Any  # frames by channels: NumPy's or torch's, as the backend has them
Weights = NDArray[np.float32]
Layer = Callable[..., Array]


class Backend(Protocol):
    precision: str
    workers: int  # batches at a time
    batch_frames: int
    convolution_frames: int  # made from the waveform at a time

    def array(self, values: Weights) -> Array: ...

    def to_numpy(self, x: Array) -> NDArray[np.floating]: ...

    def concatenate(self, parts: Sequence[Array]) -> Array: ...

    def dense(self, weight: Weights, bias: Weights) -> Layer:
        """`layer(x, gelu=False, residual=None)`."""

    def convolution(
        self, weight: Weights, bias: Weights, stride: int, padding: int = 0, groups: int = 1
    ) -> Layer:
        """`layer(x, gelu=False)`. The weight is laid out as torch's `Conv1d` has it."""

    def norm(self, gain: Weights, bias: Weights, epsilon: float) -> Layer:
        """`layer(x, gelu=False)`: layer normalisation."""

    def attend(self, projected: Array, lengths: Sequence[int], heads: int) -> Array:
        """Self-attention within each of the utterances that are packed end to end."""

    def by_utterance(self, layer: Layer, x: Array, lengths: Sequence[int], reach: int) -> Array:
        """A layer that reads `reach` frames on each side, within each utterance."""
