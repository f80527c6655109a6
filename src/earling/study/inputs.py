"""What each kind of a study's learners takes as input. No label is within its reach."""

from collections.abc import Sequence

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
from earling.learners.tagger import EncoderChoice
from earling.study.learners import LEARNERS, Input
from earling.study.settings import Study, Trial

ACOUSTIC = ("filterbanks", "pitch")
# Filterbanks hold no context, so their control sees every 20 ms of this much on each side.
FILTERBANK_REACH_MS = {"tone": 200, "phone": 120}
ACOUSTIC_HIDDEN, ACOUSTIC_DROPOUT, ACOUSTIC_DIMENSIONS = (256, 256), 0.1, 80
SHIFT_MS = {"tone": 60, "phone": 20}  # about half of a short unit
MANY_LABELS, LABELS_HEARD, MOST_EPOCHS = 50_000, 1_200_000, {"tone": 16, "phone": 8}
# Hidden layers, dropout, learning rate and batch.
FOR_FEW, FOR_MANY = ((192,), 0.6, 3e-3, 256), ((384,), 0.4, 5e-3, 512)


def main_features(
    study: Study, corpus: Corpus, encoder: Encoder, cache: StrPath | None, compact: bool
) -> Features:
    """The first pass over every recording, which also finds those that cannot be used."""
    first = study.finetuning.layers[0] if study.finetunes else 0
    if not study.frozen_layers:
        frozen = FrozenLayers(encoder, first, speed=1)
        return corpus_features(corpus, frozen, [frozen.layer], cache, compact)
    below = [first - 1] if first and not compact else []
    return corpus_features(corpus, encoder, sorted({*study.frozen_layers, *below}), cache, compact)


def head_inputs(
    study: Study,
    trials: Sequence[Trial],
    features: Features,
    training: Corpus,
    encoder: Encoder,
    cache: StrPath | None,
) -> Inputs:
    """For trials that share a table. It comes from the `main_features`, where they serve."""
    kind = LEARNERS[trials[0].learner].input
    choice = EncoderChoice.of(
        encoder, study.encoder.layers, "pretrained" if kind == "one frame" else kind
    )
    if choice.kind != "pretrained":
        source, compact = choice.made_from(encoder), features.compact and kind not in ACOUSTIC
        features = corpus_features(features.corpus, source, choice.layers, cache, compact)
    context = max(abs(ms) for task in SHIFT_MS for ms in _context_ms(study, kind, task))
    # Normalising talkers would remove the very differences that `talkers=N` is about.
    of_talkers = study.condition(trials[0].condition).family == "talkers"
    settings = InputSettings(
        ACOUSTIC_DIMENSIONS if kind in ACOUSTIC else study.head.dimensions,
        smoothing=int(kind not in ("one frame", "pitch")),
        margin=frame_offsets([context + 2 * max(SHIFT_MS.values())], features.encoder.grid)[0],
        normalise_talkers=study.head.normalise_talkers and not of_talkers,
    )
    seconds = min(training.seconds, SAMPLE_SECONDS) if any(map(study.saves, trials)) else 0
    return build_inputs(
        features, choice, training.utterances, settings, cache, seconds, encoder.route.device
    )


def head_recipe(study: Study, kind: Input, task: str, grid: Grid, labels: int) -> Recipe:
    """Many labels fill a wider network, and need less dropout and fewer epochs."""
    own, many = study.head, labels > MANY_LABELS
    hidden: tuple[int, ...]
    hidden, dropout, rate, batch = FOR_MANY if many else FOR_FEW
    if kind in ACOUSTIC:
        hidden, dropout = ACOUSTIC_HIDDEN, ACOUSTIC_DROPOUT
    else:
        hidden = hidden if own.hidden is None else own.hidden
        dropout = dropout if own.dropout is None else own.dropout
    return Recipe(
        head_offsets(study, kind, task, grid),
        hidden,
        study.task(task).epochs or min(max(LABELS_HEARD / labels, 2), MOST_EPOCHS[task]),
        own.learning_rate or rate,
        dropout,
        shift=frame_offsets([SHIFT_MS[task]], grid)[0],
        batch=batch,
    )


def head_offsets(study: Study, kind: Input, task: str, grid: Grid) -> tuple[int, ...]:
    return frame_offsets(_context_ms(study, kind, task), grid)


def _context_ms(study: Study, kind: Input, task: str) -> Sequence[int]:
    if kind == "filterbanks":
        return range(-FILTERBANK_REACH_MS[task], FILTERBANK_REACH_MS[task] + 1, 20)
    return (0,) if kind in ("one frame", "pitch") else study.task(task).context_ms
