"""The matrix product, in bytes, 16 bits or floats, with scale, bias, GELU and residual fused."""

from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from earling.encoders.kernels.activations import Floats, gelu
from earling.encoders.kernels.dots import SHORT_SUMS, dot, plus_halves
from earling.encoders.kernels.vectors import HAS, inlined, kernel, load, prefetch, store

# A tile's sums fill the registers: 24 of AVX-512's or NEON's 32, or 12 of AVX2's 16.
TILE_ROWS = 6
PANEL = 64 if HAS.avx512 else 16
RUN_WORDS = 16  # int7 sums so many in 16 bits, which takes half the multiplications of int16
_NOUGHTS = np.zeros(PANEL, np.int32)


@inlined
def _tile(place: Any, start: Any, first: int, count: int) -> Any:
    """Six rows' sums over some words. `spare` rows follow the first, and the last may repeat."""
    rows, at, stride, spare, panel, ahead, pace = place
    a1, a2 = at + min(1, spare) * stride, at + min(2, spare) * stride
    a3, a4 = at + min(3, spare) * stride, at + min(4, spare) * stride
    a5 = at + min(5, spare) * stride
    s0 = s1 = s2 = s3 = s4 = s5 = start
    for step in range(count):
        word = first + step
        prefetch(panel, ahead + word * pace)
        s0 = dot(s0, rows, at + word, panel, word * PANEL)
        s1 = dot(s1, rows, a1 + word, panel, word * PANEL)
        s2 = dot(s2, rows, a2 + word, panel, word * PANEL)
        s3 = dot(s3, rows, a3 + word, panel, word * PANEL)
        s4 = dot(s4, rows, a4 + word, panel, word * PANEL)
        s5 = dot(s5, rows, a5 + word, panel, word * PANEL)
    return s0, s1, s2, s3, s4, s5


def _sums(place: Any, start: Any, words: int) -> Any:
    return _tile(place, load(start, 0, PANEL), 0, words)


def _sums_in_runs(place: Any, start: Any, words: int) -> Any:
    t0 = t1 = t2 = t3 = t4 = t5 = load(_NOUGHTS, 0, PANEL)
    for run in range(words // RUN_WORDS):
        s = _tile(place, load(start, run * PANEL, PANEL), run * RUN_WORDS, RUN_WORDS)
        t0, t1, t2 = plus_halves(t0, s[0]), plus_halves(t1, s[1]), plus_halves(t2, s[2])
        t3, t4, t5 = plus_halves(t3, s[3]), plus_halves(t4, s[4]), plus_halves(t5, s[5])
    return t0, t1, t2, t3, t4, t5


@overload(_sums, jit_options={"forceinline": True, "error_model": "numpy", "_nrt": False})
def _choose_sums(place: Any, start: Any, words: int) -> Any:
    return _sums_in_runs if place[0].dtype == numba.from_dtype(SHORT_SUMS) else _sums


@kernel
def multiply(
    rows: NDArray[Any],
    stride: int,
    row_scales: Floats,
    panels: NDArray[Any],
    start: NDArray[Any],
    scales: Floats,
    bias: Floats,
    activate: bool,
    residual: Floats,
    out: Floats,
    first_column: int,
) -> None:
    """`out = gelu((start + rows @ weights) * row_scales * scales + bias) + residual`.

    Rows begin `stride` 32-bit words apart in the flat `rows`, and may overlap. `panels` holds the
    weights as words: panel, word, column. `start` is panel, run, column, with one run except in
    int7. The flat `bias` has one row, or one for each. An empty `residual` adds nothing. The
    columns of `out` are filled from `first_column`.
    """
    count, width = out.shape
    bias_stride = len(bias) // count if len(bias) > len(scales) else 0
    # The weights outgrow every cache, so each panel's tiles share the fetching of the next one.
    pace = min(4 * PANEL * TILE_ROWS // count + 1, 64)
    for number in range(len(panels)):
        panel, column = panels[number], number * PANEL
        origin = start[number * (len(start) // len(panels)) :]
        for first in range(0, count, TILE_ROWS):
            spare = count - 1 - first
            ahead = len(panel) * (4 * PANEL + first // TILE_ROWS * pace)
            place = rows, first * stride, stride, spare, panel, ahead, pace
            sums = _sums(place, origin, len(panel))
            for offset in range(TILE_ROWS):
                row = first + min(offset, spare)
                scale = load(scales, column, PANEL) * row_scales[row]
                value = sums[offset] * scale + load(bias, row * bias_stride + column, PANEL)
                if activate:
                    value = gelu(value)
                if len(residual):
                    value = value + load(residual, row * width + column, PANEL)
                store(out, row * width + first_column + column, value)


@kernel
def aligned(size: int) -> Floats:
    """Empty floats that start on a cache line. A vector across two lines takes two loads."""
    spare = np.empty(size + 16, np.float32)
    skip = -(np.intp(spare.ctypes.data) // 4) % 16
    return spare[skip : skip + size]
