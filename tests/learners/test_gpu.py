"""What runs only where there is a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from earling.encoders.arithmetic import Arithmetic, choose_route, gpu
from earling.encoders.checkpoint import Checkpoint
from earling.encoders.encoder import Encoder
from earling.learners import frame_table, head
from earling.learners.exemplar import Exemplars
from earling.learners.finetuning.frozen_layers import FrozenFrames
from earling.learners.finetuning.learner import Finetuning
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.finetuning.snapshots import Snapshots
from earling.learners.robust import robust
from earling.learners.self_training import self_trained
from tests.encoders.test_encoder import WAVEFORMS, states
from tests.learners.test_learners import FRAMES, RECIPE, accuracy, build, seeded, shown
from tests.models import LARGE, ODD, WAVLM, cosine, reference_states, save_model

pytestmark = pytest.mark.skipif(not gpu(), reason="needs a GPU")
on_cuda = pytest.mark.skipif(gpu() != "cuda", reason="needs CUDA")


@pytest.mark.parametrize(("precision", "floor"), [(None, 0.999), ("float32", 0.9999)])
@pytest.mark.parametrize("architecture", [{}, LARGE, ODD, WAVLM])
def test_the_gpu_matches_transformers(tmp_path, architecture, precision, floor):
    encoder = Encoder(model := save_model(tmp_path, **architecture), precision, gpu())
    assert encoder.route.device == gpu()
    expected = np.concatenate(reference_states(model, WAVEFORMS), axis=1)
    assert cosine(np.concatenate(states(encoder, WAVEFORMS), axis=1), expected) > floor


@on_cuda
@pytest.mark.parametrize("memory", [0, 10**9])
@pytest.mark.parametrize("learner", [head.frozen, robust, self_trained, Exemplars])
def test_heads_learn_there_and_repeat(monkeypatch, tmp_path, learner, memory):
    monkeypatch.setattr(frame_table, "MEMORY_BYTES", memory)
    monkeypatch.chdir(tmp_path)
    table = build().on("cuda")
    assert table.values.is_cuda
    first, second = (learner(table, shown(), RECIPE, seeded()) for _ in range(2))
    assert accuracy(first) > 0.95
    np.testing.assert_array_equal(first.arrays()[0], second.arrays()[0])


@on_cuda
@pytest.mark.parametrize("architecture", [{}, LARGE, WAVLM])
def test_a_resumed_network_ends_with_the_same_weights(tmp_path, architecture):
    checkpoint = Checkpoint(save_model(tmp_path / "model", **architecture))
    width = checkpoint.config["conv_dim"][-1]
    arrays = {name: np.resize(own, (600, width)) for name, own in FRAMES.arrays.items()}
    below = FrozenFrames({1: replace(FRAMES, arrays=arrays)}, dict.fromkeys(arrays, 12.0))
    noisy = {"layerdrop": 0.2, "activation_dropout": 0.1, "reach_ms": 20_000}
    plan = FinetuningSettings(layers=(0, 2), updates=30, speeds=[1], batch_seconds=60, **noisy)

    def trained(stop=None):
        learner = Finetuning(checkpoint, below, {"": shown()}, plan, 0, choose_route(Arithmetic()))
        snapshots, done = Snapshots(tmp_path / "snapshot"), []

        def advance(_):
            done.append(0)
            if len(done) == 12 and stop:
                snapshots._due = 0
            if len(done) == stop:
                raise KeyboardInterrupt

        learner.run(snapshots=snapshots, advance=advance)
        return learner.network.fingerprint(), len(done)

    whole, _ = trained()
    with pytest.raises(KeyboardInterrupt):
        trained(stop=20)
    assert trained() == (whole, 19)
    assert not torch.are_deterministic_algorithms_enabled()
