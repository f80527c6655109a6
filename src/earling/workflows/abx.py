"""`earling abx`."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from earling.core.corpus import Corpus, require_usable
from earling.core.errors import EarlingError
from earling.core.frames import Frames
from earling.core.progress import notice, progress
from earling.core.storage import StrPath
from earling.encoders.arithmetic import Arithmetic
from earling.encoders.encoder import DEFAULT_MODEL, Encoder, FrameSource
from earling.encoders.features import Features, corpus_features
from earling.formats.tables import ColumnsError
from earling.learners.inference import by_encoder, cached_posteriors
from earling.learners.tagger import Tagger
from earling.perception.abx import Errors, Triplets
from earling.perception.abx_items import (
    Key,
    corpus_items,
    error_tables,
    item_frames,
    sample_talkers,
)
from earling.perception.responses import is_learner, load_learners
from earling.perception.stimuli import TABLE, StimulusTable, Unit, read_stimuli, stimulus_table
from earling.runs import Run, claim, provenance, skipped_table
from earling.workflows.loading import LearningOptions, Source, load_tasks
from earling.workflows.report import publish

Items = dict[str, pd.DataFrame]  # by task
LABEL_COLUMNS = ("label", "category", "word", "phone", "tone")


def abx(
    items: StrPath,
    out: StrPath,
    *,
    models: Sequence[StrPath] = (),
    learners: Sequence[str] = (),
    layers: Sequence[int] = (),
    tiers: Sequence[str] = (),
    on: str | None = None,
    context: Literal["within", "any"] = "within",
    unit: Unit | None = None,
    split: str | None = None,
    minutes: float = 30,
    overwrite: bool = False,
    **options: Unpack[LearningOptions],
) -> Run:
    """Score ABX discrimination within and across talkers, and save the Run in `out`.

    `items` is a corpus, or a table of stimuli whose column `on` holds their categories. Each of
    `models` is an encoder, a tagger or a study's Run. Every layer of every encoder is scored.
    """
    named = [models] if isinstance(models, str | PathLike) else list(models) or [DEFAULT_MODEL]
    if not minutes > 0 or context not in ("within", "any"):
        raise EarlingError("--minutes must be above 0, and --context must be within or any")
    taggers = load_learners([model for model in named if is_learner(model)], learners)
    source, plain = Source(items, tiers, **options), [m for m in named if not is_learner(m)]
    encoders = _encoders(plain, taggers, layers, source.arithmetic)
    with claim(out, overwrite) as folder:
        if table := _table(Path(items), on, source):
            if split:
                raise EarlingError(
                    "--split is for a corpus. Keep only the table's rows that you want."
                )
            corpus, found = _table_items(*table, unit or "sound", context == "within")
        elif unit:
            raise EarlingError("--unit is for a table. A corpus's labels have their own times.")
        else:
            corpus, found = _corpus_items(source, split, minutes, context == "within")
        errors: list[tuple[Key, Errors]] = []
        triplets = _triplets(found, corpus)
        for name, (encoder, scored, own) in encoders.items():
            read = {n for tagger in own.values() for n in tagger.description.encoder.layers}
            features = corpus_features(corpus, encoder, sorted({*scored, *read}), source.cache)
            if features.corpus.skipped != corpus.skipped:
                triplets = _triplets(found, corpus := require_usable(features.corpus))
            with progress(f"ABX for {name}", len(scored) + len(own)) as advance:
                for layer in scored:
                    errors += _layer_errors(name, layer, features.layers[layer], triplets)
                    advance(1)
                for learner, tagger in own.items():
                    errors += _learner_errors(learner, tagger, features, triplets, source.cache)
                    advance(1)
        tables = error_tables(triplets, errors) | {"skipped": skipped_table(corpus.skipped)}
        if tables["results"].empty:
            raise _no_triplets()
        trained = {talker for tagger in taggers.values() for talker in tagger.description.talkers}
        settings = {
            **source.record(),
            "models": [str(model) for model in named],
            "unit": table and (unit or "sound"),
            "split": split,
            "minutes": round(corpus.seconds / 60, 1),
            "items": {task: len(own.items) for task, own in triplets.items()},
            "in_context": [t for t, own in triplets.items() if (own.items.context != "").any()],
            "shared_talkers": sorted(trained & {*corpus.speakers}),
        }
        record = provenance(audio=features.fingerprint)
        return publish(Run("abx", settings, tables, record), folder)


def _encoders(
    models: Sequence[StrPath],
    taggers: Mapping[str, Tagger],
    layers: Sequence[int],
    arithmetic: Arithmetic,
) -> dict[str, tuple[FrameSource, Sequence[int], dict[str, Tagger]]]:
    """By name, each with the layers to score and the learners that read it."""
    found: dict[str, tuple[FrameSource, Sequence[int], dict[str, Tagger]]] = {}
    groups = [(own, names) for own, _, names in by_encoder(taggers, arithmetic)]
    for encoder, names in [*groups, *((Encoder(model, *arithmetic), []) for model in models)]:
        chosen = taggers[names[0]].description.encoder if names else None
        kind = chosen.kind if chosen else "pretrained"
        # A fine-tuned encoder ends at the layer that its learner reads.
        depth = chosen.layers[-1] if chosen and kind == "finetuned" else encoder.depth
        name = {"untrained": f"{encoder.name}, untrained"}.get(kind, encoder.name)
        name = f"{name}, as in {names[0]}" if kind == "finetuned" else name
        if name in found and found[name][0].key != encoder.key:
            name = f"{name} ({len(found) + 1})"
        scored = [layer for layer in range(depth + 1) if not layers or layer in layers]
        found.setdefault(name, (encoder, scored, {own: taggers[own] for own in names}))
    if lacking := {*layers} - {layer for _, scored, _ in found.values() for layer in scored}:
        raise EarlingError(f"--layer: no encoder of these models has a layer {min(lacking)}")
    return found


def _table(path: Path, on: str | None, source: Source) -> tuple[StimulusTable, str] | None:
    """A table of stimuli has a column of categories. Any other file is a corpus's manifest."""
    is_table = path.suffix.lower() in (".csv", ".tsv", ".xlsx") or (path / TABLE).is_file()
    if is_table and not (source.tiers or source.alignments):
        for column in [on] if on else LABEL_COLUMNS:
            try:
                return stimulus_table(path, {column: ()}, {"context": ()}, source.encoding), column
            except ColumnsError:
                if on:
                    raise
    if on:
        raise EarlingError("--on names a column of a table. For a corpus, name a --tier.")
    return None


def _table_items(
    table: StimulusTable, on: str, unit: Unit, in_context: bool
) -> tuple[Corpus, Items]:
    for name in (on, *table.cells.columns.intersection(["talker"])):
        if (blank := table.cells[name] == "").any():
            table.fail(blank.idxmax(), name, "is empty; fill it in, or remove the row")
    stimuli = read_stimuli(table)
    played = stimuli.table
    items = pd.DataFrame(stimuli.units(unit), columns=["start", "end"]).assign(
        utterance=list(stimuli.ids),
        label=played.texts(on),
        talker=played.texts("talker"),
        context=played.texts("context") if in_context and on != "context" else "",
    )
    if "talker" not in table.cells:
        notice("The table has no talker column, so all of its stimuli count as one talker's")
    # A stimulus that is listed twice would be compared with itself.
    return stimuli.corpus, {on: items.drop_duplicates()}


def _corpus_items(
    source: Source, split: str | None, minutes: float, in_context: bool
) -> tuple[Corpus, Items]:
    labelled = load_tasks(source, split=bool(split))
    if split and split not in labelled.splits:
        raise EarlingError(
            f"--split: there is no {split!r}; use one of: {', '.join(labelled.splits)}"
        )
    labelled = labelled.where(lambda utterance: split in (None, utterance.split))
    corpus = sample_talkers(labelled, 60 * minutes).corpus
    if corpus.seconds < labelled.corpus.seconds:
        notice(
            f"Using {corpus.seconds / 60:.0f} minutes from {len(corpus.speakers)} talkers. "
            "--minutes sets how much."
        )
    return corpus, {task: corpus_items(corpus, task, in_context) for task in labelled.tasks}


def _triplets(found: Items, corpus: Corpus) -> dict[str, Triplets]:
    usable = [utterance.id for utterance in corpus.utterances]
    made = {task: Triplets.of(own[own.utterance.isin(usable)]) for task, own in found.items()}
    if not (made := {task: own for task, own in made.items() if len(own.items)}):
        raise _no_triplets()
    return made


def _no_triplets() -> EarlingError:
    return EarlingError(
        "There is no ABX triplet. One takes two items with one label and a third with another, "
        "in the same context. Add items, or pass --context any."
    )


def _layer_errors(
    name: str, layer: int, frames: Frames, triplets: Mapping[str, Triplets]
) -> Iterator[tuple[Key, Errors]]:
    for task, own in triplets.items():
        yield (
            (task, name, layer),
            own.errors(item_frames(own.items, frames.grid, frames.arrays.__getitem__)),
        )


def _learner_errors(
    name: str,
    tagger: Tagger,
    features: Features,
    triplets: Mapping[str, Triplets],
    cache: StrPath | None,
) -> Iterator[tuple[Key, Errors]]:
    """On the network for the items' own task. For other categories, on each of its networks."""
    networks = {own.chunk.id: own for own in cached_posteriors(tagger, features, cache)}
    for task, own in triplets.items():
        known = [t for t, classes in tagger.classes.items() if {*own.labels} <= {*classes}]
        matching = [task] if task in tagger.tasks else known[:1]
        for network in matching or tagger.tasks:

            def hidden(chunk: str, network: str = network) -> NDArray[np.floating]:
                own = copy(networks[chunk])  # which then keeps no layer in memory
                return own.representation(network, own.times)

            model = name if matching else f"{name} ({network})"
            yield (
                (task, model, None),
                own.errors(item_frames(own.items, features.encoder.grid, hidden)),
            )
