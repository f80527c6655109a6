"""Self-attention over one utterance, in int16 or in floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earling.encoders.kernels.activations import LANES, Floats, exponentiate
from earling.encoders.kernels.dense import into_panels
from earling.encoders.kernels.multiply import PANEL, TILE_ROWS, aligned, multiply
from earling.encoders.kernels.quantise import INT16_LENGTH, TINY, to_int16
from earling.encoders.kernels.vectors import (
    filled,
    interleaved,
    kernel,
    load,
    square_root,
    store,
)

QUERIES = 4 * TILE_ROWS  # at a time, so that their scores stay in the cache


@kernel
def attend(
    projected: Floats, size: int, temper: float, number: Any, word: Any, out: Floats
) -> None:
    """`projected` has each frame's queries, keys and values side by side, in heads of `size`.

    That is a multiple of `QUARTER`. `number` and `word` are the types of factors and of sums.
    """
    count, width = out.shape
    flat, padded = projected.reshape(-1), -(-count // PANEL) * PANEL
    queries, query_scales = _zeros(count, size, number), np.empty(count, np.float32)
    keys, key_scales = _zeros(padded, size, number), np.zeros(padded, np.float32)
    weights, shares = _zeros(QUERIES, padded, number), np.empty(QUERIES, np.float32)
    scores, value_scales = _zeros(QUERIES, padded, np.float32), aligned(size)
    key_words, weight_words = size * keys.itemsize // 4, padded * keys.itemsize // 4
    value_words = -(-count * keys.itemsize // 4)
    key_panels = _zeros(key_words, padded, np.int32).reshape(-1, key_words, PANEL)
    value_panels = _zeros(value_words, size, word).reshape(-1, value_words, PANEL)
    mask, no_bias = np.zeros(padded, np.float32), np.zeros(size, np.float32)
    mask[count:] = -1e30
    start, nothing, plain = np.zeros(padded * size, word), out[:0], np.bool_(False)
    by_key = key_panels.view(word), start, key_scales, mask, plain, nothing
    by_value = value_panels, start, value_scales, no_bias, plain, nothing
    for head in range(0, width, size):
        to_int16(flat[head:], 3 * width, queries, query_scales)
        to_int16(flat[width + head :], 3 * width, keys[:count], key_scales)
        key_scales *= np.float32(temper)
        into_panels(keys.view(np.int32), key_panels)
        _pack_values(
            flat[2 * width + head :], 3 * width, count, value_panels.view(number), value_scales
        )
        for first in range(0, count, QUERIES):
            n = min(QUERIES, count - first)
            rows = queries[first:].reshape(-1)
            multiply(rows, key_words, query_scales[first:], *by_key, scores[:n], np.intp(0))
            _softmax(scores[:n], count, weights, shares)
            multiply(
                weights.reshape(-1), weight_words, shares, *by_value, out[first : first + n], head
            )


@kernel
def _zeros(rows: int, columns: int, dtype: Any) -> NDArray[Any]:
    flat = aligned(rows * columns).view(dtype)[: rows * columns]
    flat[:] = 0
    return flat.reshape(rows, columns)


@kernel
def _pack_values(
    flat: Floats, stride: int, count: int, panels: NDArray[Any], scales: Floats
) -> None:
    """Each channel gets the length that `to_int16` gives a row."""
    for number in range(len(panels)):
        panel, column, squares = panels[number], number * PANEL, filled(TINY, PANEL)
        for frame in range(count):
            x = load(flat, frame * stride + column, PANEL)
            squares = squares + x * x
        store(scales, column, square_root(squares) / INT16_LENGTH)
        gain = 1 / load(scales, column, PANEL)
        for frame in range(0, count, 4 // panels.itemsize):
            x = load(flat, frame * stride + column, PANEL) * gain
            if panels.itemsize == 4:
                store(panel, frame * PANEL, x)
            else:  # a last frame without a partner is repeated, and the repeat gets no weight
                y = load(flat, min(frame + 1, count - 1) * stride + column, PANEL) * gain
                store(panel, frame * PANEL, interleaved(x, y))


@kernel
def _softmax(scores: Floats, count: int, weights: NDArray[Any], scales: Floats) -> None:
    rows, stride = scores.shape
    used = -(-count // LANES) * LANES
    for row in range(rows):
        scales[row] = exponentiate(scores, row * stride, used)
    for row in range(rows):
        # No numerator is above one, so their length is at most the root of their sum.
        gain = np.float32(INT16_LENGTH) / np.sqrt(scales[row])
        scales[row] = np.float32(1) / (gain * scales[row])
        for at in range(row * stride, row * stride + used, LANES):
            store(weights, at, load(scores, at, LANES) * gain)
