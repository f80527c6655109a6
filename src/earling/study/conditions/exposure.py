"""Environments that withhold whole utterances: fewer minutes, or fewer talkers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.seeds import generator


def some_minutes(utterances: Sequence[Utterance], minutes: float, seed: int) -> set[str]:
    """Random utterances that last so long together. A shorter draw is part of every longer one."""
    return _until(utterances, 60 * minutes, seed)


def some_talkers(utterances: Sequence[Utterance], count: int, seed: int) -> set[str]:
    """So many random talkers, who share the time that the talker with the least speech has.

    Every count therefore gets the same amount of speech.
    """
    by_talker: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        by_talker[utterance.speaker].append(utterance)
    if count > len(by_talker):
        raise EarlingError(f"talkers={count} needs more than the {len(by_talker)} in training")
    seconds = min(sum(u.seconds for u in own) for own in by_talker.values())
    chosen = sorted(by_talker, key=lambda name: generator(seed, "talker", name).random())[:count]
    return {name for talker in chosen for name in _until(by_talker[talker], seconds / count, seed)}


def _until(utterances: Iterable[Utterance], seconds: float, seed: int) -> set[str]:
    chosen = set()
    for utterance in sorted(utterances, key=lambda u: generator(seed, "heard", u.id).random()):
        if seconds <= 0:
            break
        chosen.add(utterance.id)
        seconds -= utterance.seconds
    return chosen
