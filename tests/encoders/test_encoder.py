import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from earling import EarlingError
from earling.core import audio
from earling.core.storage import digest, file_digest
from earling.encoders.encoder import DEFAULT_MODEL, Encoder
from earling.encoders.torch_backend import TorchBackend
from tests.models import LARGE, ODD, WAVLM, cosine, noise, reference_states, save_model

ARCHITECTURES = {
    "base": {},
    "large": LARGE,
    "odd sizes": ODD,
    "odd large, unnormalised": {**ODD, **LARGE, "normalise": False},
    "with a head": {**ODD, "kind": "Wav2Vec2ForCTC"},
    "hubert": {**ODD, "kind": "HubertModel"},
}
WAVEFORMS = noise(400, 23_456, 719, 5_000)


def states(encoder, waveforms, layers=(0, 1, 2)):
    encoded = encoder.encode(((str(n), x) for n, x in enumerate(waveforms)), layers)
    return [np.stack([found[layer] for layer in layers]) for _, found in encoded]


def on_torch(model, device):
    encoder = Encoder(model)
    encoder.backend = TorchBackend(device)
    return encoder


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_path_matches_transformers(architecture, tmp_path):
    model = save_model(tmp_path, **ARCHITECTURES[architecture])
    expected = np.concatenate(reference_states(model, WAVEFORMS), axis=1)
    for encoder in (Encoder(model, "float32"), on_torch(model, "cpu")):
        found = np.concatenate(states(encoder, WAVEFORMS), axis=1)
        np.testing.assert_allclose(found, expected, atol=3e-3, rtol=2e-3)
    for precision, floor in (("int16", 0.9999), ("int8", 0.998), ("int7", 0.997)):
        found = np.concatenate(states(Encoder(model, precision), WAVEFORMS), axis=1)
        assert cosine(found, expected) > floor


@pytest.mark.parametrize("padded", [(), ("cpu",)])
@pytest.mark.parametrize("architecture", [ODD, WAVLM, {**WAVLM, **LARGE}])
def test_torch_attention_matches_transformers_padded_or_not(
    architecture, padded, tmp_path, monkeypatch
):
    monkeypatch.setattr("earling.encoders.torch_attention.PADDED_ON", padded)
    model = save_model(tmp_path, **architecture)
    expected = np.concatenate(reference_states(model, WAVEFORMS), axis=1)
    encoder = on_torch(model, "cpu") if architecture is ODD else Encoder(model)
    found = np.concatenate(states(encoder, WAVEFORMS), axis=1)
    np.testing.assert_allclose(found, expected, atol=3e-3, rtol=2e-3)


@pytest.mark.parametrize("precision", ["int7", "int8", "int16"])
def test_the_pretrained_model_keeps_its_cosine_on_real_speech(shared_data, precision):
    files = sorted((shared_data / "aishell-mini").glob("*/wav/dev/*/*.flac"))[::70]
    waveforms = [audio.read(file) for file in files]
    found = np.concatenate(states(Encoder(precision=precision), waveforms, range(13)), axis=1)
    expected = np.concatenate(reference_states(DEFAULT_MODEL, waveforms), axis=1)
    assert min(map(cosine, found, expected)) > 0.98


@pytest.mark.parametrize("precision", ["int7", "int8", "int16"])
def test_a_result_does_not_depend_on_its_batch(tiny_model, precision):
    encoder = Encoder(tiny_model, precision)
    for waveform, together in zip(WAVEFORMS, states(encoder, WAVEFORMS), strict=True):
        np.testing.assert_array_equal(states(encoder, [waveform])[0], together)


def test_windows_keep_every_frame_in_its_place(tmp_path):
    # Without normalisation over time, layer 0 sees only 60 ms around each frame.
    model = save_model(tmp_path, **ODD, **LARGE, normalise=False)
    waveform = noise(16_000 * 41 + 123)
    found = states(Encoder(model, "float32"), waveform, [0])[0]
    assert found.shape[1] == (len(waveform[0]) - 400) // 320 + 1
    np.testing.assert_allclose(
        found[0], reference_states(model, waveform)[0][0], atol=5e-3, rtol=2e-3
    )


def rewritten(model, folder, change):
    shutil.copytree(model, folder)
    save_file(change(load_file(model / "model.safetensors")), folder / "model.safetensors")
    return folder


def test_layers_above_the_last_one_needed_are_not_read(tiny_model, tmp_path):
    lower = rewritten(
        tiny_model,
        tmp_path / "m",
        lambda w: {k: v for k, v in w.items() if "encoder.layers.1" not in k},
    )
    assert states(Encoder(lower), WAVEFORMS[:1], [1])[0].shape == (1, 1, 256)
    with pytest.raises(EarlingError, match=r"no weight encoder\.layers\.1"):
        states(Encoder(lower), WAVEFORMS[:1], [2])


def test_bin_and_bfloat16_checkpoints_load(tiny_model, tmp_path):
    halved = rewritten(
        tiny_model, tmp_path / "h", lambda w: {k: v.bfloat16() for k, v in w.items()}
    )
    pickled = shutil.copytree(tiny_model, tmp_path / "p")
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    expected = states(Encoder(tiny_model), WAVEFORMS)[1]
    np.testing.assert_array_equal(states(Encoder(pickled), WAVEFORMS)[1], expected)
    assert cosine(states(Encoder(halved), WAVEFORMS)[1], expected) > 0.995


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "model_type"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"hidden_size": 512}, "shape"),
    ],
)
def test_a_checkpoint_that_would_give_wrong_numbers_is_refused(
    tiny_model, tmp_path, change, message
):
    config = shutil.copytree(tiny_model, tmp_path / "m") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(EarlingError, match=message):
        states(Encoder(config.parent), WAVEFORMS)


def test_a_damaged_or_absent_checkpoint_is_named(tiny_model, tmp_path):
    weights = shutil.copytree(tiny_model, tmp_path / "m") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:9999])
    with pytest.raises(EarlingError, match="damaged"):
        states(Encoder(weights.parent), WAVEFORMS)
    with pytest.raises(EarlingError, match="is not a folder"):
        Encoder(tmp_path / "no" / "such" / "folder")


def save_shards(model, folder, index="model.safetensors.index.json", suffix="safetensors"):
    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(model / "model.safetensors")
    shards = {name: f"part-{n % 2}.{suffix}" for n, name in enumerate(sorted(weights))}
    for shard in set(shards.values()):
        own = {name: weight for name, weight in weights.items() if shards[name] == shard}
        (torch.save if suffix == "bin" else save_file)(own, folder / shard)
    (folder / index).write_text(json.dumps({"weight_map": shards}))
    return folder


@pytest.mark.parametrize("kind", ["model.safetensors", "pytorch_model.bin"])
def test_sharded_checkpoints_load(tiny_model, tmp_path, kind):
    suffix = kind.partition(".")[2]
    sharded = save_shards(tiny_model, tmp_path / "m", f"{kind}.index.json", suffix)
    expected = states(Encoder(tiny_model), WAVEFORMS[:1])
    np.testing.assert_array_equal(states(Encoder(sharded), WAVEFORMS[:1]), expected)
    (sharded / f"part-1.{suffix}").unlink()
    with pytest.raises(EarlingError, match="lacks part of its weights: part-1"):
        Encoder(sharded)
    (sharded / f"{kind}.index.json").write_text('{"weight_map": {"x": "../other.bin"}}')
    with pytest.raises(EarlingError, match="its own folder"):
        Encoder(sharded)


def test_a_folder_keeps_the_revision_that_stored_taggers_record(tiny_model):
    names = ("config.json", "preprocessor_config.json")
    settings = [json.loads((tiny_model / name).read_text()) for name in names]
    recorded = digest(*settings, file_digest(tiny_model / "model.safetensors"))
    assert Encoder(tiny_model, revision=recorded).checkpoint.revision == recorded


def test_normalisation_is_read_from_a_processor_or_else_announced(tiny_model, tmp_path, capsys):
    model = shutil.copytree(tiny_model, tmp_path / "m")
    (model / "preprocessor_config.json").unlink()
    bare = Encoder(model)
    assert "does not say whether it takes normalised audio" in capsys.readouterr().err
    (model / "processor_config.json").write_text('{"feature_extractor": {"do_normalize": false}}')
    assert Encoder(model).checkpoint.preprocessor == {"do_normalize": False}
    assert Encoder(model).key != bare.key
    assert Encoder(model, revision=bare.checkpoint.revision).key == bare.key


def test_the_key_covers_the_settings_of_a_revision(tiny_model):
    encoder = Encoder(tiny_model)
    key = encoder.key
    encoder.checkpoint.preprocessor = {"do_normalize": False}
    assert encoder.key != key
