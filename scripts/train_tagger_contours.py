"""The tone network of train_tagger.py that reads pitch, voicing and loudness alone.

It cannot know the word. It needs no encoder, so it learns from all the speech, and from tracks
that are changed or made up without any sound.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import augment
import numpy as np
import torch
import train_tagger_tones as tones
from train_tagger_copies import Take

from earling.acoustics.contours import QUIETEST, Contour, pitch_range
from earling.acoustics.tracks import HOP_TICKS
from earling.core.corpus import Corpus
from earling.core.frames import Floats, Grid
from earling.core.seeds import generator
from earling.core.segments import Interval
from earling.learners.frame_table import FrameTable
from earling.learners.head import Recipe, fit_head

Random = np.random.Generator
Example = tuple[Contour, Sequence[Interval]]
RECIPE = Recipe((0,), (384, 256), 9, 3e-3, input_dropout=0.04, shift=0, hidden_dropout=0.1)
SWAPS = 2  # changed tracks for each sentence
SESSIONS, WORDS = 1500, 24  # made-up talkers, and the words of each
JITTER = 12_000  # ticks, as a segmenter's boundaries are not an aligner's


def sentences(corpus: Corpus, tracks: Mapping[str, Contour], random: Random) -> Iterator[Example]:
    """A talker's range may be unknown, or in a shared folder be mixed with another's."""
    voiced = defaultdict(list)
    for utterance in corpus.utterances:
        voiced[utterance.speaker].append(tracks[utterance.id].voiced_pitch)
    ranges = {speaker: pitch_range(own) for speaker, own in voiced.items()}
    for utterance in corpus.utterances:
        contour, talker = tracks[utterance.id], ranges[utterance.speaker]
        if (draw := random.random()) < 0.1:
            talker = talker + np.r_[np.sort(random.uniform(-8, 8, 3)), 0]
        contour = contour._replace(talker=None if draw > 0.75 else talker)
        take = Take(None, {n: tier.intervals(utterance.id) for n, tier in corpus.tiers.items()})
        yield contour, (units := take.tiers["tone"])
        sentence = take.sentence(contour.semitones)
        if len(contour.voiced_pitch) and len(sentence.changeable()) > 2:
            for _ in range(SWAPS):
                pitch, given = tones.swapped(sentence, random)
                changed = [units[place]._replace(label=tone) for place, tone in given.items()]
                yield contour._replace(semitones=pitch), changed


def _syllable(tone: str, levels: np.ndarray, pace: float, random: Random) -> np.ndarray:
    """Two rows, of pitch in half ranges and of decibels, with an initial before the contour."""
    between = random.uniform
    usual = {"3": 1.1, "4": 0.8, "5": 0.55}.get(tone, 1)
    along = np.linspace(0, 1, max(4, int(pace * usual * np.exp(random.normal(0, 0.22)))))
    pitch = np.interp(along * min(1, between(0.85, 1.5)), tones.ALONG, levels)
    envelope = np.log10(augment.CITATION_LOUDNESS.get(tone, augment.CITATION_LOUDNESS["4"]))
    envelope = 20 * envelope * between(-0.2, 1.3) + random.normal(0, 2, 5)
    loudness = np.interp(along, np.linspace(0, 1, 5), envelope)
    loudness -= between(0, 25) * along ** between(3, 12) + between(0, 10) * (1 - along) ** 10
    onset = random.integers(0, 11)
    if random.random() < 0.35:  # a voiced initial starts from the middle of the range
        initial = np.linspace(pitch[0] * between(0, 1) - between(0, 0.4), pitch[0], onset // 2)
    else:
        initial = np.full(onset, np.nan)
        pitch += random.normal(0.1, 0.2) * np.exp(-np.arange(len(pitch)) / between(0.5, 2))
    quiet = -between(3, 14) if np.isfinite(initial).any() else -between(5, 32)
    return np.array([np.r_[initial, pitch], np.r_[np.full(len(initial), quiet), loudness]])


def _word(middle: float, half: float, pace: float, creak: float, random: Random) -> Example:
    """Said on its own, with the slips of a pitch tracker."""
    count, parts, units, before = random.choice([1, 1, 1, 1, 2, 2, 2, 3, 4]), [], [], ""
    for place in range(count):
        tone = str(random.choice(5, p=[0.22] * 4 + [0.12] if place else [0.25] * 4 + [0]) + 1)
        levels = tones.drawn(tone, random, before, last := place == count - 1)
        levels += random.uniform(0, 0.25) * ((count - 1) / 2 - place)
        part = _syllable(tone, levels, pace * (1 if last else random.uniform(0.55, 1)), random)
        start, before = sum(own.shape[1] for own in parts), tone
        if place and abs(step := parts[-1][0, -1] - part[0, 0]) > 0:
            part[0] += step * np.exp(-np.arange(1, part.shape[1] + 1) / random.uniform(0.5, 3))
        units.append(Interval(start * HOP_TICKS, (start + part.shape[1]) * HOP_TICKS, tone))
        gap = 0 if last or random.random() < 0.7 else random.integers(1, 10)
        parts += [part, np.tile([[np.nan], [-35]], gap)] if gap else [part]
    levels, loudness = np.concatenate(parts, axis=1)
    pitch = middle + half * levels + random.normal(0, random.uniform(0.02, 0.2), len(levels))
    if random.random() < creak:
        low = levels < random.uniform(-1.4, -0.6)
        slips = np.array([np.nan, np.nan, np.nan, -12, random.uniform(-9, 12)])
        pitch[low] += np.repeat(random.choice(slips, len(pitch)), random.integers(3, 20))[
            : low.sum()
        ]
    pitch[(loudness < -random.uniform(15, 40)) | (pitch < 73.5)] = np.nan
    if random.random() < 0.08:  # a fricative that is taken for voice
        pitch[:2] = middle + random.uniform(-12, 14)
    if random.random() < 0.3:  # breath or an echo, which counts as part of the syllable
        units[-1] = units[-1]._replace(end=units[-1].end + random.integers(8) * HOP_TICKS)
    return Contour(pitch, loudness + random.normal(0, 0.7, len(pitch))), units


def _recording(words: Sequence[Example], random: Random) -> Example:
    pauses = (random.uniform(0, 6, len(words) + 1) ** 2).astype(int) * (random.random() < 0.7)
    pauses[1:-1] += 12
    pitch, loudness, units = [], [], []
    for (contour, own), pause in zip([*words, (Contour([], []), [])], pauses, strict=True):
        shift = (len(pitch) + pause) * HOP_TICKS
        units += [Interval(start + shift, end + shift, tone) for start, end, tone in own]
        pitch += [np.nan] * pause + [*contour.semitones]
        loudness += [-99] * pause + [*contour.decibels]
    floor = random.uniform(QUIETEST - 25, -25)
    decibels = np.maximum(np.array(loudness) - max(loudness), max(floor, QUIETEST))
    return Contour(np.array(pitch), decibels), units


def word_lists(random: Random) -> Iterator[Example]:
    """A file for each word or a list in one, with a range from none, a few or all of the others."""
    for _ in range(SESSIONS):
        middle, half = random.uniform(79, 101), random.uniform(1.8, 6.5)
        style = np.exp(random.uniform(np.log(9), np.log(30))), random.uniform(0, 1)
        words = [_word(middle, half, *style, random) for _ in range(WORDS)]
        words = [word for word in words if np.isfinite(word[0].semitones).any()]
        voiced = [contour.semitones[np.isfinite(contour.semitones)] for contour, _ in words]
        size, whole = random.choice([1, 1, 1, 1, 6]), pitch_range(voiced) * (1, 1, 1, 3)
        for first in range(0, len(words), size):
            contour, units = _recording(words[first : first + size], random)
            if (draw := random.random()) < 0.5:
                talker = whole
            elif draw < 0.62:
                talker = pitch_range(voiced[max(0, first - random.integers(1, 5)) : first + size])
            elif draw < 0.68:  # a drill of one tone
                alike = [
                    v for v, w in zip(voiced, words, strict=True) if w[1][0].label == units[0].label
                ]
                talker = pitch_range(alike) * (1, 1, 1, 5)
            elif draw < 0.78:  # two voices in one folder
                other = np.concatenate(voiced) + random.uniform(-13, 13)
                talker = pitch_range([*voiced, *[other] * random.integers(1, 4)])
            else:
                talker = None
            yield contour._replace(talker=talker), units


def examples(
    natural: Corpus, copies: Sequence[Corpus], tracks: Mapping[str, Contour]
) -> Iterator[Example]:
    random = generator(0, "contours")
    copied = (
        (tracks[u.id], corpus.tiers["tone"].intervals(u.id))
        for corpus in copies
        for u in corpus.utterances
    )
    return chain(sentences(natural, tracks, random), copied, word_lists(random))


def table(found: Iterator[Example]) -> tuple[Floats, np.ndarray]:
    random, cues, labels = generator(0, "jitter"), [], []
    for contour, units in found:
        edges = np.array([unit[:2] for unit in units]).reshape(-1, 2).T
        start, end = edges + random.normal(0, JITTER * random.random() * 1.5, edges.shape)
        cues.append(contour.in_context(start, np.maximum(end, start + HOP_TICKS)))
        labels += [int(unit.label) - 1 for unit in units]
    return np.concatenate(cues), np.array(labels)


def network(cues: Floats, labels: np.ndarray) -> list[Floats]:
    rows = FrameTable(Grid(hop=1, window=0), torch.from_numpy(cues), {}, 0)
    given = torch.arange(len(labels)), torch.from_numpy(labels), 5, RECIPE, generator(0, "tones")
    return fit_head(rows, *given).arrays()
