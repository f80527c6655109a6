"""Whether each syllable has the tone that its text calls for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from earling.learners.tagger import TaskModel
from earling.tagging.annotation import Predictions

PASSED, FAILED = ("as expected", "sandhi"), ("differs", "no sandhi")
DOUBTED = 0.2  # the expected tone is not ruled out while it has this probability


class Judgement(NamedTuple):
    tone: str  # that was said, by the evidence on which the verdict rests
    probability: float
    expected_probability: float
    verdict: str


def judge(model: TaskModel, predicted: Predictions, citation: Sequence[str]) -> Iterator[Judgement]:
    """For each unit, given its dictionary tone. Its expected tone is in `predicted`."""
    for own, expected, listed in zip(predicted.evidence, predicted.expected, citation, strict=True):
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
