"""One utterance's features in a few bits each. Nothing in them depends on any other utterance."""

import numba
import numpy as np
from numpy.typing import NDArray

from earling.core.frames import Floats

Bytes = NDArray[np.uint8]
# By the values in a byte: their levels, and how many standard deviations those span each way.
LEVELS = {1: (256, 16.0), 2: (16, 2.9), 3: (6, 2.4)}
HEADER = 4  # bytes for each channel: its lowest level and its step, in float16


def values_a_byte(layers: int) -> int:
    """Heads average over layers, so the more of them are read, the coarser each can be."""
    return min(layers, max(LEVELS))


def pack(frames: NDArray[np.floating], together: int) -> Bytes:
    """Rows of bytes: a header, and then a row for each frame."""
    levels, reach = LEVELS[together]
    x = np.pad(frames.astype(np.float32), ((0, 0), (0, -frames.shape[1] % together)))
    mean, spread = x.mean(0), reach * x.std(0)
    low, high = np.maximum(x.min(0), mean - spread), np.minimum(x.max(0), mean + spread)
    step = np.maximum((high - low) / levels, 1e-6)
    header = np.array([low + step / 2, step], np.float16)
    codes = _codes(x, *header.astype(np.float32), levels, together)
    return np.concatenate([header.view(np.uint8).reshape(HEADER * together, -1), codes])


def unpack(packed: Bytes, together: int, width: int) -> Floats:
    header, codes = np.split(packed, [HEADER * together])
    lowest, step = header.reshape(2, -1).view(np.float16).astype(np.float32)
    return np.asarray(_values(codes, lowest, step, LEVELS[together][0])[:, :width])


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _codes(x: Floats, lowest: Floats, step: Floats, levels: int, together: int) -> Bytes:
    """A byte's digits belong to channels that lie a row's length apart."""
    size, top = x.shape[1] // together, np.float32(levels - 1)
    codes = np.zeros((len(x), size), np.uint8)
    for frame in range(len(x)):
        for digit in range(together):
            own, low, gap = x[frame, digit * size :], lowest[digit * size :], step[digit * size :]
            row, weight = codes[frame], np.int32(levels**digit)
            for at in range(size):
                level = min(max(np.rint((own[at] - low[at]) / gap[at]), np.float32(0)), top)
                row[at] += np.int32(level) * weight
    return codes


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _values(codes: Bytes, lowest: Floats, step: Floats, levels: int) -> Floats:
    size, base = codes.shape[1], np.float32(levels)
    x = np.empty((len(codes), len(step)), np.float32)
    for frame in range(len(codes)):
        rest = codes[frame].astype(np.float32)
        for first in range(0, len(step), size):
            own, low, gap = x[frame, first:], lowest[first:], step[first:]
            for at in range(size):
                higher = np.floor(rest[at] / base)
                own[at], rest[at] = low[at] + gap[at] * (rest[at] - higher * base), higher
    return x
