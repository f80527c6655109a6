"""Figures of a prediction from recorded words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from earling.report.page import COLOURS, GREY, MARKERS
from earling.report.switch.figures import (
    BAND,
    MATCH,
    SERIES,
    canvas,
    label_rows,
    legend,
    wrap,
)

MOST_NAMED_TALKERS = 12
MOST_VECTOR_POINTS = 1000  # beyond this a panel is a bitmap, to keep the page small
COUNTS = (1, 2, 4, 8, 18, 40, 100, 300, 1000)
WORD_COLOURS = (COLOURS[2], COLOURS[1])


def by_talkers(outcomes: pd.DataFrame) -> Figure:
    figure, (axes,) = canvas(3.2, margins=(2.4, 0.4, 0.55, 0.3))
    rows = outcomes[outcomes["voice"] == "heard"]
    counts, most = rows["talkers"], rows["talkers"].max()
    axes.fill_between(counts, rows["share_low"], rows["share_high"], color=MATCH, alpha=0.2, lw=0)
    marker = "o" if most <= MOST_NAMED_TALKERS else ""
    axes.plot(counts, rows["share"], color=MATCH, lw=2, marker=marker, ms=4)
    ticks = [*(count for count in COUNTS if count < 0.75 * most), most]
    axes.set(xscale="log", xlabel="Talkers in training", ylim=(-0.04, 1.04))
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    ends = (
        "Like the one-talker design\nthat infants fail: 0",
        "Like the many-talker design\nthat infants pass: 1",
    )
    axes.set_yticks((0, 0.5, 1), (ends[0], "Model score: 0.5", ends[1]))
    return figure


def cue_panels(
    cues: pd.DataFrame, evidence: pd.DataFrame, words: Sequence[str], player: int | None
) -> Figure:
    """With the number of a `player` on the page, the markers carry their rows for `stimuli.js`."""
    rows = -(-len(evidence) // 2)
    named = cues["talker"].nunique() <= MOST_NAMED_TALKERS
    foot = 0.75 if named else 0.3
    height = 0.4 + rows * (1.75 + foot)
    figure, panels = canvas(height, rows, 2, (0.6, 0.2, foot, 0.7), (0.18, (foot + 0.3) / 1.45))
    for panel, (axes, row) in enumerate(zip(panels, evidence.to_dict("records"), strict=False)):
        cue = row["cue"]
        # A panel spans two perceptual steps at least, so that a trifle looks like one.
        axes.update_datalim([(0, row["step_below"]), (0, row["step_above"])])
        by_talker = cues.groupby("talker")[cue]
        order = by_talker.median().sort_values().index
        place = order.get_indexer(pd.Index(cues["talker"]))
        bitmap = not player and len(cues) > MOST_VECTOR_POINTS
        low, high = by_talker.min()[order], by_talker.max()[order]
        axes.vlines(range(len(order)), low, high, BAND, lw=1, rasterized=bitmap)
        for word, colour, marker in zip(words, WORD_COLOURS, MARKERS[::2], strict=False):
            own = ((cues["word"] == word) & cues[cue].notna()).to_numpy()
            size, aside = (5, 0.1 if word == words[1] else -0.1) if named else (3, 0)
            (line,) = axes.plot(place[own] + aside, cues[cue][own], marker, color=colour, ms=size)
            name = "-".join(map(str, ["tokens", player, panel, *cues["row"][own]]))
            line.set(rasterized=bitmap, gid=name if player else None)
        names = [wrap(talker, 10, 1) for talker in order] if named else []
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=8)
        axes.set_xlim(-1, len(order))
        axes.set_xlabel("" if named else "Talkers, from lowest to highest", fontsize=8, color=GREY)
        apart = row["role"] == "separates"
        title = wrap(row["label"], 26, 1) + ": tells them apart" * apart
        axes.set_title(title, fontsize=10, loc="left", y=1, weight="bold" if apart else "normal")
        axes.locator_params(axis="y", nbins=4)
    for axes in panels[len(evidence) :]:
        axes.remove()
    key = zip(words, WORD_COLOURS, MARKERS[::2], strict=False)
    legend(
        figure, [Line2D([], [], ls="", marker=m, color=c, label=wrap(w, 30, 1)) for w, c, m in key]
    )
    return figure


def cue_evidence(evidence: pd.DataFrame, talkers: int) -> Figure:
    kinds = {"_one": "One talker", "": f"All {talkers} talkers"} if talkers > 1 else {"": ""}
    figure, panels = canvas(
        1.3 + 0.36 * len(evidence), 1, len(kinds), (2.1, 0.2, 0.55, 0.7), (0.08, 0)
    )
    places = np.arange(len(evidence))
    for axes, (suffix, title) in zip(panels, kinds.items(), strict=True):
        for name, colour, offset in SERIES:
            axes.barh(places + offset, evidence[name + suffix], 0.34, color=colour)
        label_rows(axes, list(evidence["label"]) if axes is panels[0] else [""] * len(places))
        axes.set(xlim=(0, 1.05 * evidence["match_one"].max()), xlabel="Activation from the cue")
        axes.set_title(title, fontsize=10, y=1)
        axes.locator_params(axis="x", nbins=4)
    objects = zip(SERIES, ("the right object", "the wrong object"), strict=True)
    legend(figure, [Patch(color=colour, label=label) for (_, colour, _), label in objects])
    return figure


def by_layer(layers: pd.DataFrame) -> Figure:
    figure, (passed, held) = canvas(3.5, 1, 2, (0.7, 0.2, 0.55, 0.2), (0.25, 0))
    most = layers["talkers"].max()
    for count, colour, marker in zip((1, most), (COLOURS[1], COLOURS[0]), MARKERS, strict=False):
        rows = layers[(layers["voice"] == "heard") & (layers["talkers"] == count)]
        label = "one talker" if count == 1 else f"all {count} talkers"
        passed.plot(rows["layer"], rows["share"], color=colour, marker=marker, label=label)
        passed.plot(rows["layer"], rows["share_shuffled"], ":", color=colour, lw=1.5)
    passed.plot([], [], ":", color=GREY, label="with the words shuffled")
    passed.set(ylabel="Model score", ylim=(-0.02, 1.35), yticks=(0, 0.5, 1))
    for name, colour, marker in zip(("word", "talker"), COLOURS[2:], MARKERS[2:], strict=False):
        held.plot(
            rows["layer"],
            100 * rows[f"variance_{name}"],
            color=colour,
            marker=marker,
            label=f"the {name}",
        )
    held.set(ylabel="Variance explained (%)", ylim=(-2, 105))
    for axes in (passed, held):
        axes.set_xlabel("Layer")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="upper left", fontsize=9, borderaxespad=0.2)
    return figure
