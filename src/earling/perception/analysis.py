"""Responses to tidy tables: identification, boundaries, discrimination, cue weights, agreement."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from earling.core.parallel import thread_map
from earling.learners import psychometrics
from earling.learners.bootstrap import FEWEST_TALKERS, ratio
from earling.learners.psychometrics import Values
from earling.perception.design import Contrast, Design
from earling.perception.responses import Responses

PEOPLE = "people"
FLAT = 0.2  # a range of shares
Row = tuple[object, ...]
_CURVE = ("series", "model", "task", "first", "second")
COLUMNS = {
    "identification": (*_CURVE, "step", "share", "pair_probability"),
    "boundaries": (
        *_CURVE,
        *(f"{name}{end}" for name in ("boundary", "slope") for end in ("", "_low", "_high")),
        *("distance_between", "distance_within", "predicted_between", "predicted_within"),
        *("series_count", "interval", "note"),
    ),
    "discrimination": (*_CURVE, "step_a", "step_b", "distance", "predicted"),
    "cue_weights": (
        *_CURVE[1:],
        "cue",
        *(f"{name}{end}" for name in ("coefficient", "weight") for end in ("", "_low", "_high")),
    ),
    "agreement": (*_CURVE[1:], "stimuli", "same_choice", "correlation", "mean_difference"),
}


class Curves(NamedTuple):
    """One participant's, along one series. A step that was skipped is NaN."""

    shares: Values
    pair_probability: Values
    distances: Values
    predicted: Values


@threadpool_limits.wrap(1, "blas")  # the products are small, and threads would only spin
def analyse(design: Design, responses: Responses, ids: pd.Series) -> dict[str, pd.DataFrame]:
    """Only the tables that the design has rows for. `ids` holds each row's stimulus."""
    by_task = defaultdict(list)
    for (_, task), posteriors in responses.posteriors.items():
        by_task[task].append(posteriors)
    means = {
        task: pd.concat(own).fillna(0).groupby(level=0).mean() for task, own in by_task.items()
    }
    rows: dict[str, list[Row]] = defaultdict(list)
    alike: dict[tuple[Contrast, tuple[float, ...]], list[Mapping[str, Curves]]] = defaultdict(list)
    asked: dict[Contrast, list[Mapping[str, pd.DataFrame]]] = defaultdict(list)
    to_fit: list[tuple[str, Contrast, Values, Sequence[Mapping[str, Curves]]]] = []
    for name, steps in design.steps.dropna().groupby(design.series, sort=False):
        if len(played := steps.index.intersection(ids.index)):
            contrast, levels = design.contrast(played, means), np.unique(steps)
            asked[contrast].append(answers := _answers(design, responses, played, contrast))
            curves = dict(_curves(answers, responses, contrast, steps, ids))
            alike[contrast, tuple(levels)].append(curves)
            to_fit.append((str(name), contrast, levels, [curves]))
    pooled = {key: group for key, group in alike.items() if len(group) > 1}
    for number, ((contrast, shared), group) in enumerate(pooled.items(), 1):
        name = f"mean of {len(group)}" + (f" (set {number})" if len(pooled) > 1 else "")
        to_fit.append((name, contrast, np.array(shared), group))
    for fitted in thread_map(lambda series: _curve_rows(*series), to_fit):
        for table, own_rows in fitted.items():
            rows[table] += own_rows
    by_stimulus = len(design.cues) or len(design.answers) or len(design.shares)
    if by_stimulus and not asked:
        contrast = design.contrast(ids.index, means)
        asked[contrast].append(_answers(design, responses, ids.index, contrast))
    for contrast, parts in asked.items() if by_stimulus else ():
        shares = _by_stimulus(parts, contrast, ids)
        rows["cue_weights"] += _cue_weights(design.cues.groupby(ids).mean(), shares, contrast)
        rows["agreement"] += _agreement(shares, contrast)
    # Curves of two steps have no pair to discriminate, and still have that table.
    wanted = [name for name, own in rows.items() if own or name == "discrimination"]
    return {name: pd.DataFrame(rows[name], columns=COLUMNS[name]) for name in wanted}


def _answers(
    design: Design, responses: Responses, rows: pd.Index, contrast: Contrast
) -> dict[str, pd.DataFrame]:
    """The posteriors of every participant who has both labels, with people last."""
    found = {
        model: own.loc[rows]
        for (model, task), own in responses.posteriors.items()
        if task == contrast.task and {contrast.first, contrast.second} <= set(own.columns)
    }
    return found | ({PEOPLE: people} if len(people := design.people(rows, contrast)) else {})


def _share(posteriors: Values, labels: pd.Index, contrast: Contrast) -> tuple[Values, Values]:
    """It is NaN where neither label was ever given. Also the probability of the two together."""
    pair = [labels.get_loc(label) for label in contrast[1:]]
    together = posteriors[:, pair].sum(axis=1)
    return np.where(together > 0, psychometrics.second_share(posteriors, *pair), np.nan), together


def _curves(
    answers: Mapping[str, pd.DataFrame],
    responses: Responses,
    contrast: Contrast,
    steps: pd.Series,
    ids: pd.Series,
) -> Iterator[tuple[str, Curves]]:
    """Rows at the same step are averaged."""
    values, levels = steps.to_numpy(), np.unique(steps)
    for model, posteriors in answers.items():
        at_step = levels[:, None] == values[steps.index.get_indexer(posteriors.index)]
        averaging = ratio(at_step.astype(float), at_step.sum(axis=1, keepdims=True))
        means = averaging @ posteriors.to_numpy()
        predicted = psychometrics.predicted_discrimination(means)
        distances = np.full(len(predicted), np.nan)
        if (vectors := responses.representations.get((model, contrast.task))) is not None:
            own = vectors[ids.index.get_indexer(posteriors.index)]
            distances = psychometrics.two_step_distances(averaging @ own)
        yield model, Curves(*_share(means, posteriors.columns, contrast), distances, predicted)


def _curve_rows(
    name: str, contrast: Contrast, steps: Values, series: Sequence[Mapping[str, Curves]]
) -> dict[str, list[Row]]:
    """Of one series, or of the mean of several. That keeps to the series with the most steps."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for model in dict.fromkeys(model for own in series for model in own):
        own = [curves[model] for curves in series if model in curves]
        known = max((np.isfinite(curves.shares) for curves in own), key=np.sum)
        own = [curves for curves in own if np.isfinite(curves.shares[known]).all()]
        mean, key = (
            Curves(*(np.mean(part, axis=0) for part in zip(*own, strict=True))),
            (name, model, *contrast),
        )
        shares, pair = mean.shares[known], mean.pair_probability[known]
        fit = psychometrics.fit_curve(steps[known], [curves.shares[known] for curves in own])
        peaks = (
            psychometrics.between_and_within(steps, measure, fit.boundary.value)
            for measure in (mean.distances, mean.predicted)
        )
        interval = "resampled series" if len(own) >= FEWEST_TALKERS else "scatter about the curve"
        figures = *fit.boundary, *fit.slope, *(value for peak in peaks for value in peak)
        note = "; ".join(_notes(shares, pair, contrast))
        rows["boundaries"].append((*key, *figures, len(own), interval, note))
        rows["identification"].extend(
            (*key, *at) for at in zip(steps[known], shares, pair, strict=True)
        )
        pairs = zip(steps[:-2], steps[2:], mean.distances, mean.predicted, strict=True)
        rows["discrimination"].extend((*key, *at) for at in pairs)
    return rows


def _notes(shares: Values, pair: Values, contrast: Contrast) -> Iterator[str]:
    crossings = np.count_nonzero(np.diff(np.sign(shares[shares != 0.5] - 0.5)))
    if len(shares) < psychometrics.FEWEST_STEPS:
        yield f"no boundary: a curve takes {psychometrics.FEWEST_STEPS} steps"
    elif not crossings:
        likelier = contrast.second if shares.mean() > 0.5 else contrast.first
        yield f"no boundary: the curve never crosses 50%, and stays with {likelier}"
    elif not psychometrics.crosses(shares):
        yield "no boundary: the curve crosses 50% and comes back"
    elif np.ptp(shares) < FLAT:
        yield f"the curve is nearly flat, from {shares.min():.0%} to {shares.max():.0%}"
    elif crossings > 1:
        yield f"the curve crosses 50% {crossings} times"
    if (others := int((pair < 0.5).sum())) > 0:
        yield f"other labels are likelier than these two at {others} of {len(pair)} steps"


def _by_stimulus(
    parts: Sequence[Mapping[str, pd.DataFrame]], contrast: Contrast, ids: pd.Series
) -> dict[str, pd.Series]:
    """Each participant's share for each distinct stimulus."""
    shares = {}
    for model in dict.fromkeys(model for part in parts for model in part):
        means = pd.concat(part[model] for part in parts if model in part).groupby(ids).mean()
        own, _ = _share(means.to_numpy(), means.columns, contrast)
        shares[model] = pd.Series(own, means.index).dropna()
    return shares


def _cue_weights(
    cues: pd.DataFrame, shares: Mapping[str, pd.Series], contrast: Contrast
) -> Iterator[Row]:
    for model, share in shares.items():
        own = cues[cues.index.isin(share.index)]
        if len(own) > own.shape[1] + 1 and np.linalg.matrix_rank(own - own.mean()) == own.shape[1]:
            fits = psychometrics.cue_weights(own, share[own.index])
            for cue, coefficient, weight in zip(own.columns, *fits, strict=True):
                yield model, *contrast, cue, *coefficient, *weight


def _agreement(shares: Mapping[str, pd.Series], contrast: Contrast) -> Iterator[Row]:
    for model in (model for model in shares if PEOPLE in shares and model != PEOPLE):
        both = pd.DataFrame({"model": shares[model], PEOPLE: shares[PEOPLE]}).dropna()
        decided = both[both.people != 0.5] > 0.5
        same, apart = (decided.model == decided.people).mean(), (both.model - both.people).abs()
        yield model, *contrast, len(both), same, both.corr().iloc[0, 1], apart.mean()
