"""`earling audit`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from earling.core.corpus import Corpus
from earling.core.storage import StrPath
from earling.corpora.tasks import SURFACE, Labelled, ToneForm, build_tasks, check_learnable
from earling.runs import Run, claim, provenance
from earling.tagging import textgrids
from earling.tagging.excerpts import around_suspects
from earling.workflows.loading import LearningOptions, Source, left_out_tables, load_tasks
from earling.workflows.report import publish
from earling.workflows.tagger_encoder import encoder_and_layers

CORRECTIONS = "corrections"
# Files that hold both tiers of tones may have been edited in either.
BOTH_FORMS: Mapping[str, ToneForm] = {"tone": "citation", "surface_tone": "surface"}


def audit(
    corpus: StrPath,
    out: StrPath,
    *,
    tiers: Sequence[str] = (),
    model: StrPath | None = None,
    layers: Sequence[int] = (),
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[LearningOptions],
) -> Run:
    """Rank the labels that the audio contradicts, and write suggested corrections under `out`.

    It checks the named `tiers`, or else tones and phones. No file of the corpus changes.
    """
    source = Source(corpus, tiers, **options)
    with claim(out, overwrite) as folder:
        textgrids.check_apart(folder.path, corpus, source.alignments)
        encoder, chosen = encoder_and_layers(model, layers, source.arithmetic)
        labelled = load_tasks(source, tasks=partial(_tasks, source))
        check_learnable(labelled)
        labels = source.alignments or (labelled.corpus.root if tiers else None)
        files = textgrids.destinations(
            labelled.corpus, folder.path / CORRECTIONS, "textgrid", labels, source.encoding
        )
        # These import torch, so every refusal comes first.
        from earling.learners.tagger_training import TaggerTraining
        from earling.tagging import suspects

        training = TaggerTraining(
            labelled, encoder, chosen, source.cache, seed, robust=True, segmenters=False
        )
        units, features = suspects.judge(training, seed), training.features
        tables = suspects.tables(units)
        tables |= around_suspects(features.corpus, tables["suspects"], units)
        tables |= left_out_tables(features.corpus.skipped)
        settings = {
            **source.record(),
            "model": encoder.name,
            "layers": chosen,
            "tone_form": labelled.tone_form,
            "seed": seed,
            "corrected_score": suspects.CORRECTED_SCORE,
        }
        record = provenance(
            "torch", audio=features.fingerprint, encoder=encoder.checkpoint.revision
        )

        def write_corrections(staging: Path) -> None:
            with files.writing(staging / CORRECTIONS) as write:
                for name, corrected in suspects.corrections(units, labelled):
                    write(name, corrected)

        run = Run("audit", settings, tables, record)
        return publish(run, folder, write_corrections, [files.out])


def _tasks(source: Source, corpus: Corpus) -> Labelled:
    both = source.alignments and "surface_tones" not in corpus.derived
    return build_tasks(corpus, bool(source.tiers), BOTH_FORMS if both else SURFACE)
