"""What each kind of a study's learners takes as input. No label is within its reach."""

from collections.abc import Sequence
from typing import Literal

from earling.core.corpus import Corpus
from earling.core.frames import Grid
from earling.core.storage import StrPath
from earling.encoders.encoder import Encoder
from earling.encoders.features import Features, corpus_features
from earling.learners.finetuning.frozen_layers import FrozenLayers
from earling.learners.frame_table import frame_offsets
from earling.learners.head import Recipe
from earling.learners.inputs import Inputs, InputSettings, build_inputs
from earling.learners.segmenter_training import SAMPLE_SECONDS
from earling.learners.tagger import EncoderChoice, EncoderKind
from earling.study.settings import Study

Input = Literal[EncoderKind, "one frame"]
ACOUSTIC = ("filterbanks", "pitch")
# Filterbanks hold no context, so their control sees every 20 ms of this much on each side.
FILTERBANK_REACH_MS = {"tone": 200, "phone": 120}
ACOUSTIC_HIDDEN, ACOUSTIC_DROPOUT, ACOUSTIC_DIMENSIONS = (256, 256), 0.1, 80
SHIFT_MS = {"tone": 60, "phone": 20}  # about half of a short unit


def main_features(
    study: Study, corpus: Corpus, encoder: Encoder, cache: StrPath | None
) -> Features:
    """The first pass over every recording, which also finds those that cannot be used."""
    first = study.finetuning.layers[0] if study.finetunes else 0
    if not study.frozen_layers:
        frozen = FrozenLayers(encoder, first, speed=1)
        return corpus_features(corpus, frozen, [frozen.layer], cache)
    below = [first - 1] if first else []
    return corpus_features(corpus, encoder, sorted({*study.frozen_layers, *below}), cache)


def head_inputs(
    study: Study,
    kind: Input,
    features: Features,
    encoder: Encoder,
    cache: StrPath | None,
    saved: bool,
) -> Inputs:
    """From the `main_features`, where they serve. A head that is `saved` needs a segmenter too."""
    choice = EncoderChoice.of(
        encoder, study.encoder.layers, "pretrained" if kind == "one frame" else kind
    )
    if choice.kind != "pretrained":
        features = corpus_features(features.corpus, choice.made_from(encoder), choice.layers, cache)
    context = max(abs(ms) for task in SHIFT_MS for ms in _context_ms(study, kind, task))
    settings = InputSettings(
        ACOUSTIC_DIMENSIONS if kind in ACOUSTIC else study.head.dimensions,
        smoothing=int(kind not in ("one frame", "pitch")),
        margin=frame_offsets([context + 2 * max(SHIFT_MS.values())], features.encoder.grid)[0],
        normalise_talkers=study.head.normalise_talkers,
    )
    training = [u for u in features.corpus.utterances if u.split == "train"]
    seconds = min(sum(u.seconds for u in training), SAMPLE_SECONDS)
    return build_inputs(features, choice, training, settings, cache, nonspeech_for=seconds * saved)


def head_recipe(study: Study, kind: Input, task: str, grid: Grid) -> Recipe:
    return Recipe(
        frame_offsets(_context_ms(study, kind, task), grid),
        ACOUSTIC_HIDDEN if kind in ACOUSTIC else study.head.hidden,
        study.task(task).epochs,
        study.head.learning_rate,
        ACOUSTIC_DROPOUT if kind in ACOUSTIC else study.head.dropout,
        shift=frame_offsets([SHIFT_MS[task]], grid)[0],
    )


def _context_ms(study: Study, kind: Input, task: str) -> Sequence[int]:
    if kind == "filterbanks":
        return range(-FILTERBANK_REACH_MS[task], FILTERBANK_REACH_MS[task] + 1, 20)
    return (0,) if kind in ("one frame", "pitch") else study.task(task).context_ms
