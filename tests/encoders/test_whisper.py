import json

import numpy as np
import pytest
import torch
import transformers

from earling.core.errors import EarlingError
from earling.core.time import to_ticks
from earling.encoders.encoder import Encoder
from earling.encoders.torch_backend import TorchBackend
from tests.models import cosine, noise
from tests.tagging.models import save_whisper

LAYERS = (0, 1, 2)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"))


def reference_states(model, waveform):
    """transformers' own forward pass, on an encoder cut down to this many positions."""
    extractor = transformers.WhisperFeatureExtractor()
    mels = extractor(waveform, sampling_rate=16000, padding="longest", return_tensors="pt")
    mels, encoder = mels.input_features, transformers.WhisperModel.from_pretrained(model).encoder
    count = (mels.shape[-1] + 1) // 2
    positions = encoder.embed_positions.weight[:count]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
    vars(encoder.config)["max_source_positions"] = mels.shape[-1] / 2  # which may be no integer
    with torch.no_grad():
        return torch.cat(encoder.eval()(mels, output_hidden_states=True).hidden_states).numpy()


def encoded(encoder, waveforms, layers=LAYERS):
    return [states for _, states in encoder.encode((("", w) for w in waveforms), layers)]


@pytest.mark.parametrize("precision", ["float32", "int16", "int8", "int7", "torch"])
def test_every_layer_matches_transformers(whisper, precision):
    encoder = Encoder(whisper, "float32" if precision == "torch" else precision)
    if precision == "torch":
        encoder.backend = TorchBackend("cpu")
    waveforms = noise(400, 7_999, 8_000, 8_160)
    for waveform, states in zip(waveforms, encoded(encoder, waveforms), strict=True):
        expected = reference_states(whisper, waveform)
        for layer in LAYERS:
            assert states[layer].shape == expected[layer].shape
            assert len(states[layer]) == encoder.grid.count(len(waveform))
            assert cosine(states[layer], expected[layer]) > 0.999
            if precision not in ("int7", "int8"):
                np.testing.assert_allclose(states[layer], expected[layer], atol=0.01, rtol=0.005)


def test_a_result_does_not_depend_on_its_neighbours_or_on_earlier_depths(whisper):
    encoder, waveforms = Encoder(whisper), noise(5_000, 9_000)
    alone = encoded(encoder, waveforms[:1], [1])[0][1]
    np.testing.assert_array_equal(encoded(encoder, [100 * waveforms[1], waveforms[0]])[1][1], alone)


def test_a_frame_is_centred_where_the_grid_says(whisper):
    encoder, quiet = Encoder(whisper), np.zeros(16_000, np.float32)
    click = quiet.copy()
    click[8_000] = 1
    quiet[1_000] = click[1_000] = 1  # so that both have the same floor
    before, after = (states[0].astype(float) for states in encoded(encoder, [quiet, click], [0]))
    assert np.abs(after - before).sum(1).argmax() == encoder.grid.nearest(np.array(to_ticks(0.5)))
    assert encoder.grid.centres(26)[25] == to_ticks(0.5)


@pytest.mark.parametrize("samples", [30 * 16_000, 30 * 16_000 + 1, 33 * 16_000 + 170])
def test_past_thirty_seconds_no_frame_is_lost(whisper, samples):
    (states,) = encoded(Encoder(whisper), noise(samples), [0])
    assert len(states[0]) == (samples // 160 + 1) // 2


def test_only_whisper_is_multilingual(whisper, tiny_model):
    assert Encoder(whisper).multilingual
    assert not Encoder(tiny_model).multilingual


def test_a_variant_that_would_give_other_numbers_is_refused(tmp_path):
    config = save_whisper(tmp_path) / "config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "activation_function": "relu"}))
    with pytest.raises(EarlingError, match="activation_function"):
        Encoder(tmp_path)
