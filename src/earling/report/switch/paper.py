"""The report of `earling switch replicate`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from earling.report.page import GREY, Chapter, Figures, fill, in_turn
from earling.report.switch import figures
from earling.runs import Run

NAMES = {
    "many-talkers": "Many talkers",
    "one-talker": "One talker",
    "f0-jitter": "One talker, F0 sd 1",
    "f0-jitter-sd2": "One talker, F0 sd 2",
    "f0-jitter-sd3": "One talker, F0 sd 3",
    "f0-jitter-random": "One talker, random F0",
    "vot-jitter": "One talker, VOT sd 0.9",
    "new-voice": "One talker, then a new voice at test",
    "lively-talker-0-cues": "One talker, steady pitch",
    "lively-talker-1-cue": "Varied pitch height",
    "lively-talker-2-cues": "Varied height and direction",
    "lively-talker": "One talker, varied on three pitch cues",
    "appendix-many-talkers": "buk and puk, many talkers",
    "appendix-one-talker": "buk and puk, one talker",
    "lif-neem": "lif and neem, one talker",
    "mispronunciation": "tuke, then duke",
    "sweep: pattern-holds": "Sweep, Switch task",
    "sweep: looking": "Sweep, looking task",
}
JITTER = ("one-talker", "f0-jitter", "f0-jitter-sd2", "f0-jitter-sd3", "f0-jitter-random")
PANELS = {
    "talkers": ("many-talkers", "one-talker"),
    "appendix": ("appendix-many-talkers", "appendix-one-talker", "lif-neem"),
    "vot": ("many-talkers", "vot-jitter"),
    "predictions": ("new-voice", *(name for name in NAMES if name.startswith("lively"))),
}
CLASSES = {
    "pattern-holds": "the pattern holds",
    "words-not-learned": "words not learned",
    "threshold-fails": "the threshold fails",
}


def chapter(runs: Sequence[Run]) -> Chapter:
    parts = (_body(run, len(runs) > 1) for run in runs)
    return in_turn("Why do infants learn similar words from many talkers?", parts)


def _body(run: Run, named: bool) -> tuple[Markup, Figures]:
    outcomes = _with_paper(run)
    first = outcomes.drop_duplicates("simulation").set_index("simulation", drop=False)
    looks = outcomes[outcomes["simulation"] == "mispronunciation"]
    sweep = run.results[run.results["simulation"] == "sweep"].set_index("measure")
    drawn = {name: figures.activations(first.loc[list(rows)]) for name, rows in PANELS.items()}
    drawn |= {
        "weights": figures.weight_maps(
            run.tables["weights"], _named("one-talker", "many-talkers", "f0-jitter", "vot-jitter")
        ),
        "curves": figures.learning_curves(
            run.tables["curves"], _named("many-talkers", "one-talker", "vot-jitter")
        ),
        "jitter": _jitter(first.loc[[*JITTER, "many-talkers"]], run.tables["f0-draws"]),
        "looking": figures.activations(looks.assign(label="tested on " + looks["test"])),
        "sweep": _sweep(sweep),
        "parameters": figures.parameter_shares(run.tables["parameters"], CLASSES),
    }
    body = fill(
        "switch-paper.html",
        run=run,
        named=named,
        names=NAMES,
        figures=drawn,
        of=first.to_dict("index"),
        looks=looks.set_index("test").to_dict("index"),
        sweep=sweep.to_dict("index"),
        verdicts=_verdict_rows(run),
        readings=run.tables["readings"].to_dict("records"),
        sweep_readings=run.tables["sweep-readings"].set_index("reading").to_dict("index"),
        parameters=run.tables["parameters"].dropna(subset="paper").to_dict("records"),
    )
    return body, drawn


def _named(*simulations: str) -> Mapping[str, str]:
    return {name: NAMES[name] for name in simulations}


def _with_paper(run: Run) -> pd.DataFrame:
    outcomes = run.tables["outcomes"]
    paper = run.results.set_index(["simulation", "measure"])["paper"]
    suffix = (":" + outcomes["test"]).where(outcomes.duplicated("simulation"), "")
    columns = {
        f"paper_{measure}": paper.loc[
            list(zip(outcomes["simulation"], measure + suffix, strict=True))
        ].to_numpy()
        for measure in ("match", "mismatch")
    }
    return outcomes.assign(label=outcomes["simulation"].map(NAMES), **columns)


def _verdict_rows(run: Run) -> list[dict[Any, Any]]:
    rows = []
    for verdict in run.tables["verdicts"].to_dict("records"):
        simulation, _, measure = verdict["simulation"].partition(": ")
        found = run.results[run.results["simulation"] == simulation]
        printed = found["measure"] == measure if measure else found["paper"].notna()
        found = found[printed if printed.any() else found["measure"].isin(["match", "mismatch"])]
        show = "{:.0%}".format if measure else "{:.2f}".format
        ours = (
            f"{show(row.mean)} ({show(row.low)}–{show(row.high)})" for row in found.itertuples()
        )
        rows.append(
            verdict
            | {
                "paper": Markup("<br>").join(map(show, found["paper"].dropna())),
                "model": Markup("<br>").join(ours),
            }
        )
    return rows


def _jitter(rows: pd.DataFrame, draws: pd.DataFrame) -> Figure:
    figure, (bars,) = figures.canvas(1.0 + 0.52 * len(rows), margins=(2.1, 1.9, 0.55, 0.4))
    figures.draw_activations(bars, rows)
    box = bars.get_position()
    beside = figure.add_axes((box.x1 + 0.03, box.y0, 0.17, box.height), ylim=bars.get_ylim())
    draws = draws[draws["simulation"].isin(rows.index)]
    base = rows.index.get_indexer(pd.Index(draws["simulation"])) + 0.42
    beside.vlines(draws["unit"], base, base - 0.84 * draws["chance"], GREY, lw=7)
    beside.hlines(np.arange(len(rows)) + 0.42, 0.5, 10.5, GREY, lw=0.5)
    beside.set(xticks=[1, 5, 10], yticks=[], xlabel="F0 units in training")
    beside.spines["left"].set_visible(False)
    figures.legend(figure, figures.activation_key() + figures.paper_key(rows))
    return figure


def _sweep(sweep: pd.DataFrame) -> Figure:
    figure, (axes,) = figures.canvas(1.8, margins=(2.8, 0.3, 0.55, 0.4))
    rows = sweep[["paper", "mean"]].T
    key = figures.stacked_shares(axes, rows, CLASSES, ["The paper", "The model as described"])
    figures.legend(figure, key)
    return figure
