"""Accuracy against the number of training talkers, for each learner side by side."""

from matplotlib.figure import Figure

from earling.report.page import COLOURS, MARKERS
from earling.report.study.drawing import panels, percent_axis, shared_legend
from earling.runs import Run


def curve(run: Run) -> Figure | None:
    if "talker_curve" not in run.tables:
        return None
    draws = (
        run.tables["talker_draws"].query("scored_on == 'new talkers'").groupby(["task", "learner"])
    )
    groups = list(run.tables["talker_curve"].groupby(["task", "learner"], sort=False))
    reach = 0.6 * max(rows.high.max() - rows.low.min() for _, rows in groups)  # one scale for all
    figure, axes = panels(len(groups), height=3.3, columns=3)
    for (key, rows), panel in zip(groups, axes, strict=True):
        single = draws.get_group(key)
        panel.plot(single.talkers, single.accuracy, ".", color=COLOURS[0], alpha=0.25, mew=0)
        for style, (name, own) in enumerate(rows.groupby("scored_on")):
            panel.plot(
                own.talkers,
                own.accuracy,
                marker=MARKERS[style],
                ms=4,
                color=COLOURS[style],
                label=name,
            )
            panel.fill_between(
                own.talkers, own.low, own.high, color=COLOURS[style], alpha=0.15, lw=0
            )
        panel.set_xscale("log", base=2)
        panel.set_xticks(counts := rows.talkers.unique(), map(str, counts))
        panel.set(xlabel="Training talkers")
        panel.set_title(f"{key[0].capitalize()}s: {key[1]}", loc="left")
        percent_axis(panel, "Accuracy")
        middle = (rows.low.min() + rows.high.max()) / 2
        panel.set_ylim(middle - reach, middle + reach)
    shared_legend(figure)
    return figure
