"""Made-up syllables, and taggers whose weights are set by hand."""

import numpy as np
import soundfile

from earling.acoustics import contours
from earling.encoders.encoder import Encoder
from earling.learners.tagger import Description, EncoderChoice, Tagger, TaskModel, save_tagger


def syllable(first, last, seconds=0.3, rate=16_000, silence=(0.1, 0.1)):
    """A vowel whose pitch glides from `first` to `last` hertz."""
    hertz = np.geomspace(first, last, round(seconds * rate))
    phase = 2 * np.pi * np.cumsum(hertz) / rate
    voice = sum(np.cos(n * phase) / (1 + ((n * hertz - 700) / 400) ** 2) for n in range(1, 20))
    ramp = np.minimum(np.arange(len(voice)), np.arange(len(voice))[::-1]) / (0.01 * rate)
    padded = np.pad(0.08 * voice * ramp.clip(max=1), [round(side * rate) for side in silence])
    return (padded + np.random.default_rng(0).normal(0, 1e-4, len(padded))).astype(np.float32)


def write(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def _save(folder, encoder, labeller, classes=("fall", "rise"), **description):
    width = encoder.width
    task = TaskModel(temperature=1, classes=classes, offsets=(0,), reading=(50,), tier="t")
    weights = {"mean": np.zeros(width), "projection": np.eye(width)}
    weights |= {"tone.finder.0": np.zeros((4, width)), "tone.finder.1": np.zeros(4)}
    weights |= {f"tone.labeller.{number}": array for number, array in enumerate(labeller)}
    if description.get("normalises_talkers"):
        weights |= {"talker_mean": np.ones(width), "talker_covariance": np.eye(width)}
    own = Description(encoder=encoder, smoothing=0, tasks={"tone": task}, talkers=(), **description)
    save_tagger(Tagger(own, weights), folder)
    return folder


def slope_tagger(folder, bias=0.0, classes=("fall", "rise")):
    """It answers `rise` by how much higher the pitch is after a frame than before it."""
    width = len(contours.PITCH_COLUMNS)
    weight = np.zeros((len(classes), width))
    weight[1, [3, 8]] = -5, 5
    encoder = EncoderChoice(model="pitch", revision="", layers=(0,), width=width, kind="pitch")
    return _save(folder, encoder, [weight, bias * np.eye(len(classes))[1]], classes)


def random_tagger(folder, model, layer, seed):
    encoder, random = EncoderChoice.of(Encoder(model), [layer]), np.random.default_rng(seed)
    shapes = (16, encoder.width), (16,), (2, 16), (2,)
    labeller = [random.normal(0, 0.2, shape) for shape in shapes]
    return _save(folder, encoder, labeller, normalises_talkers=True)
