"""`earling measure`, on words of known pitch, formants and VOT."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid
from typer.testing import CliRunner

import earling
from earling.cli import app
from earling.core import audio
from earling.measurement.inventory import classify, inventory_of
from tests.acoustics import synthetic

A, I = (730, 1150, 2450), (300, 2250, 2950)  # noqa: E741
# The stop, the vowel, VOT, formants, semitones above the talker's base, and the glide from there.
WORDS = [("b", "a1", 12, A, 6, 0), ("p", "i2", 80, I, 1, 5), ("d", "i3", 15, I, 0, -3)]
WORDS += [("t", "a4", 70, A, 7, -8)]
TALKERS = {"an": (100, 1), "bo": (210, 1.15)}


def save(path, samples, **tiers):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path.with_suffix(".wav"), samples, synthetic.RATE)
    grid, end = textgrid.Textgrid(), len(samples) / synthetic.RATE
    for name, entries in tiers.items():
        kind = textgrid.PointTier if len(entries[0]) == 2 else textgrid.IntervalTier
        grid.addTier(kind(name, entries, 0, end))
    grid.save(str(path.with_suffix(".TextGrid")), "long_textgrid", True)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    for talker, (base, size) in TALKERS.items():
        sounds, phones, words, peaks = [], [], [], []
        for stop, vowel, vot, formants, height, glide in WORDS:
            start = sum(map(len, sounds)) / synthetic.RATE + synthetic.BURST
            f0, onset = base * 2 ** (height / 12), start + vot / 1000
            sounds.append(synthetic.word(f0, size * np.array(formants), vot, glide=glide))
            phones += [(start - 0.05, onset, stop), (onset, onset + 0.25, vowel)]
            words.append((start - 0.05, onset + 0.25, f"={stop}{vowel[0]}"))
            peaks.append((onset + 0.125, "H*"))
        tiers = {"words": words, "phones": phones, "target": words, "peaks": peaks}
        save(folder / talker / "a", np.concatenate(sounds), **tiers)
    return folder


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    return earling.measure(corpus, tmp_path_factory.mktemp("out") / "run", alignments=corpus)


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """The tables alone, as drawing takes longer than measuring."""
    monkeypatch.setattr("earling.workflows.measure.publish", lambda run, *_, **__: run.tables)
    return lambda corpus, **options: earling.measure(corpus, tmp_path / "run", **options)


def test_the_tables_hold_what_was_synthesised(run):
    syllables, phones, tracks = (
        pd.read_csv(run.path / f"{name}.csv") for name in ("syllables", "phones", "tracks")
    )
    assert " ".join(syllables.columns[:7]) == "utterance speaker start end label tone surface_tone"
    assert " ".join(phones.columns[5:9]) == "f1 f2 f3 vot_ms"
    assert " ".join(tracks.columns[:7]) == "utterance start point time f0_hz f0_semitones f0_z"
    assert list(syllables.label) == ["ba1", "pi2", "di3", "ta4"] * 2
    assert syllables.flag.isna().all() and syllables.word[0] == "'=ba"
    for talker, (base, size) in TALKERS.items():
        own = phones[phones.speaker == talker]
        np.testing.assert_allclose(own.vot_ms[::2], [word[2] for word in WORDS], atol=6)
        truth = size * np.array([word[3] for word in WORDS])
        np.testing.assert_allclose(own[["f1", "f2", "f3"]][1::2], truth, rtol=0.08, atol=40)
        assert own.f1[::2].isna().all() and own.vot_ms[1::2].isna().all()
        points = tracks.merge(syllables).query("speaker == @talker")
        edges = 2 ** (np.array([(word[4], word[4] + word[5]) for word in WORDS]) / 12)
        shapes = 12 * np.log2(edges[:, :1] + np.diff(edges) * np.linspace(0.05, 0.95, 10)).ravel()
        np.testing.assert_allclose(12 * np.log2(points.f0_hz / base), shapes, atol=0.4)
        np.testing.assert_allclose(points.f0_semitones, shapes - np.median(shapes), atol=0.4)
        assert (points.f0_z.mean(), points.f0_z.std()) == pytest.approx((0, 1), abs=0.02)


def test_the_report_has_the_fields_figures(run):
    chao = run.tables["tones"].groupby("tone").chao.first()
    assert list(chao) == ["55", "35", "21", "52"]
    assert {"tones", "tones-by-talker", "vowels", "vot"} <= {
        file.stem for file in (run.path / "figures").iterdir()
    }
    assert "Tone 4 [52]" in run.report.read_text("utf-8")


def test_any_tier_of_intervals_or_points(corpus, tables):
    found = tables(corpus, tiers=["target", "peaks"], points=3)
    assert list(found["syllables"].label[:2]) == ["=ba", "=pi"] and len(found["tracks"]) == 24
    assert found["syllables"].speech_rate.isna().all() and found["phones"].vot_ms.isna().all()
    np.testing.assert_allclose(found["phones"].f2[:2], [A[1], I[1]], rtol=0.1)
    peaks = tables(corpus, tiers=["peaks"])["syllables"]
    assert peaks.f0_mean[0] == pytest.approx(141, abs=2) and peaks.duration_ms.isna().all()


def test_syllables_and_their_context_follow_from_english_phones(tmp_path, tables):
    labels = ["AH0", "B", "AW1", "T", "", "", "S", "T", "R", "IY1", "T"]
    phones = [(n / 10, (n + 1) / 10, x) for n, x in enumerate(labels) if x]
    words = [(0, 0.4, "about"), (0.6, 1.1, "street")]
    save(tmp_path / "c" / "a", synthetic.pulses(np.full(170, 1 / 150)), phones=phones, words=words)
    found = tables(tmp_path / "c", tiers=["phones", "words"])
    columns = ["label", "word", "tone", "place_in_word", "syllables_in_phrase", "speech_rate"]
    assert found["syllables"][[*columns, "next_phone"]].values.tolist() == [
        ["AH", "about", "", 1, 2, 5, "B"],
        ["BAWT", "about", "", 2, 2, 5, ""],
        ["STRIYT", "street", "", 1, 1, 2, ""],
    ]
    stops = found["phones"].query("kind == 'stop'")
    assert list(stops.flag) == ["no burst", "not before a vowel"] * 2
    assert stops.vot_ms.isna().all()


def test_what_cannot_be_measured_keeps_its_row_and_says_why(corpus, tmp_path, monkeypatch):
    folder = shutil.copytree(corpus, tmp_path / "c")
    samples = soundfile.read(folder / "an" / "a.wav")[0]
    soundfile.write(folder / "an" / "a.wav", 0 * samples, synthetic.RATE)
    for name in ("noise", "lost"):
        noise = 0.05 * np.random.default_rng(len(name)).standard_normal(len(samples))
        soundfile.write(folder / "an" / f"{name}.wav", noise, synthetic.RATE)
        shutil.copy(folder / "an" / "a.TextGrid", folder / "an" / f"{name}.TextGrid")

    def read(utterance, real=audio.read_utterance):
        if "lost" in utterance.id:
            raise audio.AudioError(utterance.audio, "unreadable")
        return real(utterance)

    monkeypatch.setattr(audio, "read_utterance", read)
    shutil.rmtree(folder / "bo")
    command = ["measure", folder, "--alignments", folder, "--out", tmp_path / "run"]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert "pitch: 0 of 12" in result.output
    found = earling.load_run(tmp_path / "run").tables
    for name in ("syllables", "phones"):
        assert set(found[name].flag) == {"silent", "no voicing", "unreadable audio"}
    assert found["phones"][["f0", "f1", "f2", "f3", "vot_ms"]].isna().all(axis=None)
    assert found["tracks"][["f0_hz", "f0_z", "f1"]].isna().all(axis=None)
    assert (len(found["tracks"]), len(found["skipped"])) == (120, 1)


def test_a_long_recording_gives_what_its_parts_give(corpus, tmp_path, tables, run):
    samples = soundfile.read(corpus / "bo" / "a.wav")[0]
    phones = textgrid.openTextgrid(str(corpus / "bo" / "a.TextGrid"), False).getTier("phones")
    starts = np.arange(6) * len(samples) / synthetic.RATE
    entries = [(at + a, at + b, x) for at in starts for a, b, x in phones.entries]
    save(tmp_path / "c" / "a", np.tile(samples, 6), phones=entries)
    found = tables(tmp_path / "c", tiers=["phones"])["phones"][["f0", "f2", "vot_ms"]]
    short = run.tables["phones"].query("speaker == 'bo'")[list(found)]
    np.testing.assert_allclose(found, np.tile(short, (6, 1)), rtol=0.03, atol=3)


def test_points_must_be_few(corpus, tables):
    with pytest.raises(earling.EarlingError, match="--points takes"):
        tables(corpus, points=0)


@pytest.mark.parametrize(
    ("inventory", "vowels", "stops", "others"),
    [
        ("pinyin", "a1 v3 ix4 iong2", "b p k", "aa ii q c zh y"),
        ("ARPAbet", "AH0 ER1 IY2", "B T K", "TH DH Y HH NG CH"),
        ("ARPAbet", "ah iy ax", "b t", "th dh y en tcl"),
        ("IPA", "a˥˩ y ɚ aj ɪː", "pʰ b ɡ t̪ kʷ c ɓ", "tʃ ts tɕʰ t̚ ç j θ ʔ"),
        ("SAMPA", "@ { I aU 3:", "p t_h g", "T D tS N"),
        ("Vietnamese spelling", "ơ ư ê y", "đ c q th b", "d g ph kh ch tr gi"),
        ("spelling", "a ọ ɛ и", "kp gb t kh б", "s ch ts č ng й"),
    ],
)
def test_vowels_and_stops_in_each_inventory(inventory, vowels, stops, others):
    labels = f"{vowels} {stops} {others}".split()
    assert inventory_of(dict.fromkeys(labels, 1)) == inventory
    for kind, wanted in (("vowel", vowels), ("stop", stops)):
        assert [x for x in labels if classify(x, inventory).kind == kind] == wanted.split()


@pytest.mark.parametrize("letters", ["mamama", "मआमआमआ"])
def test_a_tone_on_a_vowel_belongs_to_its_syllable(tmp_path, tables, letters):
    phones = [(n / 5, (n + 1) / 5, letter) for n, letter in enumerate(letters)]
    tones = [(*phone[:2], tone) for phone, tone in zip(phones[1::2], "HLH", strict=True)]
    save(tmp_path / "c" / "a", synthetic.pulses(np.full(190, 1 / 150)), phones=phones, tones=tones)
    found = tables(tmp_path / "c", tiers=["phones", "tones"])
    assert found["syllables"][
        ["label", "next_tone", "duration_ms", "speech_rate"]
    ].values.tolist() == [[letters[:2], tone, 400, 2.5] for tone in ("L", "H", "")]
    assert list(found["phones"].tone) == list("HHLLHH")
    assert list(found["phones"].kind == "vowel") == [False, True] * 3


def test_drift_and_hum_give_no_false_values(corpus, tmp_path, tables):
    folder = shutil.copytree(corpus / "an", tmp_path / "c")
    samples = 0.5 * soundfile.read(folder / "a.wav")[0]
    turns = 2 * np.pi * np.arange(len(samples)) / synthetic.RATE
    hiss = 2e-4 * np.random.default_rng(0).standard_normal(len(samples))
    sounds = {"a": samples, "drift": samples + 0.4 * np.sin(turns), "b": 0.9 * samples}
    for name, sound in {**sounds, "hum": hiss + 1e-3 * np.sin(120 * turns)}.items():
        soundfile.write(folder / f"{name}.wav", sound, synthetic.RATE)
        shutil.copy(corpus / "an" / "a.TextGrid", folder / f"{name}.TextGrid")
    found = tables(folder, tiers=["phones"], speakers="one")
    rows = found["syllables"].set_index("utterance")
    levels = rows[["intensity_db", "f0_mean"]]
    np.testing.assert_allclose(levels.loc["drift"], levels.loc["a"], atol=1)
    assert rows.flag["hum"].str.contains("faint").all()
    assert found["phones"].query("utterance == 'hum'").f1.isna().all()


@pytest.mark.parametrize(("initial", "medial_leads"), [(12, False), (-80, True)])
def test_the_letter_b_is_voiced_only_if_it_is_prevoiced(tmp_path, tables, initial, medial_leads):
    word, onset = (
        synthetic.word(120, np.array(A), initial),
        synthetic.BURST + max(initial, 0) / 1000,
    )
    starts = np.arange(7) * len(word) / synthetic.RATE
    edges = [(synthetic.BURST - 0.1, onset, "b"), (onset, onset + 0.2, "a")]
    phones = [(at + a, at + b, x) for at in starts for a, b, x in edges]
    # The last stop follows a vowel, and is voiced from it to the burst.
    phones.insert(-2, (starts[-1], phones[-2][0] + 0.03, "a"))
    phones[-2] = (phones[-3][1], *phones[-2][1:])
    voiced = synthetic.word(120, np.array(A), -80)
    save(tmp_path / "c" / "a", np.r_[np.tile(word, 6), voiced], phones=phones)
    lag = tables(tmp_path / "c", tiers=["phones"])["phones"].vot_ms.iloc[-2]
    assert (lag < 0) == medial_leads


def test_isolated_words_need_no_labels(tmp_path, tables):
    (folder := tmp_path / "c").mkdir()
    word = synthetic.word(120, np.array(A), 15)
    for name, sound in {"had1": word, "hid2": 0 * word, "list": np.tile(word, 30)}.items():
        soundfile.write(folder / f"{name}.wav", sound, synthetic.RATE)
    found = tables(folder, isolated=True, speakers="one")
    phones = found["phones"]
    assert phones[["label", "tone", "flag"]].values.tolist() == [
        ["had1.wav", "", ""],
        ["hid2.wav", "", "silent"],
    ]
    np.testing.assert_allclose(phones.loc[0, ["f0", "f1", "f2"]].astype(float), [120, *A[:2]], 0.08)
    assert found["skipped"].reason.str.startswith("not one word").tolist() == [True]
    with pytest.raises(earling.EarlingError, match="--isolated"):
        tables(folder, isolated=True, tiers=["phones"])


def test_arpabet_is_known_among_other_labels():
    assert [classify(x, "spelling").kind for x in ("DH", "TH", "B")] == ["consonant"] * 2 + ["stop"]
