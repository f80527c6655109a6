"""Sentences in which some syllables come from the same talker's other sentences.

Nothing in them is resynthesised, so a network cannot know a wrong tone by the vocoder's marks.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import train_tagger_tones as tones
from train_tagger_copies import Random, Take, joined, read

from earling.core.corpus import Corpus, Utterance
from earling.core.segments import Interval
from earling.core.time import SAMPLE_RATE, to_ticks

FADE = 48  # samples on each side of a join
LIKE_LENGTH = 0.4  # the most by which a donor's log duration differs


class Splicer:
    def __init__(self, corpus: Corpus) -> None:
        self._read = lru_cache(400)(lambda utterance: read(corpus, utterance))
        self._donors: dict[tuple[str, ...], list[tuple[Utterance, Interval]]] = defaultdict(list)
        for own in corpus.utterances:
            phones = corpus.tiers["phone"].intervals(own.id)
            for unit in corpus.tiers["tone"].intervals(own.id):
                if unit.label in tones.FULL_TONES:
                    self._donors[own.speaker, *_spelling(unit, phones)].append((own, unit))

    def other_syllables(self, take: Take, random: Random) -> Iterator[tuple[str, Take]]:
        """Half of those that can be get another tone, and a few their own, as controls."""
        take, places = take.trimmed(random), range(len(take.tiers["tone"]))
        draws = zip(places, random.random(len(places)), strict=True)
        take, changed = self._spliced(take, {n: d < 0.6 for n, d in draws if d < 0.75}, random)
        if len(changed) > 2:
            yield "spliced", take

    def wrong_syllables(self, take: Take, random: Random) -> Iterator[tuple[str, Take]]:
        """As `wrong_contours`."""
        take, turn = take.trimmed(random), random.integers(2)
        text = take.tiers["tone"]
        places = range(random.integers(3), len(text), 3)
        take, changed = self._spliced(take, {n: (turn + n) % 2 == 1 for n in places}, random)
        said = take.tiers["tone"]
        tone = [own._replace(label=listed.label) for own, listed in zip(said, text, strict=True)]
        if changed:
            tiers = {**take.tiers, "tone": tone, "given": [said[place] for place in changed]}
            yield "spliced", take._replace(tiers=tiers)

    def _spliced(self, take: Take, wrong: dict[int, bool], random: Random) -> tuple[Take, list]:
        """With a donor of another tone or of the same at these places, and those that had one."""
        parts, changed, done = [], [], 0
        for place, other in wrong.items():
            unit = take.tiers["tone"][place]
            donors = [
                (source, own)
                for source, own in self._donors[
                    take.source.speaker, *_spelling(unit, take.tiers["phone"])
                ]
                if source != take.source
                and (own.label != unit.label) == other
                and abs(np.log((own.end - own.start) / (unit.end - unit.start))) < LIKE_LENGTH
            ]
            if donors and unit.label in tones.FULL_TONES:
                source, own = donors[random.integers(len(donors))]
                donor = self._read(source)
                syllable, gain = donor.cut(*own[:2]), _level(take) / _level(donor)
                parts += (
                    take.cut(done, unit.start),
                    syllable._replace(samples=gain * syllable.samples),
                )
                changed, done = [*changed, place], unit.end
        parts.append(take.cut(done, to_ticks(len(take.samples) / SAMPLE_RATE)))
        return joined([*map(_faded, parts)], [0] * (len(parts) + 1)), changed


def _spelling(unit: Interval, phones: Sequence[Interval]) -> list[str]:
    return [phone.label for phone in phones if unit.start <= phone.start < unit.end]


def _level(take: Take) -> float:
    return float(np.quantile(np.abs(take.samples), 0.99))


def _faded(take: Take) -> Take:
    at = np.arange(len(take.samples), dtype=np.float32)
    return take._replace(samples=take.samples * np.minimum(1, np.minimum(at, at[::-1]) / FADE))
