"""Train, dev and test for a corpus that comes without them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from earling.core.corpus import Corpus, Utterance
from earling.core.storage import digest

TEST_SHARE = 0.15
DEV_SHARE = 0.1
SPEAKERS_FOR_OWN_DEV = 8  # with fewer, training cannot spare a second voice


def assign_splits(corpus: Corpus) -> Corpus:
    """For the commands that need all three splits. The reader gives only those that files name."""
    return replace(corpus, utterances=tuple(_with_splits(corpus.utterances)))


def describe_reading(corpus: Corpus) -> str:
    """One line on the speakers and the splits, which every command prints."""
    splits = Counter(utterance.split or "no split" for utterance in corpus.utterances)
    return f"Speakers: {len(corpus.speakers)}. " + ", ".join(f"{s}: {n}" for s, n in splits.items())


def _with_splits(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Keep the given splits if there is one to train on and one to score; else split by speaker.

    One speaker alone is split by utterance. The choice follows the names, not their order.
    """
    given = {utterance.split for utterance in utterances}
    if "train" in given and given & {"dev", "test"}:
        return list(utterances)
    speakers = {utterance.speaker for utterance in utterances}
    test_speakers = _pick(speakers, TEST_SHARE)
    test = {u.id for u in utterances if u.speaker in test_speakers}
    test = test or _pick((u.id for u in utterances), TEST_SHARE)
    if len(speakers) >= SPEAKERS_FOR_OWN_DEV:
        dev_speakers = _pick(speakers - test_speakers, DEV_SHARE)
        dev = {u.id for u in utterances if u.speaker in dev_speakers}
    else:
        rest = [u.id for u in utterances if u.id not in test]
        dev = _pick(rest, DEV_SHARE) if len(rest) * DEV_SHARE >= 1 else set()
    return [
        replace(u, split="test" if u.id in test else "dev" if u.id in dev else "train")
        for u in utterances
    ]


def _pick(names: Iterable[str], share: float) -> set[str]:
    """About that share: at least one, and never all."""
    shuffled = sorted(names, key=digest)
    return set(shuffled[: min(max(1, round(share * len(shuffled))), len(shuffled) - 1)])
