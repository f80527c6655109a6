import shutil

import numpy as np
import pytest
import soundfile

import earling
from earling.corpora import read_corpus
from earling.encoders.compact import pack, unpack
from earling.encoders.encoder import Encoder
from earling.encoders.features import corpus_features
from tests.models import cosine, noise, reference_states, save_model


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "audio").mkdir()
    for name, samples in zip("ab", noise(8000, 12_000), strict=True):
        soundfile.write(tmp_path / "audio" / f"{name}.wav", samples, 16_000, "FLOAT")
    return tmp_path / "audio"


@pytest.fixture
def encoded(monkeypatch):
    """The names of the utterances that reach the encoder."""
    names, encode = [], Encoder.encode

    def spy(self, waveforms, layers):
        for name, states in encode(self, waveforms, layers):
            names.append(name)
            yield name, states

    monkeypatch.setattr(Encoder, "encode", spy)
    return names


def test_the_cache_key_covers_all_that_changes_features(
    folder, tiny_model, tmp_path, encoded, monkeypatch
):
    def computed(model=tiny_model, layer=1, precision="int8", corpus=folder):
        encoded.clear()
        corpus_features(read_corpus(corpus), Encoder(model, precision), [layer], tmp_path / "cache")
        return list(encoded)

    assert computed() == ["a", "b"]
    assert computed() == []
    assert computed(corpus=shutil.copytree(folder, tmp_path / "moved")) == []
    assert computed(layer=2) == ["a", "b"]
    assert computed(precision="int16") == ["a", "b"]
    assert computed(model=save_model(tmp_path / "other", seed=1)) == ["a", "b"]
    assert computed(model=save_model(tmp_path / "raw", normalise=False)) == ["a", "b"]
    soundfile.write(folder / "a.wav", -noise(8000)[0], 16_000, "FLOAT")
    assert computed() == ["a"]
    monkeypatch.setattr("earling.core.audio.decoding_key", lambda: "another decoder")
    assert computed() == ["a", "b"]
    for entry in (tmp_path / "cache").rglob("*.npy"):
        entry.write_bytes(entry.read_bytes()[:-10])
    assert computed() == ["a", "b"]


def test_encode_writes_hidden_states_and_names_what_it_skips(folder, tiny_model, tmp_path):
    soundfile.write(folder / "click.wav", np.ones(399), 16_000)
    soundfile.write(folder / "nan.wav", np.full(999, np.nan), 16_000, "FLOAT")
    done = earling.encode(folder, out=tmp_path / "out", layer=2, model=tiny_model)
    assert {s.utterance: s.reason.split(":")[0] for s in done.skipped} == {
        "click": "too short",
        "nan": "unreadable",
    }
    assert sorted(path.name for path in (tmp_path / "out").glob("*.npy")) == ["a.npy", "b.npy"]
    found = np.load(tmp_path / "out" / "a.npy")
    assert (found.shape, found.dtype) == ((24, 256), np.float32)
    assert cosine(found, reference_states(tiny_model, noise(8000))[0][2]) > 0.99


def test_encode_replaces_other_features_only_when_asked(folder, tiny_model, tmp_path):
    settings = {"out": tmp_path / "out", "model": tiny_model}
    earling.encode(folder, layer=1, **settings)
    earling.encode(folder, layer=1, **settings)
    first = np.load(tmp_path / "out" / "a.npy")
    with pytest.raises(earling.EarlingError, match="--overwrite"):
        earling.encode(folder, layer=2, **settings)
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "a.npy"), first)
    earling.encode(folder, layer=2, overwrite=True, **settings)
    assert not np.array_equal(np.load(tmp_path / "out" / "a.npy"), first)
    with pytest.raises(earling.EarlingError, match="layers 0 to 2"):
        earling.encode(folder, layer=3, **settings)


@pytest.mark.parametrize(("together", "error"), [(1, 0.01), (2, 0.13), (3, 0.26)])
@pytest.mark.parametrize("shape", [(300, 768), (40, 41), (1, 5)])
def test_compact_features_come_back_near_their_values(together, error, shape):
    random = np.random.default_rng(0)
    scales = np.r_[0, 300, np.ones(shape[1] - 2)]  # a dead channel, and a huge one
    frames = (scales * (random.standard_normal(shape) + 2)).astype(np.float16)
    packed = pack(frames, together)
    assert packed.shape == (shape[0] + 4 * together, -(-shape[1] // together))
    wrong = (unpack(packed, together, shape[1]) - frames) / np.maximum(scales, 1)
    assert np.sqrt(np.square(wrong).mean()) < error
    assert np.abs(wrong[:, 0]).max() < 1e-5
