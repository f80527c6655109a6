"""Utterances that share audio: overlapping spans, and copies of a file in any format.

Lengths are known from the headers, so only files that are about as long as each other are opened.
Nothing counts as a copy before its samples have been compared.
"""

import hashlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from earling.core import audio
from earling.core.corpus import Corpus, Utterance

OVERLAP = 20_000  # ticks that neighbouring spans may share, from rounding
SAME_LENGTH = 250  # ticks; resampling moves the end by a sample
PADDING = 150_000  # ticks that a codec may add
THOROUGH = 500  # files or pairs; among more, a copy must have its original's bytes, name or length
RATE = 8000
EXCERPT = 20_000_000  # ticks that are compared, from the middle
SKETCH = 400_000  # ticks that are compared first
CONVERTED = 0.9  # the least correlation of a recording with its copy in another format
RESAVED = 0.002  # of the peak: the most that a sample changes within one format

Item = TypeVar("Item")
Samples = NDArray[np.float32]


def sharing_audio(
    corpus: Corpus, side: Callable[[Utterance], Hashable]
) -> Iterator[tuple[Utterance, Utterance]]:
    """The pairs that are on different sides. A copy is paired with at least one of each side's."""
    lengths, sides = {}, defaultdict(set)
    for utterance in corpus.utterances:
        lengths[utterance.audio] = corpus.wholes.get(utterance.recording, utterance).end
        sides[utterance.audio].add(side(utterance))
    original = _Copies(lengths, sides).original
    for group in _groups(corpus.utterances, lambda utterance: original(utterance.audio)):
        # One stands for all that are like it, or a thousand copies would make a million pairs.
        alike = defaultdict(list)
        for utterance in group:
            alike[utterance.start, utterance.end, utterance.channel, utterance.split].append(
                utterance
            )
        stands_for = {own[0]: own for own in alike.values()}
        pairs = [(first, other) for first, own in stands_for.items() for other in own[1:]]
        for a, b in overlapping(stands_for):
            pairs += [(a, other) for other in stands_for[b]]
            pairs += [(other, b) for other in stands_for[a][1:]]
        yield from ((a, b) for a, b in pairs if side(a) != side(b))


def overlapping(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Utterance]]:
    """The pairs among one recording's utterances that share a stretch of a channel."""
    sounding: list[Utterance] = []
    for later in sorted(utterances, key=lambda utterance: utterance.start):
        sounding = [earlier for earlier in sounding if earlier.end - later.start > OVERLAP]
        for earlier in sounding:
            if earlier.channel == later.channel or not (earlier.channel and later.channel):
                yield earlier, later
        sounding.append(later)


def linked(utterances: Sequence[Utterance], field: str) -> list[str]:
    """Each one's value of `field`, with one name for the values whose utterances overlap."""
    joined: dict[str, str] = {}
    for group in _groups(utterances, lambda utterance: utterance.audio):
        for pair in overlapping(group):
            first, second = (_root(joined, getattr(utterance, field)) for utterance in pair)
            if first != second:
                joined[second] = first
    return [_root(joined, getattr(utterance, field)) for utterance in utterances]


class _Copies:
    def __init__(self, lengths: Mapping[Path, int], sides: Mapping[Path, set[Hashable]]) -> None:
        self._lengths, self._sides = lengths, dict(sides)
        self._originals: dict[Path, Path] = {}
        self._excerpt, self._sketch = lru_cache(64)(_excerpt), lru_cache(4096)(_excerpt)
        for group in self._contested(lengths, lengths.__getitem__):
            for alike in self._contested(group, _some_bytes):
                for first, *others in self._contested(alike, _all_bytes):
                    # Two silent files are not one recording.
                    if len(self._excerpt(first, self._middle(first, EXCERPT), EXCERPT)):
                        for other in others:
                            self._join(first, other)
        files = sorted((f for f in lengths if f not in self._originals), key=lengths.__getitem__)
        for a, b in chain(self._of_one_length(files), self._in_other_formats(files)):
            if self.original(a) != self.original(b) and self._sound_alike(a, b):
                self._join(a, b)

    def original(self, file: Path) -> Path:
        return _root(self._originals, file)

    def _join(self, a: Path, b: Path) -> None:
        a, b = self.original(a), self.original(b)
        self._originals[b] = a
        if len(self._sides[a]) < 2:  # with two, it is compared with every file already
            self._sides[a] = self._sides[a] | self._sides[b]

    def _contested(
        self, files: Iterable[Path], key: Callable[[Path], Hashable]
    ) -> list[list[Path]]:
        return [group for group in _groups(files, key) if self._differ(group)]

    def _differ(self, files: Sequence[Path]) -> bool:
        first = self._sides[files[0]]
        return len(first) > 1 or any(self._sides[file] != first for file in files)

    def _middle(self, file: Path, span: int) -> int:
        return max(self._lengths[file] - span, 0) // 20_000 * 10_000

    def _of_one_length(self, files: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
        def length(shift: int, file: Path) -> int:
            return (self._lengths[file] + shift) // SAME_LENGTH

        shifts = 0, SAME_LENGTH // 2  # so that no two close lengths are parted by rounding
        found = {tuple(g) for s in shifts for g in self._contested(files, partial(length, s))}
        few = len({file for group in found for file in group}) <= THOROUGH
        for group in sorted(found, key=lambda group: (self._lengths[group[0]], len(group))):
            if few:
                yield from self._with_like_sketches(group)
                continue
            for own in self._contested(group, lambda file: file.stem):
                yield from self._with_like_sketches(own)
            if len({file.suffix.lower() for file in group}) > 1:
                for own in self._contested(group, lambda file: round(self._lengths[file] / 62.5)):
                    if len({file.suffix.lower() for file in own}) > 1:
                        yield from self._with_like_sketches(own)

    def _with_like_sketches(self, files: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
        """One product of matrices, as a corpus may have thousands of files of one length."""
        start, sketches = self._middle(files[0], SKETCH), np.zeros((len(files), 1024), np.float32)
        for row, file in zip(sketches, files, strict=True):
            samples = self._sketch(file, start, SKETCH)[::3][: len(row)]
            row[: len(samples)] = samples
        sketches[~sketches.any(axis=1)] = 1  # a pause is like any other pause
        sketches /= np.linalg.norm(sketches, axis=1, keepdims=True)
        for number, file in enumerate(files):
            for other in np.flatnonzero(
                np.abs(sketches[:number] @ sketches[number]) > 0.5
            ).tolist():
                if self._differ(pair := (files[other], file)):
                    yield pair

    def _in_other_formats(self, files: Sequence[Path]) -> list[tuple[Path, Path]]:
        def near(group: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
            formats = defaultdict(list)
            for file in group:
                formats[file.suffix.lower()].append(file)
            for suffix, own in formats.items():
                for a in (file for file in group if file.suffix.lower() < suffix):
                    first, stop = (
                        bisect_right(own, self._lengths[a] + shift, key=self._lengths.__getitem__)
                        for shift in (-PADDING, PADDING)
                    )
                    yield from ((a, b) for b in own[first:stop] if self._differ((a, b)))

        if len({file.suffix.lower() for file in files}) == 1:
            return []
        pairs = [pair for pair, _ in zip(near(files), range(THOROUGH + 1), strict=False)]
        if len(pairs) <= THOROUGH:
            return pairs
        return [pair for group in _groups(files, lambda file: file.stem) for pair in near(group)]

    def _sound_alike(self, a: Path, b: Path) -> bool:
        start = self._middle(a, EXCERPT)
        x, y = (self._excerpt(file, start, EXCERPT) for file in (a, b))
        if not x.any() or not y.any():
            return False
        small, large = sorted(file.stat().st_size for file in (a, b))
        formats = {(file.suffix.lower(), audio.sample_rate(file)) for file in (a, b)}
        if len(formats) == 1 and large < 1.25 * small:
            # The steps of a continuum correlate as well as a copy does, so no sample may differ.
            x, y = x[: len(y)], y[: len(x)]
            return bool(np.abs(x - y * (x @ y) / (y @ y)).max() < RESAVED * np.abs(x).max())
        size = 1 << (len(x) + len(y)).bit_length()
        products = np.fft.irfft(np.fft.rfft(x, size) * np.fft.rfft(y, size).conj())
        return bool(np.abs(products).max() > CONVERTED * np.linalg.norm(x) * np.linalg.norm(y))


def _root(parents: Mapping[Item, Item], item: Item) -> Item:
    while item in parents:
        item = parents[item]
    return item


def _groups(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [group for group in groups.values() if len(group) > 1]


def _some_bytes(path: Path) -> tuple[int, int]:
    with path.open("rb", buffering=0) as file:
        file.seek((size := file.seek(0, 2)) // 2)
        return size, hash(file.read(4096))


def _all_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


def _excerpt(path: Path, start: int, span: int) -> Samples:
    """Empty if there is no sound. Damage is reported by the step that needs the samples."""
    with suppress(audio.AudioError):
        samples = audio.read(path, start, start + span, RATE)
        if np.ptp(samples[len(samples) // 10 : len(samples) * 9 // 10 + 1]) > 1e-4:
            return samples - samples.mean()
    return np.empty(0, np.float32)
