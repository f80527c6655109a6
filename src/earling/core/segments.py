"""Labelled intervals of many utterances, as columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earling.core.labels import Points, slices


class Interval(NamedTuple):
    start: int  # ticks
    end: int
    label: str


@dataclass(frozen=True)
class Tier:
    """One tier of one recording, as a file holds it."""

    name: str
    intervals: Sequence[Interval]  # labelled ones only; a point starts where it ends
    points: bool = False
    speaker: str = ""  # where the format keeps it apart from the name
    dependent: bool = False  # it glosses or divides another tier, so it holds no turns


@dataclass(frozen=True, eq=False)
class Segments:
    """One tier of a corpus. Times are ticks from the utterance's start; silence has no row."""

    classes: tuple[str, ...]
    rows: Mapping[str, slice]  # by utterance id
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    label: NDArray[np.int64]  # indexes `classes`

    @classmethod
    def from_intervals(
        cls, intervals: Mapping[str, Sequence[Interval]], classes: Sequence[str] | None = None
    ) -> Self:
        """The inventory is `classes`, or else the labels that occur, sorted."""
        flat = [interval for utterance in intervals.values() for interval in utterance]
        inventory = tuple(sorted({i.label for i in flat}) if classes is None else classes)
        index = {name: number for number, name in enumerate(inventory)}
        return cls(
            inventory,
            slices({name: len(utterance) for name, utterance in intervals.items()}),
            np.array([i.start for i in flat], np.int64),
            np.array([i.end for i in flat], np.int64),
            np.array([index[i.label] for i in flat], np.int64),
        )

    def __len__(self) -> int:
        return len(self.label)

    @property
    def centre(self) -> NDArray[np.int64]:
        return (self.start + self.end) // 2

    @property
    def centres(self) -> Points:
        return Points(self.rows, self.centre)

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.label, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def intervals(self, utterance: str) -> list[Interval]:
        rows = self.rows.get(utterance, slice(0))
        columns = (column[rows].tolist() for column in (self.start, self.end, self.label))
        return [Interval(a, b, self.classes[label]) for a, b, label in zip(*columns, strict=True)]

    def places(self, utterances: Iterable[str]) -> NDArray[np.int64]:
        """The rows of those of `utterances` that the tier has, in that order."""
        own = (self.rows[name] for name in utterances if name in self.rows)
        return np.concatenate([np.empty(0, np.int64), *(np.arange(r.start, r.stop) for r in own)])

    def subset(self, utterances: Iterable[str]) -> Self:
        """Those of `utterances` that the tier has, in that order, with the same inventory."""
        kept = {name: self.rows[name] for name in utterances if name in self.rows}
        order = self.places(kept)
        rows = slices({name: rows.stop - rows.start for name, rows in kept.items()})
        return type(self)(self.classes, rows, self.start[order], self.end[order], self.label[order])
