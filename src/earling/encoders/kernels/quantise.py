"""Rows of floats as integers, each with its own scale: no row's result depends on another's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earling.encoders.kernels.activations import LANES, Floats
from earling.encoders.kernels.dots import BYTE_ZERO
from earling.encoders.kernels.multiply import RUN_WORDS, aligned
from earling.encoders.kernels.vectors import (
    filled,
    inlined,
    interleaved,
    kernel,
    lane_sum,
    larger,
    largest_lane,
    load,
    prefetch,
    smaller,
    square_root,
    store,
)

BLOCK = 16 * LANES  # a row's length is a multiple of this
QUARTER = BLOCK // 4
# By Cauchy-Schwarz, rows of this length have no dot product beyond int32, or entry beyond int16.
INT16_LENGTH = 32_000.0
# The same for int7, whose sums are int16: 32 numbers of this length, once rounded, stay under 181.
INT7_LENGTH = 178.0
RUN = 4 * RUN_WORDS
TINY = 1e-30
_EVEN = np.tile(np.array([1, 0], np.float32), LANES // 2)
_LOW_HALF = np.tile(np.array([1, 1, 0, 0], np.float32), LANES // 4)  # of each word


@inlined
def _mix(a: Any, b: Any, c: Any, d: Any) -> Any:
    return (a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)


@inlined
def _mix_from(x: Floats, at: int) -> Any:
    a, b = load(x, at, LANES), load(x, at + LANES, LANES)
    return _mix(a, b, load(x, at + 2 * LANES, LANES), load(x, at + 3 * LANES, LANES))


@inlined
def _put(out: Floats, at: int, four: Any) -> Any:
    a, b, c, d = four
    store(out, at, a)
    store(out, at + LANES, b)
    store(out, at + 2 * LANES, c)
    store(out, at + 3 * LANES, d)
    high, low = larger(larger(a, b), larger(c, d)), smaller(smaller(a, b), smaller(c, d))
    return larger(high, 0.0 - low)


@inlined
def _rotate(x: Floats, start: int, out: Floats) -> Any:
    """Four times a 16-point Hadamard rotation of the row. Returns each lane's largest size."""
    top = filled(TINY, LANES)
    for at in range(0, len(out), BLOCK):
        a, b = _mix_from(x, start + at), _mix_from(x, start + at + QUARTER)
        c, d = _mix_from(x, start + at + 2 * QUARTER), _mix_from(x, start + at + 3 * QUARTER)
        top = larger(top, _put(out, at, _mix(a[0], b[0], c[0], d[0])))
        top = larger(top, _put(out, at + QUARTER, _mix(a[1], b[1], c[1], d[1])))
        top = larger(top, _put(out, at + 2 * QUARTER, _mix(a[2], b[2], c[2], d[2])))
        top = larger(top, _put(out, at + 3 * QUARTER, _mix(a[3], b[3], c[3], d[3])))
    return top


@inlined
def _int7_top(rotated: Floats, depth: int) -> np.float32:
    """The size that may become 127, for no pair of products to saturate and no run to overflow."""
    pairs, longest = filled(0.0, LANES), np.float32(0)
    for run in range(0, depth, RUN):
        squares = filled(0.0, LANES)
        for at in range(run, run + RUN, LANES):
            x = load(rotated, at, LANES)
            pair = x + load(rotated, at + 1, LANES)
            pairs, squares = larger(pairs, pair * pair), squares + x * x
        low = lane_sum(squares * load(_LOW_HALF, 0, LANES))
        longest = max(longest, low, lane_sum(squares) - low)
    widest = largest_lane(pairs * load(_EVEN, 0, LANES))
    return np.float32(np.sqrt(max(widest, longest * (127 / INT7_LENGTH) ** 2)))


@inlined
def row_to_bytes(x: Floats, start: int, rotated: Floats, out: NDArray[Any], int7: bool) -> float:
    """Rotate a row, round it to 8 bits around `BYTE_ZERO`, and return its scale.

    Weights and activations get the same rotation, which leaves their products as they were and
    spreads the few huge channels that would otherwise take the whole range.
    """
    top = largest_lane(_rotate(x, start, rotated))
    if int7:
        top = max(top, _int7_top(rotated, len(out)))
    gain = np.float32(127) / top
    for at in range(0, len(out), LANES):
        store(out, at, load(rotated, at, LANES) * gain + BYTE_ZERO)
    return top / (4 * 127)


@kernel
def rotation_room(depth: int) -> Floats:
    room = aligned(depth + 1)
    room[depth] = 0  # `_int7_top` reads one further
    return room[:depth]


@kernel
def to_bytes(flat: Floats, stride: int, out: NDArray[Any], scales: Floats, int7: bool) -> None:
    rotated = rotation_room(out.shape[1])
    for row in range(len(out)):
        scales[row] = row_to_bytes(flat, row * stride, rotated, out[row], int7)


@kernel
def to_int16(flat: Floats, stride: int, out: NDArray[np.int16], scales: Floats) -> None:
    count, depth = out.shape
    for row in range(count):
        squares = filled(TINY, QUARTER)
        for at in range(row * stride, row * stride + depth, QUARTER):
            x = load(flat, at, QUARTER)
            squares = squares + x * x
        scales[row] = np.sqrt(lane_sum(squares)) / INT16_LENGTH
        gain = np.float32(1) / scales[row]
        for at in range(0, depth, LANES):
            store(out, row * depth + at, load(flat, row * stride + at, LANES) * gain)


@inlined
def _place(row: int) -> int:
    """Where a strip holds a row, so that `_rotate` mixes columns as it mixes rows."""
    within = row % BLOCK
    return (row - within + within % LANES * LANES + within // LANES) * LANES


@inlined
def _gather_strip(matrix: Floats, column: int, strip: Floats) -> None:
    count, width = matrix.shape
    for row in range(count):
        prefetch(matrix, 4 * (row * width + column + 2 * LANES))
        store(strip, _place(row), load(matrix, row * width + column, LANES))


@inlined
def _in_turn(strip: Floats, first: int, second: int, gain: Any) -> Any:
    a, b = load(strip, _place(first), LANES), load(strip, _place(second), LANES)
    return interleaved(a * gain, b * gain)


@inlined
def _int7_tops(strip: Floats) -> Any:
    """`_int7_top` of each column."""
    squared = filled(0.0, LANES)
    for run in range(0, len(strip) // LANES, RUN):
        for half in (0, 2):
            squares = filled(0.0, LANES)
            for row in range(run + half, run + RUN, 4):
                a, b = load(strip, _place(row), LANES), load(strip, _place(row + 1), LANES)
                squared, squares = larger(squared, (a + b) * (a + b)), squares + a * a + b * b
            squared = larger(squared, squares * (127 / INT7_LENGTH) ** 2)
    return square_root(squared)


@kernel
def columns_to_bytes(matrix: Floats, out: NDArray[Any], scales: Floats, int7: bool) -> None:
    """`to_bytes` of the transpose, without making it. `out` is word, column, byte."""
    words, width, _ = out.shape
    strip, rotated = np.zeros(4 * words * LANES, np.float32), aligned(4 * words * LANES)
    for column in range(0, width, LANES):
        _gather_strip(matrix, column, strip)
        top = _rotate(strip, 0, rotated)
        if int7:
            top = larger(top, _int7_tops(rotated))
        store(scales, column, top / (4 * 127))
        gain = 127 / top
        for word in range(words):
            even = _in_turn(rotated, 4 * word, 4 * word + 2, gain)
            odd = _in_turn(rotated, 4 * word + 1, 4 * word + 3, gain)
            store(out, 4 * (word * width + column), interleaved(even, odd) + BYTE_ZERO)


@kernel
def columns_to_int16(matrix: Floats, out: NDArray[np.int16], scales: Floats) -> None:
    words, width, _ = out.shape
    strip = np.zeros(2 * words * LANES, np.float32)
    for column in range(0, width, LANES):
        _gather_strip(matrix, column, strip)
        squares = filled(TINY, LANES)
        for at in range(0, len(strip), LANES):
            x = load(strip, at, LANES)
            squares = squares + x * x
        store(scales, column, square_root(squares) / INT16_LENGTH)
        gain = 1 / load(scales, column, LANES)
        for word in range(words):
            store(out, 2 * (word * width + column), _in_turn(strip, 2 * word, 2 * word + 1, gain))
