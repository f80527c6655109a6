"""The paper's claims, each with a figure to measure and a bar for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from earling.learners.bootstrap import Estimate, ratio
from earling.study.evidence import Evidence

RETAINED_BAR = 0.9


@dataclass(frozen=True)
class Claim:
    text: str
    task: str
    figure: str  # what is measured
    measure: Callable[[Evidence], Estimate]
    bar: float  # held if the whole interval is above it, and not held if the whole is below
    unit: str  # how the report writes it: share, points or number
    paper: float = np.nan
    about_context: bool = False
    needs_speech: bool = True  # more of it can be expected to favour the claim


def _retains(text: str, task: str, condition: str, paper: float) -> Claim:
    figure = f"accuracy at {condition}, relative to accuracy with every label"
    return Claim(
        text, task, figure, lambda e: e.retained(task, condition), RETAINED_BAR, "share", paper
    )


def _ahead(
    text: str, task: str, better: tuple[str, ...], worse: tuple[str, ...], paper: float = np.nan,
    about_context: bool = False,
) -> Claim:  # fmt: skip
    """Each side is a condition, then a learner if it is not the main one."""
    figure = " minus ".join(" at ".join(side[::-1]) for side in (better, worse))
    return Claim(
        text,
        task,
        f"accuracy: {figure}",
        lambda e: e.accuracy(task, *better) - e.accuracy(task, *worse),
        0,
        "points",
        paper,
        about_context,
        needs_speech=not about_context,
    )


def _performance() -> Iterator[Claim]:
    yield _retains("One label an utterance is enough", "tone", "keep=1", 92.32 / 95.95)
    yield _retains("One label an utterance is enough", "phone", "keep=1", 93.81 / 96.46)
    yield _retains("Learning survives 50% wrong labels", "tone", "wrong=50%", 90.36 / 95.95)
    yield _retains("Learning survives 50% wrong labels", "phone", "wrong=50%", 95.98 / 96.46)
    yield _retains("Learning survives 90% wrong labels", "phone", "wrong=90%", 93.41 / 96.46)
    yield Claim(
        "Phones bear noise better than tones",
        "both",
        "the share retained at wrong=75%: phones minus tones",
        lambda e: e.retained("phone", "wrong=75%") - e.retained("tone", "wrong=75%"),
        0,
        "points",
        95.24 / 96.46 - 61.43 / 95.95,
    )
    yield _collapses("tone", "wrong=90%", 5.54 / 95.95)
    yield _collapses("phone", "wrong4=90%", 0.14 / 96.46)


def _collapses(task: str, condition: str, paper: float) -> Claim:
    figure = f"accuracy lost at {condition}, relative to accuracy with every label"
    text = "Past a threshold of noise, learning collapses"
    return Claim(
        text, task, figure, lambda e: 1 - e.retained(task, condition), 0.75, "share", 1 - paper
    )


def _context() -> Iterator[Claim]:
    for text, better, worse, paper in (
        ("Wrong labels harm more as neighbours", "apart:both=random", "both=random", np.nan),
        ("A wrong label harms more before than after", "back=random", "front=random", 0.0182),
        (
            "Incorrect neighbours harm more than random ones",
            "both=random",
            "both=incorrect",
            0.1532,
        ),
    ):
        yield _ahead(text, "tone", (better,), (worse,), paper, about_context=True)


def _abstraction(task: str) -> Iterator[Claim]:
    noisy = "wrong=90%" if task == "phone" else "wrong=50%"
    yield Claim(
        "Wrong labels are corrected, not memorised",
        task,
        f"training accuracy at {noisy}: against true labels minus against shown ones",
        lambda e: e.measure("true", task, noisy) - e.measure("shown", task, noisy),
        0,
        "points",
    )
    yield Claim(
        "A whole unit is treated as one category",
        task,
        "the true class's probability at keep=1: at other frames, relative to central ones",
        lambda e: ratio(e.measure("other", task, "keep=1"), e.measure("central", task, "keep=1")),
        0.9,
        "share",
    )
    yield Claim(
        "Categories change sharply at boundaries",
        task,
        "steepness at all, where a straight line is 1 and a step is 3",
        lambda e: e.measure("steepness", task, "all"),
        1.2,
        "number",
    )
    for condition in ("keep=1", "wrong=75%" if task == "phone" else "wrong=50%"):
        text = "Abstraction does better than stored exemplars"
        yield _ahead(text, task, (condition,), (condition, "exemplar"))
    yield Claim(
        "A 3-layer MLP cannot learn from one label an utterance",
        task,
        "accuracy at keep=1: majority minus filterbank-mlp",
        lambda e: (
            e.accuracy(task, "keep=1", "majority") - e.accuracy(task, "keep=1", "filterbank-mlp")
        ),
        -0.05,
        "points",
        needs_speech=False,
    )


def _clusters() -> Iterator[Claim]:
    def score(evidence: Evidence, condition: str) -> Estimate:
        return evidence.measure("silhouette other", "tone", condition)

    figure = "the silhouette of non-central frames"
    text = "Unlabelled frames cluster by class"
    yield Claim(text, "tone", f"{figure} at all", lambda e: score(e, "all"), 0.1, "number")
    yield Claim(
        "Heavy noise dissolves the clusters",
        "tone",
        f"{figure}: all minus wrong=75%",
        lambda e: score(e, "all") - score(e, "wrong=75%"),
        0,
        "number",
    )


_BY_TASK = zip(_abstraction("tone"), _abstraction("phone"), strict=True)
CLAIMS = (*_performance(), *_context(), *chain.from_iterable(_BY_TASK), *_clusters())
