"""Verdicts on tones, and the talker's range that they are judged against."""

import numpy as np
import pytest
import soundfile

from earling.acoustics import contours
from earling.corpora import read_corpus
from earling.learners.tagger import TaskModel, VerdictRule
from earling.tagging.annotation import Predictions
from earling.tagging.verdicts import judge

RULE = VerdictRule(
    temperature=1, passes_from={"1": 1, "2": 0.4, "3": 1}, fails_below={"1": 1, "2": 0.1, "3": 1}
)


def hum(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(int(seconds * 16_000)) / 16_000).astype("f") / 2


@pytest.mark.parametrize(
    ("rule", "evidence", "citation", "tone", "verdict"),
    [
        (None, [0.3, 0.36, 0.34], "2", "2", "as expected"),
        (None, [0.5, 0.45, 0.05], "2", "1", "unsure"),
        (None, [0.85, 0.15, 0], "2", "1", "differs"),
        (RULE, [0.3, 0.36, 0.34], "2", "2", "unsure"),
        (RULE, [0.5, 0.45, 0.05], "3", "2", "sandhi"),
        (RULE, [0.85, 0.15, 0], "2", "1", "unsure"),
        (RULE, [0.95, 0.05, 0], "3", "1", "differs"),
        (RULE, [0, 0.05, 0.95], "3", "3", "no sandhi"),
    ],
)
def test_a_verdict_rests_on_its_own_evidence(rule, evidence, citation, tone, verdict):
    model = TaskModel(temperature=1, classes=tuple("123"), offsets=(0,), tier="t", verdict=rule)
    second, label = np.array([1]), np.array([[0, 1.0, 0]])
    (found,) = judge(
        model, Predictions(second, second, label, second, np.array([evidence])), [citation]
    )
    assert (found.tone, found.verdict, found.expected_probability) == (tone, verdict, evidence[1])


def test_no_voice_and_another_syllable_get_no_verdict_on_their_tone():
    model = TaskModel(temperature=1, classes=tuple("123"), offsets=(0,), tier="t", verdict=RULE)
    second, evidence = np.ones(3, int), np.array([[0, 1, 0], [np.nan] * 3, [0, 1, 0]])
    judged = judge(model, Predictions(second, second, evidence, second, evidence), "222", {2})
    assert [(own.tone, own.verdict, own.note) for own in judged] == [
        ("2", "as expected", ""),
        ("", "unsure", "no voice to judge"),
        ("", "unsure", "it sounds like another syllable"),
    ]


def test_a_range_pools_a_talkers_files_but_not_another_voice_or_a_broken_file(tmp_path):
    files = {"ann/a": (200, 0.5), "ann/b": (250, 0.5), "ann/c": (300, 0.5), "mute/a": (0, 1)}
    for name, sound in (files | {"class/bo": (100, 11), "class/cy": (220, 13)}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", hum(*sound), 16_000)
    soundfile.write(broken := tmp_path / "ann/d.wav", hum(90, 5), 16_000)
    utterances = read_corpus(tmp_path).utterances
    broken.write_text("no sound")
    ranges = contours.talker_ranges(utterances)
    hertz = {
        f"{u.speaker}/{u.audio.stem}": np.exp2(ranges[u.speaker, u.recording][:3] / 12)
        for u in utterances
        if u.speaker != "mute"
    }
    assert len(ranges) == len(hertz)
    np.testing.assert_allclose([hertz["ann/a"], hertz["ann/c"]], [[200, 250, 300]] * 2, rtol=0.02)
    np.testing.assert_allclose([hertz["class/bo"][1], hertz["class/cy"][1]], [100, 220], rtol=0.02)


@pytest.mark.parametrize("hertz", [0, 200])
@pytest.mark.parametrize("seconds", [0.03, 0.15])
def test_pitch_cues_are_finite_with_no_voice_or_a_single_frame(hertz, seconds):
    times = 20_000 * np.arange(round(seconds * 50))
    cues = contours.Contour.of(hum(hertz, seconds)).by_frame(times)
    assert cues.shape == (len(times), contours.FRAME_WIDTH)
    assert np.isfinite(cues).all()


def test_one_pitch_is_high_for_a_low_talker_and_low_for_a_high_one():
    contour, times = contours.Contour.of(hum(200, 0.3)), 20_000 * np.arange(15)
    ranges = (np.r_[12 * np.log2(own), 500] for own in ([100, 140, 200], [200, 280, 400]))
    high, low = (contour._replace(talker=own).by_frame(times)[7, 0] for own in ranges)
    assert high > 0.9 and low < -0.9
