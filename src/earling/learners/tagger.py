"""A trained tagger, and its files. None can hold code, so loading one runs none."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from earling.acoustics import contours
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.frames import Floats
from earling.core.progress import notice
from earling.core.settings import Settings, check_settings
from earling.core.storage import StrPath, atomic, write_text
from earling.corpora.tasks import ToneCentre, ToneForm
from earling.encoders import acoustic
from earling.encoders.arithmetic import FASTEST, Arithmetic
from earling.encoders.checkpoint import Finetuned, Untrained
from earling.encoders.encoder import Encoder, FrameSource, check_layers
from earling.learners import convolution
from earling.runs import finish_saving, load_run

FORMAT_VERSION = 2  # it adds optional keys to version 1, which is read as it is
DESCRIPTION, WEIGHTS, ENCODER_WEIGHTS = "tagger.json", "weights.safetensors", "encoder.safetensors"
MANDARIN = Path(__file__).with_name("mandarin")
# A task's networks, by their names in the file of weights.
LABELLER, SEGMENTER, CONTOUR, JUDGE = "labeller", "finder", "contour", "judge"
CONTEXT = "context"  # the convolutions before a contour network, or before every task's others
FOLLOWS = "follows"  # a task's weight for each class straight after each other
STATES = 4  # of a segmenter: outside any unit, and a unit's beginning, middle and end
TALKER_MOMENTS = ("talker_mean", "talker_covariance")  # in float32, as halves would lose the rank
READING_PERCENTS = (30, 50, 70)
CONTOUR_PERCENTS = (0, 14, 29, 43, 57, 71, 86, 100)  # that a contour network in context reads

Offsets = Annotated[tuple[Annotated[int, Field(ge=-100, le=100)], ...], Field(min_length=1)]
Percents = Annotated[tuple[Annotated[int, Field(ge=0, le=100)], ...], Field(min_length=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
EncoderKind = Literal["pretrained", "finetuned", "untrained", "filterbanks", "pitch"]


class EncoderChoice(Settings):
    model: str
    revision: str
    layers: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
    width: PositiveInt
    kind: EncoderKind = "pretrained"
    normalise: bool | None = None  # if its study overrode the checkpoint's

    @classmethod
    def of(cls, base: Encoder, layers: Sequence[int], kind: EncoderKind = "pretrained") -> Self:
        if kind in acoustic.KINDS:
            width = acoustic.AcousticEncoder(kind).width
            return cls(model=kind, revision="", layers=(0,), width=width, kind=kind)
        model, revision = base.checkpoint.source, base.checkpoint.revision
        return cls(
            model=model,
            revision=revision,
            layers=tuple(layers),
            width=base.width,
            kind=kind,
            normalise=base.normalise,
        )

    def made_from(
        self, base: Encoder, finetuned: Mapping[str, Floats] | None = None
    ) -> FrameSource:
        if self.kind in acoustic.KINDS:
            return acoustic.AcousticEncoder(self.kind)
        if self.kind == "untrained":
            return base.with_weights(Untrained(base.checkpoint))
        if self.kind == "finetuned":
            return base.with_weights(Finetuned(base.checkpoint, finetuned or {}, self.layers[-1]))
        return base


class Blend(Settings):
    """A unit's logits are the labeller's plus so much of the contour's, over the temperature."""

    temperature: PositiveFloat
    contour_weight: Annotated[float, Field(ge=0, le=100)] = 0


class VerdictRule(Blend):
    """How the judge and the contour blend, and what the expected class's probability then means."""

    passes_from: dict[str, Probability]  # by class, as some are said less distinctly
    fails_below: dict[str, Probability]


class TaskModel(Blend):
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    offsets: Offsets  # the frames that its networks see, from the one that they label
    reading: Percents = READING_PERCENTS  # of a unit's length; its logits there are averaged
    neighbours: PositiveInt | None = None  # that vote, if its labeller is stored exemplars
    alone: Blend | None = None  # for a unit with no voice on either side
    in_context: bool = False  # its contour network reads convolutions of the pitch track
    in_sequence: bool = False  # units that touch are labelled together
    verdict: VerdictRule | None = None
    # The fields of the Task that it learned.
    tier: str
    named: bool = False
    points: bool = False
    pinyin: bool = False
    form: ToneForm | None = None
    centre: ToneCentre = "syllable"

    @model_validator(mode="after")
    def _judges_every_class(self) -> Self:
        if (rule := self.verdict) and not {*rule.passes_from} == {*rule.fails_below} == {
            *self.classes
        }:
            raise ValueError("a verdict needs both thresholds for each class")
        return self

    @property
    def uses_contours(self) -> bool:
        return bool(self.contour_weight or self.alone or self.verdict)


class Description(Settings):
    encoder: EncoderChoice
    smoothing: Annotated[int, Field(ge=0, le=10)]
    tasks: Annotated[dict[str, TaskModel], Field(min_length=1)]
    talkers: tuple[str, ...]  # that it was trained on
    normalises_talkers: bool = False
    in_context: bool = False  # frames and pitch go through convolutions before any task reads them


@dataclass(frozen=True)
class Tagger:
    description: Description
    weights: Mapping[str, Floats] = field(repr=False)
    path: Path = Path()  # the folder, once saved
    encoder_weights: Mapping[str, Floats] = field(default_factory=dict, repr=False)  # fine-tuned

    @property
    def tasks(self) -> Mapping[str, TaskModel]:
        return self.description.tasks

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        return {name: task.classes for name, task in self.tasks.items()}

    def pitch_ranges(self, utterances: Sequence[Utterance]) -> dict[tuple[str, str], Floats]:
        """Those of the talkers, if any of its networks reads them."""
        wanted = self.description.in_context or any(t.in_context for t in self.tasks.values())
        return contours.talker_ranges(utterances) if wanted else {}

    def layers(self, *network: str) -> list[Floats]:
        """The arrays of a task's network, or of a shared one, in turn."""
        names = takewhile(
            self.weights.__contains__, (".".join((*network, str(n))) for n in count())
        )
        return [self.weights[name] for name in names]

    def joined(self, other: Self) -> Self:
        """With the tasks of another tagger on the same frames."""
        description = self.description.model_copy(update={"tasks": {**self.tasks, **other.tasks}})
        return replace(self, description=description, weights={**self.weights, **other.weights})

    def encoder(self, arithmetic: Arithmetic = FASTEST) -> FrameSource:
        wanted = self.description.encoder
        if wanted.kind in acoustic.KINDS:
            return acoustic.AcousticEncoder(wanted.kind)
        origin = f"{self.path} was trained on {wanted.model} at revision {wanted.revision}"
        arithmetic.checked()
        try:
            encoder = Encoder(
                wanted.model, *arithmetic, revision=wanted.revision, normalise=wanted.normalise
            )
        except EarlingError as error:
            raise EarlingError(f"{origin}, which has changed or is not at hand. {error}") from error
        if encoder.checkpoint.revision != wanted.revision or encoder.width != wanted.width:
            raise EarlingError(
                f"{origin}, and that encoder has changed: it is now {encoder.checkpoint.revision}. "
                "Restore it, or train the tagger again."
            )
        check_layers(encoder, wanted.layers)
        return wanted.made_from(encoder, self.encoder_weights)


def save_tagger(tagger: Tagger, folder: Path) -> None:
    """The description goes last, so that a folder that has one is whole."""
    (folder / DESCRIPTION).unlink(missing_ok=True)
    for file, weights in ((WEIGHTS, tagger.weights), (ENCODER_WEIGHTS, tagger.encoder_weights)):
        stored = {
            name: np.ascontiguousarray(own, np.float32 if name in TALKER_MOMENTS else np.float16)
            for name, own in weights.items()
        }
        if stored:
            with atomic(folder / file) as scratch:
                scratch.write_bytes(safetensors.numpy.save(stored))
    record = {"format": FORMAT_VERSION, **tagger.description.model_dump(mode="json")}
    write_text(folder / DESCRIPTION, json.dumps(record, indent=2, ensure_ascii=False) + "\n")


def load_tagger(model: StrPath = "mandarin") -> Tagger:
    """From a folder that `train` or a study wrote. The name `mandarin` is the built-in tagger."""
    finish_saving(folder := Path(model))
    if not (folder / DESCRIPTION).is_file():
        folder = MANDARIN if str(model) == "mandarin" else _main_tagger(folder)
    description = _read_description(folder / DESCRIPTION)
    finetuned = description.encoder.kind == "finetuned"
    encoder_weights = _read_weights(folder / ENCODER_WEIGHTS) if finetuned else {}
    tagger = Tagger(description, _read_weights(folder / WEIGHTS), folder, encoder_weights)
    for name, shape in _shapes(tagger):
        if name not in tagger.weights or tagger.weights[name].shape != shape:
            raise EarlingError(f"{folder}: the weight {name} does not match {DESCRIPTION}")
    return tagger


def _main_tagger(run: Path) -> Path:
    """Of a study's Run: its main learner with all labels, if that is a single tagger."""
    table = load_run(run).tables.get("taggers") if (run / "taggers.csv").is_file() else None
    if table is None:
        raise EarlingError(
            f"{run} is not a tagger: it has no {DESCRIPTION}. Name a folder that `earling train` "
            "wrote, one under a study's `taggers`, or `mandarin` for the built-in one."
        )
    main = table.folder[(table.learner == table.learner[0]) & (table.condition == "all")]
    if len(main) != 1:
        listed = ", ".join(str(run / folder) for folder in table.folder)
        raise EarlingError(f"{run} is a study. Name one of its taggers: {listed}")
    notice(f"Using the study's tagger {run / main.item()}")
    return run / str(main.item())


def _read_weights(path: Path) -> dict[str, Floats]:
    try:
        stored = safetensors.numpy.load_file(path)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise EarlingError(f"{path} is missing or damaged ({error})") from error
    weights = {name: weight.astype(np.float32) for name, weight in stored.items()}
    for name, weight in weights.items():
        if not np.isfinite(weight).all():
            raise EarlingError(f"{path} is damaged: {name} is not finite")
    return weights


def _read_description(path: Path) -> Description:
    try:
        record = json.loads(path.read_bytes())
        found = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise EarlingError(f"{path} is damaged; restore it or train again") from error
    if found not in range(1, FORMAT_VERSION + 1):
        raise EarlingError(
            f"{path} has tagger format version {found!r}, and this Earling reads up to version "
            f"{FORMAT_VERSION}. Upgrade Earling, or train the tagger again."
        )
    return check_settings(record, Description, str(path))


def _shapes(tagger: Tagger) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Those that its weights must have, given the widths of its hidden layers."""
    description = tagger.description
    features = description.encoder.width * len(description.encoder.layers)
    reduced = np.size(tagger.weights.get("projection", ())) // features
    yield from (("mean", (features,)), ("projection", (features, reduced)))
    if description.normalises_talkers:
        yield from zip(TALKER_MOMENTS, ((reduced,), (reduced, reduced)), strict=True)
    if description.in_context:
        yield from _context_shapes(tagger, reduced, CONTEXT)
    for name, task in description.tasks.items():
        frames, classes = reduced * len(task.offsets), len(task.classes)
        networks = {LABELLER: (frames, classes), SEGMENTER: (frames, STATES)}
        networks |= {JUDGE: (frames, classes)} if task.verdict else {}
        cues = contours.WIDTH
        if task.in_context:
            width = np.size(tagger.weights.get(f"{name}.{CONTEXT}.0", ())) // contours.FRAME_WIDTH
            cues = width * len(CONTOUR_PERCENTS) + 1
            yield from _context_shapes(tagger, width, name, CONTEXT)
        if task.in_sequence:
            yield f"{name}.{FOLLOWS}", (classes, classes)
        networks |= {CONTOUR: (cues, classes)} if task.uses_contours else {}
        for network, (inputs, outputs) in networks.items():
            biases = [bias.size for bias in tagger.layers(name, network)[1::2]]
            exemplars = network == LABELLER and task.neighbours  # one row and one label for each
            sizes = (inputs, *biases[:-1], biases[-1] if exemplars and biases else outputs)
            shapes = (own for a, b in pairwise(sizes) for own in ((b, a), (b,)))
            yield from ((f"{name}.{network}.{n}", shape) for n, shape in enumerate(shapes))


def _context_shapes(
    tagger: Tagger, width: int, *network: str
) -> Iterator[tuple[str, tuple[int, ...]]]:
    arrays = tagger.layers(*network)
    hidden = [taps.size // max(3 * width, 1) for taps in arrays[1::3]]
    for n, shape in enumerate(convolution.shapes(contours.FRAME_WIDTH, width, hidden)):
        yield ".".join((*network, str(n))), shape
