"""The one way from an encoder's features to the frames that heads see, and back to a Tagger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from earling.core.corpus import Utterance
from earling.core.frames import Floats, Frames, OnDemand
from earling.core.storage import StrPath, cache_folder
from earling.encoders.features import Features, corpus_features
from earling.learners.compute import working_type
from earling.learners.frame_table import FrameTable, Projection
from earling.learners.tagger import TALKER_MOMENTS, Description, EncoderChoice, Tagger, TaskModel
from earling.learners.talker_normalisation import moments, normalise_talkers
from earling.synth.nonspeech import nonspeech

NONSPEECH_CLIPS = (16, 320)  # at least and at most; between them, one for each 40 s of speech


@dataclass(frozen=True)
class InputSettings:
    dimensions: int | None  # principal components; otherwise the features are only standardised
    smoothing: int  # frames on each side
    margin: int  # frames that a head may look past an utterance's ends
    normalise_talkers: bool = False


@dataclass(frozen=True)
class Inputs:
    """A table of frames, and all that a Tagger needs to make the same frames from new speech."""

    table: FrameTable
    nonspeech: Sequence[Utterance]  # clips in the table, for segmenters to learn from
    encoder: EncoderChoice
    settings: InputSettings
    weights: Mapping[str, Floats]
    talkers: tuple[str, ...]  # of the training speech

    def tagger(
        self,
        tasks: Mapping[str, TaskModel],
        networks: Mapping[tuple[str, str], Sequence[Floats]],
    ) -> Tagger:
        """`networks` holds the arrays of each task's labeller, segmenter and so on."""
        description = Description(
            encoder=self.encoder,
            smoothing=self.settings.smoothing,
            tasks=dict(tasks),
            talkers=self.talkers,
            normalises_talkers=self.settings.normalise_talkers,
        )
        weights = {
            f"{task}.{network}.{number}": array
            for (task, network), arrays in networks.items()
            for number, array in enumerate(arrays)
        }
        return Tagger(description, {**self.weights, **weights})


def build_inputs(
    features: Features,
    choice: EncoderChoice,
    training: Sequence[Utterance],
    settings: InputSettings,
    cache: StrPath | None,
    nonspeech_for: float = 0,
    device: str = "cpu",
) -> Inputs:
    """Fitted on `training` alone. With clips of non-speech for so many seconds of speech."""
    speech, clips = features.corpus.utterances, tuple[Utterance, ...]()
    sources = [features.layers[layer] for layer in choice.layers]
    names = [utterance.id for utterance in training]
    projection = Projection.fit(sources, names, settings.dimensions, settings.smoothing)
    if nonspeech_for:
        count = int(np.clip(nonspeech_for / 40, *NONSPEECH_CLIPS))
        clips = nonspeech(cache_folder(cache, "nonspeech"), count)
        others = replace(features.corpus, utterances=clips, tiers={})
        more = corpus_features(
            others, features.encoder, choice.layers, cache, features.compact
        ).layers
        sources = [_joined(features.layers[layer], more[layer]) for layer in choice.layers]
    scratch = cache_folder(cache, "scratch")
    table = FrameTable.build(sources, speech + clips, projection, settings.margin, scratch)
    tensors = {"mean": projection.mean, "projection": projection.matrix}
    if settings.normalise_talkers:
        normalise_talkers(table, speech, *(usual := moments(table, training)))
        tensors |= zip(TALKER_MOMENTS, usual, strict=True)
    weights = {name: tensor.float().numpy() for name, tensor in tensors.items()}
    return Inputs(
        table.on(device),
        clips,
        choice,
        settings,
        weights,
        tuple(sorted({u.speaker for u in training})),
    )


def normalised_frames(
    tagger: Tagger, features: Features, cache: StrPath | None
) -> Mapping[str, Floats]:
    """The frames of a tagger that normalises talkers, made just as in its training."""
    mean, matrix, *usual = (
        torch.from_numpy(tagger.weights[name]) for name in ("mean", "projection", *TALKER_MOMENTS)
    )
    projection = Projection(mean, matrix.to(working_type()), tagger.description.smoothing)
    sources = [features.layers[layer] for layer in tagger.description.encoder.layers]
    speech = features.corpus.utterances
    table = FrameTable.build(sources, speech, projection, 0, cache_folder(cache, "scratch"))
    normalise_talkers(table, speech, *usual)
    return OnDemand(table.spans, lambda name: table.block(name).float().numpy())


def _joined(first: Frames, second: Frames) -> Frames:
    home = {name: frames.arrays for frames in (first, second) for name in frames.arrays}
    return Frames(first.grid, OnDemand(home, lambda name: home[name][name]))
