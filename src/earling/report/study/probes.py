"""The probes' figures. Each is None where the study did not run its probe."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earling.report.page import COLOURS, GREY, MARKERS
from earling.report.study.drawing import panels, percent_axis, shared_legend
from earling.runs import Run

Draw = Callable[[Run], Figure | None]
SHOWN_CONDITIONS = ("all", "keep=1", "wrong=50%", "wrong=75%", "wrong=90%")
MOST_CONFUSED_CLASSES = 80


def _of(name: str) -> Callable[[Callable[[pd.DataFrame, str], Figure | None]], Draw]:
    def decorate(draw: Callable[[pd.DataFrame, str], Figure | None]) -> Draw:
        @wraps(draw)
        def from_run(run: Run) -> Figure | None:
            return draw(run.tables[name], run.settings["learner"]) if name in run.tables else None

        return from_run

    return decorate


def _by_task(
    table: pd.DataFrame, height: float = 3.2
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    groups = list(table.groupby("task", sort=False))
    figure, axes = panels(len(groups), height)
    for (task, _), panel in zip(groups, axes, strict=True):
        panel.set_title(f"{task.capitalize()}s", loc="left")
    return figure, zip(axes, (rows for _, rows in groups), strict=True)


def _few(table: pd.DataFrame) -> list[str]:
    """The usual conditions, after which come the user's own environments."""
    names = list(table.condition.unique())
    own = [name for name in names if name != "all" and "=" not in name]
    return ([name for name in SHOWN_CONDITIONS if name in names] + own or names)[: len(COLOURS)]


def _dashed(style: int) -> dict[str, Any]:
    """With the solid line's marker, so that colour is not all that pairs the two."""
    return {"ls": "--", "color": COLOURS[style], "marker": MARKERS[style], "ms": 3, "mfc": "white"}


def _measures(table: pd.DataFrame, labels: Mapping[str, str], axis: str) -> Figure:
    figure, parts = _by_task(table, height=3.6)
    for panel, rows in parts:
        conditions = list(rows.condition.unique())
        for style, (measure, label) in enumerate(labels.items()):
            own = rows[rows.measure == measure]
            x = own.condition.map(conditions.index)
            panel.vlines(x, own.low, own.high, color=COLOURS[style])
            panel.plot(
                x, own.value, MARKERS[style], color=COLOURS[style], markersize=5, label=label
            )
        panel.set_xticks(
            range(len(conditions)), conditions, rotation=50, ha="right", rotation_mode="anchor"
        )
        percent_axis(panel, axis)
    shared_legend(figure)
    return figure


@_of("memorisation")
def memorisation(table: pd.DataFrame, learner: str) -> Figure:
    labels = {"true": "against the true labels", "shown": "against the labels shown"}
    return _measures(table, labels, "Training accuracy")


@_of("memorisation_growth")
def growth(table: pd.DataFrame, learner: str) -> Figure:
    figure, parts = _by_task(table)
    for panel, rows in parts:
        for style, condition in enumerate(_few(table)):
            own = rows[rows.condition == condition]
            panel.plot(
                own.done,
                own.true,
                marker=MARKERS[style],
                markersize=4,
                color=COLOURS[style],
                label=condition,
            )
            panel.plot(own.done, own.shown, **_dashed(style))
        panel.set_xlabel("Share of training done")
        percent_axis(panel, "Training accuracy")
    shared_legend(figure)
    return figure


@_of("categorical")
def frames(table: pd.DataFrame, learner: str) -> Figure:
    labels = {"central": "central frames", "all": "all of a unit's frames"}
    return _measures(table[table.learner == learner], labels, "True class's probability")


@_of("boundary")
def boundary(table: pd.DataFrame, learner: str) -> Figure:
    groups = list(table.groupby(["learner", "task"], sort=False))
    figure, axes = panels(len(groups), height=2.8)
    for ((name, task), rows), panel in zip(groups, axes, strict=True):
        for style, condition in enumerate(_few(table)):
            own = rows[rows.condition == condition]
            panel.plot(
                own.position,
                own["first"],
                marker=MARKERS[style],
                markersize=3,
                color=COLOURS[style],
                label=condition,
            )
            panel.plot(own.position, own.second, **_dashed(style))
        panel.axvline(0, color=GREY, linewidth=1)
        panel.set_xticks([-1, 0, 1], ["centre", "boundary", "next centre"])
        panel.set_title(f"{task.capitalize()}s: {name}", loc="left")
        percent_axis(panel, "Probability")
    shared_legend(figure)
    return figure


@_of("umap")
def maps(table: pd.DataFrame, learner: str) -> Figure:
    groups, classes = list(table.groupby("condition", sort=False)), sorted(table.label.unique())
    figure, axes = panels(len(groups), height=3.2)
    for (condition, rows), panel in zip(groups, axes, strict=True):
        for (label, central), own in rows.groupby(["label", "central"]):
            style = classes.index(label)
            named = central and len(classes) <= len(COLOURS)
            panel.plot(
                own.x, own.y, MARKERS[style % len(MARKERS)], color=COLOURS[style % len(COLOURS)],
                markersize=3.5 if central else 2.5, alpha=0.9 if central else 0.3, mew=0,
                label=f"{own.task.iloc[0]} {label}" if named else None,
                rasterized=True,
            )  # fmt: skip
        panel.set_title(condition, loc="left")
        panel.set_axis_off()
    figure.set_dpi(160)
    shared_legend(figure, markerscale=2)
    return figure


@_of("confusions")
def confusions(table: pd.DataFrame, learner: str) -> Figure | None:
    """Small inventories only: a large one's commonest confusions read better as a table."""
    sizes = table.groupby("task").true.nunique()
    table = table[(table.condition == "all") & (table.task.map(sizes) <= MOST_CONFUSED_CLASSES)]
    if not len(table):
        return None
    figure, parts = _by_task(table, height=4.6)
    for panel, rows in parts:
        names = list(dict.fromkeys([*rows.true, *rows.heard]))
        grid = rows.pivot(index="true", columns="heard", values="share").reindex(
            index=names, columns=names
        )
        panel.imshow(grid.fillna(0), cmap="Blues", vmin=0, vmax=1, interpolation="none")
        size = 10 if len(names) < 20 else 4.5
        panel.set_xticks(range(len(names)), names, fontsize=size, rotation=90 * (len(names) > 10))
        panel.set_yticks(range(len(names)), names, fontsize=size)
        panel.tick_params(length=0)
        panel.set(xlabel="Predicted", ylabel="True")
        for row in rows.itertuples() if len(names) <= 10 else ():
            colour = "white" if row.share > 0.5 else "black"
            place = names.index(row.heard), names.index(row.true)
            panel.annotate(f"{row.share:.0%}", place, ha="center", va="center", color=colour)
    return figure


@_of("layers")
def layers(table: pd.DataFrame, learner: str) -> Figure:
    figure, (panel,) = panels(1)
    for style, (task, rows) in enumerate(table.groupby("task", sort=False)):
        panel.plot(
            rows.layer, rows.accuracy, marker=MARKERS[style], color=COLOURS[style], label=f"{task}s"
        )
        panel.fill_between(rows.layer, rows.low, rows.high, color=COLOURS[style], alpha=0.2, lw=0)
    panel.set(xlabel="Encoder layer", xticks=table.layer.unique())
    percent_axis(panel, "Accuracy")
    shared_legend(figure)
    return figure


@_of("continuum_curves")
def continua(table: pd.DataFrame, learner: str) -> Figure:
    """A row for each continuum: identification, then discrimination."""
    names = table.condition.where(table.learner == learner, table.learner + ", " + table.condition)
    groups, order = list(table.assign(name=names).groupby("continuum")), list(names.unique())
    figure, axes = panels(2 * len(groups), height=2.8)
    for (title, rows), left, right in zip(groups, axes[::2], axes[1::2], strict=True):
        for name, own in rows.groupby("name", sort=False):
            style = order.index(name) % len(COLOURS)
            drawn = {"color": COLOURS[style], "marker": MARKERS[style], "ms": 3, "label": name}
            left.plot(own.step, own.share, **drawn)
            right.plot(own.step, own.distance, **drawn)
        percent_axis(left, f"Share of tone {title[-1]}")
        right.set(ylabel="Relative two-step distance", xlim=left.get_xlim())
        for panel, part in ((left, "identification"), (right, "discrimination")):
            panel.set_title(f"Tone {title}: {part}", loc="left")
            panel.set_xlabel("Step")
    shared_legend(figure)
    return figure


FIGURES: Mapping[str, Draw] = {
    "memorisation": memorisation,
    "memorisation-growth": growth,
    "frames": frames,
    "boundary": boundary,
    "continua": continua,
    "umap": maps,
    "confusions": confusions,
    "layers": layers,
}
