"""The learners by name: what each one takes as input, and how it is trained."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from earling.learners.exemplar import Exemplars
from earling.learners.head import Head, frozen, majority
from earling.learners.robust import robust
from earling.learners.self_training import self_trained
from earling.learners.tagger import EncoderKind

Input = Literal[EncoderKind, "one frame"]


@dataclass(frozen=True)
class Learner:
    input: Input
    # From a table of frames, labels, a recipe, a random stream and a monitor. Fine-tuning has none.
    fit: Callable[..., Head | Exemplars] | None
    description: str
    oracle: bool = False  # it is also told the share of its labels that are wrong


LEARNERS: Mapping[str, Learner] = {
    "frozen": Learner(
        "pretrained",
        frozen,
        "A small network on the frozen encoder's frames, trained by cross-entropy at labelled "
        "frames only. The paper fine-tunes the encoder too.",
    ),
    "finetuned": Learner(
        "finetuned",
        None,
        "A linear head, trained together with layers of the encoder by cross-entropy at labelled "
        "frames only, as in the paper.",
    ),
    "robust": Learner(
        "pretrained",
        robust,
        "The frozen learner's network, which estimates how each class gets labelled, and weighs "
        "each label against its own belief. It sees only the labels shown. It assumes that errors "
        "depend on the class alone, that no class is half of all units, and that a class's own "
        "label stands out: as its commonest, or else as rarer than other classes get it.",
    ),
    "robust-oracle": Learner(
        "pretrained", robust, "An oracle: as robust, but told the rate of noise.", oracle=True
    ),
    "self-trained": Learner(
        "pretrained",
        self_trained,
        "The frozen learner's network, which also labels the unlabelled training speech itself, "
        "and learns from its surest guesses. It is told no boundaries.",
    ),
    "exemplar": Learner(
        "pretrained",
        Exemplars,
        "Stores the frozen learner's frames and labels, and lets the nearest vote. The number of "
        "neighbours is chosen on the shown labels.",
    ),
    "single-frame": Learner(
        "one frame", frozen, "As frozen, but it sees one frame, with no context and no smoothing."
    ),
    "random-encoder": Learner(
        "untrained", frozen, "Control: as frozen, on the same encoder with random weights."
    ),
    "filterbank-mlp": Learner(
        "filterbanks", frozen, "Control: a 3-layer MLP on 80 log-mel bands, with no pretraining."
    ),
    "pitch": Learner(
        "pitch",
        frozen,
        "Control: a 3-layer MLP on the pitch contour and voicing around each frame.",
    ),
    "majority": Learner(
        "filterbanks", majority, "Control: always the commonest label that was shown."
    ),
}
