"""The pitch, formant and VOT trackers, against Praat and against synthetic speech."""

import numpy as np
import parselmouth
import pytest
import soxr

from earling.acoustics import voice, vot
from earling.acoustics.formants import formants_at
from earling.acoustics.pitch import track_pitch
from tests.acoustics import synthetic
from tests.acoustics.synthetic import BURST, RATE, pulses


@pytest.mark.parametrize("settings", [(0.02, 70, 600), (0.005, 60, 800), (0.01, 120, 400)])
def test_pitch_is_praats(settings):
    step, floor, ceiling = settings
    words = [synthetic.word(f0, vot=60, glide=-7, noise=-18) for f0 in (95, 240)]
    samples, margin = np.concatenate([*words, np.zeros(777)]), 2 / floor
    sound = parselmouth.Sound(np.pad(samples, round(margin * RATE)), RATE, start_time=-margin)
    praat = sound.to_pitch_ac(step, floor, pitch_ceiling=ceiling)
    track = track_pitch(samples, *settings)
    np.testing.assert_allclose(track.times, praat.xs(), atol=1e-9)
    np.testing.assert_allclose(
        np.nan_to_num(track.hertz), praat.selected_array["frequency"], rtol=0.002
    )


@pytest.mark.parametrize("samples", [np.zeros(1), np.zeros(4000), np.ones(30)])
def test_next_to_nothing_has_no_pitch(samples):
    assert np.isnan(track_pitch(samples, 0.01).hertz).all()


@pytest.mark.parametrize("ceiling", [5000, 5500, 7000])
def test_formants_are_praats(ceiling):
    samples = synthetic.word(120, np.array([600, 1200, 2500]) * ceiling / 5000)
    praat = parselmouth.Sound(samples, RATE).to_formant_burg(0.01, 5, ceiling)
    times = praat.xs()[(praat.xs() > 0.3) & (praat.xs() < 0.45)]
    theirs = [[praat.get_value_at_time(n, time) for n in (1, 2, 3)] for time in times]
    np.testing.assert_allclose(
        formants_at(samples, times, [ceiling], 8000)[0][0], theirs, rtol=0.02
    )


def test_telephone_speech_has_formants_and_silence_has_none():
    narrow = soxr.resample(soxr.resample(synthetic.word(110), RATE, 8000), 8000, RATE)
    found = formants_at(np.r_[narrow, np.zeros(RATE)], np.array([0.4, 1.3]), [5000], 4000)[0][0]
    np.testing.assert_allclose(found[0], (500, 1500, 2500), rtol=0.08)
    assert np.isnan(found[1]).all()


def syllable(samples, usual):
    speech = voice.Voice.of(samples.astype(np.float32), 70, 500)
    own = speech.frames(0.03, len(samples) / RATE - 0.03)
    return speech.hertz[own], *speech.syllable(own, usual)


def test_an_octave_error_is_mended():
    periods = np.full(130, 1 / 200)
    heights = np.ones(130)
    heights[80::2] = 0.72  # slightly unequal pulses, in which the tracker finds 100 Hz
    tracked, hertz, state = syllable(pulses(periods, heights), 200)
    assert np.nanmin(tracked) < 110
    np.testing.assert_allclose(hertz, 200, rtol=0.02)
    assert voice.MENDED in state


def test_creak_is_marked_and_given_no_pitch_but_noise_is_not_creak():
    rng = np.random.default_rng(0)
    modal = np.full(40, 1 / 200)
    _, hertz, state = syllable(pulses(np.r_[modal, rng.uniform(0.012, 0.026, 12), modal]), 200)
    assert (state[22:34] == voice.CREAK).mean() > 0.7
    assert np.isnan(hertz[state == voice.CREAK]).all()
    np.testing.assert_allclose(hertz[np.isfinite(hertz)], 200, rtol=0.05)
    _, hertz, state = syllable(np.r_[pulses(modal), 0.1 * rng.standard_normal(3000)], 200)
    assert voice.CREAK not in state


@pytest.mark.parametrize("seed", range(3000, 3009))
def test_vot_after_a_vowel_whatever_the_labels_error(seed):
    samples, truth = synthetic.random_stop(seed)
    f0 = np.nanmedian(track_pitch(samples, 0.01).hertz)
    closure = BURST + min(truth, 0) / 1000 - 0.07
    samples[: round(closure * RATE)] += synthetic.word(f0)[4200:][: round(closure * RATE)]
    onset = BURST + max(truth, 0) / 1000
    for error in (-0.02, 0.02):
        stop = vot.Stop(closure + error, onset + error, onset + 0.25, f0, closure + error)
        assert vot.find_release(samples, stop).vot_ms == pytest.approx(truth, abs=8)


def test_a_closure_voiced_throughout_is_a_lead_only_in_a_voiced_stop():
    word = synthetic.word(150, vot=-200, voice_bar=-5)
    word[:2720] += synthetic.word(150)[4200:][:2720]  # a vowel until 80 ms before the burst
    stop = vot.Stop(0.19, BURST, 0.5, 150, 0.19)
    assert vot.find_release(word, stop).vot_ms == pytest.approx(-80, abs=10)
    assert not vot.find_release(word, stop._replace(may_lead=False)).vot_ms < 0


def test_a_vowel_has_no_burst():
    assert vot.find_release(synthetic.word(), vot.Stop(0.33, 0.39, 0.48, 200, 0.33)) is None
