"""Who learns from whom in cross-validation."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earling.core.corpus import Corpus
from earling.core.seeds import generator
from earling.core.segments import Segments
from earling.corpora.same_audio import linked

FOLDS = 4
GROUPS = {"talkers": "speaker", "recordings": "recording", "utterances": "id"}  # strictest first
LARGEST_SHARE = 0.7  # of the labels in one fold, beyond which the rest are too few to learn from


def by_unit(tier: Segments, seed: int, folds: int = FOLDS) -> NDArray[np.int64]:
    """Each class is dealt evenly among the folds."""
    shuffled = generator(seed, "folds").permutation(len(tier))
    dealt = np.empty(len(tier), np.int64)
    dealt[shuffled[np.argsort(tier.label[shuffled], kind="stable")]] = np.arange(len(tier)) % folds
    return dealt


def strictest(
    corpus: Corpus, tier: Segments, seed: int, count: int = FOLDS
) -> tuple[str, NDArray[np.int64]]:
    """Whole talkers are left out if there are enough, or else whole utterances, or else units."""
    by_id = {utterance.id: utterance for utterance in corpus.utterances}
    chunks, owner = [by_id[name] for name in tier.rows], tier.centres.utterance
    for kind, field in GROUPS.items():
        folds = _balanced(np.array(linked(chunks, field))[owner].tolist(), count)
        if np.bincount(folds).max() <= LARGEST_SHARE * len(folds):
            return kind, folds
    return "units", by_unit(tier, seed)


def _balanced(groups: Sequence[str], count: int) -> NDArray[np.int64]:
    sizes, fold_of = np.zeros(count), {}
    for group, size in Counter(groups).most_common():
        fold_of[group] = fold = int(sizes.argmin())
        sizes[fold] += size
    return np.array([fold_of[group] for group in groups])
