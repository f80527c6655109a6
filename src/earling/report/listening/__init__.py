"""How learners answered a set of stimuli."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from earling.report.listening import plots
from earling.report.page import Chapter, Figures, fill, in_turn
from earling.report.tagging.strips import tokens
from earling.runs import Run

MOST_DRAWN, MOST_LISTED = 4, 120  # series, and stimuli


def chapter(runs: Sequence[Run]) -> Chapter:
    made = in_turn("How the learners responded", map(_view, runs))
    return Chapter(made.title, made.body, made.figures)


def interval(row: Any, name: str, digits: int = 2) -> str:
    """A figure of a table's row, with its 95% interval."""
    value, low, high = (getattr(row, name + end) for end in ("", "_low", "_high"))
    if np.isnan(value):
        return "–"
    ends = f" [{low:z.{digits}f}, {high:z.{digits}f}]".replace("inf", "∞")
    return f"{value:z.{digits}f}" + ("" if np.isnan(low) else ends)


def _view(run: Run) -> tuple[Markup, Figures]:
    tables, figures, sections = run.tables, {}, []
    if "boundaries" in tables:
        counts = tables["boundaries"].groupby("series", sort=False).series_count.max()
        drawn = counts.sort_values(ascending=False, kind="stable")
        if len(drawn) > MOST_DRAWN and drawn.iloc[0] > 1:
            drawn = drawn[drawn > 1]
        for number, series in enumerate(drawn.index[:MOST_DRAWN], 1):
            own = {name: tables[name][tables[name].series == series] for name in plots.CURVE_TABLES}
            figure = figures["curves" + f"-{number}" * (number > 1)] = plots.curves(**own)
            sections.append((series, figure, own["boundaries"]))
    if "cue_weights" in tables:
        figures["cue-weights"] = plots.cue_weights(tables["cue_weights"])
    body = fill(
        "listening.html",
        run=run,
        sections=sections,
        weights=figures.get("cue-weights"),
        interval=interval,
        **_stimuli(run),
    )
    return body, figures


def _stimuli(run: Run) -> dict[str, Any]:
    """The first distinct stimuli, each with its player and every learner's likeliest labels."""
    rows = run.tables["tokens"]
    distinct = rows[~rows.drop(columns="row").duplicated()]
    shown, results = distinct[:MOST_LISTED], run.results
    answers = results.label + results.probability.map(" ({:.0%})".format)
    # Each learner's and task's results follow the order of the tokens.
    by_model = {
        model: pd.DataFrame(own.to_numpy().reshape(-1, len(rows)).T[shown.index]).agg(
            ", ".join, axis=1
        )
        for model, own in answers.groupby(results.model, sort=False)
    }
    listed = zip(shown.itertuples(), tokens(shown, run.path), *by_model.values(), strict=True)
    return {"models": list(by_model), "stimuli": list(listed), "distinct": len(distinct)}
