"""Pitch tracks for train_tagger.py's contour network, which reads nothing else.

It cannot know the word. It needs no encoder, so it also learns from tracks that are changed or
made up without any sound.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import augment
import numpy as np
import train_tagger_tones as tones
from train_tagger_copies import Take

from earling.acoustics.contours import QUIETEST, Contour, pitch_range
from earling.acoustics.tracks import HOP_TICKS
from earling.core.corpus import Corpus
from earling.core.parallel import thread_map
from earling.core.segments import Interval

Random = np.random.Generator
Track = tuple[Contour, Sequence[Interval]]
SWAPS = 4  # changed tracks for each sentence
SESSIONS, WORDS = 1500, 24  # made-up talkers, and the words of each
FEWEST_FRAMES = 60  # with voice, or a copy's median does not tell how far its pitch was moved


def with_ranges(natural: Corpus, copies: Sequence[Corpus], random: Random) -> dict[str, Contour]:
    """A talker's range may be unknown, or in a shared folder be mixed with another's."""
    every = [u for corpus in (natural, *copies) for u in corpus.utterances]
    tracks = dict(zip((u.id for u in every), thread_map(Contour.read, every), strict=True))
    voiced, ranged = defaultdict(list), {}
    for utterance in natural.utterances:
        voiced[utterance.speaker].append(tracks[utterance.id].voiced_pitch)
    ranges = {speaker: pitch_range(own) for speaker, own in voiced.items()}
    for utterance in every:
        original = utterance.id if utterance.split == "train" else utterance.audio.parent.name
        own, source = (tracks[name].voiced_pitch for name in (utterance.id, original))
        talker = None
        if min(len(own), len(source)) >= FEWEST_FRAMES and (draw := random.random()) < 0.85:
            talker = ranges[utterance.speaker] + np.r_[[np.median(own) - np.median(source)] * 3, 0]
            talker += np.r_[np.sort(random.uniform(-8, 8, 3)), 0] * (draw < 0.07)
        ranged[utterance.id] = tracks[utterance.id]._replace(talker=talker)
    return ranged


def as_said(corpus: Corpus, tracks: Mapping[str, Contour]) -> Iterator[Track]:
    return ((tracks[u.id], corpus.tiers["tone"].intervals(u.id)) for u in corpus.utterances)


def swapped(corpus: Corpus, tracks: Mapping[str, Contour], random: Random) -> Iterator[Track]:
    for utterance in corpus.utterances:
        take = Take(None, {n: tier.intervals(utterance.id) for n, tier in corpus.tiers.items()})
        sentence = take.sentence((contour := tracks[utterance.id]).semitones)
        if len(contour.voiced_pitch) and len(sentence.changeable()) > 2:
            for _ in range(SWAPS):
                pitch, given = tones.swapped(sentence, random)
                units = enumerate(take.tiers["tone"])
                said = [unit._replace(label=given.get(n, unit.label)) for n, unit in units]
                yield contour._replace(semitones=pitch), said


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


def _word(
    middle: float, half: float, pace: float, creak: float, drift: float, random: Random
) -> Track:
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
    pitch += half * drift * random.normal()
    if random.random() < creak / 4:  # an octave too low, mostly toward the end
        first = int(len(pitch) * random.random() ** 0.5)
        pitch[first : first + random.integers(2, 20)] -= 12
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


def _recording(words: Sequence[Track], random: Random) -> Track:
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


def word_lists(random: Random) -> Iterator[Track]:
    """A file for each word or a list in one, with a range from none, a few or all of the others."""
    for _ in range(SESSIONS):
        middle, half = random.uniform(79, 101), random.uniform(1.8, 6.5)
        pace = np.exp(random.uniform(np.log(9), np.log(36)))
        style = pace, random.random(), 0.55 * random.random() ** 2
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
