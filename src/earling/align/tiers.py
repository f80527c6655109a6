"""A path through the graph as timed words, and those as tiers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earling.align.arrays import Indices
from earling.align.features import FRAME_TICKS
from earling.align.graph import Graph
from earling.align.spelling import Spelling
from earling.core.segments import Interval
from earling.mandarin.pinyin import spell, tone_of
from earling.mandarin.sandhi import UNWRITTEN, Toned, surface_tier
from earling.mandarin.words import FILLER, UNKNOWN, Variant, Word

MANDARIN_TIERS = ("words", "syllables", "phones", "tones", "surface_tones")
LEXICON_TIERS = ("words", "phones")

Tiers = dict[str, list[Interval]]


class Said(NamedTuple):
    """A word as it was spoken."""

    number: int  # its place in the transcript
    word: Word
    variant: Variant
    edges: list[list[int]]  # for each syllable, the frames at which its phones start, then its end
    unsaid: tuple[int, ...] = ()  # syllables of the written word, which `word` is without
    confidence: float = float("nan")

    @property
    def start(self) -> int:
        return self.edges[0][0]

    @property
    def stop(self) -> int:
        return self.edges[-1][-1]

    @property
    def is_filler(self) -> bool:
        return self.variant.syllables == UNKNOWN.syllables

    def shifted(self, words: int, frames: int) -> "Said":
        edges = [[edge + frames for edge in syllable] for syllable in self.edges]
        return self._replace(number=self.number + words, edges=edges)


def spoken_words(words: Sequence[Word], graph: Graph, states: Indices) -> list[Said]:
    """The words that the path passes through, less one that it stops in the middle of."""
    phones = graph.phone[states]
    starts = np.flatnonzero(np.diff(phones, prepend=-1))
    stops = [*starts[1:].tolist(), len(phones)]
    spoken: list[Said] = []
    places = graph.places[phones[starts]].tolist()
    for (word, variant, syllable, phone), *span in zip(places, starts.tolist(), stops, strict=True):
        if word < 0:
            continue
        if syllable == phone == 0:
            spoken.append(Said(word, words[word], words[word].variants[variant], []))
        if phone == 0:
            spoken[-1].edges.append(span)
        else:
            spoken[-1].edges[-1].append(span[1])
    for last in spoken[-1:]:
        if [len(edges) - 1 for edges in last.edges] != list(map(len, last.variant.syllables)):
            spoken.pop()
    return spoken


def phone_count(spoken: Sequence[Said]) -> int:
    return sum(len(syllable) for said in spoken for syllable in said.variant.syllables)


def make_tiers(spoken: Sequence[Said], mandarin: bool) -> Tiers:
    """A filler keeps its word, and has no phone, syllable or tone."""
    tiers: Tiers = {name: [] for name in (MANDARIN_TIERS if mandarin else LEXICON_TIERS)}
    for said in spoken:
        tiers["words"].append(_interval(said.start, said.stop, said.word.text))
        for phones, edges in zip(said.variant.syllables, said.edges, strict=True):
            if phones == (FILLER,):
                continue
            if mandarin:
                tiers["syllables"].append(_interval(edges[0], edges[-1], spell(phones)))
                if tone := tone_of(phones):
                    tiers["tones"].append(_interval(edges[0], edges[-1], tone))
                edges = [*edges[:2], edges[-1]]  # erhua is part of the final
            tiers["phones"] += map(_interval, edges, edges[1:], phones)
    if mandarin:
        tiers["surface_tones"] = surface_tier(list(_toned(spoken)))
    return tiers


def spelt_tones(spoken: Sequence[Said], spelling: Spelling) -> list[Interval]:
    return [
        _interval(said.edges[0][first], said.edges[0][stop], label)
        for said in spoken
        if not said.is_filler
        for first, stop, label in spelling.read(said.word.text)[1]
    ]


def _interval(start: int, stop: int, label: str) -> Interval:
    return Interval(start * FRAME_TICKS, stop * FRAME_TICKS, label)


def _toned(spoken: Sequence[Said]) -> Iterator[Toned]:
    for said in spoken:
        syllables = said.variant.syllables
        characters = said.variant.characters or UNWRITTEN * len(syllables)
        for phones, character, edges in zip(syllables, characters, said.edges, strict=True):
            if tone := tone_of(phones):
                opens = said.word.opens_phrase and edges[0] == said.start
                yield Toned(*_interval(edges[0], edges[-1], tone), said.number, character, opens)
