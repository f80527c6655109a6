"""Whether a transcript is what was said. A forced aligner finds a path for any text at all.

A fit of 1 is usual for the model's training speech, and at 0 any other words would do as well.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from math import log
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from earling.align.arrays import Doubles
from earling.align.decode import SURE_FIT
from earling.align.features import seconds
from earling.align.mismatch import Extra, Match
from earling.align.tiers import Said, phone_count
from earling.mandarin.words import Word

WEIGHTS = Path(__file__).with_name("confidence.safetensors")
LEAST_FIT = 0.3
AMPLE_PHONES = 16  # the fit of a shorter text is left more to chance, and is given some slack
SHORT_SLACK = 1.5
CHANCE_FIT, SKIPPED_FIT = 1.5, 0.2
LISTED_CHOICE = 0.4  # an item of a list may choose its burst, but not a part of one
SQUEEZED_FRAMES = 4.5  # for a phone, on average; the least possible is 3
MISFIT = "the transcript does not fit the audio"


class Verdict(NamedTuple):
    aligned: bool
    note: str = ""
    fit: float = float("nan")
    worst_word: str = ""


def judge(match: Match, least_fit: float) -> Verdict:
    words = [said for said in match.spoken if not said.is_filler]
    if not words:
        return Verdict(False, f"{MISFIT}: none of its words was found")
    fit, phones, frames = match.path.mean_fit, phone_count(words), int(match.path.known.sum())
    syllables = sum(len(said.edges) for said in words)
    extra = sum(e.stop - e.start for e in match.extras if not e.stop_word)
    skipped = match.skipped / (match.skipped + syllables)
    # Words that could choose their audio, or their text, fit better by chance: a few much better.
    choice = min(2 * extra / (extra + frames), LISTED_CHOICE if match.listed else 1)
    choice = min(1, choice + skipped / 2)
    chance = CHANCE_FIT * (phones / 2) ** -0.75 + min(skipped, SKIPPED_FIT)
    slack = SHORT_SLACK * max(0, phones**-0.5 - AMPLE_PHONES**-0.5)
    problem = ""
    if fit < SURE_FIT and frames < SQUEEZED_FRAMES * phones:
        problem = "it has more words than were spoken"
    elif fit < least_fit + choice * chance - (1 - choice) * slack:
        problem = "its words are not the ones spoken, or are too unclear to find"
        if extra > frames and not match.skipped:
            problem += f"; {seconds(extra):.1f} s of speech is not transcribed"
    worst = min(words, key=lambda said: said.confidence)
    return Verdict(not problem, problem and f"{MISFIT}: {problem}", round(fit, 3), worst.word.text)


def word_cues(match: Match) -> Doubles:
    """A row for each word: its fit, its worst phone's and the utterance's, its pace and size."""
    total, usual = [0.0, *np.cumsum(match.path.fit).tolist()], max(match.path.mean_fit, 0)
    rows = []
    for said in match.spoken:
        phones = [span for edges in said.edges for span in pairwise(edges)]
        frames, sums = sum(b - a for a, b in phones), [total[b] - total[a] for a, b in phones]
        fit, size = max(sum(sums) / frames, -1), log(len(phones))
        pace = log(frames / len(phones) / 10)
        rows.append((fit, fit * size, max(min(sums) / 10, -1), usual, pace, pace**2, size, 1))
    return np.array(rows).reshape(-1, 8)


@cache
def _weights() -> Doubles:
    return safetensors.numpy.load_file(WEIGHTS)["weights"]


def confidence(cues: Doubles) -> Doubles:
    """The probability that each word was said as it is written, were one word in ten wrong."""
    return np.asarray(1 / (1 + np.exp(-cues @ _weights())))


def with_confidence(match: Match) -> Match:
    chances = confidence(word_cues(match)).round(3).tolist()
    pairs = zip(match.spoken, chances, strict=True)
    return match._replace(spoken=[s if s.is_filler else s._replace(confidence=p) for s, p in pairs])


def unsaid_syllables(words: Sequence[Word], spoken: Sequence[Said]) -> dict[int, Sequence[int]]:
    """By word. One that need not be said, such as [noise], is never missed."""
    found = {said.number: said.unsaid for said in spoken}
    missing = (
        (number, found.get(number, () if word.optional else range(len(word.variants[0].syllables))))
        for number, word in enumerate(words)
    )
    return {number: syllables for number, syllables in missing if syllables}


def notes(
    words: Sequence[Word], spoken: Sequence[Said], extras: Sequence[Extra], origin: float
) -> Iterator[str]:
    """How an aligned transcript differs from its audio, whose first frame is at `origin`."""
    if unsaid := unsaid_syllables(words, spoken):
        partly = {said.number for said in spoken}
        yield "not said: " + " ".join(
            f"(part of {words[n].text})" if n in partly else words[n].text for n in unsaid
        )
    for extra in extras:
        yield describe_extra(extra, words, origin)
    if fillers := [said.word.text for said in spoken if said.is_filler]:
        yield f"no pronunciation for {' '.join(dict.fromkeys(fillers))}"


def describe_extra(extra: Extra, words: Sequence[Word], origin: float) -> str:
    at = f"at {origin + seconds(extra.start):.2f} s"
    if text := " ".join(word.text for word in words[extra.first_word : extra.stop_word]):
        return f"{'false start' if extra.broken_off else 'repeat'} of {text} {at}"
    return f"{seconds(extra.stop - extra.start):.1f} s of speech or music {at} is not transcribed"
