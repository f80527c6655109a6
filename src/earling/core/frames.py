"""Arrays that carry their time axis. This is the only place where time becomes a frame index."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND

Ticks = NDArray[np.int64]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Grid:
    """Frame i covers the `window` samples from `i * hop`, at `SAMPLE_RATE`."""

    hop: int
    window: int

    def count(self, samples: int) -> int:
        return max(0, (samples - self.window) // self.hop + 1)

    def span(self, first: int, stop: int) -> slice:
        """The samples that frames `first` to `stop - 1` cover."""
        return slice(first * self.hop, (stop - 1) * self.hop + self.window)

    def centres(self, count: int) -> NDArray[np.int64]:
        """Each frame's centre, in ticks."""
        doubled = 2 * self.hop * np.arange(count, dtype=np.int64) + self.window
        return doubled * TICKS_PER_SECOND // (2 * SAMPLE_RATE)

    def centres_until(self, ticks: int) -> NDArray[np.int64]:
        """The centres of the frames as far as the one nearest this time."""
        return self.centres(int(self.nearest(np.array(ticks))) + 1)

    def nearest(
        self, ticks: NDArray[np.int64], count: int | NDArray[np.int64] = 2**62
    ) -> NDArray[np.int64]:
        """The frame, of `count`, whose centre is nearest each time."""
        doubled = 2 * SAMPLE_RATE * ticks + (self.hop - self.window) * TICKS_PER_SECOND
        return np.clip(doubled // (2 * self.hop * TICKS_PER_SECOND), 0, count - 1)


class OnDemand(Mapping[str, NDArray[np.floating]]):
    """Arrays that are read or made when asked for, so memory does not grow with the corpus."""

    def __init__(self, names: Collection[str], make: Callable[[str], NDArray[np.floating]]) -> None:
        self._names, self._make = names, make

    def __getitem__(self, utterance: str) -> NDArray[np.floating]:
        return self._make(utterance)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Frames:
    """A time-by-dimension array for each utterance."""

    grid: Grid
    arrays: Mapping[str, NDArray[np.floating]]

    def at(self, utterance: str, ticks: NDArray[np.int64]) -> NDArray[np.floating]:
        """The frames nearest these times, in the shape of `ticks` plus the dimension."""
        array = self.arrays[utterance]
        return array[self.grid.nearest(ticks, len(array))]
