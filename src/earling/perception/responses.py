"""Learners as participants: who they are, and what each makes of each stimulus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from earling.core import audio
from earling.core.errors import EarlingError
from earling.core.frames import Floats
from earling.core.progress import progress
from earling.core.storage import StrPath
from earling.encoders.arithmetic import FASTEST, Arithmetic
from earling.learners.inference import Posteriors, reading_times, shared_frames
from earling.learners.tagger import DESCRIPTION, Tagger, TaskModel, load_tagger
from earling.mandarin.units import FINALS
from earling.perception.stimuli import Stimuli, Unit
from earling.runs import MANIFEST, load_run

Key = tuple[str, str]  # a learner and one of its tasks


class Responses(NamedTuple):
    posteriors: Mapping[Key, pd.DataFrame]  # by the table's row, with a column for each label
    representations: Mapping[Key, Floats]  # in the same order
    units: Mapping[Key, Unit]


def is_learner(model: StrPath) -> bool:
    """As against the name or the folder of an encoder."""
    return model == "mandarin" or any((Path(model) / n).is_file() for n in (DESCRIPTION, MANIFEST))


def load_learners(models: Sequence[StrPath], only: Sequence[str] = ()) -> dict[str, Tagger]:
    """By name. A study's Run stands for every learner that it saved."""
    found: dict[Path, tuple[str, Path]] = {}  # the study that saved each, and its folder as given
    for model in map(Path, models):
        if (model / DESCRIPTION).is_file() or not (model / MANIFEST).is_file():
            found[model.resolve()] = "", model
        elif len(saved := load_run(model).tables.get("taggers", pd.DataFrame())):
            for folder in saved.folder:
                found[(model / folder).resolve()] = model.resolve().name, model / folder
        else:
            raise EarlingError(
                f"{model} holds no learner. Name a tagger, or a study that saved some."
            )
    several = len({study for study, _ in found.values() if study}) > 1
    names = [
        f"{study}/{whole.name}" if study and several else whole.name
        for whole, (study, _) in found.items()
    ]
    named = {
        name if names.count(name) == 1 else str(given): given
        for name, (_, given) in zip(names, found.values(), strict=True)
    }
    chosen = {want: [n for n, own in named.items() if want in (n, own.name)] for want in only}
    if unknown := [want for want in only if not chosen[want]]:
        raise EarlingError(
            f"--learner: there is no {unknown[0]!r}; use some of: {', '.join(named)}"
        )
    return {name: load_tagger(named[name]) for own in chosen.values() or [named] for name in own}


def default_unit(task: str, model: TaskModel, labels: Sequence[str]) -> Unit:
    """A Mandarin syllable holds two phones. The initial is meant, unless finals are asked for."""
    if task == "phone" and model.pinyin:
        return "vowel" if labels and set(labels) <= set(FINALS) else "onset"
    return "vowel" if model.centre == "final" else "sound"


def respond(
    learners: Mapping[str, Tagger],
    stimuli: Stimuli,
    units: Mapping[Key, Unit],
    represent: bool,
    arithmetic: Arithmetic = FASTEST,
) -> Responses:
    """Each stimulus is worked on alone, and each of its distinct targets once."""
    spans, count = {unit: stimuli.units(unit) for unit in set(units.values())}, len(stimuli.ids)
    rows_of, tasks = stimuli.ids.groupby(stimuli.ids).indices, defaultdict(list)
    for name, task in units:
        tasks[name].append(task)
    taggers, chunks = {name: learners[name] for name in tasks}, stimuli.corpus.utterances
    distinct = {
        (unit, id): np.unique(own[rows], axis=0, return_inverse=True)
        for unit, own in spans.items()
        for id, rows in rows_of.items()
    }
    found = {key: np.empty((count, len(taggers[key[0]].classes[key[1]]))) for key in units}
    vectors: dict[Key, Floats] = {}
    named = [chunk for chunk in chunks if chunk.speaker]
    ranges = {name: tagger.pitch_ranges(named) for name, tagger in taggers.items()}
    with progress("Listening", len(taggers) * len(chunks)) as advance:
        for name, chunk, grid, frames in shared_frames(
            taggers, chunks, audio.read_utterance, arithmetic
        ):
            tagger, rows = taggers[name], rows_of[chunk.id]
            contour = stimuli.landmarks[chunk.id].contour.among(ranges[name], chunk)
            networks = Posteriors(tagger, chunk, grid, frames, contour)
            for task in tasks[name]:
                edges, back = distinct[units[name, task], chunk.id]
                found[name, task][rows] = networks.by_unit(task, *edges.T)[back.ravel()]
                if represent:
                    times = reading_times(edges[:, 0], edges[:, 1], tagger.tasks[task].reading)
                    hidden = networks.representation(task, times).mean(axis=1)
                    if (name, task) not in vectors:
                        vectors[name, task] = np.empty((count, hidden.shape[1]), np.float32)
                    vectors[name, task][rows] = hidden[back.ravel()]
            advance(1)
    posteriors = {
        (name, task): pd.DataFrame(own, stimuli.ids.index, list(taggers[name].classes[task]))
        for (name, task), own in found.items()
    }
    return Responses(posteriors, vectors, units)
