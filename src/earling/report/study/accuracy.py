"""Accuracy against condition, beside the paper's values and chance."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earling.report.page import COLOURS, GREY, MARKERS
from earling.report.study.drawing import baselines, panels, percent_axis, shared_legend
from earling.runs import Run

MOST_IN_ONE_PANEL = 8
PANELS = {
    "fewer labels": ("keep",),
    "wrong labels": ("wrong",),
    "wrong labels from four classes": ("wrong4",),
    "context": ("run", "front", "back", "both"),
}
CONTROLS = ("random-encoder", "filterbank-mlp", "pitch", "majority")


def by_condition(summary: pd.DataFrame, run: Run) -> Figure:
    rates = run.tables["conditions"].drop_duplicates(["task", "condition"])
    summary = _controls_as_series(summary)
    groups = list(_groups(summary, rates))
    figure, axes = panels(len(groups), height=3.4)
    for (task, title, conditions), panel in zip(groups, axes, strict=True):
        rows = summary[(summary.task == task) & summary.condition.isin(conditions)]
        _series(panel, rows, conditions, list(summary.series.unique()))
        paper = rows.dropna(subset="paper").drop_duplicates("condition")
        if len(paper):
            places = paper.condition.map(conditions.index)
            panel.plot(places, paper.paper, "D", color="black", mfc="none", label="the paper")
        baselines(panel, run, task)
        _limit(panel, rates[rates.task == task], conditions)
        panel.set_title(f"{task.capitalize()}s" + (f": {title}" if title else ""), loc="left")
    shared_legend(figure)
    return figure


def by_learner(summary: pd.DataFrame) -> Figure | None:
    """The conditions at which the study compares learners: rivals above, controls below."""
    series = list(summary.series.unique())
    if len(series) == 1:
        return None
    kinds = {
        "learners": [name for name in series if name not in CONTROLS],
        "controls": [series[0], *(name for name in series[1:] if name in CONTROLS)],
    }
    chosen = [
        (k, task) for k, names in kinds.items() if len(names) > 1 for task in summary.task.unique()
    ]
    figure, axes = panels(len(chosen), height=3.4)
    for (kind, task), panel in zip(chosen, axes, strict=True):
        rows = summary[(summary.task == task) & summary.series.isin(kinds[kind])]
        shared = set(rows[rows.series != series[0]].condition)
        conditions = [name for name in rows.condition.unique() if name in shared]
        _series(panel, rows[rows.condition.isin(shared)], conditions, series)
        panel.set_title(f"{task.capitalize()}s: {kind}", loc="left")
    shared_legend(figure)
    return figure


def _groups(summary: pd.DataFrame, rates: pd.DataFrame) -> Iterator[tuple[str, str, list[str]]]:
    """Each panel's task, title and conditions. A large study has a panel for each family."""
    names = {
        task: list(rows.condition.unique()) for task, rows in summary.groupby("task", sort=False)
    }
    if max(map(len, names.values())) <= MOST_IN_ONE_PANEL:
        yield from ((task, "", own) for task, own in names.items())
        return
    wrong = dict(zip(zip(rates.task, rates.condition, strict=True), rates.wrong, strict=True))
    title_of = {family: title for title, families in PANELS.items() for family in families}
    for title in (*PANELS, "other environments"):
        for task, own in names.items():
            family = {name: name.partition("=")[0] for name in own}
            chosen = [
                n
                for n in own
                if n != "all" and title_of.get(family[n], "other environments") == title
            ]
            if title.startswith("wrong"):
                chosen.sort(key=lambda name: wrong.get((task, name), 1))
            if chosen:
                yield task, title, ["all"] * ("all" in own and title != "context") + chosen


def _controls_as_series(summary: pd.DataFrame) -> pd.DataFrame:
    """An `apart:` control stands beside its condition."""
    apart = summary.condition.str.startswith("apart:")
    return summary.assign(
        series=summary.series.mask(apart, summary.series + ", labels apart"),
        condition=summary.condition.str.removeprefix("apart:"),
    )


def _series(
    panel: Axes, rows: pd.DataFrame, conditions: Sequence[str], order: Sequence[str]
) -> None:
    present = list(rows.series.unique())
    for place, name in enumerate(present):
        own, style = rows[rows.series == name], order.index(name)
        x = own.condition.map(conditions.index) + (place - (len(present) - 1) / 2) * 0.12
        colour = COLOURS[style % len(COLOURS)]
        panel.vlines(x, own.low, own.high, color=colour, linewidth=1.5)
        face = "white" if name in CONTROLS else colour
        panel.plot(
            x, own.accuracy, MARKERS[style % len(MARKERS)], color=colour, mfc=face, label=name
        )
    panel.set_xticks(
        range(len(conditions)), conditions, rotation=30, ha="right", rotation_mode="anchor"
    )
    panel.set_xlim(-0.6, max(len(conditions), 1) - 0.4)
    percent_axis(panel, "Accuracy")


def _limit(panel: Axes, rates: pd.DataFrame, conditions: Sequence[str]) -> None:
    """Where wrong labels start to outnumber the true one, placed by the realised rates."""
    noisy = rates[rates.condition.isin(conditions) & rates.limit.notna()].sort_values("wrong")
    places = noisy.condition.map(conditions.index)
    if noisy.limit.nunique() != 1 or len(noisy) < 2 or not places.is_monotonic_increasing:
        return
    if places.max() < len(conditions) - 1:  # other kinds of condition would lie past the line
        return
    limit = noisy.limit.iloc[0]
    x = np.interp(limit, noisy.wrong, places, left=np.nan, right=places.max() + 0.4)
    if np.isfinite(x):
        panel.axvline(x, color=GREY, linestyle=":", label="limit of plain learning, (K−1)/K")
        panel.annotate(f"{limit:.1%}", (x, 1.0), (-2, 0), ha="right", va="top", fontsize=8,
                       color=GREY, rotation=90, textcoords="offset points")  # fmt: skip


def differences(table: pd.DataFrame, reference: str) -> Figure | None:
    """Of each other Run from the `reference`, in percentage points."""
    if not len(table):
        return None
    tasks, order = list(table.groupby("task", sort=False)), [reference, *table.run.unique()]
    figure, axes = panels(len(tasks), height=3.4)
    for (task, rows), panel in zip(tasks, axes, strict=True):
        points = rows.assign(series=rows.run, accuracy=rows.difference)
        _series(panel, points, list(rows.condition.unique()), order)
        panel.axhline(0, color=GREY, linewidth=1)
        panel.autoscale(axis="y")
        panel.yaxis.set_major_formatter(lambda value, _: f"{100 * value:+z.3g}".replace("-", "−"))
        panel.set_ylabel("Difference in accuracy (points)")
        panel.set_title(f"{task.capitalize()}s, minus {reference}", loc="left")
    shared_legend(figure)
    return figure
