"""A search that may pass over any syllables and any audio, and the gaps that it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.align.arrays import Flags, Floats
from earling.align.decode import Path, Search, decode
from earling.align.graph import Detours, Graph, build_graph
from earling.align.model import Aligner
from earling.align.tiers import Said, spoken_words
from earling.mandarin.words import UNSAID, Syllable, Variant, Word

DETOURS = Detours(30.0, {1: 5.0, 2: 7.0, 4: 10.0, 8: 14.0, 16: 20.0, 32: 30.0})
# For a quick search and for a thorough one:
BEAMS = 150.0, 450.0
INNER_COSTS = 12.0, 35.0  # more, for a detour that starts or ends inside a word
OVERSTAY_COST = 0.15  # see `best_path`
AMPLE_FRAMES = 360_000  # of training
PADDING = 16  # frames at each end, in which the search can pass over words
CHANCE_SYLLABLES = 3  # so few beside a skip must fit nearly as well as the others do:
CHANCE_FIT = 0.55
APART = 20  # frames


class Part(NamedTuple):
    """What the search may pass over: a syllable, or a word whose readings differ in length."""

    number: int  # of the word
    syllables: range  # of that word
    word: Word
    divided: bool = False  # its word has other parts


class Gap(NamedTuple):
    before: int  # the parts that were found on each side
    after: int
    skipped: list[Part]
    frames: range
    speech: NDArray[np.int64]  # those of them that sound like it


def parts_of(words: Sequence[Word]) -> Iterator[Part]:
    for number, word in enumerate(words):
        count = len(word.variants[0].syllables)
        if count < 2 or any(len(variant.syllables) != count for variant in word.variants):
            yield Part(number, range(count), word)
            continue
        for at in range(count):
            own = without(word, [other for other in range(count) if other != at])
            own = own._replace(opens_phrase=word.opens_phrase and not at)
            yield Part(number, range(at, at + 1), own, divided=True)


def without(word: Word, unsaid: Sequence[int]) -> Word:
    """Less all its syllables, or less some if its readings are all of one length."""
    if not unsaid:
        return word
    kept = [at for at in range(len(word.variants[0].syllables)) if at not in unsaid]
    if not kept:
        return word._replace(variants=(UNSAID,))
    variants: dict[tuple[Syllable, ...], Variant] = {}
    for variant in word.variants:
        own = tuple(variant.syllables[at] for at in kept)
        characters = "".join(variant.characters[at : at + 1] for at in kept)
        variants.setdefault(own, variant._replace(syllables=own, characters=characters))
    one_each = len(word.text) == len(word.variants[0].characters)
    text = "".join(word.text[at] for at in kept) if one_each else word.text
    return word._replace(text=text, variants=tuple(variants.values()))


@dataclass(frozen=True)
class DetourSearch:
    aligner: Aligner
    parts: Sequence[Part]
    detour_fit: float  # at which any speech matches any audio
    running: float  # 1 at the pace of running speech, and near 0 for words said on their own
    thorough: bool = False

    @cached_property
    def _graph(self) -> Graph:
        inner = {
            at: INNER_COSTS[self.thorough]
            for at, part in enumerate(self.parts)
            if part.syllables.start
        }
        words = [part.word for part in self.parts]
        # A model that learned from minutes fits right words poorly too, so it needs more evidence.
        cost = (
            DETOURS.cost
            * float(np.clip(AMPLE_FRAMES / self.aligner.mixtures.frames.sum(), 1, 9)) ** 0.5
        )
        return build_graph(words, self.aligner.numbers, DETOURS._replace(cost=cost, dearer=inner))

    def run(self, frames: Floats, loud: Flags) -> tuple[list[Said], Path]:
        """The parts that were found, numbered as parts. The path's fit and speech are unpadded."""
        padded = np.pad(frames, ((PADDING, PADDING), (0, 0)), "edge")
        outside = np.pad(np.zeros(len(loud), bool), PADDING, constant_values=True)
        search = Search(
            BEAMS[self.thorough],
            -self.detour_fit * self.aligner.usual_margin,
            True,
            OVERSTAY_COST * self.running,
        )
        path = decode(self.aligner, self._graph, padded, np.pad(loud, PADDING), search, outside)
        spoken = spoken_words([part.word for part in self.parts], self._graph, path.states)
        own = slice(PADDING, -PADDING)
        path = path._replace(known=path.known[own], fit=path.fit[own], speech=path.speech[own])
        found = (said.shifted(0, -PADDING) for said in spoken)
        inside = [said for said in found if said.start >= 0 and said.stop <= len(loud)]
        return self._without_chance(inside, path), path

    def gaps(self, found: Sequence[Said], speech: Flags) -> Iterator[Gap]:
        """Before, between and after what was found."""
        ends = [(-1, 0), *((said.number, said.stop) for said in found)]
        starts = [*((said.number, said.start) for said in found), (len(self.parts), len(speech))]
        for (before, start), (after, stop) in zip(ends, starts, strict=True):
            own = start + np.flatnonzero(speech[start:stop])
            yield Gap(before, after, self._between(before, after), range(start, stop), own)

    def _between(self, before: int, after: int) -> list[Part]:
        return [part for part in self.parts[before + 1 : after] if not part.word.optional]

    def _without_chance(self, found: list[Said], path: Path) -> list[Said]:
        """Of any text, a syllable or two will match something, though seldom well."""
        gaps = list(self.gaps(found, path.speech))
        if not any(gap.skipped for gap in gaps):
            return found
        edges = {at for at, gap in enumerate(gaps) if gap.skipped or len(gap.frames) > APART}
        fits = [path.fit[said.start : said.stop] for said in found]
        least = CHANCE_FIT * np.median([own.mean() for own in fits]) if found else 0
        kept = []
        for first, stop in pairwise(sorted({0, len(found), *edges})):
            if (
                stop - first > CHANCE_SYLLABLES
                or not (gaps[first].skipped or gaps[stop].skipped)
                or np.concatenate(fits[first:stop]).mean() >= least
            ):
                kept += found[first:stop]
        return kept if len(kept) == len(found) else self._without_chance(kept, path)
