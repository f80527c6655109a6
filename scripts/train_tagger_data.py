"""Which speech train_tagger.py learns from, and which it is tried on."""

import math
from collections.abc import Sequence
from pathlib import Path

import train_tagger_copies as copies
from train_tagger_splices import Splicer

from earling.core.corpus import Corpus, Utterance, sample_of

# Seconds of each talker, so that the prolific ones do not drown the rest; and how many times as
# much of AISHELL's talkers, as most of the women are there.
SWAPPED, VOICES, ALONE = (300, 3), (120, 8), (70, 6)
CONTOURS_TRIED, CHANNELS_TRIED = (math.inf, 1), (1, 8)


def group(utterance: Utterance) -> str:
    return "Common Voice" if utterance.speaker.startswith("cv") else "AISHELL-1"


def capped(utterances: Sequence[Utterance], seconds: float, studio: float = 1) -> list[Utterance]:
    talkers: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        talkers.setdefault(utterance.speaker, []).append(utterance)
    return [
        utterance
        for own in talkers.values()
        for utterance in sample_of(own, seconds * (studio if group(own[0]) == "AISHELL-1" else 1))
    ]


def changed_copies(corpus: Corpus, work: Path) -> dict[str, Corpus]:
    amounts = {
        copies.other_tones: SWAPPED,
        Splicer(corpus).other_syllables: SWAPPED,
        copies.other_voices: VOICES,
        copies.said_alone: ALONE,
    }
    return {change.__name__: copied(corpus, change, own, work) for change, own in amounts.items()}


def copied(
    corpus: Corpus, change: copies.Change, amount: tuple[float, float], work: Path
) -> Corpus:
    return copies.copies(corpus, capped(corpus.utterances, *amount), change, work / change.__name__)
