"""A continuum's steps: as planned, as measured again, and to play."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earling.report.page import Chapter, Figures, fill, in_turn
from earling.report.tagging.strips import tokens
from earling.runs import Run


def chapter(runs: Sequence[Run]) -> Chapter:
    return in_turn("A continuum", map(_view, runs))


def accuracy(run: Run) -> str:
    errors = run.results.error
    within = f"within {errors.max():.2f} {run.settings['unit']} of"
    if errors.notna().all():
        return f"Measured again, every step is {within} its plan."
    if errors.isna().all():
        return "They are cut at the planned times, and were not measured again."
    near_zero = f"Too near zero to measure: {errors.isna().sum()}."
    return f"{near_zero} Measured again, the others are {within} their plan."


def _view(run: Run) -> tuple[Markup, Figures]:
    steps, figure = run.results, _plan(run.tables["plan"], run.settings["cue"])
    files = [str(run.path.resolve() / file) for file in steps.file]
    spans = pd.DataFrame({"file": files, "start": 0.0, "end": steps.seconds})
    # The files lie beside the page, and keep their own sampling rate there.
    played = zip(steps.itertuples(), tokens(spans, run.path, embedded_seconds=0), strict=True)
    return fill(
        "continuum.html", run=run, drawing=figure, accuracy=accuracy(run), steps=list(played)
    ), {"plan": figure}


def _plan(plan: pd.DataFrame, cue: str) -> Figure:
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    if cue == "pitch":
        for step, own in plan.groupby("step"):
            colour, x = colormaps["viridis"](0.85 * step / plan.step.max()), 10 * own.point - 5
            axes.plot(x, own.planned, color=colour, lw=1)
            axes.plot(x, own.measured, "o", color=colour, markersize=3.5)
            if step in (1, plan.step.max()):
                axes.text(97, own.planned.iloc[-1], f"step {step}", color=colour, va="center")
        axes.set(xlabel="Per cent of the voiced stretch", ylabel="F0 (Hz)", xlim=(0, 108))
    else:
        axes.plot(plan.step, plan.planned, lw=1)
        axes.plot(plan.step, plan.measured, "o")
        axes.set(xlabel="Step", ylabel="VOT (ms)" if cue == "vot" else "Vowel duration (ms)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
