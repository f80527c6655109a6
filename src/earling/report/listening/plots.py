"""Identification and discrimination curves, and cue weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import expit

from earling.report.page import COLOURS, GREY, MARKERS

PAIRS = ("step_a", "step_b", "distance", "predicted")
CURVE_TABLES = ("identification", "discrimination", "boundaries")


def style(number: int, model: str) -> dict[str, Any]:
    """People are black. Seven markers over six colours keep many learners apart."""
    if model == "people":
        return {"color": "black", "marker": "D", "markerfacecolor": "white", "markersize": 5}
    return {"color": COLOURS[number % 6], "marker": MARKERS[number % 7], "markersize": 5}


def legend_below(figure: Figure, lines: Mapping[str, Artist]) -> None:
    """In as many columns as the names leave room for. The figure grows by its rows."""
    width, height = figure.get_size_inches()
    columns = max(int(width / (0.7 + 0.085 * max(map(len, lines)))), 1)  # inches
    figure.set_size_inches(width, height + 0.25 * np.ceil(len(lines) / columns))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns)


def curves(
    identification: pd.DataFrame, discrimination: pd.DataFrame, boundaries: pd.DataFrame
) -> Figure:
    """Of one series."""
    figure = Figure((9.6, 3.25), layout="constrained")
    labelled, distant, predicted = axes = figure.subplots(1, 3, sharex=True)
    for number, fit in enumerate(boundaries.itertuples()):
        own, look = identification[identification.model == fit.model], style(number, fit.model)
        unfitted = np.isnan(fit.boundary)
        labelled.plot(own.step, own.share, ls=":" if unfitted else "", label=fit.model, **look)
        if not unfitted:
            x = np.linspace(own.step.min(), own.step.max(), 200)
            labelled.plot(x, expit(fit.slope * (x - fit.boundary)), color=look["color"], lw=1.3)
        pairs = discrimination[discrimination.model == fit.model].filter(PAIRS).astype(float)
        for panel, values in ((distant, pairs.distance), (predicted, pairs.predicted)):
            panel.plot((pairs.step_a + pairs.step_b) / 2, values, lw=1.3, **look)
            if not unfitted:
                panel.axvline(fit.boundary, color=look["color"], lw=0.8, ls="--", alpha=0.6)
    labelled.axhline(0.5, color=GREY, lw=0.6)
    choice = f"{fit.task} {fit.second} rather than {fit.first}"
    labelled.set(title="Identification", xlabel="Step", ylabel=choice, ylim=(-0.03, 1.03))
    distant.set(title="Discrimination: representation", ylabel="Angular distance", ylim=(0, None))
    predicted.set(title="Discrimination: labels alone", ylabel="Predicted ABX accuracy")
    predicted.set_ylim(0.49, 1)
    for panel in (labelled, predicted):
        panel.yaxis.set_major_formatter(PercentFormatter(1, 0))
    for panel in axes[1:]:
        panel.set_xlabel("Middle of a two-step pair")
    labelled.xaxis.set_major_locator(MaxNLocator(9, integer=True))
    legend_below(figure, dict(zip(*labelled.get_legend_handles_labels()[::-1], strict=True)))
    return figure


def cue_weights(weights: pd.DataFrame) -> Figure:
    participants = weights.groupby(["model", "first", "second"], sort=False)
    figure = Figure((7, 1.3 + 0.35 * len(participants)), layout="constrained")
    axes, places = figure.subplots(), participants.ngroup()
    for number, (cue, own) in enumerate(weights.groupby("cue", sort=False)):
        y, look = places[own.index] + 0.15 * number, style(number, "")
        axes.hlines(y, own.weight_low, own.weight_high, color=look["color"])
        axes.plot(own.weight, y, ls="", label=cue, **look)
    names = [f"{model}: {first} or {second}" for (model, first, second), _ in participants]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.4, -0.5), xlabel="Weight")
    figure.legend(loc="outside upper center", ncols=4)
    return figure
