"""The report of `earling switch run`: will infants notice the switch, and why?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from earling.report.page import Chapter, Figures, fill, in_turn
from earling.report.switch import figures
from earling.runs import Run
from earling.switch.design import FAMILIAR, NEW
from earling.switch.variants import ONLY_CONDITION, merge

MOST_DRAWN = 12  # conditions in a figure; the tables hold them all
VERDICTS = {"notices": "notices the switch", "undecided": "undecided", "misses": "misses it"}


def chapter(runs: Sequence[Run]) -> Chapter:
    title = runs[0].settings["title"] if len(runs) == 1 else "Word-learning designs"
    return in_turn(title, (_body(run, len(runs) > 1) for run in runs))


def _body(run: Run, named: bool) -> tuple[Markup, Figures]:
    outcomes, evidence = run.tables["outcomes"], run.tables["evidence"]
    several_tests = outcomes.duplicated("simulation", keep=False)
    labels = outcomes["simulation"] + (", test " + outcomes["test"]).where(several_tests, "")
    pairs = zip(outcomes["simulation"], outcomes["test"], strict=True)
    new_voice = np.array([_has_new_voice(run.settings, *pair) for pair in pairs])
    labels = labels.mask(new_voice, labels + " (untested)")
    outcomes = outcomes.assign(label=labels, new_voice=new_voice)
    predictions = [_with_cues(row, evidence) for row in outcomes.to_dict("records")]
    shown = {name: name for name in outcomes["simulation"].unique()[:MOST_DRAWN]}
    weights = run.tables["weights"]
    drawn: dict[str, Figure | None] = {
        "activations": figures.activations(outcomes.head(2 * MOST_DRAWN)),
        "evidence": _evidence(predictions[:MOST_DRAWN]),
        "weights": figures.weight_maps(weights.assign(weight=weights["first_learner"]), shown),
        "curves": figures.learning_curves(run.tables["curves"], shown),
    }
    sweeps = _sweeps(run, outcomes)
    drawn |= {f"sweep-{n}": s["figure"] for n, s in enumerate(sweeps[:MOST_DRAWN], 1)}
    body = fill(
        "switch-design.html",
        run=run,
        named=named,
        predictions=predictions,
        by_talkers=_by_talkers(run, outcomes),
        figures=drawn,
        sweeps=sweeps,
        cut=len(predictions) > MOST_DRAWN,
    )
    return body, drawn


def _has_new_voice(settings: Mapping[str, Any], condition: str, test: str) -> bool:
    own = merge(settings, settings["conditions"].get(condition, {}))
    talker, trained = own["tests"][test].get("talker", FAMILIAR), own["training"]["talkers"]
    return talker == NEW or (isinstance(trained, list) and talker not in (FAMILIAR, *trained))


def _by_talkers(run: Run, outcomes: pd.DataFrame) -> list[tuple[int, float]]:
    """The score at each number of talkers, where conditions or a sweep differ in that alone."""
    settings, key = run.settings, "training.talkers"
    usual = outcomes[~outcomes["new_voice"] & (outcomes["task"] == "switch")]
    usual = usual[usual["test"] == next(iter(usual["test"]), None)]
    base = settings["training"]["talkers"] or len(settings["talkers"]) or 1
    counts = {
        name: changes.get("training", {}).get("talkers", base)
        for name, changes in (settings["conditions"] or {ONLY_CONDITION: {}}).items()
        if set(changes) <= {"training"} and set(changes.get("training", ())) <= {"talkers"}
    }
    rows = usual[usual["simulation"].isin(counts)]
    found = dict(zip(rows["simulation"].map(counts).astype(str), rows["share"], strict=True))
    if "parameters" in run.tables and set(run.tables["parameters"]["parameter"]) == {key}:
        swept = run.tables["parameters"].merge(rows[["simulation", "test"]].head(1))
        found = dict(zip(swept["value"], swept["share"], strict=True))
    scored = sorted((int(n), s) for n, s in found.items() if n.isdigit() and np.isfinite(s))
    return scored if len(scored) > 1 else []


def _with_cues(row: dict[Any, Any], evidence: pd.DataFrame) -> dict[str, Any]:
    own = evidence[
        (evidence["simulation"] == row["simulation"]) & (evidence["test"] == row["test"])
    ]
    roles = {role: list(cues["cue"]) for role, cues in own.groupby("role")}
    return row | {"cues": own, "roles": roles, "no_voice": (own["set_by"] == "word").all()}


def _evidence(predictions: list[dict[str, Any]]) -> Figure:
    columns = min(3, len(predictions))
    rows = -(-len(predictions) // columns)
    panel = min(0.3 * max(len(row["cues"]) for row in predictions) + 0.2, 8)
    height = 0.45 + rows * (panel + 0.85)
    figure, panels = figures.canvas(
        height, rows, columns, (1.2, 0.2, 0.5, 0.8), (0.55, 0.85 / panel)
    )
    top = max(row["cues"][["match", "mismatch"]].max(axis=None) for row in predictions)
    for axes, row in zip(panels, predictions, strict=False):
        places = np.arange(len(row["cues"]))
        for name, colour, offset in figures.SERIES:
            axes.barh(places + offset, row["cues"][name], 0.34, color=colour)
        figures.label_rows(axes, [figures.wrap(cue, 12, 1) for cue in row["cues"]["cue"]])
        axes.set_title(figures.wrap(row["label"], 26), fontsize=10, y=1)
        axes.set_xlim(0, 1.05 * top or 1)
        axes.locator_params(axis="x", nbins=4)
    for axes in panels[len(predictions) :]:
        axes.remove()
    figures.legend(figure, figures.activation_key(bracket=False))
    return figure


def _sweeps(run: Run, outcomes: pd.DataFrame) -> list[dict[str, Any]]:
    if "parameters" not in run.tables:
        return []
    parameters = run.tables["parameters"].merge(outcomes[["simulation", "test", "label", "task"]])
    several_axes = parameters["parameter"].nunique() > 1
    return [
        {
            "label": label,
            "task": rows["task"].iloc[0],
            "rows": rows.to_dict("records"),
            # With one parameter each bar would be a single setting, which the table shows better.
            "figure": figures.parameter_shares(rows, VERDICTS)
            if several_axes and number < MOST_DRAWN and rows["task"].iloc[0] == "switch"
            else None,
        }
        for number, (label, rows) in enumerate(parameters.groupby("label", sort=False))
    ]
