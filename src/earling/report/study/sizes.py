"""Accuracy, and the share of it that is retained, against the number of labels."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earling.report.page import COLOURS, GREY, MARKERS
from earling.report.study.drawing import baselines, panels, percent_axis, shared_legend
from earling.runs import Run
from earling.study.claims import RETAINED_BAR

KEY = ["learner", "task"]
MEASURES = {
    "accuracy": ("Accuracy", "low", "high", "paper"),
    "retained": ("Share retained", "retained_low", "retained_high", "paper_retained"),
}


def curves(run: Run) -> Figure | None:
    """The main learner's accuracy and share retained, and then each other learner's accuracy."""
    if "size_curve" not in run.tables:
        return None
    found, main = run.tables["size_curve"], run.settings["learner"]
    trends = run.tables.get("size_trend", found.head(0))
    own = found[found.learner == main]
    parts = ("accuracy", own), ("retained", own[own.condition != "all"].dropna(subset="retained"))
    chosen = [
        (measure, key, rows)
        for measure, table in (*parts, ("accuracy", found[found.learner != main]))
        for key, rows in table.sort_values("learner", kind="stable").groupby(KEY, sort=False)
    ]
    figure, axes = panels(len(chosen), height=3.2)
    order = list(found.condition.unique())
    for (measure, (learner, task), rows), panel in zip(chosen, axes, strict=True):
        fitted = trends[(trends.task == task) & (trends.learner == learner)]
        for condition, points in rows.groupby("condition", sort=False):
            trend = fitted[fitted.condition == condition]
            _condition(panel, points, trend, measure, order.index(condition))
        if measure == "accuracy":
            baselines(panel, run, task)
        else:
            panel.axhline(RETAINED_BAR, color=GREY, linestyle=":", label="the claims' bar")
        panel.set(xscale="log", xlabel="Labels shown in training")
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.xaxis.set_minor_formatter("")
        panel.set_title(f"{task.capitalize()}s: {learner}", loc="left")
        percent_axis(panel, MEASURES[measure][0])
    if len(trends) and trends.paper.notna().any():
        axes[-1].plot([], [], "D", color="black", mfc="none", label="the paper")
    shared_legend(figure)
    return figure


def _condition(
    panel: Axes, rows: pd.DataFrame, trend: pd.DataFrame, measure: str, style: int
) -> None:
    (_, low, high, paper), colour = MEASURES[measure], COLOURS[style % len(COLOURS)]
    panel.vlines(rows.labels, rows[low], rows[high], color=colour, linewidth=1.5)
    marker, name = MARKERS[style % len(MARKERS)], rows.condition.iloc[0]
    panel.plot(rows.labels, rows[measure], marker, color=colour, ms=5, label=name)
    if len(trend):
        panel.plot(trend.labels, trend[measure], "--", color=colour, linewidth=1)
        panel.fill_between(trend.labels, trend[low], trend[high], color=colour, alpha=0.15, lw=0)
        panel.plot(trend.labels, trend[paper], "D", color=colour, mfc="white", mew=1.5)
