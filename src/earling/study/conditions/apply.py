"""A condition applied to a corpus's training units, once: labels do not change between epochs."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.labels import Labels, slices
from earling.core.seeds import generator
from earling.core.segments import Segments
from earling.study.conditions import environments
from earling.study.conditions.environments import UNLABELLED, Environment, Ints
from earling.study.conditions.names import CONTEXT_FAMILIES, Condition

FIXED_WRONG_CLASSES = 4


@dataclass(frozen=True)
class Shown:
    labels: Labels  # all that the learner gets
    units: Ints  # each label's row in the truth, for scoring
    wrong_share: float


def apply_condition(
    truth: Segments,
    utterances: Sequence[Utterance],
    condition: Condition,
    seed: int,
    *,
    confusable: Sequence[Ints] = (),
    custom: Environment | None = None,
) -> Shown:
    """To these `utterances` of the truth: the others get no row in the labels.

    `confusable` lists each class's neighbours, for `confuse`. `custom` is the user's own.
    """
    classes = len(truth.classes)
    environment = custom or _environment(condition, classes, seed, confusable)
    if custom and "names" in inspect.signature(custom).parameters:
        environment = partial(custom, names=truth.classes)  # type: ignore[call-arg]
    # A long utterance is encoded in chunks, but a condition counts its labels as one utterance's.
    chunks: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        chunks[utterance.whole].append(utterance)
    shown, time = np.full(len(truth), UNLABELLED), truth.centre
    counts: dict[str, int] = {}
    for name, parts in chunks.items():
        own = slice(truth.rows[parts[0].id].start, truth.rows[parts[-1].id].stop)
        if own.stop > own.start:
            random = generator(seed, "labels", condition.plain_name, str(classes), name)
            result = environment(truth.label[own].copy(), classes, random)
            shown[own] = _checked(result, own.stop - own.start, classes, condition)
            if condition.family == "jitter":
                time[own] += random.normal(0, 1000 * condition.number, len(result)).astype(int)
        counts |= {u.id: int((shown[truth.rows[u.id]] != UNLABELLED).sum()) for u in parts}
    units = np.flatnonzero(shown != UNLABELLED)
    if not len(units):
        raise EarlingError(f"{condition.name} leaves this corpus no label to learn from")
    labels = Labels(slices(counts), time[units], shown[units], truth.classes)
    return Shown(labels, units, float(np.mean(labels.label != truth.label[units])))


def _environment(
    condition: Condition, classes: int, seed: int, confusable: Sequence[Ints]
) -> Environment:
    if condition.family in CONTEXT_FAMILIES:
        return partial(environments.stretch, pattern=condition.pattern, apart=condition.apart)
    if condition.family == "keep":
        return partial(environments.keep, amount=condition.amount)
    if condition.family == "wrong":
        return partial(environments.wrong, amount=condition.amount)
    if condition.family == "wrong4":
        four = generator(seed, "wrong4").permutation(classes)[:FIXED_WRONG_CLASSES]
        options = [four[four != label] for label in range(classes)]
        return partial(environments.wrong_among, amount=condition.amount, options=options)
    if condition.family == "confuse":
        return partial(environments.wrong_among, amount=condition.amount, options=confusable)
    return environments.everything


def _checked(result: object, count: int, classes: int, condition: Condition) -> Ints:
    shown = np.asarray(result)
    whole = shown.shape == (count,) and shown.dtype.kind in "iu"
    if not whole or shown.min() < UNLABELLED or shown.max() >= classes:
        raise EarlingError(
            f"The environment {condition.name} must return a whole number for each label: "
            f"a class from 0 to {classes - 1}, or {UNLABELLED} for none"
        )
    return shown
