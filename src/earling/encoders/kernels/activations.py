"""GELU, softmax and layer normalisation, on vectors."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from earling.encoders.kernels.vectors import (
    filled,
    inlined,
    kernel,
    lane_sum,
    larger,
    largest_lane,
    load,
    magnitude,
    smaller,
    store,
)

Floats = NDArray[np.float32]
LANES = 16
STEEPNESS_ONE = 16_384  # GELU's derivative lies between -0.13 and 1.13


@inlined
def _eighth_power(x: Any) -> Any:
    x = x * x
    x = x * x
    return x * x


@inlined
def _tail(x: Any) -> Any:
    """The size of x, and the normal distribution's share above that, to about 3e-6.

    Here and in `_decay`, a minimax polynomial for a root of the function needs no division.
    """
    s = smaller(magnitude(x), 5.5)  # beyond it the tail is nil, and denormals are slow
    root = -0.0010391918 + s * (0.0019085069 - s * 0.00018620476)
    return s, _eighth_power(0.91700404 + s * (-0.091476276 + s * (-0.031780489 + s * root)))


@inlined
def gelu(x: Any) -> Any:
    size, tail = _tail(x)
    return larger(0.0, x) - size * tail


@inlined
def _decay(x: Any) -> Any:
    """exp(-x) for x >= 0, to about 1e-6."""
    t = smaller(x, 24.0)
    root = 1.0 + t * (-0.062499566 + t * (0.0019521693 + t * (-4.0127516e-5 + t * 5.1955858e-7)))
    return _eighth_power(root * root)


@inlined
def exponentiate(scores: Floats, start: int, count: int) -> float:
    """Softmax's numerators, in place. Returns their sum. `count` is a multiple of `LANES`."""
    top = load(scores, start, LANES)
    for at in range(start, start + count, LANES):
        top = larger(top, load(scores, at, LANES))
    peak = largest_lane(top)
    total = filled(0.0, LANES)
    for at in range(start, start + count, LANES):
        weight = _decay(peak - load(scores, at, LANES))
        store(scores, at, weight)
        total = total + weight
    return lane_sum(total)


@kernel
def gelu_in_place(flat: Floats) -> None:
    """The length is a multiple of `LANES`."""
    for at in range(0, len(flat), LANES):
        store(flat, at, gelu(load(flat, at, LANES)))


@kernel
def gelu_and_steepness(x: Floats, steepness: NDArray[np.int16]) -> None:
    """GELU in place, and its derivative for `through_gelu`. The size is a multiple of `LANES`."""
    for at in range(0, x.size, LANES):
        value = load(x, at, LANES)
        size, tail = _tail(value)
        above_half = 0.5 - tail + size * 0.39894228 * _decay(0.5 * size * size)
        sign = smaller(larger(value * 1e30, -1.0), 1.0)
        store(steepness, at, (0.5 + sign * above_half) * STEEPNESS_ONE)
        store(x, at, gelu(value))


@kernel
def through_gelu(slope: Floats, steepness: NDArray[np.int16]) -> Floats:
    out = np.empty_like(slope)
    for at in range(0, slope.size, LANES):
        store(out, at, load(slope, at, LANES) * load(steepness, at, LANES) * (1 / STEEPNESS_ONE))
    return out


@numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def layer_norm(x: Floats, gain: Floats, bias: Floats, epsilon: float, out: Floats) -> None:
    width = x.shape[1]
    for row in range(len(x)):
        mean = np.float32(0)
        for column in range(width):
            mean += x[row, column]
        mean /= np.float32(width)
        squares = np.float32(0)
        for column in range(width):
            squares += (x[row, column] - mean) * (x[row, column] - mean)
        scale = np.float32(1 / np.sqrt(squares / width + epsilon))
        for column in range(width):
            out[row, column] = (x[row, column] - mean) * scale * gain[column] + bias[column]
