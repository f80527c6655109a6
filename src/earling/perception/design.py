"""What a table of stimuli asks: its continua, its cues, people's answers, and which two labels."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.formats.tables import BLANKS, RowError, Table, header_key
from earling.perception.stimuli import TIMES, Stimuli

_ANSWERS = ("", "response", "responses", "label", "share", "proportion", "p")
COLUMNS: dict[str, tuple[str, ...]] = {
    "step": (),
    "series": ("continuum",),
    "people": (
        *(f"{who} {what}" for who in ("human", "people") for what in _ANSWERS),
        "humans",
        "listeners",
        "response",
        "responses",
    ),
    "first_label": (),
    "last_label": (),
}
TASK_OF_CUE = {"pitch": "tone", "vot": "phone"}  # by the `cue` column of a continuum's table
MOSTLY = 0.8  # of people's answers are labels, in a column that holds labels
MOST_CORRELATED = 0.95  # beyond this, two cues' weights cannot be told apart


class Contrast(NamedTuple):
    task: str
    first: str
    second: str


@dataclass(frozen=True, eq=False)
class Design:
    cells: pd.DataFrame  # of every row, with those that were skipped
    steps: pd.Series  # NaN for a row that is in no continuum
    series: pd.Series
    cues: pd.DataFrame  # of the rows that were played; it has no columns, or two or more
    answers: pd.Series  # people's labels, of the rows that have one
    shares: pd.Series  # or else the share of people who gave the second label
    labels: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: Table,
        stimuli: Stimuli,
        classes: Mapping[str, Collection[str]],
        labels: Sequence[str],
        cues: Sequence[str],
    ) -> Self:
        cells, played = table.cells, stimuli.table
        steps = table.numbers("step") if "step" in cells else pd.Series(np.nan, cells.index)
        series = cells.get("series", cells.get("talker", pd.Series("", cells.index)))
        answers, shares = _people(played, {label for own in classes.values() for label in own})
        values = _cues(played, stimuli.ids, cues)
        design = cls(cells, steps, series.replace("", "all"), values, answers, shares, (*labels,))
        if len(shares) and design.infers_labels and sum(map(len, classes.values())) > 2:
            raise EarlingError(
                f"{table.path} gives shares of people, but not the labels that they chose between. "
                "Name them with --labels A,B, where the shares are of B."
            )
        if set(labels) - set(answers) and set(answers) - set(labels) and labels:
            raise EarlingError(
                f"--labels compares {' and '.join(labels)}, but people's answers in {table.path} "
                f"are {', '.join(sorted(set(answers)))}. Write each answer as its label."
            )
        return design

    @property
    def infers_labels(self) -> bool:
        """Whether the learners' own answers must say which two labels to compare."""
        named = self.labels or {"first_label", "last_label"} <= set(self.cells)
        return not named and self.answers.nunique() < 2

    def contrast(self, rows: pd.Index, means: Mapping[str, pd.DataFrame]) -> Contrast:
        """The labels that were named, or people's commonest, or the learners' at the two ends.

        `means` holds the posteriors of each task, averaged over the learners.
        """
        cells, steps = self.cells.loc[rows], self.steps[rows]
        given = self.answers[self.answers.index.isin(rows)]
        commonest = given.value_counts().index[:2]
        for pair in (
            self.labels,
            [cells[name].iloc[0] for name in ("first_label", "last_label") if name in cells],
            sorted(commonest, key=lambda label: steps[given.index[given == label]].mean()),
        ):
            for task, own in means.items():
                if len(set(pair)) == 2 and set(pair) <= set(own.columns):
                    return Contrast(task, *pair)
        spread = {task: own.loc[rows].var(ddof=0).sum() for task, own in means.items()}
        task = TASK_OF_CUE.get(cells["cue"].iloc[0], "") if "cue" in cells else ""
        own = means[task := task if task in means else max(spread, key=spread.__getitem__)].loc[
            rows
        ]
        if steps.notna().all():
            ends = own[steps == steps.min()].mean(), own[steps == steps.max()].mean()
            if ends[0].idxmax() != ends[1].idxmax():
                return Contrast(task, ends[0].idxmax(), ends[1].idxmax())
        return Contrast(task, *own.mean().nlargest(2).index)

    def people(self, rows: pd.Index, contrast: Contrast) -> pd.DataFrame:
        """Their answers as posteriors over the two labels, in the rows that have any."""
        pair = [contrast.first, contrast.second]
        if len(answers := self.answers[self.answers.index.isin(rows)]):
            return pd.DataFrame({label: answers == label for label in pair}, dtype=float)
        shares = self.shares[self.shares.index.isin(rows)]
        ends = shares.groupby(self.steps).mean()
        if not self.labels and len(ends) and ends.iloc[-1] < 0.5 < ends.iloc[0]:
            notice(f"People's shares fall along the steps, so they are read as shares of {pair[0]}")
            shares = 1 - shares
        return pd.DataFrame(dict(zip(pair, (1 - shares, shares), strict=True)))


def _people(table: Table, known: Collection[str]) -> tuple[pd.Series, pd.Series]:
    """The column holds labels, or else proportions or percentages."""
    text = table.cells.get("people", pd.Series(dtype=str))
    text = text[text.isin(known) | ~text.str.lower().isin(BLANKS)]
    # Spreadsheets capitalise words, and a column with a blank is often saved as 2.0, 4.0.
    plain = text.str.lower().str.replace(r"(?<=\d)[.,]0+$", "", regex=True)
    labels = text.where(text.isin(known), plain.map({own.lower(): own for own in sorted(known)}))
    numbers = text[labels.isna()].str.fullmatch(r"[\d.,]+\s*%?")
    # A code such as 0 or 99 for no answer must not turn a column of tones into percentages.
    if not numbers.any() or (labels.nunique() > 1 and labels.notna().mean() >= MOSTLY):
        if len(text) and labels.isna().all():
            examples = ", ".join(sorted(known)[:80])
            table.fail(text.index[0], "people", f"is none of the learners' labels: {examples}")
        if len(others := text[labels.isna()].value_counts()):
            listed = ", ".join(f"{name} ({count})" for name, count in others.iloc[:10].items())
            notice(f"These answers are no learner's labels, and are left out: {listed}")
        return labels.dropna(), pd.Series(dtype=float)
    shares = Table(table.path, text.str.rstrip("%").to_frame()).numbers("people")
    percent = text.str.endswith("%").any() or shares.max() > 20
    if (wrong := shares > (100 if percent else 1)).any():
        table.fail(wrong.idxmax(), "people", "is no label and no share; give a share from 0 to 1")
    return text[:0], shares / (100 if percent else 1)


def _cues(table: Table, ids: pd.Series, named: Sequence[str]) -> pd.DataFrame:
    """Those `named`, or else the numeric columns that describe the stimuli, if there are two."""
    columns, found = {header_key(name): name for name in table.cells}, {}
    for cue in named:
        if header_key(cue) not in columns:
            raise EarlingError(f"--cue: {table.path} has no column {cue!r}")
        found[columns[header_key(cue)]] = table.numbers(columns[header_key(cue)])
    for name in (
        () if named else table.cells.columns.difference([*TIMES, "file", "talker"], sort=False)
    ):
        if name == "step" or name not in COLUMNS:
            with suppress(RowError):
                values = table.numbers(name)
                # A participant's number varies within a stimulus, and a trial's counts the rows.
                fixed = values.groupby(ids).nunique().max() == 1
                counts = values.is_unique and (values.sort_values().diff().iloc[1:] == 1).all()
                if fixed and values.nunique() > 1 and not counts:
                    found[name] = values
    if not named and len(found) > 2:
        found.pop("step", None)
    cues = pd.DataFrame(found, table.cells.index).dropna()
    correlation = cues.corr().abs().to_numpy()[np.triu_indices(len(found), 1)]
    usable = len(found) > 1 and len(cues) > len(found) + 1 and (correlation < MOST_CORRELATED).all()
    if named and not usable:
        raise EarlingError(
            "--cue: name two or more columns that vary independently of each other. "
            "For a curve along one cue, call its column step."
        )
    if not named and len(found) > 2:
        notice(f"For cue weights, name the cues among {', '.join(found)} with --cue")
    return cues if usable and (named or len(found) == 2) else pd.DataFrame()
