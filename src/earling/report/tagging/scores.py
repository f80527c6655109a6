"""How well a tagger does: on what training left out, or on another corpus."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from earling.report.page import GREY, MARKERS, Chapter, fill
from earling.report.study.drawing import panels, percent_axis, shared_legend
from earling.runs import Run

MATRIX_CLASSES = 12  # with more, the commonest confusions are listed instead
FEWEST_IN_BIN = 10


def chapter(runs: Sequence[Run]) -> Chapter:
    figures = [_reliability(run.tables["reliability"]) for run in runs]
    body = fill(
        "tagger-scores.html",
        parts=[
            (run, figure, _confusions(run.tables["confusions"]))
            for run, figure in zip(runs, figures, strict=True)
        ],
    )
    title = "A trained tagger" if runs[0].kind == "training" else "A tagger's scores"
    return Chapter(title, body, {"calibration": figures[0]})


def _reliability(table: pd.DataFrame) -> Figure:
    tasks = table.groupby("task", sort=False)
    figure, axes = panels(len(tasks))
    for panel, (task, own) in zip(axes, tasks, strict=True):
        panel.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for marker, (split, bins) in zip(MARKERS, own.groupby("split"), strict=False):
            bins = bins[bins.n >= FEWEST_IN_BIN]
            panel.plot(bins.confidence, bins.accuracy, marker=marker, label=split)
        percent_axis(panel, "Share right")
        panel.set(title=task, xlabel="Stated probability", xlim=(0, 1.02))
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    shared_legend(figure)
    return figure


def _confusions(table: pd.DataFrame) -> list[tuple[str, list[str], list[list[object]]]]:
    """A title, a header and rows for each task and split."""
    made = []
    for (task, split), own in table.groupby(["task", "split"], sort=False):
        classes = sorted({*own.label, *own.heard})
        if len(classes) <= MATRIX_CLASSES:
            counts = own.set_index(["label", "heard"]).n
            header = ["Label", *(f"Predicted {name}" for name in classes)]
            rows = [[a, *(counts.get((a, b), 0) for b in classes)] for a in classes]
        else:
            worst = own[own.label != own.heard].nlargest(MATRIX_CLASSES, "n")
            header, rows = (
                ["Label", "Predicted", "Times"],
                worst[["label", "heard", "n"]].values.tolist(),
            )
        made.append((f"{task}, {split}", header, rows))
    return made
