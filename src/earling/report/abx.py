"""ABX error rates, by layer and by learner."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earling.report.listening import interval
from earling.report.listening.plots import legend_below, style
from earling.report.page import Chapter, Figures, fill, in_turn
from earling.runs import Run

HARDEST = 10  # pairs of labels


def chapter(runs: Sequence[Run]) -> Chapter:
    made = in_turn("ABX discrimination", map(_view, runs))
    return Chapter(made.title, made.body, made.figures)


def percentages(results: pd.DataFrame) -> pd.DataFrame:
    """With a `name` for each layer and learner, and columns that `interval` reads."""
    names = results.model + (", layer " + results.layer.astype("string")).fillna("")
    figures = 100 * results[["error", "low", "high"]]
    return results.assign(
        name=names, error=figures.error, error_low=figures.low, error_high=figures.high
    )


def _view(run: Run) -> tuple[Markup, Figures]:
    results, tasks = percentages(run.results), {}
    results["text"] = [interval(row, "error", 1) for row in results.itertuples()]
    for task, own in results.groupby("task", sort=False):
        best = own.loc[own.groupby("mode", sort=False).error.idxmin()]
        pairs = run.tables["pairs"].merge(best[-1:][["task", "model", "layer", "mode"]])
        ends = pairs[["a", "b"]].apply(lambda pair: " and ".join(sorted(pair)), axis=1)
        table = own.pivot(index="name", columns="mode", values="text").fillna("–")
        hardest = 100 * pairs.error.groupby(ends).mean().nlargest(HARDEST)
        tasks[task] = best, table.loc[own.name.unique(), best["mode"]], hardest[hardest > 0]
    figure = _errors(results)
    return fill("abx.html", run=run, tasks=tasks, drawing=figure), {"abx": figure}


def _errors(results: pd.DataFrame) -> Figure:
    tasks, modes, models = (list(results[name].unique()) for name in ("task", "mode", "model"))
    figure = Figure((2 + 3.3 * len(modes), 0.3 + 2.6 * len(tasks)), layout="constrained")
    grid, lines = figure.subplots(len(tasks), len(modes), sharey="row", squeeze=False), {}
    for (task, mode, model), own in results.groupby(["task", "mode", "model"], sort=False):
        axes, look = grid[tasks.index(task), modes.index(mode)], style(models.index(model), "")
        if own.layer.isna().all():
            lines[model] = axes.axhline(own.error.iloc[0], color=look["color"], ls="--", lw=1.3)
        else:
            (lines[model],) = axes.plot(x := own.layer.astype(int), own.error, **look)
            axes.fill_between(x, own.error_low, own.error_high, color=look["color"], alpha=0.15)
        axes.set(title=f"{task}, {mode} talkers", xlabel="Encoder layer")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in grid[:, 0]:
        axes.set(ylabel="ABX error (%)", ylim=(0, 1.1 * axes.get_ylim()[1]))
    legend_below(figure, lines)
    return figure
