import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile

import earling
from earling.core.segments import Interval, Tier
from earling.formats.textgrid import write_textgrid
from tests.acoustics.synthetic import word
from tests.perception.materials import syllable, write


def semitones(file, times):
    pitch = parselmouth.Sound(str(file)).to_pitch()
    return 12 * np.log2([pitch.get_value_at_time(time) for time in times])


def test_pitch_goes_in_equal_steps_from_one_recording_to_the_other(tmp_path):
    a = write(tmp_path / "a.wav", syllable(200, 200, rate=22_050), 22_050)
    b = write(tmp_path / "b.wav", syllable(140, 260, seconds=0.45))
    earling.continuum(a, b, tmp_path / "out", steps=4)
    table, shares = pd.read_csv(tmp_path / "out/stimuli.csv"), np.array([0.2, 0.5, 0.8])
    found = [semitones(tmp_path / "out" / file, 0.1 + 0.3 * shares) for file in table.file]
    planned = 12 * np.log2(np.geomspace([200] * 3, 140 * (260 / 140) ** shares, 4))
    np.testing.assert_allclose(found, planned, atol=0.3)
    assert soundfile.info(tmp_path / "out" / table.file[0]).samplerate == 22_050


def test_two_tones_span_the_range_that_is_given(tmp_path):
    a = write(tmp_path / "a.wav", syllable(170, 150))
    run = earling.continuum(a, out=tmp_path / "out", tones=(1, 4), pitch_range=(100, 200), steps=3)
    middles = [semitones(run.path / file, [0.25])[0] for file in run.results.file]
    np.testing.assert_allclose(middles, 12 * np.log2(200) - np.array([0, 3, 6]), atol=0.3)
    assert set(run.tables["stimuli"].last_label) == {"4"}


def test_duration_changes_the_vowel_and_leaves_its_surroundings(tmp_path):
    a, b = (write(tmp_path / f"{s}.wav", syllable(110, 100, seconds=s)) for s in (0.2, 0.35))
    run = earling.continuum(a, b, tmp_path / "out", cue="duration", steps=4)
    steps = [soundfile.read(run.path / file)[0] for file in run.results.file]
    np.testing.assert_allclose([len(own) / 16 for own in steps], [400, 450, 500, 550], atol=5)
    np.testing.assert_allclose(np.diff([len(own) / 16 for own in steps], 2), 0, atol=6)
    for edge in (slice(1800), slice(-1800, None)):
        np.testing.assert_allclose(steps[2][edge], steps[0][edge], atol=1e-4)


def stop(lag):
    noise = np.random.default_rng(lag).normal(0, 0.012, 16 * lag)
    noise[:48] *= 6
    closure = syllable(100, 100)[:1500]
    return np.r_[closure, noise, syllable(130, 120, silence=(0, 0.1))]


@pytest.mark.parametrize("marked", [False, True])
def test_voicing_begins_later_by_equal_steps(tmp_path, marked):
    a, b = (write(tmp_path / f"{lag}.wav", stop(lag)) for lag in (12, 72))
    for lag in (12, 72) if marked else ():
        tier = Tier("vot", [Interval(93_750, 93_750 + 1000 * lag, "vot")])
        write_textgrid(tmp_path / f"{lag}.TextGrid", [tier], 400_000)
    run = earling.continuum(a, b, tmp_path / "out", cue="vot", steps=5)
    lengths = [soundfile.info(run.path / file).frames for file in run.results.file]
    lags = 12 + (np.array(lengths) - len(stop(12))) / 16
    np.testing.assert_allclose(lags, [12, 27, 42, 57, 72], atol=0.1 if marked else 3)
    assert run.results.error.isna().all() == marked


def test_a_continuum_may_run_from_prevoicing_to_aspiration(tmp_path):
    a, b = (write(tmp_path / f"{vot}.wav", word(vot=vot)) for vot in (-80, 70))
    plan = earling.continuum(a, b, tmp_path / "out", cue="vot", steps=6).tables["plan"]
    np.testing.assert_allclose(plan.planned, np.linspace(-80, 70, 6), atol=6)
    assert plan.measured.notna().sum() >= 5


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (np.zeros(8000), {}, r"b\.wav is silent"),
        (np.random.default_rng(0).normal(0, 0.1, 8000), {}, r"b\.wav: it has no voiced vowel"),
        (np.zeros(160_000), {}, "Give one word"),
        (syllable(200, 200), {}, "differ by only"),
        (syllable(200, 200, seconds=1.5), {"cue": "duration"}, "closer in duration"),
        (syllable(200, 100), {"tones": (1, 2)}, "two recordings, or else"),
        (None, {"tones": (1, 7)}, "'7' is no tone"),
    ],
)
def test_what_cannot_be_made_is_refused_and_leaves_nothing(tmp_path, second, options, message):
    a = write(tmp_path / "a.wav", syllable(200, 200))
    b = None if second is None else write(tmp_path / "b.wav", second)
    with pytest.raises(earling.EarlingError, match=message):
        earling.continuum(a, b, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_real_syllables_meet_their_plan(shared_data, tmp_path):
    a, b = (shared_data / f"syllables/ma{tone}.opus" for tone in (2, 3))
    plan = earling.continuum(a, b, tmp_path / "out", steps=3).tables["plan"]
    assert np.abs(12 * np.log2(plan.measured / plan.planned)).max() <= 0.3


def test_a_nasal_is_no_stop(shared_data, tmp_path):
    a, b = (shared_data / f"syllables/{name}.opus" for name in ("ma1", "pai1"))
    with pytest.raises(earling.EarlingError, match=r"ma1\.opus: no clear burst"):
        earling.continuum(a, b, tmp_path / "out", cue="vot")
