"""`earling evaluate`."""

from collections.abc import Sequence
from typing import Unpack

from earling.core.corpus import require_usable
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath
from earling.encoders.features import corpus_features
from earling.learners.tagger import DESCRIPTION, load_tagger
from earling.learners.tagger_scores import answer, cautions, score_tables
from earling.runs import Run, claim, provenance
from earling.workflows.loading import LearningOptions, Source, left_out_tables
from earling.workflows.report import publish
from earling.workflows.tagger_tasks import load_tagger_tasks


def evaluate(
    model: StrPath,
    corpus: StrPath,
    out: StrPath,
    *,
    tiers: Sequence[str] = (),
    overwrite: bool = False,
    **options: Unpack[LearningOptions],
) -> Run:
    """Score a tagger, a folder or `mandarin`, on a labelled corpus, and save the Run in `out`.

    A tagger that learned named tiers is scored on tiers of those names, or else on `tiers`.
    """
    tagger = load_tagger(model)
    source = Source(corpus, tiers or [t.tier for t in tagger.tasks.values() if t.named], **options)
    with claim(out, overwrite) as folder:
        if (folder.path / DESCRIPTION).exists() or (folder.path / "taggers").exists():
            raise EarlingError(f"{out} holds a tagger. Choose another --out.")
        encoder, chosen = tagger.encoder(source.arithmetic), tagger.description.encoder
        labelled = load_tagger_tasks(source, tagger)
        found = cautions(tagger, labelled.corpus)
        if shared := ", ".join(found["shared_talkers"]):
            notice(
                "Warning: these talkers are shared with training, so their scores flatter the "
                f"tagger: {shared}"
            )
        if unknown := ", ".join(found["unknown_labels"][:20]):
            notice(f"Warning: labels that the tagger lacks count as errors: {unknown}")
        features = corpus_features(labelled.corpus, encoder, chosen.layers, source.cache)
        require_usable(features.corpus)
        tables = score_tables(answer(tagger, labelled.tasks, features, source.cache))
        tables |= left_out_tables(features.corpus.skipped)
        settings = {
            **source.record(),
            **found,
            "tagger": str(model),
            "model": encoder.name,
            "encoder_kind": chosen.kind,
            "layers": chosen.layers,
            "tone_form": labelled.tone_form,
        }
        record = provenance(audio=features.fingerprint, encoder=chosen.revision)
        return publish(Run("evaluation", settings, tables, record), folder)
