"""Outcomes gathered up: as a corpus's tiers, and as the tables of fits and of words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from earling.align.utterances import Row, WordRow
from earling.core.corpus import Skipped, Utterance
from earling.core.segments import Interval, Segments
from earling.core.time import TICKS_PER_SECOND, to_seconds

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "utterance speaker start end aligned fit worst_word note text file".split()  # noqa: SIM905
Words = Mapping[Utterance, Sequence[WordRow]]


class TierColumns:
    """A tier that grows an utterance at a time, in an eighth of the memory of its intervals."""

    def __init__(self) -> None:
        self._labels: dict[str, int] = {}
        self._blocks: dict[str, NDArray[np.int64]] = {}

    def add(self, utterance: str, intervals: Sequence[Interval]) -> None:
        labels = self._labels
        rows = [(a, b, labels.setdefault(label, len(labels))) for a, b, label in intervals]
        self._blocks[utterance] = np.array(rows, np.int64).reshape(-1, 3)

    def segments(self, utterances: Sequence[str]) -> Segments:
        blocks = [self._blocks.pop(name) for name in utterances]
        stops = np.cumsum([len(block) for block in blocks]).tolist()
        rows = dict(zip(utterances, map(slice, [0, *stops], stops), strict=True))
        start, end, label = (np.concatenate([block[:, i] for block in blocks]) for i in range(3))
        classes = sorted(self._labels)
        renumbered = np.argsort([self._labels[name] for name in classes])
        return Segments(tuple(classes), rows, start, end, renumbered[label])


def fit_table(
    rows: Mapping[Utterance, Sequence[Row]], skipped: Iterable[Skipped]
) -> "pd.DataFrame":
    """Worst first: what is not aligned, and then by fit."""
    import pandas as pd

    records: list[tuple[object, ...]] = [
        (entry.utterance, "", np.nan, np.nan, False, np.nan, "", entry.reason, "", entry.file)
        for entry in skipped
    ]
    for utterance, own in rows.items():
        for row in own:
            span = (to_seconds(utterance.start + at) for at in (row.start, row.end))
            aligned, note, fit, worst_word = row.verdict
            findings = (aligned, fit, worst_word, note, row.text)
            records.append(
                (utterance.id, utterance.speaker, *span, *findings, str(utterance.audio))
            )
    table = pd.DataFrame(records, columns=COLUMNS)
    order = ["aligned", "fit", "utterance", "start"]
    return table.sort_values(order, na_position="first", ignore_index=True)


def word_table(words: Words) -> "pd.DataFrame":
    """In each transcript's order. Times are seconds in the recording, for words that were said."""
    import pandas as pd

    rows = [(u.id, u.speaker, u.start, *row) for u, own in words.items() for row in own]
    table = pd.DataFrame(rows, columns=["utterance", "speaker", "origin", *WordRow._fields])
    origin = table.pop("origin")
    for edge in ("start", "end"):
        table[edge] = (table[edge].astype(float) + origin) / TICKS_PER_SECOND
    return table
