"""Whether each of the paper's claims holds, and at what amount of speech."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
import pandas as pd

from earling.learners.bootstrap import Estimate, bounds
from earling.study.claims import CLAIMS, Claim
from earling.study.published import TRAINING_MINUTES
from earling.study.size_curve import Size

HELD, NOT_HELD, UNDECIDED = "held", "not held", "undecided"
TOO_LITTLE = "too little speech to tell"
# A head on frozen frames gets its labels one by one, shuffled, and cannot see that two adjoin.
SEES_ADJACENCY = frozenset({"finetuned"})
FARTHEST = 100  # times the measured speech, that a level curve speaks for
Curve = dict[float, Estimate]  # a claim's figure, by ascending minutes of speech


def claim_tables(sizes: Sequence[Size]) -> dict[str, pd.DataFrame]:
    """For the claims that the study ran the conditions for. The last size is the whole split."""
    rows, by_size, whole = [], [], sizes[-1]
    for claim in CLAIMS:
        curve: Curve = {}
        for size in (own for own in sizes if own is whole or not own.unlearned(claim.task)):
            with suppress(KeyError):
                curve[size.minutes] = claim.measure(size.evidence)
        if whole.minutes not in curve:
            continue
        verdict, minutes, note = _verdict(claim, curve)
        if claim.about_context and whole.evidence.learner not in SEES_ADJACENCY:
            verdict, note = UNDECIDED, "this learner cannot see that labels are neighbours"
        if whole.unlearned(claim.task):
            verdict, note = (
                UNDECIDED,
                "with every label, it does no better than the commonest class",
            )
        found, named = bounds(curve[whole.minutes]), (claim.text, claim.task)
        rows.append(
            (
                *named,
                verdict,
                claim.figure,
                *found,
                claim.bar,
                claim.unit,
                claim.paper,
                note,
                minutes,
            )
        )
        by_size += [
            (*named, claim.figure, m, *bounds(x)) for m, x in curve.items() if len(curve) > 1
        ]
    figures = ["figure", "value", "low", "high", "bar", "unit", "paper"]
    claims = pd.DataFrame(rows, columns=["claim", "task", "verdict", *figures, "note", "minutes"])
    sized = pd.DataFrame(by_size, columns=["claim", "task", "figure", "minutes", *figures[1:4]])
    return {"claims": claims} | ({"size_claims": sized} if by_size else {})


def _verdict(claim: Claim, curve: Curve) -> tuple[str, float, str]:
    """With the least speech from which a claim is held, or else the most that was tried."""
    most = max(curve)
    held = list(takewhile(lambda own: bounds(curve[own]).low > claim.bar, reversed(curve)))
    if held:
        return HELD, held[-1], ""
    verdict = NOT_HELD if bounds(curve[most]).high < claim.bar else UNDECIDED
    short = max(TRAINING_MINUTES / most, 1)
    refuting = verdict == NOT_HELD and claim.needs_speech
    # A size that is much nearer, or much farther, says little of the slope here.
    before = max((own for own in curve if most / 12 <= own <= most / 1.8), default=None)
    if before is None:
        if refuting and short > 2:
            return (
                TOO_LITTLE,
                most,
                "the paper has far more speech, and no smaller size gives a slope",
            )
        return verdict, most, ""
    slope = (curve[most] - curve[before]) / np.log(most / before)
    if bounds(slope).low > 0:
        return TOO_LITTLE, most, "it is still rising with the amount of speech"
    if verdict != NOT_HELD:
        return verdict, most, ""
    if bounds(curve[most] + slope * np.log(short)).high >= claim.bar:
        return TOO_LITTLE, most, "it could still reach the bar with the paper's amount of speech"
    if refuting and short > FARTHEST:
        return TOO_LITTLE, most, f"the paper has over {FARTHEST} times as much"
    return NOT_HELD, most, "it is not rising with the amount of speech"
