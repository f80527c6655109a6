"""A word list that was read with pauses between its items.

A word said on its own fits the model poorly, so a search frame by frame may put a skipped word
in its neighbour's long vowel. Pauses are better evidence: each item takes whole bursts of sound.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, takewhile
from math import log
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.ndimage import find_objects, label

from earling.align.arrays import Doubles, Flags, Floats
from earling.align.decode import Path, adapted, decode
from earling.align.features import analyse, near, normalised
from earling.align.graph import Graph, build_graph
from earling.align.mismatch import QUIET_SHARE, Extra, Match, Take, without_stubs
from earling.align.model import Aligner
from earling.align.tiers import Said, spoken_words
from earling.align.tones import tone_chances
from earling.mandarin.pinyin import tone_of
from earling.mandarin.words import Word

FEWEST_ITEMS, MOST_PAIRS = 3, 1_000_000  # of an item and a burst
USUAL_SYLLABLES, MOST_SYLLABLES = 3, 8  # of the median item, and of any
WORD_SYLLABLES = 4  # at most, of a text that is one item
FOUND_SHARE, JOINED_SHARE = 0.4, 0.25  # of the items: past either, it was not read as a list
PAUSE, MARGIN, SHORTEST_BURST = 20, 25, 7  # frames
SLOW_SYLLABLE, LONGEST_SYLLABLE = 30, 130
MOST_BURSTS, MOST_ITEMS = 4, 3  # that one item may be broken into, and that may run together
BEAM = 12  # places in the list
MOST_ROUNDS = 4
# The rest are in units of one syllable's fit.
PLACE_GAIN = 0.3  # a sound in a syllable's place is that syllable, even if it is said badly
SKIP_COST, JOIN_COST, PACE_COST = 0.15, 0.4, 0.5
TONE_GAIN, REPEAT_SLACK = 0.4, 0.25


class _Step(NamedTuple):
    """So many items, said in so many bursts."""

    items: range
    bursts: range


class _Reading:
    """A list's items, as words, and its bursts, as frames."""

    def __init__(
        self, aligner: Aligner, take: Take, items: list[slice], bursts: list[slice]
    ) -> None:
        self.aligner, self.take, self.items, self.bursts = aligner, take, items, bursts
        self.graph, self.tones = cache(self._graph), cache(self._tones)
        # At first, leave out only what is too long to be an item, such as music or talk.
        longest = LONGEST_SYLLABLE * median(_syllables(take.words[item]) for item in items)
        self.loud, self.features = self._normalised(
            [burst for burst in bursts if burst.stop - burst.start <= longest] or bursts
        )
        self.pace = 0.0  # frames to a syllable, once it is known

    def words(self, items: range) -> slice:
        return slice(self.items[items[0]].start, self.items[items[-1]].stop)

    def frames(self, bursts: range) -> slice:
        """With some of the silence on each side."""
        first, last, end = bursts[0], bursts[-1], len(self.take.sound.loud)
        start, stop = self.bursts[first].start, self.bursts[last].stop
        before = (self.bursts[first - 1].stop + start) // 2 if first else 0
        after = (stop + self.bursts[last + 1].start) // 2 if last + 1 < len(self.bursts) else end
        return slice(max(before, start - MARGIN), min(after, stop + MARGIN))

    def _graph(self, items: range) -> Graph:
        return build_graph(self.take.words[self.words(items)], self.aligner.numbers)

    def _size(self, items: range) -> int:
        return _syllables(self.take.words[self.words(items)])

    def _pace(self, step: _Step) -> float:
        length = sum(self.bursts[at].stop - self.bursts[at].start for at in step.bursts)
        return float(length / self._size(step.items))

    def _marked(self, spans: Sequence[slice]) -> Flags:
        marked = np.zeros(len(self.take.sound.loud), bool)
        for span in spans:
            marked[span] = True
        return marked

    def _normalised(self, spans: Sequence[slice]) -> tuple[Flags, Floats]:
        within = self._marked(spans)
        sound = analyse(self.take.samples, within, QUIET_SHARE)
        [own] = normalised([sound._replace(loud=sound.loud & within)], self.aligner.typical)
        return sound.loud, self.aligner.features(own.cepstra)

    def adapt(self, steps: Sequence[_Step]) -> None:
        """To the voice and the pace of these."""
        spans = [self.frames(step.bursts) for step in steps]
        self.loud, features = self._normalised(spans)
        words = [word for step in steps for word in self.take.words[self.words(step.items)]]
        sound, graph = (
            self.take.sound._replace(loud=self.loud),
            build_graph(words, self.aligner.numbers),
        )
        outside = ~self._marked(spans)
        [self.features] = adapted(self.aligner, [features], [sound], [graph], excluded=[outside])
        self.pace = median(map(self._pace, steps))

    def path(self, step: _Step) -> Path:
        span = self.frames(step.bursts)
        return decode(self.aligner, self.graph(step.items), self.features[span], self.loud[span])

    def fit(self, step: _Step) -> float:
        """For each syllable, allowing for its length and for sound that it leaves over."""
        if (pace := self._pace(step)) > LONGEST_SYLLABLE or not (path := self.path(step)).complete:
            return -np.inf
        loud = self.loud[self.frames(step.bursts)]
        fit = (path.fit.sum() - (loud & path.paused).sum() / 2) / (loud | path.known).sum()
        return float(fit) - PACE_COST * log(pace / (self.pace or pace)) ** 2

    def _tones(self, burst: int) -> Doubles:
        span = self.bursts[burst]
        return tone_chances(self.take.samples, [span.start, span.start, span.stop])

    def _tone_chance(self, step: _Step) -> float:
        """That a lone syllable has its tone, which tells whether ma1 or ma3 was skipped."""
        word = self.take.words[self.words(step.items)][0]
        tone = (
            tone_of(word.variants[0].syllables[0])
            if self._size(step.items) == 1 and not word.optional
            else ""
        )
        return float(self.tones(step.bursts[0])[int(tone) - 1]) if tone else 0

    def _steps(self, item: int, burst: int) -> Iterator[tuple[_Step, float]]:
        """Each way to go on from these, and its gain."""
        most = min(MOST_BURSTS, self._size(range(item, item + 1)))
        shapes = [(1, n + 1) for n in range(most)] + [(n + 1, 1) for n in range(1, MOST_ITEMS)]
        for items, bursts in shapes:
            step = _Step(range(item, item + items), range(burst, burst + bursts))
            if step.items.stop <= len(self.items) and step.bursts.stop <= len(self.bursts):
                # Squeezing more syllables into the same sound must not earn more.
                size = self._size(step.items) * min(1, self._pace(step) / (self.pace or 1))
                gain = size * self.fit(step) + PLACE_GAIN * bursts
                yield step, gain + TONE_GAIN * self._tone_chance(step) - JOIN_COST * (items - 1)

    def best(self) -> list[_Step]:
        """In order. Any item may be skipped, and any burst may be something else."""
        scores = np.full((len(self.bursts) + 1, len(self.items) + 1), -np.inf)
        scores[0, 0] = 0
        came: dict[tuple[int, int], tuple[_Step, ...]] = {(0, 0): ()}

        def offer(to: tuple[int, int], score: float, steps: tuple[_Step, ...]) -> None:
            if score > scores[to]:
                scores[to], came[to] = score, steps

        for burst, row in enumerate(scores[:-1]):
            for item in range(len(self.items)):
                offer((burst, item + 1), row[item] - SKIP_COST, came.get((burst, item), ()))
            for item in np.argsort(-row, kind="stable")[:BEAM].tolist():
                steps = came.get((burst, item), ())
                offer((burst + 1, item), row[item] - SKIP_COST, steps)
                for step, gain in self._steps(item, burst) if item < len(self.items) else ():
                    offer((step.bursts.stop, step.items.stop), row[item] + gain, (*steps, step))
        return list(came[len(self.bursts), int(scores[-1].argmax())])

    def _repeats(self, step: _Step, bursts: range) -> bool:
        return self.fit(step._replace(bursts=bursts)) > max(0, self.fit(step) - REPEAT_SLACK)

    def last_attempts(self, steps: Sequence[_Step]) -> list[_Step]:
        """A talker who says a word again means to correct it."""
        stops, moved = [*(step.bursts.start for step in steps[1:]), len(self.bursts)], []
        for step, stop in zip(steps, stops, strict=True):
            size = len(step.bursts)
            later = (range(at, at + size) for at in range(step.bursts.stop, stop - size + 1, size))
            attempts = [step.bursts, *takewhile(partial(self._repeats, step), later)]
            moved.append(step._replace(bursts=attempts[-1]))
        return moved

    def extras(self, steps: Sequence[_Step]) -> Iterator[Extra]:
        """What no item took, with the item beside it if it is another attempt at that."""
        for before, after in pairwise([None, *steps, None]):
            first = before.bursts.stop if before else 0
            for at in range(first, after.bursts.start if after else len(self.bursts)):
                extra = Extra(self.bursts[at].start, self.bursts[at].stop)
                for step in filter(None, (before, after)):
                    if self._repeats(step, range(at, at + 1)):
                        words = self.words(step.items)
                        extra = extra._replace(first_word=words.start, stop_word=words.stop)
                if extra.stop_word or extra.stop - extra.start >= PAUSE:
                    yield extra

    def match(self, steps: Sequence[_Step]) -> Match:
        paths, spoken = [self.path(step) for step in steps], list[Said]()
        columns = [np.zeros(len(self.loud), column.dtype) for column in paths[0][:-1]]
        for step, path in zip(steps, paths, strict=True):
            words, span = self.words(step.items), self.frames(step.bursts)
            own = spoken_words(self.take.words[words], self.graph(step.items), path.states)
            spoken += (said.shifted(words.start, span.start) for said in own)
            for column, part in zip(columns, path[:-1], strict=True):
                column[span] = part
        skipped = _syllables(self.take.words) - sum(self._size(step.items) for step in steps)
        return Match(Path._make([*columns, True]), spoken, list(self.extras(steps)), skipped, True)


def is_list(sizes: Sequence[int]) -> bool:
    """From the number of syllables in each phrase of a text."""
    short = all(0 < size <= MOST_SYLLABLES for size in sizes)
    return short and len(sizes) >= FEWEST_ITEMS and median(sizes) <= USUAL_SYLLABLES


def match_list(aligner: Aligner, take: Take) -> Match | None:
    """None if the text is no list or single word, or was not read slowly and with pauses."""
    starts = [at for at, word in enumerate(take.words) if word.opens_phrase or not at]
    items = [slice(*ends) for ends in pairwise([*starts, len(take.words)])]
    sizes = [_syllables(take.words[item]) for item in items]
    one_word = len(sizes) == 1 and 0 < sizes[0] <= WORD_SYLLABLES
    if not (one_word or is_list(sizes)):
        return None
    bursts = _bursts(analyse(take.samples, quiet_share=QUIET_SHARE).loud)
    # One word needs this search only if it was broken by a pause, or said again.
    if not max(one_word, FOUND_SHARE * len(items)) < len(bursts) < MOST_PAIRS / len(items):
        return None
    reading, steps = _Reading(aligner, take, items, bursts), list[_Step]()
    for _ in range(MOST_ROUNDS):
        steps, before = reading.best(), steps
        if steps == before or not steps:
            break
        reading.adapt(steps)
        if reading.pace < SLOW_SYLLABLE:  # running speech fits well enough to be searched finely
            return None
    if len(steps) <= FOUND_SHARE * len(items) or _joined(steps, reading) > JOINED_SHARE * len(
        items
    ):
        return None
    return without_stubs(reading.match(reading.last_attempts(steps)))


def _joined(steps: Sequence[_Step], reading: _Reading) -> int:
    """How many items ran together, or may have: several are missing where a burst is left over."""
    ends = _Step(range(len(reading.items), 0), range(len(reading.bursts), 0))
    count = sum(len(step.items) for step in steps if len(step.items) > 1)
    for before, after in pairwise([ends, *steps, ends]):
        missing = after.items.start - before.items.stop
        count += missing if missing > MOST_ITEMS and after.bursts.start > before.bursts.stop else 0
    return count


def _syllables(words: Sequence[Word]) -> int:
    return sum(len(word.variants[0].syllables) for word in words if not word.optional)


def _bursts(loud: Flags) -> list[slice]:
    bursts = []
    for (span,) in find_objects(label(near(loud, PAUSE // 2))[0]):
        own = span.start + np.flatnonzero(loud[span])
        if len(own) >= SHORTEST_BURST:
            bursts.append(slice(int(own[0]), int(own[-1]) + 1))
    return bursts
