"""The built-in tagger, and a stored one of format 1."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from huggingface_hub import try_to_load_from_cache

import earling
from earling.acoustics.contours import Contour
from earling.encoders.whisper import WhisperGrid
from earling.formats.textgrid import read_textgrid
from earling.learners.inference import Posteriors, _projected
from earling.learners.tagger import load_tagger
from earling.mandarin.units import TONES, UNITS


def test_a_stored_tagger_of_format_1_still_answers():
    """Its weights were set so that a positive first feature is `high`, with logits of 2 and 0."""
    tagger = load_tagger(Path(__file__).with_name("format-1"))
    silent = Contour.of(np.zeros(6400, np.float32))
    frames = _projected(tagger, [np.tile([3.0, 0.0], (20, 1))])
    posteriors = Posteriors(tagger, None, WhisperGrid(320, 0), frames, silent)
    probabilities = posteriors.by_unit("tone", np.array([0]), np.array([200_000]))
    assert tagger.tasks["tone"].classes == ("high", "low")
    np.testing.assert_allclose(probabilities, [[0.731, 0.269]], atol=1e-3)  # at a temperature of 2


def test_the_built_in_tagger_is_small_and_knows_every_class():
    tagger = load_tagger()
    assert sum(file.stat().st_size for file in tagger.path.iterdir()) <= 5_000_000
    assert (tagger.tasks["tone"].classes, tagger.tasks["phone"].classes) == (TONES, UNITS)


def test_a_wrong_tone_in_the_transcript_shows_and_noise_gets_none(shared_data, tmp_path):
    encoder = load_tagger().description.encoder
    if not try_to_load_from_cache(encoder.model, "model.safetensors", revision=encoder.revision):
        pytest.skip(f"needs {encoder.model} in the Hugging Face cache")
    source, folder = (
        next(shared_data.glob("aishell-mini/**/BAC009S0002W0123.flac")),
        tmp_path / "in",
    )
    folder.mkdir()
    said = "ye3 cheng2 wei2 di4 fang1 zheng4 fu3 de5 yan3 zhong1 ding1"
    texts = {"told": said.replace("cheng2", "cheng4"), "bare": "", "misfit": "ni3 hao3"}
    for name, text in texts.items():
        shutil.copy(source, folder / f"{name}.flac")
        (folder / f"{name}.txt").write_text(text)
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 48_000), 16_000)
    run = earling.annotate(folder, tmp_path / "out")
    differing = run.tables["syllables"].query("verdict == 'differs'")
    assert differing[["syllable", "expected", "heard"]].values.tolist() == [["cheng4", "4", "2"]]
    heard = run.tables["predictions"].query("task == 'tone'").groupby("utterance").label.sum()
    assert heard.to_dict() == dict.fromkeys(texts, "".join(s[-1] for s in said.split()))
    assert run.tables["unaligned"].utterance.tolist() == ["misfit"]
    names = [tier.name for tier in read_textgrid(run.path / "told.TextGrid")]
    assert names == [
        *("words", "syllables", "tones_expected", "phones_expected", "tones", "phones"),
        *("tones_unchecked", "phones_unchecked"),
    ]


def test_syllables_that_were_not_said_keep_their_place_with_no_times(shared_data, tmp_path):
    encoder = load_tagger().description.encoder
    if not try_to_load_from_cache(encoder.model, "model.safetensors", revision=encoder.revision):
        pytest.skip(f"needs {encoder.model} in the Hugging Face cache")
    (tmp_path / "in").mkdir()
    source = next(shared_data.glob("aishell-mini/**/BAC009S0002W0123.flac"))
    shutil.copy(source, tmp_path / "in" / "a.flac")
    (tmp_path / "in" / "a.txt").write_text("也成为地方政府昨天的眼中钉", "utf-8")
    run = earling.annotate(tmp_path / "in", tmp_path / "out")
    table = run.tables["syllables"]
    unsaid = table[table.verdict == "not said"]
    assert unsaid.syllable.to_dict() == {7: "zuo2", 8: "tian1"}
    assert unsaid.start.isna().all()
    assert len(run.tables["predictions"].query("task == 'tone'")) == 11
    assert "2 not said" in (run.path / "report.html").read_text("utf-8")


def test_a_recording_that_comes_later_is_judged_among_its_talkers_others(shared_data, tmp_path):
    encoder = load_tagger().description.encoder
    if not try_to_load_from_cache(encoder.model, "model.safetensors", revision=encoder.revision):
        pytest.skip(f"needs {encoder.model} in the Hugging Face cache")
    (folder := tmp_path / "ann").mkdir()
    *earlier, last = sorted(shared_data.glob("aishell-mini/**/BAC009S0002W012[2-4].flac"))
    for source in (*earlier, last):
        shutil.copy(source, folder)
        added = earling.annotate(folder, tmp_path / "added")
    both = (added, earling.annotate(folder, tmp_path / "at-once"))
    chances = (run.tables["predictions"].set_index("utterance").probability for run in both)
    np.testing.assert_allclose(*(own[last.stem] for own in chances), atol=1e-3)
