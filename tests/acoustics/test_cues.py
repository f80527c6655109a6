"""Measurements against synthetic words of known cues, and against Hillenbrand's own."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

from earling.acoustics import cues
from earling.acoustics.recording import Clip, measure_clip
from earling.acoustics.vowel import Vowel, band
from tests.acoustics import synthetic


def beside(samples, side, hiss=None):
    """A plain synthetic word with 100 ms of noise around `hiss` Hz beside it, or else of murmur."""
    time = np.arange(1600) / synthetic.RATE
    sound = 0.1 * np.sin(2 * np.pi * 200 * time)
    if hiss:
        noise = np.random.default_rng(0).standard_normal(len(time))
        sound = band(noise, 1, 400) * np.sin(2 * np.pi * hiss * time) / 4
    start = 2400 if side == "onset" else 8000
    return samples + np.pad(sound, (start, len(samples) - start - len(sound)))


def save(path, samples, rate=synthetic.RATE):
    soundfile.write(path, samples, rate)
    return Clip(path)


def measure(folder, words, stop=False):
    clips = [save(folder / f"{n}.wav", samples) for n, samples in enumerate(words)]
    return cues.cue_table(list(map(measure_clip, clips)), ["one"] * len(clips), [stop] * len(clips))


@pytest.mark.parametrize(
    ("f0", "size"), [(100, 1), (200, 1.17), (270, 1.4)], ids=["man", "woman", "child"]
)
def test_pitch_and_formants_of_any_size_of_talker(tmp_path, f0, size):
    truth = size * np.array([(530, 1800, 2500), (730, 1150, 2450)])
    found = measure(tmp_path, [synthetic.word(f0, formants) for formants in truth])
    np.testing.assert_allclose(found["f0"], f0, rtol=0.01)
    np.testing.assert_allclose(found[["f1", "f2", "f3"]], truth, rtol=0.1)
    np.testing.assert_allclose(found["duration_ms"], 250, atol=25)
    assert found["ceiling"][0] == pytest.approx(5000 * size, rel=0.15)
    assert found["vot_ms"].isna().all()


def test_slope_level_and_voice_quality(tmp_path):
    clear = synthetic.word(glide=-4)
    found = measure(tmp_path, [clear, clear / 10, synthetic.word(glide=3, noise=-10)])
    np.testing.assert_allclose(found["f0_slope"], [-16, -16, 12], atol=1)
    assert found["intensity_db"][0] - found["intensity_db"][1] == pytest.approx(20, abs=0.2)
    assert found["hnr_db"][2] == pytest.approx(10, abs=2)
    assert found["hnr_db"][0] > 18


def test_voice_onset_time_with_or_without_silence_before_the_word(tmp_path):
    words, truth = zip(*map(synthetic.random_stop, range(2000, 2009)), strict=True)
    starts = [round((synthetic.BURST + min(vot, 0) / 1000) * synthetic.RATE) for vot in truth]
    cut = [samples[start:] for samples, start in zip(words, starts, strict=True)]
    for version in (words, cut):
        errors = (measure(tmp_path, version, stop=True)["vot_ms"] - list(truth)).abs()
        assert (errors <= 5).sum() >= 8, errors


def test_fricatives_nasals_and_tones_each_have_a_cue(tmp_path):
    plain = synthetic.word()
    found = measure(
        tmp_path,
        [
            plain,
            beside(plain, "onset", hiss=3500),
            beside(plain, "onset", hiss=6000),
            beside(plain, "onset"),
            beside(plain, "final", hiss=6000),
            beside(plain, "final"),
        ],
    )
    lengths = found[["onset_noise_ms", "onset_murmur_ms", "final_noise_ms", "final_murmur_ms"]]
    np.testing.assert_allclose(lengths, 100 * np.eye(5)[[4, 0, 0, 1, 2, 3], :4], atol=25)
    np.testing.assert_allclose(found["onset_noise_hz"][1:3], [3500, 6000], rtol=0.1)
    np.testing.assert_allclose(found["word_start"], [0.22, 0.12, 0.12, 0.12, 0.22, 0.22], atol=0.02)
    np.testing.assert_allclose(found["f2_offset"], 1500, rtol=0.1)
    times = np.linspace(0, 0.3, 61)
    dipping = 200 * 2 ** (-4 * np.sin(np.pi * times / 0.3) / 12)
    dipping[40:] /= 2  # creak
    assert Vowel(0, 0.3, times, dipping).dip() == pytest.approx(2, abs=0.3)


def test_a_loud_release_is_not_taken_for_the_vowel(tmp_path):
    release = 1.5 * synthetic.word(seconds=0.05)[3000:]
    found = measure(tmp_path, [np.r_[synthetic.word()[:8400], release] / 2])
    assert found["vowel_start"][0] == pytest.approx(synthetic.BURST, abs=0.02)


def test_the_format_and_the_surroundings_hardly_matter(tmp_path):
    samples = synthetic.word(120, vot=60)
    stereo = np.outer(soxr.resample(samples, synthetic.RATE, 44_100), [1, 1])
    later = save(tmp_path / "long.wav", np.r_[synthetic.word(220), samples]).path
    start = len(synthetic.word(220)) * 10**6 // synthetic.RATE
    clips = [
        save(tmp_path / "a.wav", samples),
        save(tmp_path / "b.flac", stereo, 44_100),
        Clip(later, start),
    ]
    found = cues.cue_table(list(map(measure_clip, clips)), list("abc"), [True] * 3)
    values = found[["f0", "f1", "f2", "duration_ms", "vot_ms"]]
    np.testing.assert_allclose(values, values.iloc[[0, 0, 0]], rtol=0.04)
    assert found["vowel_start"][2] == pytest.approx(
        found["vowel_start"][0] + start / 1e6, abs=0.006
    )


def test_faults_are_told_apart(tmp_path):
    word, noise = synthetic.word(), 0.1 * np.random.default_rng(0).standard_normal(8000)

    def check(samples, rate=synthetic.RATE):
        found = measure_clip(save(tmp_path / "word.wav", samples, rate))
        return (found.fault + "".join(found.flags)).split(":")[0].split(";")[0]

    assert check(word / np.abs(word).max()) == ""
    assert check(np.clip(3 * word, -1, 1) / 2) == "clipped"
    assert check(np.zeros(8000)) == check(np.full(8000, 0.2)) == "silent"
    assert check(np.tile(word, 2)) == "more than one word"
    assert check(noise) == "no voiced vowel"
    assert check(word[::2], 8000) == "sampled at 8000 Hz"


def test_the_cache_follows_the_content(tmp_path, monkeypatch):
    clip, calls = save(tmp_path / "word.wav", synthetic.word(120)), []
    monkeypatch.setattr(cues, "measure_clip", lambda clip: calls.append(clip) or measure_clip(clip))
    first, again = (cues.measure_clips([clip, clip], tmp_path / "cache") for _ in range(2))
    assert (len(calls), len(again), again[1].cues["f0"]) == (1, 2, first[0].cues["f0"])
    save(clip.path, synthetic.word(240))
    assert cues.measure_clips([clip], tmp_path / "cache")[0].cues["f0"] == pytest.approx(240, abs=2)


def test_real_vowels_agree_with_their_published_measurements(shared_data, tmp_path):
    folder = shared_data / "hillenbrand"
    truth = pd.read_csv(folder / "stimuli.csv").merge(pd.read_csv(folder / "measured.csv"))
    truth = truth[truth["talker"].isin(["m02", "w02"])].reset_index()
    measured = cues.measure_clips([Clip(folder / file) for file in truth["file"]], tmp_path)
    found = cues.cue_table(measured, truth["talker"], [False] * len(truth))
    errors = (found[["f0", "f1", "f2"]] / truth[["f0", "f1", "f2"]] - 1).abs().median()
    assert (errors < [0.02, 0.05, 0.05]).all()
