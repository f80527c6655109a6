"""Self-attention over one utterance."""

import numpy as np

from earling.encoders.kernels.activations import Floats, exponentiate
from earling.encoders.kernels.multiply import PANEL, TILE_ROWS, aligned, multiply
from earling.encoders.kernels.vectors import kernel

QUERIES = 8 * TILE_ROWS  # at a time, so that their scores stay in the cache


@kernel
def attend(projected: Floats, heads: int, out: Floats) -> None:
    """`projected` has each frame's queries, keys and values side by side."""
    count, width = out.shape
    size = width // heads
    padded_count, padded_size = -(-count // PANEL) * PANEL, -(-size // PANEL) * PANEL
    keys = aligned(padded_count * size).reshape(-1, size, PANEL)
    values = aligned(padded_size * count).reshape(-1, count, PANEL)
    keys[-1], values[-1] = 0, 0
    scores = aligned(QUERIES * padded_count).reshape(QUERIES, padded_count)
    mixed = aligned(QUERIES * padded_size).reshape(QUERIES, padded_size)
    temper, shares = np.full(QUERIES, size**-0.5, np.float32), np.empty(QUERIES, np.float32)
    mask, no_bias = np.zeros(padded_count, np.float32), np.zeros(padded_size, np.float32)
    mask[count:] = -1e30
    flat, flat_scores = projected.reshape(-1), scores.reshape(-1)
    for head in range(0, width, size):
        _gather(projected, width + head, 2 * width + head, keys, values)
        for first in range(0, count, QUERIES):
            n = min(QUERIES, count - first)
            _product(flat[first * 3 * width + head :], 3 * width, temper, keys, mask, scores[:n])
            for row in range(n):
                shares[row] = 1 / exponentiate(flat_scores, row * padded_count, padded_count)
            _product(flat_scores, padded_count, shares, values, no_bias, mixed[:n])
            for row in range(n):
                _copy(mixed[row], out[first + row, head : head + size])


@kernel
def _product(
    rows: Floats, stride: int, row_scales: Floats, panels: Floats, bias: Floats, out: Floats
) -> None:
    zeros, ones = np.zeros_like(bias), np.ones_like(bias)
    multiply(rows, stride, row_scales, panels, zeros, ones, bias, np.bool_(False), out[:0], out)


@kernel
def _gather(projected: Floats, key_at: int, value_at: int, keys: Floats, values: Floats) -> None:
    """One head's keys and values, as the panels that `multiply` reads."""
    size = keys.shape[1]
    for frame in range(len(projected)):
        key, panel, lane = projected[frame, key_at:], keys[frame // PANEL], frame % PANEL
        for channel in range(size):
            panel[channel, lane] = key[channel]
        for first in range(0, size, PANEL):
            target = values[first // PANEL, frame, : min(PANEL, size - first)]
            _copy(projected[frame, value_at + first :], target)


@kernel
def _copy(source: Floats, target: Floats) -> None:
    # numba's slice assignment is several times slower.
    for at in range(len(target)):
        target[at] = source[at]
