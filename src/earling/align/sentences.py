"""Where the sentences of a long transcript lie, so that each can be aligned as an utterance.

The search takes a minute of audio and the next few hundred words at a time. It may pass over
speech that the text lacks and over words that were not said, so neither throws it off.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.align.arrays import Flags
from earling.align.decode import LOOSE, OPEN, Path, adapted, decode
from earling.align.features import Sound, near, normalised
from earling.align.graph import Detours, build_graph, fewest_frames
from earling.align.model import Aligner
from earling.align.tiers import Said, phone_count, spoken_words
from earling.mandarin.words import Word

LONG_FRAMES = 3000  # a shorter recording is aligned whole
WINDOW_FRAMES = 6000
UNSETTLED_FRAMES = 400  # at a window's end; the next window looks at them again
WINDOW_WORDS = 500
DETOURS = Detours(120.0, {1: 50.0, 8: 100.0, 64: 150.0})
ANCHOR_FIT = 0.2  # a word is found if it fits this well,
ANCHOR_SHARE = 0.45  # and reaches this share of the fit of the window's better words
SMOOTHING = 100  # frames
SLIP_WORDS = 3  # so few unmatched words are more likely mumbled than missing
CHANCE_PHONES = 16  # fewer in a row may match by chance
JUMP_PHONES = 40  # and fewer may be a phrase that comes again later in the text
MARGIN = 25  # frames of silence that are kept around speech
SHORT_PAUSE, LONG_PAUSE = 20, 100  # frames
SENTENCE_PHONES = range(20, 100)


class Sentence(NamedTuple):
    words: slice
    frames: slice

    @property
    def length(self) -> int:
        return int(self.frames.stop - self.frames.start)


def find_sentences(aligner: Aligner, sound: Sound, words: Sequence[Word]) -> list[Sentence]:
    """In order. Words and frames that are in none of them were not matched."""
    found = _divided(_found_words(aligner, sound, words), partial(_ends_before, words=words))
    stops = [0, *(sentence[-1].stop for sentence in found)]
    starts = [*(sentence[0].start for sentence in found), len(sound.loud)]
    room = [min(MARGIN, (start - stop) // 2) for stop, start in zip(stops, starts, strict=True)]
    sentences = [
        Sentence(
            slice(sentence[0].number, sentence[-1].number + 1),
            slice(starts[i] - room[i], stops[i + 1] + room[i + 1]),
        )
        for i, sentence in enumerate(found)
    ]
    # Words that the search missed get a fair trial if they have a stretch of audio to themselves.
    sentences += [
        gap
        for gap in gaps(sentences, len(words), len(sound.loud))
        if gap.length <= LONG_FRAMES
        and any(word.pronounceable and not word.optional for word in words[gap.words])
    ]
    roomy = (s for s in sentences if s.length >= fewest_frames(words[s.words]))
    return sorted(roomy, key=lambda sentence: sentence.words.start)


def gaps(sentences: Sequence[Sentence], words: int, frames: int) -> Iterator[Sentence]:
    """What lies before, between and after the sentences, of so many words and frames."""
    ends = Sentence(slice(words, 0), slice(frames, 0))
    for before, after in pairwise([ends, *sentences, ends]):
        text = slice(before.words.stop, after.words.start)
        yield Sentence(text, slice(before.frames.stop, after.frames.start))


def _found_words(aligner: Aligner, sound: Sound, words: Sequence[Word]) -> Iterator[Said]:
    rows = np.flatnonzero(near(sound.loud, MARGIN))  # long silences are left out
    frame = word = 0
    while frame < len(rows) and word < len(words):
        window, text = rows[frame : frame + WINDOW_FRAMES], words[word : word + WINDOW_WORDS]
        last = frame + WINDOW_FRAMES >= len(rows)
        settled = len(window) - (0 if last else UNSETTLED_FRAMES)
        found = [s for s in _search(aligner, sound.part(window), text) if s.stop <= settled]
        yield from (_placed(said, word, window) for said in found)
        if found:
            frame, word = frame + found[-1].stop, word + found[-1].number + 1
        else:
            frame += len(window) if last else settled - UNSETTLED_FRAMES


def _search(aligner: Aligner, sound: Sound, text: Sequence[Word]) -> list[Said]:
    [sound] = normalised([sound], aligner.typical)
    graph = build_graph(text, aligner.numbers)
    [frames] = adapted(aligner, [aligner.features(sound.cepstra)], [sound], [graph], OPEN)
    # Most texts are simply right, and following one is several times as fast as searching it.
    path = decode(aligner, graph, frames, sound.loud, OPEN)
    fits = (path.fit - path.untranscribed)[path.known | path.untranscribed]
    if len(fits) and np.convolve(fits, np.ones(SMOOTHING) / SMOOTHING, "valid").min() > ANCHOR_FIT:
        return spoken_words(text, graph, path.states)
    graph = build_graph(text, aligner.numbers, DETOURS)
    path = decode(aligner, graph, frames, sound.loud, LOOSE)
    return _anchored(spoken_words(text, graph, path.states), text, path, sound.loud)


def _anchored(spoken: Sequence[Said], text: Sequence[Word], path: Path, loud: Flags) -> list[Said]:
    """Words up to the last run of them that can be trusted, since the search never goes back."""
    detoured = loud & ~path.known

    def skipped(before: Sequence[Said], said: Said) -> bool:
        return not _adjacent(before[-1].number, said.number, text)

    def interrupted(before: Sequence[Said], said: Said) -> bool:
        return skipped(before, said) or detoured[before[-1].stop : said.start].sum() > MARGIN

    # With speech and words to pass over at will, some words always match: but never many in a row.
    stretches = _divided(_fitting(spoken, path), interrupted)
    solid = [said for s in stretches if phone_count(s) >= CHANCE_PHONES for said in s]
    runs = _divided(solid, skipped)
    while runs:
        goes_on = len(runs) == 1 and _adjacent(-1, runs[0][0].number, text)
        ends_text = _adjacent(runs[-1][-1].number, len(text), text)
        if goes_on or ends_text or phone_count(runs[-1]) >= JUMP_PHONES:
            break
        runs.pop()
    return [said for run in runs for said in run]


def _fitting(spoken: Sequence[Said], path: Path) -> list[Said]:
    """The words that, with their two neighbours, fit nearly as well as the window's best do."""
    if not spoken:
        return []
    spans = [slice(said.start, said.stop) for said in spoken]
    total, frames = (
        np.convolve([column[span].sum() for span in spans], np.ones(3))[1:-1]
        for column in (path.fit, path.known)
    )
    fits = total / np.maximum(frames, 1)
    least = max(ANCHOR_FIT, ANCHOR_SHARE * np.quantile(fits, 0.75))
    return list(compress(spoken, (fits >= least) | (frames == 0)))


def _adjacent(before: int, after: int, words: Sequence[Word]) -> bool:
    """No more than a slip stands between these two words."""
    return sum(not word.optional for word in words[before + 1 : after]) <= SLIP_WORDS


def _placed(said: Said, first_word: int, rows: NDArray[np.int64]) -> Said:
    """Only the word's two ends are kept, as frames of the whole recording."""
    edges = [[int(rows[said.start]), int(rows[said.stop - 1]) + 1]]
    return said._replace(number=first_word + said.number, edges=edges)


def _divided(
    spoken: Iterable[Said], breaks: Callable[[Sequence[Said], Said], bool]
) -> list[list[Said]]:
    parts: list[list[Said]] = []
    for said in spoken:
        if not parts or breaks(parts[-1], said):
            parts.append([])
        parts[-1].append(said)
    return parts


def _ends_before(sentence: Sequence[Said], said: Said, words: Sequence[Word]) -> bool:
    pause = said.start - sentence[-1].stop
    if pause >= LONG_PAUSE or not _adjacent(sentence[-1].number, said.number, words):
        return True
    enough = SENTENCE_PHONES.start if pause >= SHORT_PAUSE else SENTENCE_PHONES.stop
    return phone_count(sentence) >= enough and said.number == sentence[-1].number + 1
