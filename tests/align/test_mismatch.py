"""Transcripts that differ from their audio, and corpora that are not Mandarin."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from earling.acoustics.tracks import semitones
from earling.align.corpus import aligned
from earling.align.fit import Verdict
from earling.align.high_voices import deepened
from earling.align.language import is_sentence
from earling.align.mismatch import Match, without_stubs
from earling.align.tiers import Said
from earling.align.tones import pitch_cues
from earling.core.errors import EarlingError
from earling.corpora import read_corpus
from earling.formats.textgrid import read_textgrid
from earling.mandarin.text import mandarin_words
from earling.synth import espeak, nonspeech
from earling.workflows.align import align_corpus

SAID = "ta1 men5 ming2 tian1 qu4 shang4 hai3 kan4 peng2 you5"
TEXT = "他们明天去上海看朋友"


def spoken(pinyin):
    samples = espeak.speak(pinyin, "m3", 150, 50, 90)[0]
    return np.pad(soxr.resample(samples.astype("f"), espeak.RATE, 16_000), 3200)


def outcome(folder, samples, text):
    """The note, the words, and the syllables with their starts in seconds."""
    (folder / "in").mkdir()
    samples = samples / np.abs(samples).max() + np.random.default_rng(0).normal(
        0, 1e-3, len(samples)
    )
    soundfile.write(folder / "in" / "a.wav", samples / 2, 16_000)
    (folder / "in" / "a.txt").write_text(text, "utf-8")
    result = align_corpus(folder / "in", folder / "out")
    tiers = {tier.name: tier.intervals for tier in read_textgrid(folder / "out" / "a.TextGrid")}
    starts = {unit.label: unit.start / 1e6 for unit in tiers["syllables"]}
    return result.fit.note[0], result.words, starts


@pytest.mark.parametrize(
    "text", [TEXT + "，今天不忙", "今天不忙，" + TEXT, "他们明天，今天不忙，去上海看朋友"]
)
def test_a_clause_that_was_not_said_gets_no_labels(tmp_path, text):
    note, words, starts = outcome(tmp_path, spoken(SAID), text)
    unsaid = words[words.status == "not said"]
    assert " ".join(starts) == SAID
    assert note.replace(" ", "") == "notsaid:今天不忙"
    assert " ".join(unsaid.unsaid) == "jin1 tian1 bu4 mang2"
    assert unsaid[["start", "end", "confidence"]].isna().all(axis=None)


def test_a_recording_that_ends_inside_a_word_keeps_what_was_said(tmp_path):
    _, words, starts = outcome(tmp_path, spoken("ta1 men5 ming2 tian1 qu4 shang4"), TEXT)
    assert list(starts)[-1] == "shang4"
    assert words.set_index("word").loc["上海", ["status", "unsaid"]].tolist() == [
        "partly said",
        "hai3",
    ]


@pytest.mark.parametrize("before", ["speech", "music"])
def test_sound_before_the_text_gets_a_note_and_no_labels(tmp_path, before):
    # A synthetic voice fits poorly, so it takes a longer text to be told from chance.
    said, text = SAID + " ran2 hou4 chi1 fan4 he1 cha2 ting1 yin1 yue4", TEXT + "然后吃饭喝茶听音乐"
    speech, lead = spoken(said), spoken("ru2 guo3 xia4 yu3")
    if before == "music":
        lead = np.resize(nonspeech.clip(4, np.random.default_rng(1)), 10 * 16_000)
        lead *= speech.std() / lead.std()
    note, _, starts = outcome(tmp_path, np.r_[lead, speech], text)
    assert " ".join(starts) == said
    assert starts["ta1"] == pytest.approx(len(lead) / 16_000 + 0.2, abs=0.15)
    assert "is not transcribed" in note


@pytest.mark.parametrize(
    ("first", "whole", "text", "wanted"),
    [
        ("ta1 men5 ming2 tian1", SAID, TEXT, "repeat of 他们 明天"),
        (
            "tu2 shu1",
            "tu2 shu1 guan3 ming2 tian1 kai1 men2",
            "图书馆明天开门",
            "false start of 图书馆",
        ),
    ],
)
def test_a_second_attempt_is_noted(tmp_path, first, whole, text, wanted):
    said = np.r_[spoken(first), spoken(whole)]
    note, words, starts = outcome(tmp_path, said, text)
    assert note.startswith(wanted)
    assert words.note[0] == note
    assert len(starts) == len(text)


def test_a_word_that_is_skipped_in_a_slowly_read_list_is_not_said(tmp_path):
    said = ["bao1", "ma2", "shu4", "fei1", "hao3"]
    samples = np.concatenate(read_slowly(" ".join(said)))
    note, _, starts = outcome(tmp_path, samples, "包。麻。茶。树。飞。好。")
    assert (note, list(starts)) == ("not said: 茶", said)


def read_slowly(said):
    words = (espeak.speak(word, "m3", 80, 50, 90)[0].astype("f") for word in said.split())
    return [np.pad(soxr.resample(word, espeak.RATE, 16_000), 4000) for word in words]


def test_a_list_after_music_keeps_the_last_attempt_at_a_word(tmp_path):
    words = read_slowly("bao1 ma2 cha2 cha2 shu4 fei1 hao3")
    music = np.resize(nonspeech.clip(4, np.random.default_rng(1)), 4 * 16_000)
    parts = [music * words[0].std() / music.std(), *words]
    note, _, starts = outcome(tmp_path, np.concatenate(parts), "包。麻。茶。树。看。飞。好。")
    assert " ".join(starts) == "bao1 ma2 cha2 shu4 fei1 hao3"
    assert starts["cha2"] > sum(map(len, parts[:4])) / 16_000
    assert "not said: 看" in note and "repeat of 茶" in note


def test_a_single_word_that_is_said_twice_keeps_the_last_attempt(tmp_path):
    first, second = read_slowly("cha2 cha2")
    note, _, starts = outcome(tmp_path, np.r_[first, second], "茶")
    assert starts["cha2"] > len(first) / 16_000 and "repeat of 茶" in note


def test_only_a_high_voice_is_deepened_and_it_keeps_its_timing():
    def buzz(hertz):
        voice = np.arange(8000) * hertz / 16_000 % 1 - 0.5
        return np.r_[np.random.default_rng(0).normal(0, 0.01, 8000), voice].astype("f")

    lower = deepened(buzz(350))
    pitch = np.exp2(semitones(lower) / 12)
    assert np.nanmedian(pitch) == pytest.approx(280, rel=0.02)
    assert np.isfinite(pitch).argmax() == pytest.approx(24, abs=2)
    assert np.array_equal(lower, deepened(buzz(350)))
    assert deepened(buzz(220)) is None and deepened(buzz(0)) is None


def test_a_final_with_no_voice_has_no_pitch_to_choose_a_reading_by():
    voice = np.sin(np.arange(4800) * 2 * np.pi * 150 / 16_000)
    samples = np.r_[voice, np.random.default_rng(0).normal(0, 0.05, 8000)].astype("f")
    assert pitch_cues(samples, [0, 5, 28]) is not None
    assert pitch_cues(samples, [35, 42, 65]) is None


def test_the_stub_of_a_syllable_beside_a_slow_one_is_not_said():
    [word] = mandarin_words("老师")
    stub, quick = (
        Match(None, [Said(0, word, word.variants[0], [first, [80, 83, 86]])], [])
        for first in ([0, 20, 80], [60, 68, 80])
    )
    [said] = without_stubs(stub).spoken
    assert (said.word.text, said.unsaid, said.stop) == ("老", (1,), 80)
    assert without_stubs(quick) == quick


def test_a_learners_word_list_is_no_evidence_of_another_language():
    poor = Verdict(True, "", 0.4)
    assert is_sentence("ta1 men5 ming2 tian1, qu4 shang4 hai3", poor)
    assert not is_sentence("ma1。ma3。zhong1wen2。cha2。lao3shi1。shu1", poor)


def test_a_word_that_was_said_otherwise_has_the_least_confidence(tmp_path):
    _, words, _ = outcome(tmp_path, spoken(SAID.replace("qu4", "fang4")), TEXT)
    confidence = words.set_index("word").confidence
    assert set(words.status) == {"said"}
    assert confidence.pop("去") < 0.5 < confidence.min()


def test_another_language_is_refused_once_but_one_bad_file_is_not(speech):
    corpus = read_corpus(speech)
    texts = [utterance.text for utterance in corpus.utterances]

    def with_texts(texts):
        pairs = zip(corpus.utterances, texts, strict=True)
        return replace(corpus, utterances=tuple(replace(u, text=text) for u, text in pairs))

    for other, cause in [
        (["mwána ámi la wa na po"] * len(texts), "are not pinyin"),
        (["佢哋聽日去上海"] * len(texts), "are Cantonese"),
        (texts[7:] + texts[:7], "sentences fit their text poorly"),
    ]:
        with pytest.raises(EarlingError, match=f"not Mandarin.*{cause}"):
            aligned(with_texts(other))
    assert len(aligned(with_texts(["the cat sat on it", *texts[1:]])).skipped) == 1
