"""Long recordings as chunks of a sentence's length, cut where they are quietest.

Studies, training and tagging all go through here, so a tagger meets the lengths that it learned
from, and memory does not grow with a recording.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.tracks import HOP, HOP_TICKS, powers
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.labels import slices
from earling.core.segments import Segments
from earling.core.time import TICKS_PER_SECOND

Samples = NDArray[np.float32]
LONGEST = 15 * 50  # hops
CUT_BETWEEN = (4 * 50, 10 * 50)
PAUSE = 9  # hops over which quiet is judged: longer than a stop's closure
BLOCK_TICKS = 300 * TICKS_PER_SECOND


def read_chunks(utterance: Utterance) -> Iterator[tuple[Utterance, Samples]]:
    """In order and with no gaps. A short utterance is its own only chunk."""
    start, waiting = utterance.start, np.empty(0, np.float32)
    blocks = range(start, max(start + 1, utterance.end - LONGEST * HOP_TICKS), BLOCK_TICKS)
    for first, stop in zip(blocks, [*blocks[1:], utterance.end], strict=True):
        waiting = np.concatenate(
            [waiting, audio.read_utterance(replace(utterance, start=first, end=stop))]
        )
        while len(waiting) > LONGEST * HOP:
            hops = _quietest(waiting)
            yield _chunk(utterance, start, start + hops * HOP_TICKS), waiting[: hops * HOP].copy()
            start, waiting = start + hops * HOP_TICKS, waiting[hops * HOP :]
    whole = start == utterance.start
    yield utterance if whole else _chunk(utterance, start, utterance.end), waiting


def _quietest(samples: Samples) -> int:
    first, stop = CUT_BETWEEN
    levels = np.log(powers(samples[first * HOP : stop * HOP]) + 1e-10)
    return first + PAUSE // 2 + int(np.convolve(levels, np.ones(PAUSE), "valid").argmin())


def _chunk(whole: Utterance, start: int, end: int) -> Utterance:
    return replace(whole, id=f"{whole.id}#{start}", start=start, end=end, chunk_of=whole.id)


def in_chunks(corpus: Corpus) -> Corpus:
    """Each unit goes to the chunk that holds its centre, and may overhang it."""
    parts, reasons = {}, {}
    for utterance in corpus.utterances:
        short = utterance.end - utterance.start <= LONGEST * HOP_TICKS
        try:
            parts[utterance] = [utterance] if short else [p for p, _ in read_chunks(utterance)]
        except audio.AudioError as error:
            reasons[utterance.id] = error.reason
    corpus = corpus.skipping(reasons)
    tiers = {name: _divided(tier, parts) for name, tier in corpus.tiers.items()}
    chunks = tuple(chunk for own in parts.values() for chunk in own)
    return replace(corpus, utterances=chunks, tiers=tiers)


def _divided(tier: Segments, parts: dict[Utterance, list[Utterance]]) -> Segments:
    counts: dict[str, int] = {}
    orders, shifts, centre = [np.empty(0, np.int64)], [np.empty(0, np.int64)], tier.centre
    for whole, chunks in parts.items():
        rows = tier.rows.get(whole.id, slice(0, 0))
        starts = np.array([chunk.start - whole.start for chunk in chunks])
        owner = np.maximum(np.searchsorted(starts, centre[rows], "right") - 1, 0)
        order = np.argsort(owner, kind="stable")
        orders.append(rows.start + order)
        shifts.append(starts[owner[order]])
        sizes = np.bincount(owner, minlength=len(chunks)).tolist()
        counts |= zip((chunk.id for chunk in chunks), sizes, strict=True)
    order, shift = np.concatenate(orders), np.concatenate(shifts)
    times = tier.start[order] - shift, tier.end[order] - shift
    return Segments(tier.classes, slices(counts), *times, tier.label[order])
