"""One word list for a class's folder."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import soundfile

import earling
from earling import EarlingError
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.corpora.class_folder import with_word_list
from earling.formats.word_list import read_word_list, texts_and_lexicon
from earling.tagging import summaries


def listed(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list.txt").write_text(text, encoding=encoding)
    return read_word_list(tmp_path / "list.txt")


@pytest.mark.parametrize(
    "text",
    [
        "妈妈\n人\n你好\n",
        "māma\r\n\r\nrén\r\nnǐ hǎo",
        "Ma1ma5, ren2, ni3 hao3",
        "妈妈 人 你好",
        "Lesson 3\n1. 媽媽 (māma) mother\n2. 人 rén man\n3、你好 nǐ hǎo - hello",
        "汉字,拼音,English\n妈妈,ma1 ma,mum\n人,ren2,man\n你好,ni3hao3,hello\n,,",
        "生词表;;\n序号;生词;英文\n1;妈妈;mum\n2;人;man\n3;你好;hello",
        "期中复习,\n汉字,Pinyin\n妈妈,māma\n人,rén\n你好,nǐhǎo",
        "第三课 生词\n妈妈\n人\n你好",
        "1\tmāma\tmother\n2\trén\tman\n3\tnǐhǎo\thello",
    ],
)
def test_lists_as_teachers_write_them(tmp_path, text):
    items = listed(tmp_path, text, "utf-16")
    assert [(i.number, i.pinyin) for i in items] == [(1, "ma1ma5"), (2, "ren2"), (3, "ni3hao3")]


def test_the_word_pinyin_is_no_heading(tmp_path):
    assert len(listed(tmp_path, "人,rén,man\n拼音,pīnyīn,pinyin\n好,hǎo,good")) == 3


def test_a_gloss_that_could_be_pinyin(tmp_path, capsys):
    items = listed(tmp_path, "yī one\nnán, man\npéng you")
    assert [item.pinyin for item in items] == ["yi1", "nan2", "peng2you5"]
    assert "read as peng2 you5" in capsys.readouterr().err


def test_the_lists_pinyin_chooses_a_reading(tmp_path):
    texts, lexicon = texts_and_lexicon(listed(tmp_path, "行 háng\n好 hǎo\n好 hào\n哪儿 nǎr"))
    assert list(texts.values()) == ["行", "hao3", "hao4", "nar3"] and lexicon == "行\th ang2\n"


@pytest.mark.parametrize(
    ("text", "message"), [("ma\nni hao", "no word with a tone"), ("你好 nǐ\n人", "differ")]
)
def test_a_list_that_gives_no_tones_is_refused(tmp_path, text, message):
    with pytest.raises(EarlingError, match=message):
        listed(tmp_path, text)


def read_class(tmp_path, names, seconds):
    texts = texts_and_lexicon(listed(tmp_path, "妈\n马\n梨\n你好\n老师"))[0]
    root, end = Path("class"), int(seconds * 1e6)
    utterances = (Utterance(n, n, root / f"{n}.wav", 0, end, "") for n in names.split(","))
    return with_word_list(Corpus(root, tuple(utterances)), texts, True)


@pytest.mark.parametrize(
    "names",
    [
        "anna/妈,anna/你好,li/妈,li/你好",
        "anna/ma1,anna/nǐhǎo,li/01 mā,li/ni3_hao3",
        "anna_ma1,anna_nihao,li_ma1,li_nihao",
        "ma1_anna,ni3hao3_anna,妈li,你好li",
        "anna/01,anna/04,li/01,li/04",
        "week1/anna-1,week1/anna-4,week1/li-1,week1/li-4",
        "妈/anna,你好/anna,妈/li,你好/li",
    ],
)
def test_a_file_for_each_word(tmp_path, names):
    found = [(u.speaker, u.text) for u in read_class(tmp_path, names, 1).utterances]
    assert found == [("anna", "妈"), ("anna", "你好"), ("li", "妈"), ("li", "你好")]


@pytest.mark.parametrize(
    ("names", "speakers"),
    [
        ("anna,li", "anna,li"),
        ("anna/list,li/New Recording 2", "anna,li"),
        ("anna_wordlist_take1,anna_wordlist_take2,li_wordlist", "anna,anna,li"),
        ("anna/take1,anna/take2,li/take1", "anna,anna,li"),
        ("3B/anna,3B/li,3C/bo,3C/li", "anna,3B li,bo,3C li"),
        ("student1,student2", "student1,student2"),
        ("Dev Patel/list,li", "Dev Patel,li"),
        ("01,02", "01,02"),
    ],
)
def test_one_recording_of_the_whole_list(tmp_path, names, speakers):
    found = read_class(tmp_path, names, 8).utterances
    assert [u.speaker for u in found] == speakers.split(",")
    assert {u.text for u in found} == {"妈。马。梨。你好。老师"}


@pytest.mark.parametrize(
    ("names", "seconds"),
    [("li/01,li/04,anna/妈,anna/马,anna/梨", 1), ("li/01,li/04,li/05", 3)],
    ids=["beside names", "said slowly"],
)
def test_one_learner_may_number_their_files(tmp_path, names, seconds):
    found = read_class(tmp_path, names, seconds).utterances
    assert [(u.speaker, u.text) for u in found[:2]] == [("li", "妈"), ("li", "你好")]


def test_a_name_that_fits_two_words_is_not_guessed(tmp_path):
    found = read_class(tmp_path, "anna/ma,anna/li2,anna/laoshi", 1)
    assert [entry.utterance for entry in found.skipped] == ["anna/ma"]


def test_a_class_of_real_syllables(shared_data, built_in_encoder, tmp_path):
    def say(name, *syllables):
        pause = np.random.default_rng(0).normal(0, 3e-4, 5000)
        said = [audio.read(shared_data / f"syllables/{own}.opus") for own in syllables]
        (file := tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, np.concatenate([x for own in said for x in (pause, own)]), 16_000)

    say("ben.wav", "bao1", "hao4", "shu4")
    listed(tmp_path, "包\n好\n树")
    earling.annotate(tmp_path / "class", tmp_path / "out", words=tmp_path / "list.txt")
    say("anna/包.wav", "bao1")
    say("anna/shu4.wav", "shu1")
    run = earling.annotate(tmp_path / "class", tmp_path / "out", words=tmp_path / "list.txt")
    errors = run.tables["errors"][["speaker", "word", "expected", "heard"]]
    assert sorted(errors.values.tolist()) == [["anna", "树", "4", "1"], ["ben", "好", "3", "4"]]
    assert run.tables["speakers"].set_index("speaker").missing.to_dict() == {"anna": 1, "ben": 0}
    assert all("speaker" in table for table in run.tables.values())
    page = run.report.read_text()
    assert page.index("<th>Learner") < page.index("▶ 好") < page.index("The recordings")
    bare = earling.annotate(tmp_path / "class/anna/shu4.wav", tmp_path / "bare")
    assert re.search(r'"text": "[a-z]+u1"', bare.report.read_text())


def test_a_child_a_whisper_and_another_word(shared_data, built_in_encoder, tmp_path):
    def said(*syllables):
        return np.concatenate([audio.read(shared_data / f"syllables/{s}.opus") for s in syllables])

    right = said("bao1", "hao3", "shu4")
    # Each 6 ms keeps its spectrum, and loses its phases.
    spectra = np.abs(scipy.signal.stft(right, nperseg=96)[2])
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(spectra.shape))
    takes = {
        "child": (right, 23_000),
        "whisper": (scipy.signal.istft(spectra * phases)[1], 16_000),
        "other": (said("bao1", "ling3", "shu4"), 16_000),
    }
    (tmp_path / "class").mkdir()
    for name, sound in takes.items():
        soundfile.write(tmp_path / f"class/{name}.wav", *sound)
    listed(tmp_path, "包\n好\n树")
    run = earling.annotate(tmp_path / "class", tmp_path / "out", words=tmp_path / "list.txt")
    scores = run.tables["speakers"].set_index("speaker")
    assert scores.right.to_dict() == {"child": 3, "other": 2, "whisper": 0}
    assert not scores.wrong.any()
    page = run.report.read_text("utf-8")
    assert '"label": "?"' in page and ": NaN" not in page  # a browser would then draw no strips


def test_scores_leave_out_what_was_not_judged():
    verdicts = ["as expected", "not said", "differs", "sandhi", "unsure", "no sandhi"]
    syllables = pd.DataFrame(
        {"speaker": "anna", "utterance": "a", "start": [0, None, 1, 1.3, 3, 4], "verdict": verdicts}
    ).assign(end=lambda own: own.start + 0.3, word=list("abccde"), syllable="")
    syllables = syllables.assign(expected=list("113242"), heard=list("1x2213"))
    rows = summaries.speakers(syllables, ["bo"], 8).fillna(-1).values.tolist()
    assert rows == [["anna", 0.5, 2, 2, 1, 1, 2], ["bo", -1, 0, 0, 0, 0, 8]]
    spans = summaries.errors(syllables)[["word_start", "word_end"]]
    assert spans.values.tolist() == [[1, 1.6], [4, 4.3]]
    turns = pd.concat([syllables[2:], syllables[:2]])
    assert summaries.in_order(turns, ["a"]).verdict.tolist() == verdicts
