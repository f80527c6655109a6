"""`earling train`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from earling.core.errors import EarlingError
from earling.core.settings import check_settings
from earling.core.storage import StrPath
from earling.corpora.tasks import TONE_TIERS, ToneForm, check_learnable
from earling.encoders.encoder import DEFAULT_MODEL, Encoder
from earling.encoders.features import corpus_features
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.tagger import ENCODER_WEIGHTS, save_tagger
from earling.learners.tagger_scores import answer, cautions, score_tables
from earling.runs import Run, claim, provenance
from earling.workflows.loading import LearningOptions, Source, left_out_tables, load_tasks
from earling.workflows.report import publish
from earling.workflows.tagger_encoder import encoder_and_layers


def train(
    corpus: StrPath,
    out: StrPath,
    *,
    tiers: Sequence[str] = (),
    tones: ToneForm = "surface",
    model: StrPath | None = None,
    layers: Sequence[int] = (),
    robust: bool = False,
    finetune: bool | Mapping[str, Any] = False,
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[LearningOptions],
) -> Run:
    """Save a tagger in the folder `out`, with the tables and report of its held-out accuracy.

    It learns the named `tiers`, or else the tones and phones of the aligned transcripts.
    The corpus's test split is only scored. `robust` is for labels of which many are wrong.
    `finetune` trains the encoder too, and may hold the keys of a study's `[finetuning]` table.
    """
    source, finetuning = Source(corpus, tiers, **options), _finetuning(finetune, layers, robust)
    if tones not in TONE_TIERS:
        raise EarlingError(f"--tones is citation or surface, not {tones!r}")
    with claim(out, overwrite) as folder:
        if finetuning:
            encoder, layers = Encoder(model or DEFAULT_MODEL, *source.arithmetic), finetuning.layers
            finetuning.check(encoder)
        else:
            encoder, layers = encoder_and_layers(model, layers, source.arithmetic)
        labelled = load_tasks(source, {"tone": tones})
        training = labelled.where(lambda utterance: utterance.split != "test").with_seen_classes()
        test = labelled.where(lambda utterance: utterance.split == "test")
        if not training.corpus.utterances:
            raise EarlingError(f"Every label in {corpus} is marked test, which is never trained on")
        check_learnable(training)
        # These import torch, so every refusal comes first.
        from earling.learners.finetuning.tagger import finetune_tagger
        from earling.learners.tagger_training import TaggerTraining

        tagger, answers, left_out, features = (
            finetune_tagger(training, encoder, finetuning, source.cache, seed)
            if finetuning
            else TaggerTraining(
                training, encoder, layers, source.cache, seed, robust=robust
            ).calibrated()
        )
        skipped, chosen = features.corpus.skipped, tagger.description.encoder
        if test.corpus.utterances:
            own = chosen.made_from(encoder, tagger.encoder_weights)
            tested = corpus_features(test.corpus, own, chosen.layers, source.cache)
            answers += answer(tagger, test.tasks, tested)
            skipped = tuple(dict.fromkeys(skipped + tested.corpus.skipped))
        settings = {
            **source.record(),
            **cautions(tagger, test.corpus),
            "tagger": str(out),
            "model": encoder.name,
            "layers": layers,
            "robust": robust,
            "finetuning": finetuning and finetuning.model_dump(mode="json"),
            "tone_form": labelled.tone_form,
            "seed": seed,
            "left_out": left_out,
        }
        tables = score_tables(answers) | left_out_tables(skipped)
        record = provenance(
            "torch", audio=features.fingerprint, encoder=encoder.checkpoint.revision
        )
        run = Run("training", settings, tables, record)
        return publish(run, folder, partial(save_tagger, tagger), [folder.path / ENCODER_WEIGHTS])


def _finetuning(
    finetune: bool | Mapping[str, Any], layers: Sequence[int], robust: bool
) -> FinetuningSettings | None:
    if finetune is False:
        return None
    if robust:
        raise EarlingError(
            "--robust trains on the frozen encoder, so it does not go with --finetune"
        )
    given = {"layers": (min(layers), max(layers))} if layers else {}
    table = finetune if isinstance(finetune, Mapping) else {}
    return check_settings({**table, **given}, FinetuningSettings, "Fine-tuning's settings")
