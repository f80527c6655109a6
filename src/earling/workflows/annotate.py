"""`earling annotate`, and a tagger's whole posteriors for Python."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from earling.align.corpus import AlignmentJob, aligned_by
from earling.align.output import Words, word_table
from earling.core.corpus import Corpus, Skipped, describe_skipped, require_usable
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.segments import Segments
from earling.core.storage import StrPath, cache_folder, digest, file_digest, write_text
from earling.corpora import read_corpus
from earling.corpora.class_folder import with_word_list
from earling.corpora.manifests import TABLES
from earling.corpora.options import AmbiguousError
from earling.corpora.output import Format, Output
from earling.corpora.splits import describe_reading
from earling.formats.word_list import Item, read_word_list, texts_and_lexicon
from earling.learners.tagger import DESCRIPTION, ENCODER_WEIGHTS, WEIGHTS, Tagger, load_tagger
from earling.runs import Additions, Folder, Run, claim, joined, provenance, skipped_table
from earling.tagging import output, textgrids
from earling.tagging.annotation import Annotation, annotation
from earling.tagging.summaries import in_order, summary_tables
from earling.workflows.loading import EncodingOptions, Source, load_recordings, with_labels
from earling.workflows.report import publish
from earling.workflows.tagger_tasks import tagger_tasks


def annotate(
    recordings: StrPath,
    out: StrPath,
    *,
    tagger: StrPath = "mandarin",
    words: StrPath | None = None,
    tier: str | None = None,
    alignments: StrPath | None = None,
    transcripts: bool = True,
    format: Format = "textgrid",
    overwrite: bool = False,
    **options: Unpack[EncodingOptions],
) -> Run:
    """Label a recording, or a folder of them, and save tiers, tables and a view in `out`.

    The units are those of the named `tier`, of the `alignments`, or of the aligned Mandarin
    transcript, which for a class is one list of `words`. Where there are none of these, the tagger
    finds them itself. Repeated with the same settings, it labels only the recordings that are new
    or have changed.
    """
    model, source = (
        load_tagger(tagger),
        Source(recordings, tier or (), alignments=alignments, **options),
    )
    items = _word_list(words, model, source, transcripts) if words else []
    with claim(out, overwrite, adding=True) as folder:
        if (folder.path / DESCRIPTION).exists() or (folder.path / "taggers").exists():
            raise EarlingError(f"{out} holds a tagger. Choose another --out.")
        textgrids.check_apart(folder.path, recordings, alignments)
        corpus, source = (
            _class(items, source) if items else (_recordings(model, source, transcripts), source)
        )
        labels = alignments or (corpus.root if tier else None)
        files = textgrids.destinations(corpus, folder.path, format, labels, source.encoding)
        # The user's labels are quick to read, and tell which recordings have changed.
        units = _given_units(corpus, model, source, as_truth=not tier) if labels else None
        chosen = {**source.record(), "transcripts": transcripts, "format": files.kind}
        chosen |= {"words": digest(items)} if items else {}
        additions = _additions(folder, chosen, model, corpus, files, units[1] if units else {})
        files.paths, new = additions.paths, additions.new
        aligned, given, said = units or _given_units(new, model, source)
        done = Annotation()
        if new.utterances:
            encoder, fresh = model.encoder(source.arithmetic), {u.id for u in new.utterances}
            others = [utterance for utterance in corpus.utterances if utterance.id not in fresh]
            done = annotation(model, encoder, new, given, source.cache, others=others)
        speakers = {utterance.id: utterance.speaker for utterance in corpus.utterances}
        corpus = require_usable(additions.finished(done.reasons))
        labelled, earlier = {u.id for u in done.predictions}, additions.earlier_tables()
        unaligned = (entry for entry in aligned.skipped if entry.utterance in labelled)
        tables = {"unaligned": _with_speakers(unaligned, speakers)}
        if labelled:
            tables["predictions"] = output.predictions(model, done)
            tables["syllables"] = output.syllables(
                model, done, aligned, {} if tier else given, said
            )
        if said:
            tables["words"] = word_table({u: own for u, own in said.items() if u.id in labelled})
        tables = _in_order(joined(earlier, tables) | done.excerpts.tables(earlier), corpus)
        settings = {
            **source.record(),
            "input": str(recordings),
            "tagger": str(tagger),
            "words": words and str(words),
            "tier": tier,
            "transcripts": transcripts,
            "tasks": list(model.tasks),
            "tone_form": model.tasks["tone"].form if "tone" in model.tasks else None,
            **additions.totals(),
        }
        points = {task.tier: task.points for task in model.tasks.values()}

        def write_tiers(staging: Path) -> None:
            with files.writing(staging, additions.earlier_files(), additions.kept) as write:
                for name, parts in output.recordings(model, done, aligned, given):
                    write(name, textgrids.marked_tiers(parts, points))
            additions.record(tables, files.shared)

        channels = {utterance.recording: utterance.channel or 0 for utterance in corpus.utterances}
        audio = {n: (o["audio"], channels.get(n, 0)) for n, o in folder.record.recordings.items()}
        listed = sum(len(item.syllables) for item in items)
        summaries = {
            "results": output.results(tables["predictions"], model),
            "skipped": _with_speakers(corpus.skipped, speakers),
            **summary_tables(tables, audio, speakers.values() if items else (), listed),
        }
        record = provenance(encoder=model.description.encoder.revision)
        run = Run("annotation", settings, tables | summaries, record)
        return publish(run, folder, write_tiers, [*additions.stale, *files.shared_paths()])


def _word_list(words: StrPath, tagger: Tagger, source: Source, transcripts: bool) -> list[Item]:
    if source.tiers or source.alignments or not transcripts:
        raise EarlingError(
            "--words is every recording's transcript, so it does not go with --tier, --alignments "
            "or --no-transcripts"
        )
    if "tone" not in tagger.tasks or not tagger.tasks["tone"].pinyin:
        raise EarlingError("--words needs a tagger of Mandarin tones. Leave out --tagger.")
    return read_word_list(Path(words), source.encoding)


def _class(items: Sequence[Item], source: Source) -> tuple[Corpus, Source]:
    """The recordings with their texts, and a source whose lexicon has the list's readings."""
    try:
        corpus = read_corpus(source.path, source, whole=True)
    except AmbiguousError:  # the list tells words from learners
        corpus = read_corpus(source.path, replace(source, speakers="one"), whole=True)
    tabled = any(suffix in corpus.speakers_from for suffix in TABLES)
    texts, entries = texts_and_lexicon(items)
    corpus = with_word_list(require_usable(corpus), texts, not (source.speakers or tabled))
    notice(describe_reading(require_usable(corpus)))
    if not entries:
        return corpus, source
    write_text(lexicon := cache_folder(source.cache, "alignments") / digest(entries), entries)
    return corpus, replace(source, lexicon=lexicon)


def _with_speakers(entries: Iterable[Skipped], speakers: Mapping[str, str]) -> pd.DataFrame:
    table = skipped_table(entries)
    return table.assign(speaker=table.utterance.map(speakers).fillna("").astype(object))


def _in_order(tables: dict[str, pd.DataFrame], corpus: Corpus) -> dict[str, pd.DataFrame]:
    """As the corpus has its recordings, whenever each was added."""
    recordings = list(dict.fromkeys(utterance.recording for utterance in corpus.utterances))
    timed = ("predictions", "syllables", "excerpts")
    tables |= {name: in_order(tables[name], recordings) for name in timed}
    if "words" in tables:
        tables["words"] = in_order(tables["words"], [u.id for u in corpus.utterances], False)
    return tables


def _additions(
    folder: Folder,
    settings: dict[str, object],
    tagger: Tagger,
    corpus: Corpus,
    files: Output,
    given: Mapping[str, Segments],
) -> Additions:
    own = [tagger.path / name for name in (DESCRIPTION, WEIGHTS, ENCODER_WEIGHTS)]
    settings = {**settings, "tagger": [file_digest(path) for path in own if path.exists()]}
    units: dict[str, list[str]] = defaultdict(list)
    for utterance in corpus.utterances:
        units[utterance.recording] += [
            digest(tier.intervals(utterance.id))
            for tier in given.values()
            if utterance.id in tier.rows
        ]
    additions = Additions(
        folder, settings, corpus, files.paths, lambda name: (files.user_stamps(name), units[name])
    )
    if tagger.description.normalises_talkers:  # its labels depend on all of a talker's speech
        talkers = set(additions.new.speakers)
        additions.redo(u.recording for u in corpus.utterances if u.speaker in talkers)
    return additions


def posteriors(
    recordings: StrPath,
    *,
    tagger: StrPath = "mandarin",
    by: Literal["unit", "frame"] = "unit",
    tier: str | None = None,
    alignments: StrPath | None = None,
    transcripts: bool = True,
    **options: Unpack[EncodingOptions],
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
    done = annotation(
        model, model.encoder(source.arithmetic), corpus, given, source.cache, by_frame=by == "frame"
    )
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
    corpus: Corpus, tagger: Tagger, source: Source, as_truth: bool = False
) -> tuple[Corpus, dict[str, Segments], Words]:
    """The utterances that have units, those units by task, and the aligner's words."""
    corpus = replace(corpus, skipped=())
    words: Words = {}
    if source.tiers or source.alignments:
        corpus = require_usable(with_labels(corpus, source, as_truth))
    elif (transcribed := corpus.where(lambda utterance: bool(utterance.text))).utterances:
        job = AlignmentJob.plan(transcribed.utterances, source.lexicon, None, False, source.cache)
        corpus, words = aligned_by(job, transcribed)
    given = tagger_tasks(corpus, tagger, source, any_labels=True).corpus.tiers
    return replace(corpus, tiers={}) if source.tiers else corpus, dict(given), words
