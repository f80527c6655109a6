"""The built-in tagger's convolutions, and its labelling of units in sequence."""

import shutil
from itertools import product

import numpy as np
import pytest
import safetensors.numpy
import torch

from earling import EarlingError
from earling.acoustics.contours import Contour
from earling.encoders.whisper import WhisperGrid
from earling.learners import convolution
from earling.learners.inference import Posteriors
from earling.learners.phonotactics import in_sequence
from earling.learners.tagger import MANDARIN, WEIGHTS, load_tagger


@pytest.mark.parametrize("count", [1, 40])
def test_convolutions_agree_with_torchs(count):
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.3, shape) for shape in convolution.shapes(2, 4, [5] * 6)]
    cues, frames = random.normal(size=(count, 2)), random.normal(size=(count, 4))
    x = torch.from_numpy(np.pad(cues @ weights[0] + frames, ((32, 32), (0, 0)))).T
    for block, step in enumerate((1, 2, 4, 8, 16, 1)):
        taps, bias, back = map(torch.from_numpy, weights[1 + 3 * block : 4 + 3 * block])
        hidden = torch.conv1d(x, taps.permute(2, 1, 0), bias, dilation=step).relu()
        x = x[:, step:-step] + back.T @ hidden
    np.testing.assert_allclose(convolution.in_context(weights, cues, frames), x.T, atol=1e-9)


@pytest.mark.parametrize("touching", [(True, True, True), (True, False, True), (False,) * 3])
def test_posteriors_in_sequence_are_sums_over_every_sequence(touching):
    random = np.random.default_rng(1)
    chances, follows = random.dirichlet(np.ones(3), 4), random.random((3, 3))
    totals = np.zeros((4, 3))
    for labels in product(range(3), repeat=4):
        joins = follows[labels[:-1], labels[1:]][list(touching)]
        totals[range(4), labels] += chances[range(4), labels].prod() * joins.prod()
    found = in_sequence(chances, np.array(touching), follows)
    np.testing.assert_allclose(found, totals / totals.sum(1, keepdims=True))


@pytest.mark.parametrize("units", [0, 1, 3])
def test_the_built_in_tagger_answers_for_any_number_of_units_with_no_voice(units):
    tagger, start = load_tagger(), 50_000 * np.arange(units)
    frames = np.zeros((10, tagger.weights["projection"].shape[1]), np.float32)
    silent = Contour.of(np.zeros(3200, np.float32))
    posteriors = Posteriors(tagger, None, WhisperGrid(320, 0), frames, silent)
    found = [posteriors.by_unit(task, start, start + 50_000) for task in tagger.tasks]
    for own in found:
        np.testing.assert_allclose(own.sum(axis=1), np.ones(units), atol=1e-5)
    evidence = posteriors.evidence("tone", tagger.tasks["tone"].verdict, start, start + 50_000)
    assert len(evidence) == units and np.isnan(evidence).all()


@pytest.mark.parametrize(
    "name", ["context.0", "context.3", "tone.context.2", "tone.judge.0", "phone.follows"]
)
def test_a_missing_array_is_named(tmp_path, name):
    shutil.copytree(MANDARIN, tmp_path / "copy")
    weights = safetensors.numpy.load_file(file := tmp_path / "copy" / WEIGHTS)
    safetensors.numpy.save_file({key: own for key, own in weights.items() if key != name}, file)
    with pytest.raises(EarlingError, match=f"the weight {name} does not match"):
        load_tagger(file.parent)
