"""Whether each syllable has the tone that its text calls for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from earling.learners.tagger import Tagger, TaskModel
from earling.mandarin.units import ZERO_INITIALS
from earling.tagging.annotation import Predictions

PASSED, FAILED = ("as expected", "sandhi"), ("differs", "no sandhi")
DOUBTED = 0.2  # the expected tone is not ruled out while it has this probability
RULED_OUT = 0.01  # a phone is, under this one


class Judgement(NamedTuple):
    tone: str  # that was said, by the evidence on which the verdict rests
    probability: float
    expected_probability: float
    verdict: str
    note: str = ""


def judge(
    model: TaskModel,
    predicted: Predictions,
    citation: Sequence[str],
    others: Collection[int] = (),
) -> Iterator[Judgement]:
    """For each unit, given its dictionary tone. Its expected tone is in `predicted`.

    The units numbered in `others` get no verdict on their tone: see `other_syllables`.
    """
    units = zip(predicted.evidence, predicted.expected, citation, strict=True)
    for number, (own, expected, listed) in enumerate(units):
        if number in others or np.isnan(own).any():
            note = "it sounds like another syllable" if number in others else "no voice to judge"
            yield Judgement("", np.nan, np.nan, "unsure", note)
            continue
        said, chance = own.argmax(), float(own[expected]) if expected >= 0 else float("nan")
        rule, tone = model.verdict, model.classes[expected]
        if chance >= rule.passes_from[tone] if rule else said == expected:
            said = expected
            verdict = "as expected" if listed == tone else "sandhi"
        elif chance >= (rule.fails_below[tone] if rule else DOUBTED):
            verdict = "unsure"
        else:
            verdict = "no sandhi" if model.classes[said] == listed else "differs"
        yield Judgement(model.classes[said], round(float(own[said]), 4), round(chance, 4), verdict)


def other_syllables(tagger: Tagger, predicted: Mapping[str, Predictions]) -> set[int]:
    """Those with neither the consonant nor the final of the text: an accent seldom changes both."""
    if "phone" not in predicted:
        return set()
    tones, phones = predicted["tone"], predicted["phone"]
    edges = np.searchsorted((phones.start + phones.end) // 2, [tones.start, tones.end]).T.tolist()
    sounded = ~np.isin(tagger.classes["phone"], ZERO_INITIALS)[phones.expected]
    ruled_out = sounded & (phones.expected_probability < RULED_OUT)
    return {number for number, (a, b) in enumerate(edges) if b - a > 1 and ruled_out[a:b].all()}
