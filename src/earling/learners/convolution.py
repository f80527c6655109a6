"""A network that lets each frame draw on those around it: residual, dilated convolutions.

It is written over the operations that NumPy and torch share, so training runs the same code.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from earling.core.frames import Floats

Array = Any  # of NumPy or of torch


def dilations(blocks: int) -> list[int]:
    """How many frames each block looks to either side."""
    return [2 ** (block % 5) for block in range(blocks)]


def shapes(cues: int, width: int, hidden: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Of its weights: one that takes in the cues, then each block's taps, bias and way back."""
    yield cues, width
    for size in hidden:
        yield from ((3, width, size), (size,), (size, width))


def convolved(
    weights: Sequence[Array],
    cues: Array,
    frames: Array | None = None,
    drop: Callable[[Array], Array] = lambda hidden: hidden,
) -> Array:
    """The cues, added to any `frames`, through every block. The dilations are lost at each end."""
    x = cues @ weights[0] if frames is None else cues @ weights[0] + frames
    for block, step in enumerate(dilations(len(weights) // 3)):
        taps, bias, back = weights[1 + 3 * block : 4 + 3 * block]
        middle = x[step:-step]
        hidden = x[: -2 * step] @ taps[0] + middle @ taps[1] + x[2 * step :] @ taps[2]
        x = middle + drop((hidden + bias).clip(0)) @ back
    return x


def in_context(weights: Sequence[Floats], cues: Floats, frames: Floats | None = None) -> Floats:
    """As many frames as were given. Beyond the ends lie noughts."""
    ends = (sum(dilations(len(weights) // 3)),) * 2, (0, 0)
    padded = None if frames is None else np.pad(frames, ends)
    return np.asarray(convolved(weights, np.pad(cues, ends), padded))
