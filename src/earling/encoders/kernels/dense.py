"""A weight matrix, quantised and packed once for many products."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earling.encoders.kernels import quantise
from earling.encoders.kernels.activations import Floats
from earling.encoders.kernels.dots import BYTE_ZERO, SHORT_SUMS
from earling.encoders.kernels.multiply import PANEL, RUN_WORDS, TILE_ROWS, aligned, multiply
from earling.encoders.kernels.vectors import kernel

ROW_BLOCK_BYTES = 400_000  # of rows that meet every weight while they stay in the L2 cache
_TO_BYTES = quantise.to_bytes, quantise.columns_to_bytes
_QUANTISERS: dict[str, tuple[Any, ...]] = {  # of rows, of columns, and into what
    "int7": (*(partial(own, int7=True) for own in _TO_BYTES), SHORT_SUMS),
    "int8": (*(partial(own, int7=False) for own in _TO_BYTES), np.dtype(np.uint8)),
    "int16": (quantise.to_int16, quantise.columns_to_int16, np.dtype(np.int16)),
}
_NOTHING = np.empty((0, 0), np.float32)
Words = NDArray[Any]  # a row of 32-bit words for each row of numbers


def empty(rows: int, columns: int) -> Floats:
    return aligned(rows * columns).reshape(rows, columns)


def widened(matrix: NDArray[Any], width: int) -> NDArray[Any]:
    missing = width - matrix.shape[-1]
    padding = [(0, 0)] * (matrix.ndim - 1) + [(0, missing)]
    return np.pad(matrix, padding) if missing else np.ascontiguousarray(matrix)


class Dense:
    """`x @ weight.T + bias`. A weight whose rows fill no whole blocks stays in floating point."""

    def __init__(self, weight: Floats, bias: Floats, precision: str) -> None:
        self.width, self.depth = weight.shape
        self.precision = "float32" if self.depth % quantise.BLOCK else precision
        self.padded = -(-self.width // PANEL) * PANEL
        flat = widened(weight.reshape(-1), self.padded * self.depth)
        rows, self.scales, _ = self._quantised(flat, self.depth, self.padded)
        self.bias = widened(bias, self.padded)
        self._pack(rows.view(np.int32).reshape(self.padded, -1))

    def __call__(self, x: Floats, gelu: bool = False, residual: Floats | None = None) -> Floats:
        return self.over_windows(x, self.depth, gelu, residual)

    def over_windows(
        self, x: Floats, stride: int, gelu: bool = False, residual: Floats | None = None
    ) -> Floats:
        """The product for rows that begin `stride` numbers apart in `x`, overlapping or not."""
        flat = np.ascontiguousarray(x, np.float32).reshape(-1)
        out = empty((len(flat) - self.depth) // stride + 1, self.padded)
        added = _NOTHING if residual is None else widened(residual, self.padded)
        for block in self.blocks(len(out)):
            part = out[block]
            rows, scales, words = self._quantised(flat[block.start * stride :], stride, len(part))
            multiply(rows, words, scales, *self._weights, gelu, added[block], part, 0)
        return out[:, : self.width]

    def add_to(
        self, base: Floats, rows: NDArray[Any], scales: Floats, gelu: bool, out: Floats, column: int
    ) -> None:
        """The product of rows that are already quantised, with `base` in the place of the bias."""
        weights = *self._weights[:-1], base.reshape(-1)
        words = self.panels.shape[1]
        multiply(rows.reshape(-1), words, scales, *weights, gelu, _NOTHING, out, column)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of quantised rows."""
        return _QUANTISERS[self.precision][2]

    def blocks(self, count: int) -> list[slice]:
        most = min(ROW_BLOCK_BYTES // (4 * self.panels.shape[1]), 4096)
        blocks = -(-count // max(most, TILE_ROWS))
        step = -(-count // (blocks * TILE_ROWS)) * TILE_ROWS
        return [slice(first, first + step) for first in range(0, count, step)]

    def _pack(self, words: Words) -> None:
        panels = aligned(words.size).view(np.int32).reshape(-1, words.shape[1], PANEL)
        int7 = self.precision == "int7"
        start = np.zeros(words.size // RUN_WORDS if int7 else self.padded, np.int32)
        into_panels(words, panels)
        if BYTE_ZERO and self.precision in ("int7", "int8"):
            _make_signed(panels.reshape(len(start) // PANEL, -1, PANEL), start, int7)
        word = np.float32 if self.precision == "float32" else np.int32
        self.panels = panels.view(word)
        self._weights = self.panels, start.view(word), self.scales, self.bias

    def _quantised(self, flat: Floats, stride: int, count: int) -> tuple[NDArray[Any], Floats, int]:
        """Flat rows, their scales, and their stride in 32-bit words."""
        scales = np.ones(count, np.float32)
        if self.precision == "float32":
            return flat, scales, stride
        quantiser, _, dtype = _QUANTISERS[self.precision]
        words = self.depth * dtype.itemsize // 4
        rows = empty(count, words).view(dtype)
        quantiser(flat, stride, rows, scales)
        return rows.reshape(-1), scales, words


class Columns(Dense):
    """`x @ matrix`, as gradients need. In integers only, and its width fills whole blocks."""

    def __init__(self, matrix: Floats, precision: str) -> None:
        self.precision, self.depth = precision, len(matrix)
        self.width = self.padded = matrix.shape[1]
        words, self.scales = self._quantised_columns(matrix)
        self.bias = np.zeros(self.width, np.float32)
        self._pack(words)

    def of_columns(self, x: Floats) -> Floats:
        """`x.T @ matrix`, for any number of rows."""
        words, scales = self._quantised_columns(x)
        rows, out = np.empty(words.shape, np.int32), empty(len(words), self.width)
        into_panels(words.T, rows[None])
        for block in self.blocks(len(out)):
            flat = rows[block].reshape(-1).view(self.dtype)
            multiply(
                flat, len(rows[0]), scales[block], *self._weights, False, _NOTHING, out[block], 0
            )
        return out

    def _quantised_columns(self, matrix: Floats) -> tuple[Words, Floats]:
        _, quantiser, dtype = _QUANTISERS[self.precision]
        count, width = matrix.shape
        words = -(-count // quantise.BLOCK) * quantise.BLOCK * dtype.itemsize // 4
        out, scales = empty(words, width), np.empty(width, np.float32)
        quantiser(np.ascontiguousarray(matrix), out.view(dtype).reshape(words, width, -1), scales)
        return out.view(np.int32).T, scales


@kernel
def into_panels(words: Words, panels: Words) -> None:
    """Each panel becomes the transpose of its share of the rows, sixteen at a time."""
    _, depth, width = panels.shape
    for number in range(len(panels)):
        source, panel = words[number * width :], panels[number]
        for first in range(0, width, 16):
            for word in range(depth):
                for lane in range(np.uintp(first), np.uintp(first + 16)):
                    panel[word, lane] = source[lane, word]


@kernel
def _make_signed(runs: Words, start: NDArray[np.int32], in_halves: bool) -> None:
    """Centre the bytes on nought. `start` takes back what the rows' own offset will add."""
    low, high = np.empty(PANEL, np.int32), np.empty(PANEL, np.int32)
    for number in range(len(runs)):
        low[:], high[:] = 0, 0
        for word in range(runs.shape[1]):
            words = runs[number, word]
            for lane in range(PANEL):
                pairs = (words[lane] & 0x00FF00FF) + ((words[lane] >> 8) & 0x00FF00FF)
                low[lane] -= BYTE_ZERO * ((pairs & 0xFFFF) - 2 * BYTE_ZERO)
                high[lane] -= BYTE_ZERO * ((pairs >> 16) - 2 * BYTE_ZERO)
                words[lane] ^= 0x80808080
        for lane in range(PANEL):
            halves = (high[lane] << 16) | (low[lane] & 0xFFFF)
            start[number * PANEL + lane] = halves if in_halves else low[lane] + high[lane]
