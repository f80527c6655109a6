"""Pooled effects, and the infants that a new study needs to find them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from earling.switch.exposure import Floats

POWER, ALPHA = 0.8, 0.05
MOST_INFANTS = 2000


class Pooled(NamedTuple):
    effect: float
    low: float  # of the 95% confidence interval
    high: float
    spread: float  # the standard deviation of true effects among experiments


def pool(rows: pd.DataFrame, predictor: Floats | None = None, at: float = 0) -> Pooled:
    """Random effects for papers and for experiments within them, fitted by REML.

    With a `predictor`, the effect is that of its regression line at the value `at`.
    """
    effect, papers = rows["effect"].to_numpy(), pd.factorize(rows["paper"])[0]
    columns = [np.ones(len(rows))] + ([] if predictor is None else [predictor - at])
    design, same_paper = np.column_stack(columns), papers[:, None] == papers

    def fit(variances: Floats) -> tuple[float, np.ndarray, np.ndarray]:
        covariance = np.diag(rows["variance"] + variances[0]) + variances[1] * same_paper
        weights = np.linalg.inv(covariance)
        information = design.T @ weights @ design
        estimate = np.linalg.solve(information, design.T @ weights @ effect)
        residual = effect - design @ estimate
        sizes = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
        return sizes + residual @ weights @ residual, estimate, np.linalg.inv(information)

    variances = optimize.minimize(lambda v: fit(v)[0], [0.02, 0.02], bounds=[(0, 10)] * 2).x
    _, estimate, covariance = fit(variances)
    freedom = max(1, papers.max() + 1 - len(columns))
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(covariance[0, 0])
    return Pooled(estimate[0], estimate[0] - margin, estimate[0] + margin, np.sqrt(variances.sum()))


def infants_needed(effect: float) -> float:
    """For a two-sided paired t-test. NaN where `MOST_INFANTS` would not do."""
    infants = np.arange(2, MOST_INFANTS + 1)
    critical = special.stdtrit(infants - 1, 1 - ALPHA / 2)
    missed = special.nctdtr(infants - 1, effect * np.sqrt(infants), critical)
    enough = infants[missed <= 1 - POWER]
    return float(enough[0]) if len(enough) else np.nan


def sample_size(rows: pd.DataFrame, pooled: Pooled) -> dict[str, float]:
    return {
        "experiments": len(rows),
        "papers": rows["paper"].nunique(),
        **pooled._asdict(),
        "infants": infants_needed(pooled.effect),
        "infants_low": infants_needed(pooled.high),
        "infants_high": infants_needed(pooled.low),
    }
