"""What a study's figures share."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from earling.report.page import GREY
from earling.runs import Run

WIDTH = 9.4


def panels(count: int, height: float = 3.0, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (WIDTH if columns > 1 else 0.65 * WIDTH, rows * height + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def percent_axis(panel: Axes, label: str) -> None:
    panel.set(ylim=(-0.02, 1.03), ylabel=label)
    panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.grid(axis="y", color="#e4e7eb")
    panel.set_axisbelow(True)


def baselines(panel: Axes, run: Run, task: str) -> None:
    """A learner that is no better than the commonest class has learned nothing."""
    tasks = run.tables["tasks"]
    for row in tasks[(tasks.task == task) & (tasks.split == run.provenance["split"])].itertuples():
        panel.axhline(row.chance, color=GREY, linestyle="--", linewidth=1, label="chance")
        panel.axhline(
            row.majority, color=GREY, linestyle="-.", linewidth=1, label="commonest class"
        )


def shared_legend(figure: Figure, **options: float) -> None:
    entries: dict[str, Artist] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    handles, labels = list(entries.values()), list(entries)
    columns = 4 if figure.get_figwidth() >= WIDTH else 2
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, **options)
