"""Every simulation of the paper, set beside the values that it prints."""

import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from earling.switch.banks import chances
from earling.switch.design import Condition
from earling.switch.experiment import Row, Tables, condition_tables, measure_name
from earling.switch.paper_sweep import sweep_tables
from earling.switch.simulation import check_size, run_condition
from earling.switch.variants import built_in, changed, conditions

DESIGNS = ("variability", "lively-talker", "appendix-a", "mispronunciation")
CLOSE = 0.02  # in activation: the paper prints two decimals
CLOSE_SHARE = 0.02
SAME, ONE_RUN, DIFFERENT = "replicates", "fits a single run", "does not follow"
RUNS_SEARCHED = 5000

_ONE_WORD = {"tests.trained.words": ["buk"]}
# Ways to read the text where its numbers and the model's part. The first is the default.
READINGS: Mapping[str, Mapping[str, Mapping[str, Any]]] = {
    "appendix-one-talker": {
        "As written: the mean over both words": {},
        "Only buk is tested": _ONE_WORD,
        "F0 varies a little (sd 1)": {"variability.f0": 1},
        "F0 varies at random": {"variability.f0": "random"},
        "Equation 2": {"learning.equation": 2},
        "Not in the text: a slip, in which the tested word's onset is one never heard": {
            "tests.trained.cues.onset": "l",
            **_ONE_WORD,
        },
    },
    "f0-jitter": {
        "As written: F0 varies at test too": {},
        "The test has the usual F0": {"tests.trained.steady": ["vot", "f0"]},
    },
    "vot-jitter": {
        "As written: the test has the usual VOT": {},
        "VOT varies at test too": {"tests.trained.steady": []},
        "Only buk is tested": _ONE_WORD,
    },
}


def published() -> dict[str, Any]:
    return tomllib.loads((resources.files("earling.switch") / "published.toml").read_text("utf-8"))


def replicate(learners: int, sweep_learners: int, seed: int) -> Tables:
    paper = published()
    named = {n: c for design in DESIGNS for n, c in conditions(built_in(design)).items()}
    check_size(list(named.values()), learners)
    swept = sweep_tables(sweep_learners, seed, paper)
    tables = condition_tables(named, learners, seed, lambda _: None)
    results = _with_paper(tables["results"], paper["simulations"])
    searched = min(learners, RUNS_SEARCHED)
    verdicts = [
        _verdict(name, entry, named[name], tables["outcomes"], searched, seed)
        for name, entry in paper["simulations"].items()
    ]
    return {
        **tables,
        **swept,
        "results": pd.concat([results, swept["results"]], ignore_index=True),
        "verdicts": pd.DataFrame([*verdicts, *_sweep_verdicts(swept["results"])]),
        "f0-draws": pd.DataFrame(_f0_draws(named)),
        "readings": pd.DataFrame(_readings(named, paper["simulations"], searched, seed)),
    }


def _with_paper(results: pd.DataFrame, simulations: Mapping[str, Any]) -> pd.DataFrame:
    """Thresholds get rows of their own, since the paper gives one bracket for each layout."""
    is_threshold = results["measure"].str.startswith("threshold-")
    parts = [results[~is_threshold]]
    values = {name: entry.get("values", {}) for name, entry in simulations.items()}
    for name, source in (
        ("threshold", "many-talkers"),
        ("appendix-threshold", "appendix-many-talkers"),
    ):
        rows = results[is_threshold & (results["simulation"] == source)]
        parts.append(rows.assign(simulation=name, measure=["floor", "ceiling"]))
        values[name] = {"floor": values[source]["mismatch"], "ceiling": values[source]["match"]}
    joined = pd.concat(parts, ignore_index=True)
    keys = zip(joined["simulation"], joined["measure"], strict=True)
    return joined.assign(paper=[values.get(name, {}).get(key, np.nan) for name, key in keys])


def _f0_draws(named: Mapping[str, Condition]) -> Iterator[Row]:
    """The lower panel of Figure 5: how often each F0 unit is active."""
    for name, condition in named.items():
        if name in ("one-talker", "many-talkers") or name.startswith("f0-jitter"):
            usual = condition.unit("f0", condition.talkers["usual"]["f0"])
            for unit, chance in chances(
                condition.size("f0"), usual, condition.variability.get("f0", 0)
            ):
                yield {"simulation": name, "unit": unit + 1, "chance": chance}


def _runs(condition: Condition, measures: list[str], learners: int, seed: int) -> np.ndarray:
    """These measures for each learner, as `[learner, measure]`."""
    simulation, columns = run_condition(condition, learners, seed), {}
    for test in condition.tests:
        for measure, values in simulation.responses(test).at(0)._asdict().items():
            columns[measure_name(measure, test, condition)] = values
    return np.column_stack([columns[measure] for measure in measures])


def _gap(runs: np.ndarray, values: Mapping[str, float]) -> float:
    """How near the nearest run comes to all the published values at once."""
    return float(np.abs(runs - list(values.values())).max(axis=-1).min())


def _verdict(
    name: str, entry: Any, condition: Condition, outcomes: pd.DataFrame, learners: int, seed: int
) -> Row:
    rows = outcomes[outcomes["simulation"] == name]
    ours = rows["verdict"].iloc[0]
    if condition.task == "looking":
        correct, mispronounced = rows["looking"].iloc[:2]
        ours = "looks less" if 0.5 < mispronounced < correct else "no such effect"
    row = {"simulation": name, "section": entry["section"], "claim": entry["claim"], "ours": ours}
    if not (values := entry.get("values")):
        return row | {"numbers": "", "nearest_run": np.nan}
    runs = _runs(condition, list(values), learners, seed)
    # The paper prints single runs, and only Appendix A says that it averaged over both words.
    first_word = {f"tests.{test}.words": list(condition.words)[:1] for test in condition.tests}
    single = _runs(changed(condition.model_dump(), first_word), list(values), learners, seed)
    nearest = min(_gap(runs, values), _gap(single, values))
    mean_gap = _gap(runs.mean(axis=0), values)
    numbers = SAME if mean_gap <= CLOSE else ONE_RUN if nearest <= CLOSE else DIFFERENT
    return row | {"numbers": numbers, "nearest_run": nearest}


def _sweep_verdicts(results: pd.DataFrame) -> Iterator[Row]:
    for measure in ("pattern-holds", "looking"):
        row = results[results["measure"] == measure].iloc[0]
        within = row["low"] <= row["paper"] <= row["high"]
        close = abs(row["mean"] - row["paper"]) <= CLOSE_SHARE
        yield {
            "simulation": f"sweep: {measure}",
            "section": "Appendix B",
            "claim": "in most settings" if row["paper"] > 0.5 else "in few settings",
            "ours": "in most settings" if row["mean"] > 0.5 else "in few settings",
            "numbers": SAME if close else ONE_RUN if within else DIFFERENT,
            "nearest_run": np.nan,
        }


def _readings(
    named: Mapping[str, Condition], simulations: Mapping[str, Any], learners: int, seed: int
) -> Iterator[Row]:
    for name, readings in READINGS.items():
        values = simulations[name]["values"]
        for reading, setting in readings.items():
            runs = _runs(changed(named[name].model_dump(), setting), list(values), learners, seed)
            yield {
                "simulation": name,
                "reading": reading,
                **dict(zip(values, runs.mean(axis=0), strict=True)),
                "nearest_run": _gap(runs, values),
            }
