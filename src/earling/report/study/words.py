"""A study's tables as sentences and cells."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from earling.runs import Run

Table = tuple[list[str], list[list[Any]], range]  # header, rows, and the columns of numbers
_FAMILIES = {
    "all": "every label, correct",
    "keep": "only this share or number of each utterance's labels",
    "wrong": "this share or number of each utterance's labels become another class, at random",
    "wrong4": "as wrong, but the wrong label is one of four fixed classes",
    "confuse": "as wrong, but the wrong label is a class that sounds alike",
    "run": "only this many consecutive labels, correct",
    "front": "one correct label, after one that is any class (random) or a wrong one (incorrect)",
    "back": "as front, with the noisy label after the correct one",
    "both": "as front, with a noisy label on each side",
    "jitter": "every label, at a time that is off by this standard deviation",
    "talkers": "only this many talkers, with the same number of utterances for any count",
    "minutes": "only this many minutes of speech",
}


def percent(share: float) -> str:
    return "" if pd.isna(share) else f"{share:z.1%}"


def interval(value: float, low: float, high: float, unit: str = "share") -> Markup:
    """The figure, with its interval in small type."""
    figure = Markup("<b>{}</b>").format(number(value, unit))
    ends = (number(end, unit).removesuffix(" points").rstrip("%") for end in (low, high))
    return (
        figure
        if pd.isna(low)
        else figure + Markup(' <span class="small">{} to {}</span>').format(*ends)
    )


def number(value: float, unit: str) -> str:
    forms = {
        "share": percent(value),
        "points": f"{100 * value:+z.1f} points",
        "number": f"{value:z.2f}",
    }
    return "" if pd.isna(value) else forms[unit].replace("-", "−")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(minutes: float) -> str:
    if minutes >= 120:
        return f"{minutes / 60:.1f} hours"
    return count(round(minutes), "minute") if minutes >= 2 else count(round(60 * minutes), "second")


def sizes(curve: pd.DataFrame) -> list[str]:
    return [f"{row.percent:g}%: {duration(row.minutes)}" for row in curve.itertuples()]


def listed(items: Sequence[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def headline(run: Run, learner: str | None = None) -> pd.DataFrame:
    """The summary's rows for the split that the study leads with."""
    summary = run.tables["summary"]
    summary = summary[summary.split == run.provenance["split"]]
    return summary[summary.learner == learner] if learner else summary


def in_order(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    """Each task's conditions by family, and wrong labels by their realised rate."""
    known = run.tables["conditions"].drop_duplicates(["task", "condition"])
    tasks, families = list(known.task), list(known.family)
    ranks = {
        (row.task, row.condition): (
            tasks.index(row.task),
            families.index(row.family),
            row.wrong if row.family.startswith("wrong") else 0,
        )
        for row in known.itertuples()
    }
    own = [ranks.get(key, (len(known),)) for key in zip(table.task, table.condition, strict=True)]
    return table.iloc[sorted(range(len(table)), key=own.__getitem__)]


def scored_on(run: Run) -> Any:
    return run.tables["corpus"].set_index("split").loc[run.provenance["split"]]


def findings(run: Run) -> Iterator[Markup]:
    """One sentence for each task and kind of deprivation."""
    if "talker_effects" in run.tables:
        yield from talker_findings(run)
        return
    baselines = run.tables["tasks"].set_index(["task", "split"])
    for task, rows in headline(run, run.settings["learner"]).groupby("task", sort=False):
        baseline, found = baselines.loc[task, run.provenance["split"]], rows.set_index("condition")
        lead = "all" if "all" in found.index else found.index[0]
        text = f"{percent(found.accuracy[lead])} correct "
        text += "with all labels" if lead == "all" else f"at {lead}"
        text += f" (chance is {percent(baseline.chance)}, and always giving the commonest "
        text += f"{task} scores {percent(baseline.majority)}). "
        if lead == "all" and "keep=1" in found.index:
            one = found.loc["keep=1"]
            text += f"One label an utterance gives {percent(one.accuracy)}"
            text += "" if pd.isna(one.retained) else f", which is {one.retained:.0%} of that"
            text += ". "
        noisy = [name for name in ("wrong=50%", "wrong=75%", "wrong=90%") if name in found.index]
        if noisy:
            scores = (
                f"{percent(found.accuracy[n])} when {n.removeprefix('wrong=')}" for n in noisy
            )
            text += f"It scores {' are wrong, '.join(scores)} are wrong"
            below = [n.removeprefix("wrong=") for n in noisy if found.high[n] < baseline.chance]
            text += f", and is below chance from {below[0]} on." if below else "."
            idle = [n for n in noisy if found.low[n] <= baseline.majority]
            if idle := [n.removeprefix("wrong=") for n in idle if found.high[n] >= baseline.chance]:
                text += f" At {listed(idle)}, it does no better than the commonest {task}."
        own = [
            name for name in run.settings["environments"] if name in found.index and name != lead
        ]
        text += "".join(
            f" In your environment {name}, it scores {percent(found.accuracy[name])}."
            for name in own
        )
        yield Markup("<b>{}s:</b> {}").format(task.capitalize(), text + _rescued(run, task, found))


def _rescued(run: Run, task: str, main: pd.DataFrame) -> str:
    """Where `robust` gains most on the main learner."""
    own = headline(run, "robust").query("task == @task").set_index("condition").accuracy
    gains = (own - main.accuracy).dropna()
    if not (gains > 0.01).any():
        return ""
    best = gains.idxmax()
    return f" At {best}, robust scores {percent(own[best])} against {percent(main.accuracy[best])}."


def talker_findings(run: Run) -> Iterator[Markup]:
    for (task, learner), rows in run.tables["talker_effects"].groupby(
        ["task", "learner"], sort=False
    ):
        first, parts = rows.iloc[0], []
        for row in rows.itertuples():
            verdict = (
                "raises"
                if row.low > 0
                else "lowers"
                if row.high < 0
                else "does not reliably change"
            )
            found = interval(row.difference, row.low, row.high, "points")
            parts.append(Markup("{} accuracy on {} ({})").format(verdict, row.scored_on, found))
        lead = Markup("<b>{}s, {} learner:</b> going from {} to {} talkers ").format(
            task.capitalize(), learner, first.fewest, first.most
        )
        yield lead + Markup(", and ").join(parts) + "."


def differences(table: pd.DataFrame, reference: str) -> Iterator[Markup]:
    """One sentence for each other Run and task."""
    for (name, task), rows in table.groupby(["run", "task"], sort=False):
        lead = rows.iloc[(rows.condition == "all").argmax()]
        found = interval(lead.difference, lead.low, lead.high, "points")
        text = Markup("<b>{}s:</b> at <code>{}</code>, <i>{}</i> minus <i>{}</i> is {}.").format(
            task.capitalize(), lead.condition, name, reference, found
        )
        if len(rows) > 1 and rows.low.notna().all():
            ahead, behind = (rows.low > 0).sum(), (rows.high < 0).sum()
            text += f" Of {len(rows)} conditions, it is reliably ahead in {ahead}"
            text += f" and behind in {behind}."
        yield text


def accuracy_caption(figure: Figure) -> str:
    drawn = {label for panel in figure.axes for label in panel.get_legend_handles_labels()[1]}
    caption = "Accuracy at each unit's central frame, with 95% intervals."
    if "the paper" in drawn:
        caption += (
            " The paper fine-tuned a larger encoder on 150 hours from 340 talkers, so compare the "
            "shape of its values, not their height."
        )
    if any(label.startswith("limit") for label in drawn):
        caption += " To the right of a dotted line, a wrong label is commoner than the true one."
    return caption


def accuracy_table(rows: pd.DataFrame, run: Run | None = None) -> Table:
    """One task's conditions by series. With `run`, the realised rates stand beside them."""
    series = list(rows.series.unique())
    cells = {
        (r.condition, r.series): interval(r.accuracy, r.low, r.high) for r in rows.itertuples()
    }
    header, body = ["Condition", *series, "Paper"], []
    for row in rows.drop_duplicates("condition").itertuples():
        body.append(
            [
                row.condition,
                *(cells.get((row.condition, s), "") for s in series),
                percent(row.paper),
            ]
        )
    if run:
        rates = run.tables["conditions"].drop_duplicates(["task", "condition"])
        rates = rates.set_index(["task", "condition"]).loc[rows.task.iloc[0]]
        header += ["Labels shown", "Of them wrong"]
        body = [[*row, f"{rates.labels[row[0]]:,}", percent(rates.wrong[row[0]])] for row in body]
    return header, body, range(1, len(header))


def wide_table(
    rows: pd.DataFrame, index: Sequence[str], column: str, value: str, unit: str
) -> Table:
    """Rows by `index`, a column for each value of `column`, and intervals where there are some."""
    columns = list(rows[column].unique())
    cells: dict[tuple[Any, ...], dict[Any, Any]] = {}
    for row in rows.to_dict("records"):
        shown = (
            interval(row[value], row["low"], row["high"], unit)
            if "low" in row
            else number(row[value], unit)
        )
        cells.setdefault(tuple(row[name] for name in index), {})[row[column]] = shown
    body = [[*key, *(own.get(name, "") for name in columns)] for key, own in cells.items()]
    header = [*(name.capitalize().replace("_", " ") for name in index), *columns]
    return header, body, range(len(index), len(header))


def glossary(run: Run) -> list[tuple[str, str]]:
    conditions = run.tables["conditions"]
    entries = [
        (f, _FAMILIES.get(f, "the study's own environment")) for f in conditions.family.unique()
    ]
    if conditions.condition.str.startswith("apart:").any():
        entries.append(
            ("apart:", "a control: the same labels and noise, at places that never adjoin")
        )
    return entries
