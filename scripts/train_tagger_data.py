"""Which speech train_tagger.py learns from, and which it is tried on."""

from collections.abc import Sequence
from pathlib import Path

import train_tagger_copies as copies

from earling.core.corpus import Corpus, Utterance, sample_of
from earling.core.segments import Segments

# Seconds of each talker, so that the prolific ones do not drown the rest.
ENCODED = 360
COPIED = {copies.other_tones: 30, copies.other_voices: 20, copies.said_alone: 20}
TRIED = {copies.wrong_contours: 15, copies.other_channels: 1}
STUDIO_SHARE = 8  # times as much is copied of AISHELL's talkers, as most of the women are there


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


def joined(*corpora: Corpus) -> Corpus:
    tiers = {
        name: Segments.from_intervals(
            {u.id: c.tiers[name].intervals(u.id) for c in corpora for u in c.utterances},
            tier.classes,
        )
        for name, tier in corpora[0].tiers.items()
    }
    return Corpus(corpora[0].root, tuple(u for c in corpora for u in c.utterances), tiers)


def to_copy(corpus: Corpus, encoded: set[str]) -> dict[copies.Change, list[Utterance]]:
    """Each kind of copy is made from other sentences, where a talker has them to spare."""
    chosen, used = {}, set(encoded)
    for change, seconds in COPIED.items():
        spare = [u for u in corpus.utterances if u.id not in used]
        plenty = {u.speaker for u in spare}
        pool = [*spare, *(u for u in corpus.utterances if u.speaker not in plenty)]
        chosen[change] = capped(pool, seconds, STUDIO_SHARE)
        used |= {u.id for u in chosen[change]}
    return chosen


def trials(corpus: Corpus, change: copies.Change, work: Path) -> Corpus:
    chosen = capped(corpus.utterances, TRIED[change], STUDIO_SHARE)
    return copies.copies(corpus, chosen, change, work / change.__name__)
