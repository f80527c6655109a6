"""The items of an ABX test, from a corpus or from a table, and the tables of its errors."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from earling.core.corpus import Corpus, sample_of
from earling.core.frames import Grid
from earling.core.segments import Segments
from earling.corpora.tasks import Labelled
from earling.learners.bootstrap import FEWEST_TALKERS, bounds
from earling.learners.psychometrics import NO_BOUNDS, resampled_means
from earling.perception.abx import MODES, Errors, Triplets

MOST_TALKERS = 20
TOUCHING = 30_000  # ticks between two units, beyond which the context is silence
Array = NDArray[np.floating]
Rows = list[tuple[object, ...]]
Key = tuple[str, str, int | None]  # a task, an encoder or a learner, and an encoder's layer


def sample_talkers(labelled: Labelled, seconds: float) -> Labelled:
    """Equal shares of the talkers with most speech, as a cell needs repeats by one talker."""
    if labelled.corpus.seconds <= seconds:
        return labelled
    speech = defaultdict(list)
    for utterance in labelled.corpus.utterances:
        speech[utterance.speaker].append(utterance)
    most = sorted(speech.values(), key=lambda own: -sum(u.seconds for u in own))[:MOST_TALKERS]
    chosen = {u.id for own in most for u in sample_of(own, seconds / len(most))}
    return labelled.where(lambda utterance: utterance.id in chosen)


def corpus_items(corpus: Corpus, task: str, in_context: bool) -> pd.DataFrame:
    """A phone's context is the phone on each side, and a tone's is the phones that carry it."""
    tier, talkers = corpus.tiers[task], {u.id: u.speaker for u in corpus.utterances}
    utterances = np.array(list(tier.rows), object)[tier.centres.utterance]
    items = pd.DataFrame({"utterance": utterances, "start": tier.start, "end": tier.end})
    items["label"] = np.array(tier.classes, object)[tier.label]
    items["talker"], items["context"] = items.utterance.map(talkers), ""
    if in_context and task == "phone":
        gaps = np.abs(tier.start[1:] - tier.end[:-1])
        joined = np.r_[False, (utterances[1:] == utterances[:-1]) & (gaps <= TOUCHING), False]
        before, after = items.label.shift(1), items.label.shift(-1)
        items["context"] = before.where(joined[:-1], "") + " _ " + after.where(joined[1:], "")
    elif in_context and task == "tone" and "phone" in corpus.tiers:
        items["context"] = list(_phones_within(tier, corpus.tiers["phone"]))
    return items


def _phones_within(units: Segments, phones: Segments) -> Iterator[str]:
    centres, names = phones.centre, np.array(phones.classes)[phones.label]
    for utterance, rows in units.rows.items():
        own = phones.rows.get(utterance, slice(0, 0))
        edges = (np.searchsorted(centres[own], side[rows]) for side in (units.start, units.end))
        yield from (" ".join(names[own][first:stop]) for first, stop in zip(*edges, strict=True))


def item_frames(items: pd.DataFrame, grid: Grid, read: Callable[[str], Array]) -> list[Array]:
    """The frames whose centres lie in each item. One too short for that has the nearest."""
    start, end, cut = items.start.to_numpy(), items.end.to_numpy(), {}
    for utterance, rows in items.groupby("utterance").indices.items():
        frames = read(utterance)
        edges = (np.searchsorted(grid.centres(len(frames)), side[rows]) for side in (start, end))
        nearest = grid.nearest((start[rows] + end[rows]) // 2, len(frames))
        for row, first, stop, near in zip(rows, *edges, nearest, strict=True):
            cut[row] = frames[first:stop] if stop > first else frames[near : near + 1]
    return [cut[row] for row in range(len(cut))]


def error_tables(
    triplets: Mapping[str, Triplets], errors: Sequence[tuple[Key, Errors]]
) -> dict[str, pd.DataFrame]:
    """Cells are averaged over talkers, then over pairs of labels. Intervals resample talkers."""
    results, pairs, talkers = Rows(), Rows(), Rows()
    for key, by_mode in errors:
        own = triplets[key[0]]
        for mode, cells in zip(MODES, by_mode, strict=True):
            known = np.isfinite(cells)
            if not (scored := known.any(axis=0)).any():
                continue
            present = known.any(axis=(1, 2))
            values = cells[present][:, scored]
            means = np.nanmean(values, axis=0)
            interval = NO_BOUNDS
            if len(values) >= FEWEST_TALKERS:
                drawn = resampled_means(np.eye(len(values)))
                counts = drawn @ np.isfinite(values)
                rates = drawn @ np.nan_to_num(values) / np.where(counts > 0, counts, np.inf)
                interval = bounds(rates.sum(axis=1) / (counts > 0).sum(axis=1))
            results.append((*key, mode, means.mean(), *interval[1:], len(means), len(values)))
            a, b = (own.labels[places] for places in np.nonzero(scored))
            pairs += ((*key, mode, *row) for row in zip(a, b, means, strict=True))
            rows = zip(own.talkers[present], np.nanmean(values, axis=1), strict=True)
            talkers += ((*key, mode, *row) for row in rows)
    keys = ["task", "model", "layer", "mode"]
    tables = {
        "results": pd.DataFrame(
            results, columns=[*keys, "error", "low", "high", "pairs", "talkers"]
        ),
        "pairs": pd.DataFrame(pairs, columns=[*keys, "a", "b", "error"]),
        "talkers": pd.DataFrame(talkers, columns=[*keys, "talker", "error"]),
    }
    return {name: table.astype({"layer": "Int64"}) for name, table in tables.items()}
