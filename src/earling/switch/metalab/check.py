"""Does the model predict real effects better than their mean does, in papers left out?"""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.core.seeds import generator
from earling.switch.design import Condition
from earling.switch.experiment import Row, Tables
from earling.switch.metalab.effects import YOUNGER, read_effects
from earling.switch.metalab.pooling import pool, sample_size
from earling.switch.simulation import run_condition
from earling.switch.tasks import Bracket
from earling.switch.variants import BOTH_WORDS, many_talker_reference

SIMILARITY, TALKERS = "word similarity", "talker variability"
DESIGN = ["differences", "talkers", "variation"]
LEARNERS, RESAMPLES = 5000, 5000
FEWEST_PAPERS = 5  # for an interval from resampling them to mean anything
PLACES = ("onset", "vowel", "coda")
VARIATION = {"none": {}, "tokens": {"f0": 1}, "vot": {"onset": 0.9}, "lively": {"f0": "random"}}
FITTED = ("samples", "checks")


def fitted() -> Tables:
    """The figures that `check_infants` gave for MetaLab's file, which the package does not hold."""
    folder = resources.files("earling.switch.metalab")
    return {name: pd.read_csv(str(folder / f"{name}.csv"), comment="#") for name in FITTED}


def check_infants(path: Path, encoding: str | None = None) -> Tables:
    effects = read_effects(path, encoding)
    coded = effects.dropna(subset=DESIGN)
    if coded["paper"].nunique() < FEWEST_PAPERS or coded["tests"].nunique() < 2:
        raise EarlingError(
            f"{path} has too few of the coded rows; use MetaLab's whole switchTask.csv"
        )
    designs = coded[DESIGN].drop_duplicates()
    shares = [_share(int(d), int(t), v) for d, t, v in designs.itertuples(index=False)]
    coded = _held_out(coded.merge(designs.assign(share=shares)))
    checks = pd.DataFrame(
        _score(name, coded[coded["tests"] == name]) for name in (SIMILARITY, TALKERS)
    )
    return {
        "results": checks,
        "experiments": coded.drop(columns=["plain", "age"]),
        "samples": pd.DataFrame([*_comparable(effects), *_from_model(coded, checks)]),
    }


def _share(differences: int, talkers: int, variation: str) -> float:
    """The share of thresholds passed, on a network like Appendix A's."""
    condition = Condition.model_validate(
        {
            "cues": dict.fromkeys((*PLACES, "f0", "voice"), 10),
            "words": {
                "first": dict.fromkeys(PLACES, 3),
                "second": dict.fromkeys(PLACES, 3) | dict.fromkeys(PLACES[:differences], 8),
            },
            "talkers": {"usual": {"f0": 5, "voice": 2}} if talkers == 1 else {},
            "training": {"talkers": talkers},
            "variability": VARIATION[variation],
        }
    )
    reference = run_condition(many_talker_reference(condition), LEARNERS, 0).responses(BOTH_WORDS)
    found = run_condition(condition, LEARNERS, 0).responses("trained")
    return Bracket.of(reference.at(0)).judge(found.at(0))[1]


def _held_out(coded: pd.DataFrame) -> pd.DataFrame:
    """Each paper's effects, as predicted by the line and the mean of the other similarity papers.

    The papers on talkers calibrate nothing, so their score is of the talker effect alone.
    """
    parts = []
    for paper, rows in coded.groupby("paper", sort=False):
        others = coded[(coded["paper"] != paper) & (coded["tests"] == SIMILARITY)]
        weights = 1 / others["variance"]
        line = np.polyfit(others["share"], others["effect"], 1, w=np.sqrt(weights))
        mean = np.average(others["effect"], weights=weights)
        parts.append(rows.assign(predicted=np.polyval(line, rows["share"]), mean_of_others=mean))
    return pd.concat(parts, ignore_index=True)


def _score(contrast: str, rows: pd.DataFrame) -> Row:
    weights = 1 / rows["variance"]
    squares = rows[["predicted", "mean_of_others"]].rsub(rows["effect"], axis=0) ** 2
    by_paper = squares.mul(weights, axis=0).groupby(rows["paper"]).sum().to_numpy()
    model, mean = by_paper.sum(axis=0) / weights.sum()
    low = high = np.nan
    if len(by_paper) >= FEWEST_PAPERS:
        drawn = (
            generator(0, "papers", contrast)
            .choice(by_paper, (RESAMPLES, len(by_paper)))
            .sum(axis=1)
        )
        low, high = np.quantile(1 - drawn[:, 0] / drawn[:, 1], [0.025, 0.975])
    return {
        "contrast": contrast,
        "experiments": len(rows),
        "papers": len(by_paper),
        "error_model": np.sqrt(model),
        "error_mean": np.sqrt(mean),
        "error_sampling": np.sqrt(len(rows) / weights.sum()),
        "skill": 1 - model / mean,
        "skill_low": low,
        "skill_high": high,
        "beats_mean": bool(low > 0),
    }


def _comparable(effects: pd.DataFrame) -> Iterator[Row]:
    """Plain studies, which have ordinary words and no extra training, and those of many talkers."""
    many = effects["talkers"] > 1
    varied = many | (effects["variation"] == "lively")
    kept = effects[effects["plain"] | effects["talkers"].notna()]
    kept = kept.assign(voices=np.where(varied[kept.index], "varied", "one"))
    for (age, words, voices), rows in kept.groupby(["age", "words", "voices"]):
        group = {"source": "studies", "age": age, "words": words, "voices": voices}
        yield group | sample_size(rows, pool(rows))


def _from_model(coded: pd.DataFrame, checks: pd.DataFrame) -> Iterator[Row]:
    """The model's own sample sizes, only for a kind of contrast on which it beat the mean."""
    designs = {
        SIMILARITY: [("minimal pair", "one", 1, 1), ("dissimilar", "one", 3, 1)],
        TALKERS: [("minimal pair", "varied", 1, 18)],
    }
    trusted = list(checks.loc[checks["beats_mean"], "contrast"])
    rows = coded[coded["tests"].isin(trusted)]
    for contrast in trusted:
        for words, voices, differences, talkers in designs[contrast]:
            pooled = pool(rows, rows["share"].to_numpy(), _share(differences, talkers, "none"))
            group = {"source": "model", "age": YOUNGER, "words": words, "voices": voices}
            yield group | sample_size(rows, pooled)
