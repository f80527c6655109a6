"""A design, simulated into tidy tables."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from earling.core.progress import progress
from earling.switch.design import Condition, Design
from earling.switch.simulation import Simulation, activations, check_size, identity, run_condition
from earling.switch.sweep import Point, Sweep
from earling.switch.tasks import Bracket, Responses, cue_role, summary
from earling.switch.variants import BOTH_WORDS, conditions, many_talker_reference, sweep_axes

Row = dict[str, Any]
Tables = dict[str, pd.DataFrame]
CURVE_LEARNERS, CURVE_STEPS, CURVE_ACTIVATIONS = 1000, 12, 10_000_000


def run_design(design: Design) -> Tables:
    named, axes = conditions(design), sweep_axes(design)
    check_size(list(named.values()), design.learners)
    sweeps = {name: Sweep(c, axes, design.learners) for name, c in named.items() if axes}
    with progress("Simulating", len(named) + sum(map(len, sweeps.values()))) as advance:
        tables = condition_tables(named, design.learners, design.seed, advance)
        rows: list[Row] = []
        for name, sweep in sweeps.items():
            for point in sweep.run(design.seed):
                rows += ({"simulation": name, **row} for row in _sweep_rows(point))
                advance(1)
    if rows:
        tables["sweep"] = pd.DataFrame(rows)
        tables["parameters"] = _by_parameter(tables["sweep"], list(axes))
    return tables


def condition_tables(
    named: Mapping[str, Condition], learners: int, seed: int, advance: Callable[[float], None]
) -> Tables:
    rows: dict[str, list[Row]] = defaultdict(list)
    references: dict[tuple[str, int], tuple[Bracket, list[Row]]] = {}
    for name, condition in named.items():
        reference = many_talker_reference(condition)
        key = identity(reference), reference.training.trials
        if key not in references:
            found = run_condition(reference, learners, seed).responses(BOTH_WORDS).at(0)
            ends = {"threshold-floor": found.mismatch, "threshold-ceiling": found.match}
            references[key] = Bracket.of(found), [_result(*end) for end in ends.items()]
        bracket, threshold_rows = references[key]
        simulation = run_condition(condition, learners, seed)
        new = {
            "results": [*_result_rows(condition, simulation), *threshold_rows],
            "outcomes": _outcome_rows(condition, simulation, bracket),
            "evidence": _evidence_rows(condition, simulation),
            "weights": _weight_rows(condition, simulation, seed),
            "curves": _curve_rows(condition, reference, learners, seed),
        }
        for table, found_rows in new.items():
            rows[table] += ({"simulation": name, **row} for row in found_rows)
        advance(1)
    return {table: pd.DataFrame(found_rows) for table, found_rows in rows.items()}


def measure_name(measure: str, test: str, condition: Condition) -> str:
    """The first test's measures have plain names; a later test's are like `match:duke`."""
    return measure if test == next(iter(condition.tests)) else f"{measure}:{test}"


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def judged(found: Responses, bracket: Bracket) -> Row:
    verdict, share = bracket.judge(found)
    return {
        "verdict": verdict,
        "share": share,
        "floor": bracket.floor,
        "ceiling": bracket.ceiling,
        "prefers": float(found.prefers.mean()),
        **spread_columns(match=found.match, mismatch=found.mismatch, looking=found.looking),
    }


def spread_columns(**measures: np.ndarray) -> Row:
    return {
        name if part == "mean" else f"{name}_{part}": value
        for name, values in measures.items()
        for part, value in summary(values).items()
    }


def _result(measure: str, values: np.ndarray) -> Row:
    return {"measure": measure, **summary(values), "paper": np.nan}


def _result_rows(condition: Condition, simulation: Simulation) -> Iterator[Row]:
    for test in condition.tests:
        found = simulation.responses(test).at(0)
        for measure in ("match", "mismatch", "looking"):
            yield _result(measure_name(measure, test, condition), getattr(found, measure))


def _outcome_rows(condition: Condition, simulation: Simulation, bracket: Bracket) -> Iterator[Row]:
    for name, test in condition.tests.items():
        words = ", ".join(test.words or condition.words)
        found = simulation.responses(name).at(0)
        yield {"test": name, "task": condition.task, "words": words, **judged(found, bracket)}


def _evidence_rows(condition: Condition, simulation: Simulation) -> Iterator[Row]:
    for test in condition.tests:
        evidence = simulation.evidence(test)
        strongest = max(map(max, evidence.values()))
        for cue, (match, mismatch) in evidence.items():
            yield {
                "test": test,
                "cue": cue,
                "set_by": "word" if cue in condition.word_cues else "talker",
                "match": match,
                "mismatch": mismatch,
                "role": cue_role(match, mismatch, strongest),
            }


def _weight_rows(condition: Condition, simulation: Simulation, seed: int) -> Iterator[Row]:
    # Where each learner has other talkers, the mean looks like no learner, so one is kept too.
    first = run_condition(condition, 1, seed).population.weights
    units = [
        (cue, str(unit))
        for cue, bank in condition.cues.items()
        for unit in (bank if isinstance(bank, list) else range(1, bank + 1))
    ]
    for word, means, own in zip(condition.words, simulation.population.weights, first, strict=True):
        for (cue, unit), mean, example in zip(units, means, own, strict=True):
            yield {"word": word, "cue": cue, "unit": unit, "weight": mean, "first_learner": example}


def _curve_rows(condition: Condition, reference: Condition, learners: int, seed: int) -> list[Row]:
    """The first test after ever more trials, for the first of the same learners."""
    affordable = CURVE_ACTIVATIONS // activations(condition, CURVE_STEPS + 1)
    learners = max(1, min(learners, CURVE_LEARNERS, affordable))
    steps = np.linspace(0, condition.training.trials, CURVE_STEPS + 1)
    stops = sorted(set(steps.round().astype(int).tolist()))
    found = run_condition(condition, learners, seed, stops).responses(next(iter(condition.tests)))
    fixed = condition.reference.trials
    ends = run_condition(reference, learners, seed, [] if fixed else stops).responses(BOTH_WORDS)
    rows = []
    for stop, trial in enumerate(stops):
        now, bracket = found.at(stop), Bracket.of(ends.at(0 if fixed else stop))
        spreads = spread_columns(match=now.match, mismatch=now.mismatch)
        rows.append({"trial": trial, "floor": bracket.floor, "ceiling": bracket.ceiling, **spreads})
    return rows


def _sweep_rows(point: Point) -> Iterator[Row]:
    setting = {key: setting_text(value) for key, value in point.setting.items()}
    bracket = Bracket.of(point.reference[BOTH_WORDS])
    for test, found in point.design.items():
        yield {"test": test, **setting, **judged(found, bracket)}


def _by_parameter(sweep: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """Means, and the share of settings with each verdict, at each value of each parameter."""
    verdicts = {name: sweep["verdict"] == name for name in ("notices", "undecided", "misses")}
    measures = ["match", "mismatch", "floor", "ceiling", "share", "looking", *verdicts]
    parts = [
        sweep.assign(parameter=key, value=sweep[key], **verdicts)
        .groupby(["simulation", "test", "parameter", "value"], sort=False)[measures]
        .mean()
        for key in axes
    ]
    return pd.concat(parts).reset_index()
