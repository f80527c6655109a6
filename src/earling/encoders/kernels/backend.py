"""The encoder's operations on NumPy arrays, through this package's kernels."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from earling.core.parallel import core_count
from earling.encoders.kernels.activations import LANES, Floats, gelu_in_place, layer_norm
from earling.encoders.kernels.attention import attend
from earling.encoders.kernels.convolution import convolution
from earling.encoders.kernels.dense import Dense, empty, widened
from earling.encoders.kernels.multiply import aligned
from earling.encoders.kernels.quantise import QUARTER
from earling.encoders.kernels.vectors import HAS


class CpuBackend:
    batch_frames = 500
    convolution_frames = 32  # the first convolution's output for these still fits the cache

    def __init__(self, precision: str) -> None:
        self.precision = precision
        self.workers = core_count()

    def array(self, values: Floats) -> Floats:
        return values

    def to_numpy(self, x: Floats) -> Floats:
        return x

    def concatenate(self, parts: Sequence[Floats]) -> Floats:
        return np.concatenate(parts)

    def dense(self, weight: Floats, bias: Floats) -> Dense:
        return Dense(weight, bias, self.precision)

    def convolution(
        self, weight: Floats, bias: Floats, stride: int, padding: int = 0, groups: int = 1
    ) -> Callable[..., Floats]:
        shares = zip(
            np.split(weight.transpose(0, 2, 1), groups), np.split(bias, groups), strict=True
        )
        parts = [convolution(*share, stride, self.precision) for share in shares]
        channels = weight.shape[1]

        def apply(x: Floats, gelu: bool = False) -> Floats:
            x = np.pad(x, ((padding, padding), (0, 0))) if padding else x
            outputs = [
                part(x[:, at * channels : (at + 1) * channels], gelu)
                for at, part in enumerate(parts)
            ]
            return np.concatenate(outputs, axis=1) if groups > 1 else outputs[0]

        return apply

    def norm(self, gain: Floats, bias: Floats, epsilon: float) -> Callable[..., Floats]:
        def apply(x: Floats, gelu: bool = False) -> Floats:
            flat = aligned(-(-x.size // LANES) * LANES)
            out = flat[: x.size].reshape(x.shape)
            layer_norm(np.ascontiguousarray(x), gain, bias, epsilon, out)
            if gelu:
                gelu_in_place(flat)
            return out

        return apply

    def by_utterance(
        self, layer: Callable[..., Floats], x: Floats, lengths: Sequence[int], reach: int
    ) -> Floats:
        edges = pairwise(accumulate(lengths, initial=0))
        return np.concatenate([layer(x[a:b])[: b - a] for a, b in edges])

    def attend(self, projected: Floats, lengths: Sequence[int], heads: int) -> Floats:
        count, size = len(projected), projected.shape[1] // (3 * heads)
        padded = -(-size // QUARTER) * QUARTER
        projected = widened(projected.reshape(count, -1, size), padded).reshape(count, -1)
        # Bytes are too coarse for it, and only x86 multiplies int16 faster than floats.
        integers = HAS.avx2 and self.precision != "float32"
        types = tuple(map(np.dtype, (np.int16, np.int32) if integers else (np.float32,) * 2))
        out = empty(count, heads * padded)
        for first, stop in pairwise(accumulate(lengths, initial=0)):
            attend(projected[first:stop], padded, size**-0.5, *types, out[first:stop])
        return out.reshape(count, heads, padded)[..., :size].reshape(count, -1)
