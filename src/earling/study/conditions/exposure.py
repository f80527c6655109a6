"""Conditions that withhold whole utterances: fewer minutes, or fewer talkers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from math import ceil
from typing import NamedTuple

from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.seeds import generator

SPARE_SHARE = 1 / 8  # of a talker's share, that they should have left over to be scored on


class Exposure(NamedTuple):
    """Ids of whole utterances. Of the others in the training split, not even the sound is used."""

    training: frozenset[str]
    spare: frozenset[str] = frozenset()  # others by the same talkers, which are only scored


def some_minutes(chunks: Sequence[Utterance], minutes: float, seed: int) -> Exposure:
    """Random utterances that last so long together. A shorter draw is part of every longer one."""
    chosen, seconds = set(), 60 * minutes
    for utterance in _shuffled(_wholes(chunks), seed):
        if seconds <= 0:
            break
        chosen.add(utterance.id)
        seconds -= utterance.seconds
    return Exposure(frozenset(chosen))


def some_talkers(
    chunks: Sequence[Utterance], count: int, budget: int, seed: int, spare: bool = False
) -> Exposure:
    """So many talkers, who share `budget` utterances as evenly as they can.

    They are drawn from those who have enough for their share; failing that, those with the most.
    """
    by_talker = _by_talker(chunks, count)
    share = ceil(budget / count)
    enough = share + ceil(share * SPARE_SHARE) * spare
    drawn = sorted(by_talker, key=lambda name: generator(seed, "talker", name).random())
    chosen = sorted(drawn, key=lambda name: -min(len(by_talker[name]), enough))[:count]
    rounds = zip_longest(*(_shuffled(by_talker[name], seed) for name in chosen))
    names = [utterance.id for utterance in chain.from_iterable(rounds) if utterance]
    if not count <= budget <= len(names):
        raise EarlingError(
            f"talkers={count} cannot share {budget} utterances. Under [talkers] in the study's "
            f"file, set utterances to between {count} and {len(names)}."
        )
    return Exposure(frozenset(names[:budget]), frozenset(names[budget : budget + budget * spare]))


def usual_budget(chunks: Sequence[Utterance], most_talkers: int) -> int:
    """As many utterances as any of that many talkers has alone, and at least one for each."""
    counts = sorted(map(len, _by_talker(chunks, most_talkers).values()), reverse=True)
    return max(counts[most_talkers - 1], most_talkers)


def _by_talker(chunks: Sequence[Utterance], needed: int) -> dict[str, list[Utterance]]:
    by_talker = defaultdict(list)
    for utterance in _wholes(chunks):
        by_talker[utterance.speaker].append(utterance)
    if needed > len(by_talker):
        raise EarlingError(
            f"talkers={needed} needs more than the {len(by_talker)} in training. Remove the larger "
            "counts from the study's file; `earling study NAME` prints a built-in one to edit."
        )
    return by_talker


def _wholes(chunks: Iterable[Utterance]) -> Iterable[Utterance]:
    wholes: dict[str, Utterance] = {}
    for chunk in chunks:
        wholes[chunk.whole] = replace(wholes.get(chunk.whole, chunk), id=chunk.whole, end=chunk.end)
    return wholes.values()


def _shuffled(utterances: Iterable[Utterance], seed: int) -> list[Utterance]:
    return sorted(utterances, key=lambda u: generator(seed, "heard", u.id).random())
