"""`earling listen`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath, digest, file_digest
from earling.core.time import TICKS_PER_SECOND, to_seconds
from earling.encoders.arithmetic import Arithmetic, Device, Precision
from earling.formats.tables import header_key
from earling.learners.tagger import Tagger
from earling.perception.analysis import analyse
from earling.perception.design import COLUMNS, Design
from earling.perception.responses import Key, Responses, default_unit, load_learners, respond
from earling.perception.stimuli import TIMES, Stimuli, Unit, read_stimuli, stimulus_table
from earling.runs import Run, claim, provenance, skipped_table
from earling.workflows.report import publish

ADDED = ("model", "task", "label", "probability")
BY_CONTRAST = {"boundaries", "cue_weights"}  # the tables that compare two labels
MOST_RESPONSES = 20_000_000  # rows
LONGEST_SYLLABLE = 1.5  # seconds


def listen(
    model: StrPath | Sequence[StrPath],
    stimuli: StrPath,
    out: StrPath,
    *,
    learners: Sequence[str] = (),
    tasks: Sequence[str] = (),
    labels: Sequence[str] = (),
    cues: Sequence[str] = (),
    people: str | None = None,
    unit: Unit | None = None,
    encoding: str | None = None,
    device: Device | None = None,
    precision: Precision | None = None,
    overwrite: bool = False,
) -> Run:
    """Play a folder or a table of stimuli to learners, and save their responses as a Run in `out`.

    `model` is a tagger, `mandarin` or a study's Run, or a list of these. `labels` names the two
    labels that curves and cue weights compare, and `unit` the part of each stimulus to label.
    `people` names the column of people's answers, if it has no usual name.
    """
    models = [model] if isinstance(model, str | PathLike) else list(model)
    taggers, labels = load_learners(models, learners), [str(label) for label in labels]
    units = _units(taggers, tasks, labels, unit)
    classes: dict[str, set[str]] = defaultdict(set)
    for name, task in units:
        classes[task] |= {*taggers[name].classes[task]}
    if labels and not any(len({*labels} & own) == len(labels) == 2 for own in classes.values()):
        known = "; ".join(f"{task}: {' '.join(sorted(own)[:80])}" for task, own in classes.items())
        raise EarlingError(f"--labels takes two labels of one task, as in 1,2. There are {known}")
    table = stimulus_table(
        Path(stimuli), {}, COLUMNS | ({"people": (people,)} if people else {}), encoding
    )
    if people and header_key(table.headers.get("people", "")) != header_key(people):
        raise EarlingError(
            f"--people: {stimuli} must have a column {people!r}, and none named people"
        )
    size = len(table.cells) * sum(len(taggers[name].classes[task]) for name, task in units)
    if size > MOST_RESPONSES:
        raise EarlingError(
            f"The responses would take {size:,} rows, and the limit is {MOST_RESPONSES:,}. "
            "Choose fewer with --task or --learner, or divide the table."
        )
    with claim(out, overwrite) as folder:
        played = read_stimuli(table)
        design = Design.of(table, played, classes, labels, cues)
        responses = respond(
            taggers, played, units, design.steps.notna().any(), Arithmetic(precision, device)
        )
        tables = {
            **_response_tables(_own_columns(played, design), responses),
            **analyse(design, responses, played.ids),
            "tokens": _tokens(played, design, sorted(set(units.values()))),
            "learners": _learners(taggers, units),
            "skipped": skipped_table(played.corpus.skipped),
        }
        settings = {
            "models": [str(own) for own in models],
            "stimuli": str(table.path if table.path.is_file() else stimuli),
            "labels": labels,
            "inferred_labels": design.infers_labels and len(tables.keys() & BY_CONTRAST) > 0,
            "cues": list(design.cues.columns),
            "talkers": [talker for talker in played.corpus.speakers if talker],
            "targets": len(played.targets),
            "long_sounds": _long_sounds(played),
        }
        files = dict.fromkeys(own.audio for own in played.corpus.utterances)
        record = provenance(audio=digest([file_digest(file) for file in files]))
        return publish(Run("listening", settings, tables, record), folder)


def _units(
    taggers: Mapping[str, Tagger], tasks: Sequence[str], labels: Sequence[str], unit: Unit | None
) -> dict[Key, Unit]:
    known = dict.fromkeys(task for tagger in taggers.values() for task in tagger.tasks)
    if unknown := [task for task in tasks if task not in known]:
        raise EarlingError(
            f"--task: no learner has {unknown[0]!r}; use some of: {', '.join(known)}"
        )
    if unit not in (None, *get_args(Unit)):
        raise EarlingError(f"--unit must be one of: {', '.join(get_args(Unit))}")
    return {
        (name, task): unit or default_unit(task, model, labels)
        for name, tagger in taggers.items()
        for task, model in tagger.tasks.items()
        if task in (tasks or known)
    }


def _own_columns(stimuli: Stimuli, design: Design) -> pd.DataFrame:
    cells = stimuli.table.cells.copy()
    for name in cells.columns.intersection(["step", *TIMES, *design.cues.columns]):
        if name in TIMES:
            cells[name] = np.array(stimuli.table.ticks(name), float) / TICKS_PER_SECOND
        else:
            values = stimuli.table.numbers(name)
            cells[name] = values.astype(int) if (values % 1 == 0).all() else values
    own = dict(stimuli.table.headers)
    for name in cells.columns.intersection(ADDED):
        notice(f"The table's column {name} is called stimulus_{name} in the results")
    return cells.rename(columns=own | {name: f"stimulus_{name}" for name in ADDED})


def _response_tables(cells: pd.DataFrame, responses: Responses) -> dict[str, pd.DataFrame]:
    every, likeliest = [], []
    for (model, task), own in responses.posteriors.items():
        labels, values = own.columns.to_numpy(), own.to_numpy().round(7)
        named = cells.assign(model=model, task=task)
        repeated = named.iloc[np.arange(len(own)).repeat(len(labels))]
        every.append(repeated.assign(label=np.tile(labels, len(own)), probability=values.ravel()))
        likeliest.append(named.assign(label=labels[values.argmax(1)], probability=values.max(1)))
    return {
        "responses": pd.concat(every, ignore_index=True),
        "results": pd.concat(likeliest, ignore_index=True),
    }


def _tokens(stimuli: Stimuli, design: Design, units: Sequence[Unit]) -> pd.DataFrame:
    """Where each row's stimulus and units are, in seconds from the start of its file."""
    by_id = {own.id: own for own in stimuli.corpus.utterances}
    own = [by_id[name] for name in stimuli.ids]
    tokens = pd.DataFrame({"name": stimuli.table.cells.file}).assign(
        series=design.series,
        step=design.steps,
        file=[str(stimulus.audio.resolve()) for stimulus in own],
        start=[to_seconds(stimulus.start) for stimulus in own],
        end=[to_seconds(stimulus.end) for stimulus in own],
    )
    for unit in units:
        ticks = stimuli.units(unit) + np.array([[stimulus.start] for stimulus in own])
        tokens[[f"{unit}_start", f"{unit}_end"]] = ticks / TICKS_PER_SECOND
    return tokens.reset_index(names="row")


def _learners(taggers: Mapping[str, Tagger], units: Mapping[Key, Unit]) -> pd.DataFrame:
    rows = [
        (name, task, unit, own.encoder.model, own.encoder.kind, own.encoder.revision)
        for (name, task), unit in units.items()
        for own in [taggers[name].description]
    ]
    return pd.DataFrame(rows, columns=["model", "task", "unit", "encoder", "kind", "revision"])


def _long_sounds(stimuli: Stimuli) -> int:
    seconds = np.diff(stimuli.units("sound"))[:, 0] / TICKS_PER_SECOND
    return int((seconds[~stimuli.ids.index.isin(list(stimuli.targets))] > LONGEST_SYLLABLE).sum())
