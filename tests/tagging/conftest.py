import pytest
from huggingface_hub import try_to_load_from_cache

import earling
from earling.learners.tagger import load_tagger
from tests.tagging.models import record, save_whisper


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def built_in_encoder():
    encoder = load_tagger().description.encoder
    if not try_to_load_from_cache(encoder.model, "model.safetensors", revision=encoder.revision):
        pytest.skip(f"needs {encoder.model} in the Hugging Face cache")


@pytest.fixture(scope="session")
def training(whisper, tmp_path_factory):
    """The Run of a tagger that learned from two talkers, and was tested on a third."""
    corpus = tmp_path_factory.mktemp("melodies")
    for seed, name in enumerate(
        ["train/ana/a", "train/ana/b", "train/bo/c", "train/bo/d", "test/cy/e"]
    ):
        record(corpus / f"{name}.wav", 30, seed)
    return earling.train(corpus, tmp_path_factory.mktemp("tagger"), tiers=["melody"], model=whisper)
