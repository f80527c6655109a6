"""Pitch tracks with other tones than were said, for train_tagger.py.

No two contours are alike, so that a network cannot learn a template.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earling.acoustics.tracks import PITCH_GRID
from earling.core.segments import Interval

Random, Contours, Maybe = np.random.Generator, list[np.ndarray], np.ndarray | None
ALONG = np.linspace(0, 1, 21)  # a contour's places in the final
FULL_TONES = "1234"
FEWEST_VOICED = 4  # frames of a final whose pitch can be changed
CHAO = {"1": (5, 5), "2": (3, 3.4, 5), "3": (2, 1, 1.5), "4": (5, 1)}
NEUTRAL_AFTER = {"1": (0.3, -0.8), "2": (0.5, -0.5), "3": (-0.3, 0.3), "4": (-0.7, -1.3)}


def drawn(tone: str, random: Random, before: str = "", last: bool = False) -> np.ndarray:
    """A careful contour, in half ranges from the talker's median.

    A third tone that is not last seldom rises in fluent speech, but a learner's often does.
    """
    between = random.uniform
    if tone == "1":
        turn, levels = between(0.1, 0.9), between(0.35, 1.3) + random.normal(0, 0.07, 3)
    elif tone == "2":
        turn, start = between(0.1, 0.55), between(-0.7, 0.3)
        dip = min(between(-0.25, 0.4), start + 0.85)
        levels = start, start - dip, max(start + 0.45, between(0.1, 1.6))
    elif tone == "3":
        start = between(-0.9, 0.2)
        bottom, rises = min(start - 0.3, between(-1.9, -0.8)), random.random() < 0.45 + 0.15 * last
        turn = between(0.35, 0.7) if rises else between(0.5, 0.95)
        end = between(bottom + 0.2, 0.7 + 0.4 * last) if rises else bottom + between(-0.2, 0.2)
        levels = start, bottom, end
    elif tone == "4":
        turn, start, fall = between(0.05, 0.4), between(0.55, 1.7), between(0.8 + 0.3 * last, 2.9)
        levels = start, start + between(-turn * fall, 0.15), start - fall
    else:
        start, end = NEUTRAL_AFTER.get(before, (-0.3, -0.8)) + random.normal(0, 0.25, 2)
        turn, levels = 0.5, (start, (start + end) / 2, end)
    corners = np.interp(np.r_[0, 0, ALONG, 1, 1], (0, turn, 1), levels)
    rounded = np.convolve(corners, np.array([1, 2, 3, 2, 1]) / 9, "valid")
    return rounded + np.interp(ALONG, np.linspace(0, 1, 5), random.normal(0, 0.04, 5))


class Sentence(NamedTuple):
    """A pitch track in semitones, with NaN where unvoiced, and its syllables' finals and tones."""

    pitch: np.ndarray
    finals: Sequence[Interval]

    @property
    def times(self) -> np.ndarray:
        return PITCH_GRID.centres(len(self.pitch))

    def changeable(self) -> dict[int, np.ndarray]:
        """The voiced frames of each final that has a full tone, and voice enough to carry it."""
        voiced = np.flatnonzero(np.abs(self.pitch - np.nanmedian(self.pitch)) < 10)
        edges = np.searchsorted(self.times[voiced], [final[:2] for final in self.finals])
        return {
            place: voiced[first:stop]
            for place, (first, stop) in enumerate(edges)
            if stop - first >= FEWEST_VOICED and self.finals[place].label in FULL_TONES
        }


# From a tone, the sentence's other contours of that tone, and its 10th, 50th and 90th percentiles.
Source = Callable[[str, Contours, np.ndarray, Random], Maybe]


def invented(tone: str, others: Contours, percentiles: np.ndarray, random: Random) -> Maybe:
    low, middle, high = percentiles
    return middle + drawn(tone, random) * np.clip((high - low) / 2, 2, 6) * random.uniform(0.7, 1.2)


def borrowed(tone: str, others: Contours, percentiles: np.ndarray, random: Random) -> Maybe:
    """From another syllable, with all that its neighbours did to it."""
    return others[random.integers(len(others))] if others else None


def either(tone: str, others: Contours, percentiles: np.ndarray, random: Random) -> Maybe:
    source = borrowed if others and random.random() < 0.4 else invented
    return source(tone, others, percentiles, random)


def textbook(
    tone: str, others: Contours, percentiles: np.ndarray, random: Random, letters: dict = CHAO
) -> Maybe:
    """Chao's tone letters, in straight lines, with a half third tone. For trials only."""
    levels = np.interp(ALONG, np.linspace(0, 1, len(letters[tone])), letters[tone])
    return np.interp(levels, (1, 5), (percentiles[0] - 0.5, percentiles[2] + 0.5))


def citation(tone: str, others: Contours, percentiles: np.ndarray, random: Random) -> Maybe:
    """The same, with a full third tone."""
    return textbook(tone, others, percentiles, random, CHAO | {"2": (3, 5), "3": (2, 1, 4)})


def average(tone: str, others: Contours, percentiles: np.ndarray, random: Random) -> Maybe:
    """The mean of the sentence's other syllables of that tone. For trials only."""
    return np.mean(others, axis=0) if len(others) > 1 else None


def retoned(
    sentence: Sentence, tones: dict[int, str], source: Source, random: Random, glide: bool = False
) -> tuple[np.ndarray, dict[int, str]]:
    """The track with these tones at these places, and the tones that it could be given.

    With `glide`, a contour may start from the pitch before it, as a voice would.
    """
    frames, pitch, given = sentence.changeable(), sentence.pitch.copy(), {}
    voiced, seconds = np.concatenate([*frames.values()]), sentence.times / 1e6
    slope = np.clip(np.polyfit(seconds[voiced], pitch[voiced], 1)[0], -1.5, 0)
    declination = slope * (seconds - seconds[voiced].mean())
    level = pitch - declination
    percentiles = np.percentile(level[voiced], (10, 50, 90))
    contours = {
        place: np.interp(ALONG, (own - own[0]) / (own[-1] - own[0]), level[own])
        for place, own in frames.items()
        if np.abs(np.diff(level[own])).max() < 4
    }
    for place, tone in sorted(tones.items()):
        others = [c for p, c in contours.items() if p != place and sentence.finals[p].label == tone]
        if (contour := source(tone, others, percentiles, random)) is None:
            continue
        own = np.arange(frames[place][0], frames[place][-1] + 1)
        new = np.interp(np.linspace(0, 1, len(own)), ALONG, contour) + declination[own]
        if glide and abs(step := pitch[max(own[0] - 2, 0)] - new[0]) < 10:
            new += step * np.exp(-np.arange(1, len(own) + 1) / random.uniform(0.1, 0.2 * len(own)))
        pitch[own], given[place] = np.where(np.isfinite(pitch[own]), new, np.nan), tone
    return pitch, given


def other_tone(tone: str, random: Random) -> str:
    return str(random.choice([other for other in FULL_TONES if other != tone]))


def swapped(sentence: Sentence, random: Random) -> tuple[np.ndarray, dict[int, str]]:
    """A third of the syllables get another tone, and a sixth get their own again, as controls."""
    tones = {
        place: other_tone(own, random) if draw < 1 / 3 else own
        for place in sentence.changeable()
        if (own := sentence.finals[place].label) and (draw := random.random()) < 1 / 2
    }
    return retoned(sentence, tones, either, random, glide=random.random() < 0.6)
