"""Convolutions as matrix products. With channels last, a window of frames is one contiguous row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earling.encoders.kernels.activations import LANES, Floats
from earling.encoders.kernels.dense import Dense, empty, widened
from earling.encoders.kernels.quantise import BLOCK, rotation_room, row_to_bytes
from earling.encoders.kernels.vectors import kernel, load, store

Convolution = Callable[[Floats, bool], Floats]  # of frames, and whether GELU follows
LONG_TAPS = 16


def convolution(weight: Floats, bias: Floats, stride: int, precision: str) -> Convolution:
    """`weight` is output, tap, input."""
    outputs, taps, inputs = weight.shape
    whole = not outputs % BLOCK and not inputs % BLOCK
    if (taps, stride) == (3, 2) and whole and precision in ("int7", "int8"):
        return _InPairs(weight, bias, precision)
    if taps >= LONG_TAPS and stride == 1 and precision != "float32":
        return _InFours(weight, bias, precision)
    dense = Dense(weight.reshape(outputs, -1), bias, precision)
    return lambda x, gelu: dense.over_windows(x, stride * inputs, gelu)


class _InFours:
    """Four frames from each row, as long windows overlap too much to quantise each of them."""

    def __init__(self, weight: Floats, bias: Floats, precision: str) -> None:
        self._outputs, self._taps, inputs = weight.shape
        depth = -(-(self._taps + 3) * inputs // BLOCK) * BLOCK
        shifted = np.zeros((4, self._outputs, depth), np.float32)
        for frame, own in enumerate(shifted):
            own[:, frame * inputs :][:, : weight[0].size] = weight.reshape(self._outputs, -1)
        self._dense = Dense(shifted.reshape(-1, depth), np.tile(bias, 4), precision)

    def __call__(self, x: Floats, gelu: bool) -> Floats:
        count, stride = len(x) - self._taps + 1, 4 * x.shape[1]
        flat = widened(x.reshape(-1), (count - 1) // 4 * stride + self._dense.depth)
        return self._dense.over_windows(flat, stride, gelu).reshape(-1, self._outputs)[:count]


class _InPairs:
    """Three taps at a stride of two, in five products for two frames, where it would take six.

    With taps a, b, c and frames v, w, x, y, z, the two share `(a + c) x`. The first adds
    `a (v - x) + b w` to it, and the second `c (z - x) + b y`.
    """

    def __init__(self, weight: Floats, bias: Floats, precision: str) -> None:
        a, b, c = weight.transpose(1, 0, 2)
        self._shared = Dense(a + c, bias, precision)
        self._own = [Dense(np.hstack([end, b]), np.zeros_like(bias), precision) for end in (a, c)]

    def __call__(self, x: Floats, gelu: bool) -> Floats:
        count, width, depth = (len(x) - 1) // 2, self._shared.width, self._shared.depth
        x, out = np.ascontiguousarray(x), empty(-(-count // 2), 2 * width)
        for block in self._own[0].blocks(len(out)):
            part, frames = out[block], x[4 * block.start :]
            shared = self._shared.over_windows(frames[2 : 4 * len(part)], 4 * depth)
            rows = (
                empty(2 * len(part), depth // 2).view(self._shared.dtype).reshape(2, len(part), -1)
            )
            scales = np.empty((2, len(part)), np.float32)
            _differences_to_bytes(frames, rows, scales, self._shared.precision == "int7")
            for side, dense in enumerate(self._own):
                dense.add_to(shared, rows[side], scales[side], gelu, part, side * width)
        return out.reshape(-1, width)[:count]


@kernel
def _differences_to_bytes(x: Floats, out: NDArray[Any], scales: Floats, int7: bool) -> None:
    """The rows `v - x, w` and `z - x, y`. Past the last frame, that frame stands in."""
    last, size = len(x) - 1, x.shape[1]
    joined, rotated = np.empty(2 * size, np.float32), rotation_room(2 * size)
    for pair in range(out.shape[1]):
        middle = 4 * pair + 2
        for side in range(2):
            step = 2 * side - 1
            far, near = min(middle + 2 * step, last), min(middle + step, last)
            for at in range(0, size, LANES):
                centre = load(x, middle * size + at, LANES)
                store(joined, at, load(x, far * size + at, LANES) - centre)
                store(joined, size + at, load(x, near * size + at, LANES))
            scales[side, pair] = row_to_bytes(joined, 0, rotated, out[side, pair], int7)
