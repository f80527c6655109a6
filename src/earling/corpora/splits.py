"""Train, dev and test: drawing those that the files do not give, and keeping their audio apart."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from earling.core.corpus import SPLITS, Corpus, Utterance
from earling.core.storage import digest
from earling.corpora.same_audio import sharing_audio
from earling.corpora.speakers import listed
from earling.corpora.split_names import PRECEDENCE

TEST_SHARE = 0.15
DEV_SHARE = 0.1
SPEAKERS_FOR_OWN_DEV = 8  # with fewer, training cannot spare a second voice


def assign_splits(corpus: Corpus) -> Corpus:
    """For the commands that need all three splits. The reader gives only those that files name.

    Whatever is marked test or dev stays so. What is drawn follows the names, not their order.
    """
    given = {utterance.split for utterance in corpus.utterances}
    held_out = given & {"dev", "test"}
    drawn: dict[str, str] = {}
    if not held_out or ("" in given and "train" not in given):
        free = [utterance for utterance in corpus.utterances if utterance.split not in held_out]
        drawn, how = _draw(free, held_out)
        marked = f"{' and '.join(sorted(held_out))} {corpus.splits_from}, and " * bool(held_out)
        corpus = replace(_with_splits(corpus, drawn), splits_from=marked + how)
    pairs = list(_shared(corpus, lambda utterance: utterance.split))
    # A drawn copy follows its original, unless that would put a new speaker on both sides.
    copies = {
        other.id: kept for kept, other in pairs if other.id in drawn and _repeats(kept, other)
    }
    staying = {utterance.speaker for utterance in corpus.utterances if utterance.id not in copies}
    moved = {
        u.id: copies[u.id].split
        for u in corpus.utterances
        if u.id in copies and (u.speaker == copies[u.id].speaker or u.speaker not in staying)
    }
    if moved:
        corpus = _with_splits(corpus, moved)
        pairs = list(_shared(corpus, lambda utterance: utterance.split))
    return corpus.skipping({other.id: _reason(kept, other) for kept, other in pairs})


def without_repeats(corpus: Corpus) -> Corpus:
    """For cross-validation: no audio twice, and none that is shared with a held-out split."""
    reasons: dict[str, str] = {}
    for kept, other in _shared(corpus, lambda utterance: utterance.id):
        if kept.split != other.split or _repeats(kept, other):
            reasons[other.id] = _reason(kept, other)
    return corpus.skipping(reasons)


def describe_reading(corpus: Corpus) -> str:
    """One line on the speakers and the splits, which every command prints."""
    speakers = corpus.speakers
    line = f"Speakers: {len(speakers):,} ({listed(speakers)}), {corpus.speakers_from}. Splits: "
    counts = Counter(utterance.split for utterance in corpus.utterances)
    if set(counts) <= {""}:
        return line + "none marked."
    sizes = (f"{counts[split]:,} {split or 'unmarked'}" for split in (*SPLITS, "") if counts[split])
    tested = {utterance.speaker for utterance in corpus.utterances if utterance.split == "test"}
    both = tested & {u.speaker for u in corpus.utterances if u.split in ("train", "")}
    caution = f"; test shares speakers with training ({listed(both)})" * bool(both)
    return f"{line}{corpus.splits_from} ({', '.join(sizes)}){caution}."


def _with_splits(corpus: Corpus, splits: Mapping[str, str]) -> Corpus:
    changed = (replace(u, split=splits[u.id]) if u.id in splits else u for u in corpus.utterances)
    return replace(corpus, utterances=tuple(changed))


def _shared(corpus: Corpus, side: Callable[[Utterance], str]) -> Iterator[list[Utterance]]:
    """Pairs that share audio across sides, with the one that is further from training first."""
    for pair in sharing_audio(corpus, side):
        yield sorted(pair, key=lambda utterance: PRECEDENCE.index(utterance.split))


def _repeats(a: Utterance, b: Utterance) -> bool:
    """As opposed to two turns that overlap in a conversation."""
    shared = min(a.end, b.end) - max(a.start, b.start)
    return a.audio != b.audio or shared > 0.9 * max(a.end - a.start, b.end - b.start)


def _reason(kept: Utterance, other: Utterance) -> str:
    where = f", which is in {kept.split}" if kept.split != other.split else ""
    if kept.audio == other.audio:
        return f"{other.id} shares audio with {kept.id}{where}"
    return f"it has the same audio as {kept.audio}{where}"


def _draw(free: Sequence[Utterance], given: set[str]) -> tuple[dict[str, str], str]:
    """Each utterance's split, and how they were drawn. One speaker alone is split by utterance."""
    speakers = {utterance.speaker for utterance in free}
    test_speakers = set() if given else _pick(speakers, TEST_SHARE)
    test = {u.id for u in free if u.speaker in test_speakers}
    if not given and not test:
        test = _pick((u.id for u in free), TEST_SHARE)
    rest = [u.id for u in free if u.id not in test]
    if "dev" in given:
        dev = set()
    elif len(speakers) >= SPEAKERS_FOR_OWN_DEV:
        dev_speakers = _pick(speakers - test_speakers, DEV_SHARE)
        dev = {u.id for u in free if u.speaker in dev_speakers}
    else:
        dev = _pick(rest, DEV_SHARE) if len(rest) * DEV_SHARE >= 1 else set()
    drawn = dict.fromkeys(rest, "train") | dict.fromkeys(dev, "dev") | dict.fromkeys(test, "test")
    if given:
        return drawn, "dev drawn from the rest" if dev else "the rest for training"
    return drawn, f"drawn by {'speaker' if test_speakers else 'utterance'}"


def _pick(names: Iterable[str], share: float) -> set[str]:
    """About that share: at least one, and never all."""
    shuffled = sorted(names, key=digest)
    return set(shuffled[: min(max(1, round(share * len(shuffled))), len(shuffled) - 1)])
