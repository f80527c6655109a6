"""Fine-tuning, beside transformers' own gradients and beside itself under other sharings."""

from itertools import islice

import numpy as np
import pytest
import torch
import transformers

from earling.core.frames import Frames, Grid
from earling.core.labels import Labels, Points
from earling.encoders.arithmetic import PLAIN as TORCH
from earling.encoders.arithmetic import Arithmetic, choose_route, gpu
from earling.encoders.checkpoint import Checkpoint, Finetuned
from earling.encoders.encoder import Encoder
from earling.learners.finetuning.batches import batches
from earling.learners.finetuning.frozen_layers import FrozenFrames, FrozenLayers
from earling.learners.finetuning.learner import Finetuning
from earling.learners.finetuning.masking import Masking
from earling.learners.finetuning.network import Network
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.loop import DivergedError
from tests.learners.test_learners import FRAMES, accuracy, shown
from tests.models import LARGE, ODD, WAVLM, cosine, noise, save_model

WAVEFORMS = noise(9_000, 5_000)
PLAIN = {"speeds": [1], "context_ms": [0], "shift_ms": 0, "precision": "float32"}
BELOW = FrozenFrames({1: FRAMES}, dict.fromkeys(FRAMES.arrays, 1.21))


@pytest.fixture(scope="module")
def odd_model(tmp_path_factory):
    return Checkpoint(save_model(tmp_path_factory.mktemp("odd"), **ODD))


def learner(checkpoint, **settings):
    usual = {"layers": (2, 2), "updates": 60, "learning_rate": 5e-3, "batch_seconds": 5}
    return Finetuning(
        checkpoint,
        BELOW,
        {"tone": shown()},
        FinetuningSettings(**PLAIN | usual | settings),
        0,
        TORCH,
    )


def gradients(model, first, precision):
    """Ours and transformers', for each weight that we train. Weights are paired by their values."""
    reference = transformers.AutoModel.from_pretrained(model).eval()
    inputs, total = [], 0
    directions = [
        torch.from_numpy(
            np.random.default_rng(0).standard_normal((30, reference.config.hidden_size), np.float32)
        )
    ] * 2
    for waveform, direction in zip(WAVEFORMS, directions, strict=True):
        samples = torch.from_numpy(waveform)[None]
        found = reference(samples, output_hidden_states=True)
        below = found.hidden_states[first - 1] if first else reference.feature_extractor(samples).mT
        inputs.append(below[0].detach().numpy())
        total += (found.last_hidden_state[0] * direction[: below.shape[1]]).sum()
    total.backward()
    network = Network(
        Checkpoint(model),
        FinetuningSettings(layers=(first, 2), precision=precision),
        {},
        choose_route(Arithmetic(precision, precision and "cpu")),
    )
    direction = torch.cat([own[: len(x)] for own, x in zip(directions, inputs, strict=True)])
    (network.states(inputs) * network.tensor(direction.numpy())).sum().backward()
    theirs = [p for p in reference.parameters() if p.grad is not None]
    pairs = []
    for ours in (p for p in network.parameters if p.grad is not None):
        values, slopes = ours.detach().cpu(), ours.grad.cpu()
        whole = any(torch.equal(values, p) for p in theirs)  # or queries, keys and values in one
        for part, slope in zip(
            *(x.chunk(1 if whole else 3) for x in (values, slopes)), strict=True
        ):
            (twin,) = (p for p in theirs if torch.equal(part, p))
            pairs.append((slope, twin.grad))
    return pairs, sum(
        not name.startswith("feature_ex") and p.grad is not None
        for name, p in reference.named_parameters()
    )


@pytest.mark.parametrize("padded", [(), ("cpu",)])
@pytest.mark.parametrize("architecture", [{}, LARGE, {"kind": "HubertModel"}, WAVLM])
def test_the_whole_encoder_has_transformers_gradients(tmp_path, monkeypatch, architecture, padded):
    monkeypatch.setattr("earling.encoders.torch_attention.PADDED_ON", padded)
    monkeypatch.setattr("earling.learners.finetuning.network.PADDED_ON", padded)
    pairs, count = gradients(save_model(tmp_path, **ODD | architecture), 0, "float32")
    assert len(pairs) == count
    for ours, theirs in pairs:
        torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("first", "precision", "floor"),
    [
        (2, "float32", 0.999_999),
        (0, "int16", 0.9999),
        (0, "int8", 0.995),
        (0, "bfloat16", 0.995),
        (0, "int7", 0.99),
        pytest.param(0, None, 0.995, marks=pytest.mark.skipif(not gpu(), reason="needs a GPU")),
    ],
)
def test_gradients_hold_at_each_depth_and_precision(tiny_model, first, precision, floor):
    pairs, count = gradients(tiny_model, first, precision)
    assert len(pairs) == (16 if first else count)
    for ours, theirs in pairs:
        if theirs.norm() > 1e-3:  # a key's bias has none
            assert cosine(ours.flatten(), theirs.flatten()) > floor
            assert ours.norm() / theirs.norm() == pytest.approx(1, abs=0.03)


def test_what_lies_below_layer_0_is_the_convolutions_output(tmp_path):
    model = save_model(tmp_path, normalise=False, **ODD)
    encoder = Encoder(model, "float32")
    ((_, found),) = FrozenLayers(encoder, 0, 1).encode([("", WAVEFORMS[0])], [0])
    convolutions = transformers.AutoModel.from_pretrained(model).feature_extractor
    expected = convolutions(torch.from_numpy(WAVEFORMS[0])[None])[0].T.detach()
    np.testing.assert_allclose(found[0], expected, atol=2e-3, rtol=2e-3)
    keys = [FrozenLayers(encoder, first, speed).key for first in (0, 1) for speed in (1, 1.1)]
    assert (len(set(keys)), keys[2]) == (4, encoder.key)


def test_labels_follow_their_frames_into_other_speeds():
    grid, times = Grid(320, 400), np.arange(1, 70) * 1_000_000
    by_speed = {
        speed: Frames(grid, {"long": speed * grid.centres(int(3500 / speed))[:, None]})
        for speed in (1, 1.25)
    }
    below, points = FrozenFrames(by_speed, {"long": 70.0}), Points.of({"long": times})
    (example,) = below.examples(points, reach=500_000)
    for speed in by_speed:
        sped = example._replace(speed=speed)
        frames, (rows,) = below.heard(sped, points)
        found = frames[rows, 0]
        assert len(frames) == pytest.approx(69 * 50 / speed, abs=2)
        np.testing.assert_allclose(found, times, atol=speed * 10_000)


@pytest.mark.parametrize("first", [0, 2])
@pytest.mark.parametrize("architecture", [{}, LARGE, WAVLM])
def test_a_trained_network_is_an_encoder_again(tmp_path, architecture, first):
    encoder = Encoder(save_model(tmp_path, **ODD | architecture), "float32")
    settings = FinetuningSettings(layers=(first, 2), precision="float32")
    network, frozen = (
        Network(encoder.checkpoint, settings, {}, TORCH),
        FrozenLayers(encoder, first, 1),
    )
    for parameter in network.parameters:
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=torch.manual_seed(0))
    ((_, below),) = frozen.encode([("", WAVEFORMS[0])], [frozen.layer])
    tuned = encoder.with_weights(Finetuned(encoder.checkpoint, network.encoder_weights(), 2))
    ((_, found),) = tuned.encode([("", WAVEFORMS[0])], [2])
    np.testing.assert_allclose(found[2], network.states([below[frozen.layer]]).detach(), atol=0.03)
    assert tuned.key != encoder.key


def test_the_loss_is_summed_over_labels_and_divided_by_utterances(odd_model):
    tuning = learner(odd_model)
    (batch,) = islice(
        batches(BELOW.examples(shown()), FinetuningSettings(**PLAIN, batch_seconds=5), 0),
        1,
    )
    assert len(batch) == 4
    # A head at nought is at chance on each of an utterance's 12 labels.
    assert tuning.loss(batch, 0, len(batch)).item() == pytest.approx(12 * np.log(5))


def test_masks_and_dropout_have_their_rates():
    plan = FinetuningSettings(time_mask=0.1, channel_mask=0.1, activation_dropout=0.25)
    own = Masking(plan, [200] * 50, [np.random.default_rng(n) for n in range(50)], [])
    masked = own.mask(torch.ones(10_000, 640), blank=2.0)
    assert (masked == 2).any(1).float().mean() == pytest.approx(0.095, abs=0.01)
    assert (masked == 0).float().mean() == pytest.approx(0.1, abs=0.01)
    dropped = own.drop(torch.ones(10_000, 8))
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.25, 1), abs=0.01)


@pytest.mark.parametrize(("head_only", "moves"), [(0.1, True), (0.999, False)])
def test_it_learns_and_spares_the_encoder_in_the_head_only_stage(odd_model, head_only, moves):
    tuning = learner(odd_model, head_only=head_only)
    before = tuning.network.parameters[0].clone()
    tuning.run()
    assert torch.equal(tuning.network.parameters[0], before) != moves
    assert accuracy(tuning.classifiers["tone"]) > 0.75


def test_accumulating_or_padding_passes_gives_the_weights_of_one_pass(odd_model, monkeypatch):
    weights = []
    for workers, seconds, padded in ((1, 64, ()), (2, 1, ("cpu",))):
        monkeypatch.setattr("earling.learners.finetuning.network.PADDED_ON", padded)
        noisy = {"layers": (1, 2), "layerdrop": 0.3, "activation_dropout": 0.1, "time_mask": 0.3}
        tuning = learner(odd_model, updates=8, pass_seconds=seconds, **noisy)
        tuning.network.workers = workers
        tuning.run()
        weights.append(tuning.network.parameters[0])
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", [ODD, LARGE])
def test_the_last_layer_gives_wanted_frames_as_it_gives_all(tmp_path, architecture):
    checkpoint = Checkpoint(save_model(tmp_path, **ODD | architecture))
    network = Network(checkpoint, FinetuningSettings(layers=(1, 2)), {}, TORCH)
    frames, wanted = [FRAMES.arrays["u0"], FRAMES.arrays["u1"][:31]], np.array([0, 59, 60, 77])
    torch.testing.assert_close(network.states(frames, None, wanted), network.states(frames)[wanted])


def test_a_recipe_scales_only_what_was_left_open():
    small, large = (FinetuningSettings(batch_seconds=9).scaled(3600 * h) for h in (1.3, 12.5))
    assert (small.epochs, small.speeds, small.batch_seconds) == (14, (0.9, 1, 1.1), 9)
    assert (large.epochs, large.speeds, large.batch_seconds) == (4, (1,), 9)
    sparse = large.model_copy(update={"fewest_labels": 8000})
    assert [sparse.steps([3.0] * 1000, labels) for labels in (1000, 20_000)] == [4000, 2000]


def test_a_collapsed_network_has_diverged(odd_model):
    tuning = learner(odd_model, learning_rate=1e-5)
    tuning.network.parameters[-4].data *= 1e-3  # the last gain, so that every frame is its bias
    with pytest.raises(DivergedError, match="collapsed"):
        tuning.run()


def test_utterances_without_labels_make_no_batches():
    labels = Labels(
        {"u0": slice(0, 0), "u1": slice(0, 1)}, np.array([5]), np.array([0]), ("a", "b")
    )
    assert [example.utterance for example in BELOW.examples(labels)] == ["u1"]
