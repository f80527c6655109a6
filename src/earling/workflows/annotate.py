"""`earling annotate`, and a tagger's whole posteriors for Python."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from earling.core.corpus import Corpus, describe_skipped, require_usable
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.segments import Segments
from earling.core.storage import StrPath
from earling.corpora.output import Format
from earling.corpora.tasks import build_tasks, units_of_tier
from earling.learners.tagger import DESCRIPTION, Tagger, load_tagger
from earling.runs import Run, claim, provenance, skipped_table
from earling.tagging import output, textgrids
from earling.tagging.annotation import annotation
from earling.workflows.loading import CorpusOptions, Source, load_recordings, with_labels
from earling.workflows.report import publish


def annotate(
    recordings: StrPath,
    out: StrPath,
    *,
    tagger: StrPath = "mandarin",
    tier: str | None = None,
    alignments: StrPath | None = None,
    transcripts: bool = True,
    format: Format = "textgrid",
    overwrite: bool = False,
    **options: Unpack[CorpusOptions],
) -> Run:
    """Label a recording, or a folder of them, and save tiers, tables and a view in `out`.

    The units are those of the named `tier`, of the `alignments`, or of the aligned Mandarin
    transcript. Where there are none of these, the tagger finds them itself.
    """
    model, source = (
        load_tagger(tagger),
        Source(recordings, tier or (), alignments=alignments, **options),
    )
    with claim(out, overwrite) as folder:
        if (folder.path / DESCRIPTION).exists() or (folder.path / "taggers").exists():
            raise EarlingError(f"{out} holds a tagger. Choose another --out.")
        textgrids.check_apart(folder.path, recordings, alignments)
        corpus = _recordings(model, source, transcripts)
        files, encoder = textgrids.destinations(corpus, folder.path, format), model.encoder()
        aligned, given = _given_units(replace(corpus, skipped=()), model, source)
        done = annotation(model, encoder, corpus, given, source.cache)
        corpus = require_usable(corpus.skipping(done.reasons))
        predictions = output.predictions(model, done)
        tables = {
            "predictions": predictions,
            "syllables": output.syllables(model, done, aligned, {} if tier else given),
            "results": output.results(predictions, model),
            **done.excerpts.tables(),
            "unaligned": skipped_table(
                s for s in aligned.skipped if s.utterance not in done.reasons
            ),
            "skipped": skipped_table(corpus.skipped),
        }
        settings = {
            **source.record(),
            "input": str(recordings),
            "tagger": str(tagger),
            "tier": tier,
            "transcripts": transcripts,
            "tasks": list(model.tasks),
            "tone_form": model.tasks["tone"].form if "tone" in model.tasks else None,
            "recordings": len({u.recording for u in corpus.utterances}),
            "seconds": round(corpus.seconds, 2),
        }
        points = {task.tier for task in model.tasks.values() if task.points}

        def write_tiers(staging: Path) -> None:
            with files.writing(staging) as write:
                for name, parts in output.recordings(model, done, aligned, given):
                    write(name, textgrids.with_points(parts, points))

        run = Run(
            "annotation", settings, tables, provenance(encoder=model.description.encoder.revision)
        )
        return publish(run, folder, write_tiers, files.files())


def posteriors(
    recordings: StrPath,
    *,
    tagger: StrPath = "mandarin",
    by: Literal["unit", "frame"] = "unit",
    tier: str | None = None,
    alignments: StrPath | None = None,
    transcripts: bool = True,
    **options: Unpack[CorpusOptions],
) -> dict[str, pd.DataFrame]:
    """For each of a tagger's tasks, the probability of every class: a column for each.

    Rows are the units that `annotate` would label, by utterance, speaker, start and end; or
    frames, by utterance, speaker and time. Times are seconds in the recording.
    """
    if by not in ("unit", "frame"):
        raise EarlingError(f'by is "unit" or "frame", not {by!r}')
    model, source = (
        load_tagger(tagger),
        Source(recordings, tier or (), alignments=alignments, **options),
    )
    corpus = _recordings(model, source, transcripts)
    given = _given_units(corpus, model, source)[1] if by == "unit" else {}
    done = annotation(model, model.encoder(), corpus, given, source.cache, by_frame=by == "frame")
    if skipped := require_usable(corpus.skipping(done.reasons)).skipped:
        notice(f"Skipped {len(skipped):,}:\n{describe_skipped(skipped)}")
    tables = {task: output.posteriors(model, done, task) for task in model.tasks}
    if by == "frame":
        return {
            task: own.droplevel("end").rename_axis(index={"start": "time"})
            for task, own in tables.items()
        }
    return tables


def _recordings(tagger: Tagger, source: Source, transcripts: bool) -> Corpus:
    """Divided into their utterances only where those are going to be aligned."""
    pinyin = any(task.pinyin for task in tagger.tasks.values())
    named = any(task.named for task in tagger.tasks.values())
    return load_recordings(
        source, whole=named or not (source.alignments or (transcripts and pinyin))
    )


def _given_units(
    corpus: Corpus, tagger: Tagger, source: Source
) -> tuple[Corpus, dict[str, Segments]]:
    """The utterances that have units, and those units by task."""
    if source.tiers or source.alignments:
        corpus = require_usable(with_labels(corpus, source))
    elif (transcribed := corpus.where(lambda utterance: bool(utterance.text))).utterances:
        corpus = with_labels(transcribed, source)
    if source.tiers:
        tiers = {name: task.tier for name, task in tagger.tasks.items()}
        return replace(corpus, tiers={}), units_of_tier(corpus, tagger.classes, tiers)
    found = build_tasks(corpus, False, *tagger.tone_task).corpus.tiers
    return corpus, {task: units for task, units in found.items() if task in tagger.tasks}
