"""A phonetics paper's figures: tone contours, the vowel space and VOT, then the tokens to check."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from earling.report.page import COLOURS, GREY, Chapter, Figures, fill, in_turn
from earling.report.tagging.strips import tokens
from earling.runs import Run

WIDTH = 9  # inches
MOST_PANELS, MOST_VOWELS, MOST_PLAYED = 8, 16, 15
FEWEST_IN_CONTEXT, FEWEST_OF_A_TALKER = 5, 3  # tokens behind a point that is drawn
AROUND, LONGEST_PLAYED = 0.2, 3  # seconds
TIME, HEIGHT = "Time (% of the token)", "F0 (z-score by talker)"


def chapter(runs: Sequence[Run]) -> Chapter:
    return in_turn("Acoustic measurements", map(_part, runs))


def _part(run: Run) -> tuple[Markup, Figures]:
    tables = run.tables
    has_tones = tables["tones"].f0_z.notna().any()
    figures = {
        "tones": _tones(run) if has_tones else None,
        "tones-by-talker": _by_talker(run) if has_tones and len(tables["talkers"]) > 1 else None,
        "tones-by-neighbour": _by_neighbour(run),
        "vowels": _vowels(tables["vowels"]),
        "vot": _stops(tables["stops"]),
    }
    reasons = tables["flagged"].groupby(["measure", "flag"]).size().reset_index(name="n")
    reasons = reasons.assign(flag=reasons.flag.str.split("; ")).explode("flag")
    counts = reasons.groupby(["measure", "flag"]).n.sum().sort_values(ascending=False)
    body = fill(
        "measurement.html", run=run, figures=figures, reasons=counts, worst=dict(_worst(run))
    )
    return body, figures


def _worst(run: Run) -> Iterator[tuple[str, list[tuple[Any, dict[str, Any]]]]]:
    for measure, rows in run.tables["flagged"].groupby("measure"):
        rows = rows.head(MOST_PLAYED)
        end = rows.end.clip(upper=rows.start + LONGEST_PLAYED) + AROUND
        spans = rows.assign(start=(rows.start - AROUND).clip(0), end=end)
        yield measure, list(zip(rows.itertuples(), tokens(spans, run.path), strict=True))


def _styles(run: Run) -> dict[str, dict[str, Any]]:
    return {
        tone: {"color": COLOURS[n % len(COLOURS)], "linestyle": "-" if n < len(COLOURS) else "--"}
        for n, tone in enumerate(run.tables["tones"].tone.unique())
    }


def _time(rows: pd.DataFrame, run: Run) -> pd.Series:
    return 100 * (rows.point - 0.5) / run.settings["points"]


def _name(tone: str, run: Run) -> str:
    return f"Tone {tone}" if tone.isdigit() and run.settings["contours_by"] != "label" else tone


def _tones(run: Run) -> Figure:
    """The means together, and beside them each tone with a thin line for every talker."""
    styles, talkers = _styles(run), run.tables["talker_tones"]
    many = len(run.tables["talkers"]) > 1 and len(styles) > 1
    figure = Figure((WIDTH if many else 6, 4.4), layout="constrained")
    columns = -(-len(styles) // 2) if many else 0
    grid = figure.add_gridspec(2, 1 + columns, width_ratios=[max(columns, 2)] + [1] * columns)
    main = figure.add_subplot(grid[:, 0], xlabel=TIME, ylabel=HEIGHT, xlim=(0, 100))
    for number, (tone, rows) in enumerate(run.tables["tones"].groupby("tone", sort=False)):
        time, style, chao = _time(rows, run), styles[tone], rows.chao.iloc[0]
        label = _name(tone, run) + (f" [{chao}]" if chao else "")
        main.plot(time, rows.f0_z, linewidth=2.5, marker="o", markersize=3, label=label, **style)
        band = rows.f0_z - 1.96 * rows.se, rows.f0_z + 1.96 * rows.se
        main.fill_between(time, *band, color=style["color"], alpha=0.2, linewidth=0)
        if many:
            axes = figure.add_subplot(grid[number // columns, 1 + number % columns])
            own = talkers[(talkers.tone == tone) & (talkers.n >= FEWEST_OF_A_TALKER)]
            points = np.c_[_time(own, run), own.f0_z]
            lines = [points[rows] for rows in own.groupby("speaker").indices.values()]
            alpha = float(np.clip(3 / np.sqrt(len(lines) + 1) - 0.08, 0.08, 0.6))
            axes.add_collection(LineCollection(lines, color=style["color"], alpha=alpha, lw=0.7))
            axes.plot(time, rows.f0_z, color="black", linewidth=1.5)
            _panel(axes, _name(tone, run), not number % columns)
            axes.set_ylim(-2.6, 2.6)
    figure.legend(*main.get_legend_handles_labels(), loc="outside upper left", ncols=6, fontsize=9)
    return figure


def _panel(axes: Axes, title: str, leftmost: bool) -> None:
    axes.set_title(title, fontsize=9)
    axes.set(xlim=(0, 100), xticks=(0, 100), yticks=(-2, -1, 0, 1, 2))
    axes.tick_params(labelsize=8, labelleft=leftmost)


def _grid(rows: int, columns: int, legend: float) -> tuple[Figure, Any]:
    """With fixed margins, as fitting them to many panels takes a second."""
    height = 2.1 * rows + 0.5 + legend
    figure = Figure((WIDTH, height))
    margins = {
        "left": 0.07,
        "right": 0.98,
        "bottom": 0.55 / height,
        "top": 1 - (0.3 + legend) / height,
    }
    grid = figure.subplots(
        rows, columns, sharey=True, squeeze=False, gridspec_kw={**margins, "hspace": 0.35}
    )
    figure.supxlabel(TIME, fontsize=10)
    figure.supylabel(HEIGHT, fontsize=10, x=0.01)
    return figure, grid


def _by_talker(run: Run) -> Figure:
    names = run.tables["talkers"].nlargest(MOST_PANELS, "syllables").speaker
    contours, styles = run.tables["talker_tones"], _styles(run)
    columns = min(4, len(names))
    figure, grid = _grid(-(-len(names) // columns), columns, 0.35)
    shown = {}
    for number, (axes, name) in enumerate(zip(grid.flat, names, strict=False)):
        _panel(axes, name, not number % columns)
        own = sorted(contours[contours.speaker == name].groupby("tone"), key=_final_height)
        for place, (tone, rows) in zip(np.linspace(0, 1, len(own) + 2)[1:], own, strict=False):
            (shown[tone],) = axes.plot(_time(rows, run), rows.f0_z, **styles[tone])
            colour = styles[tone]["color"]
            axes.text(
                0.87, place, rows.chao.iloc[0], color=colour, size=8, transform=axes.transAxes
            )
        axes.set_xlim(0, 115)
    for axes in grid.flat[len(names) :]:
        axes.remove()
    tones = sorted(shown)
    lines, labels = [shown[tone] for tone in tones], [_name(tone, run) for tone in tones]
    figure.legend(lines, labels, loc="upper center", ncols=6, fontsize=9)
    return figure


def _final_height(group: tuple[str, pd.DataFrame]) -> float:
    return float(group[1].f0_z.iloc[-1])


def _by_neighbour(run: Run) -> Figure | None:
    contexts, styles = run.tables["tone_contexts"], _styles(run)
    contexts = contexts[contexts.n >= FEWEST_IN_CONTEXT]
    tones = sorted(contexts.groupby("tone").n.sum().nlargest(6).index)
    if not tones:
        return None
    figure, grid = _grid(2, len(tones), 0.35)
    shown = {}
    for row, (side, word) in zip(grid, (("previous", "after"), ("next", "before")), strict=True):
        for number, (axes, tone) in enumerate(zip(row, tones, strict=True)):
            _panel(axes, f"{_name(tone, run)} {word} …", not number)
            own = contexts[(contexts.side == side) & (contexts.tone == tone)]
            for other, rows in own.groupby("neighbour"):
                line = axes.plot(_time(rows, run), rows.f0_z, **styles.get(other, {}))
                shown[f"… {_name(other, run)}"] = line[0]
    figure.legend(shown.values(), shown, loc="upper center", ncols=6, fontsize=9)
    return figure


def _vowels(vowels: pd.DataFrame) -> Figure | None:
    vowels = vowels[vowels.drawn & vowels.f1_z.notna()].head(MOST_VOWELS)
    if len(vowels) < 2:
        return None
    figure = Figure((6.5, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel="F2 (z-score by talker)", ylabel="F1 (z-score by talker)")
    angles = np.linspace(0, 2 * np.pi, 60)
    for number, vowel in enumerate(vowels.itertuples()):
        colour, centre = COLOURS[number % len(COLOURS)], np.array([vowel.f2_z, vowel.f1_z])
        spread = [[vowel.f2_z_sd**2, vowel.covariance], [vowel.covariance, vowel.f1_z_sd**2]]
        if vowel.n > 2 and np.isfinite(spread).all():
            sizes, turn = np.linalg.eigh(spread)
            ring = (np.c_[np.cos(angles), np.sin(angles)] * np.sqrt(sizes.clip(0))) @ turn.T
            axes.fill(*(centre + ring).T, facecolor=(colour, 0.1), edgecolor=(colour, 0.6))
        axes.update_datalim([centre - 0.2, centre + 0.2])
        axes.text(
            vowel.f2_z,
            vowel.f1_z,
            vowel.phone,
            color=colour,
            size=13,
            weight="bold",
            ha="center",
            va="center",
        )
    axes.autoscale_view()
    axes.invert_xaxis()
    axes.invert_yaxis()
    return figure


def _stops(stops: pd.DataFrame) -> Figure | None:
    stops = stops[stops.n > 0]
    if not len(stops):
        return None
    figure = Figure((6.5, 1 + 0.35 * len(stops)), layout="constrained")
    axes = figure.add_subplot(xlabel="Voice onset time (ms)")
    rows = np.arange(len(stops))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.hlines(rows, stops.p5, stops.p95, color=COLOURS[0], linewidth=1)
    axes.hlines(rows, stops.p25, stops.p75, color=COLOURS[0], linewidth=9)
    axes.plot(stops["median"], rows, "o", color="white", markeredgecolor="black")
    axes.set_yticks(rows, [f"{stop.phone} (n = {stop.n:,})" for stop in stops.itertuples()])
    axes.set_ylim(len(stops) - 0.4, -0.6)
    return figure
