"""The few operations that an encoder is made of, and the choice of who carries them out."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from earling.core.errors import EarlingError
from earling.encoders import processor

Array = Any  # frames by channels: NumPy's or torch's, as the backend has them
Weights = NDArray[np.float32]
Layer = Callable[..., Array]
Precision = Literal["int7", "int8", "int16", "float32"]


class Backend(Protocol):
    precision: str
    workers: int  # batches at a time
    batch_frames: int
    convolution_frames: int  # made from the waveform at a time

    def array(self, values: Weights) -> Array: ...

    def to_numpy(self, x: Array) -> NDArray[np.float32]: ...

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


def gpu() -> str | None:
    """torch's name for the GPU, if there is one."""
    if version("torch").endswith("+cpu"):  # spares the seconds that importing torch takes
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def integer_precision() -> Precision | None:
    """That of this package's kernels, unless torch is the faster on this machine."""
    return None if gpu() else processor.integer_precision()


def choose_backend(precision: Precision | None = None, needs_torch: bool = False) -> Backend:
    """The fastest on this machine. A named `precision` runs on the processor, whatever it is."""
    from earling.encoders.kernels.backend import CpuBackend

    if precision not in (None, *get_args(Precision)):
        raise EarlingError(f"precision is one of {get_args(Precision)}, not {precision!r}")
    if needs_torch and precision not in (None, "float32"):
        raise EarlingError(f"This encoder runs in float32 only; leave out precision {precision}")
    if not needs_torch and (chosen := precision or integer_precision()):
        return CpuBackend(chosen)
    from earling.encoders.torch_backend import TorchBackend

    return TorchBackend("cpu" if precision else gpu() or "cpu")
