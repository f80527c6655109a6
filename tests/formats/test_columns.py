"""Columns of notes, times and channels, and subtitles."""

import json

import numpy as np
import pytest
import soundfile

from earling import EarlingError
from earling.corpora import ReadOptions, read_corpus
from earling.formats.lexicon import read_lexicon
from earling.formats.transcripts import read_transcript_list
from tests.corpora.making import record, write


@pytest.mark.parametrize(
    "text",
    [
        "hello\tHH AH0 L OW1\tchecked\na\tAH0\tchecked",
        "hello\tHH AH0 L OW1\na\tAH0\tok by me",
        "hello HH AH0 L OW1\tok\na AH0\task Ann",
        "hello\t0.9\t0.1\t1.0\t1.0\tHH AH0 L OW1\tn\na\t1.0\t0.1\t1.0\t1.0\tAH0",
        "hello\tINTJ\tHH AH0 L OW1\na\tDET\tAH0",
        "word\tnote\tphones\nhello\tto do\tHH AH0 L OW1\na\t\tAH0",
        "hello\tHH\tAH0\tL\tOW1\tchecked\na\tAH0\t\t\t\t",
        "Our lexicon\nhello\tHH AH0 L OW1\na\tAH0",
        "hello HH AH0 L OW1 # checked\na AH0",
        "hello HH AH0 L OW1 checked by Ann\na AH0 ok",
        "hello  HH AH0 L OW1   OK\na  AH0 (weak form)",
    ],
)
def test_a_lexicons_notes_are_no_phones(tmp_path, text):
    write(tmp_path, {"lexicon": text})
    found = {word: " ".join(own[0][0]) for word, own in read_lexicon(tmp_path / "lexicon").items()}
    assert found == {"hello": "HH AH0 L OW1", "a": "AH0"}


@pytest.mark.parametrize(
    ("line", "phones"),
    [
        ("你好 n i3 h ao3 已核对", "n i3 h ao3"),
        ("ba b a˧ checked", "b a˧"),
        ("ba b a   ok", "b a"),
        ("中庄 zhong zhuang", "zhong zhuang"),
        ("the dh schwa", "dh schwa"),
    ],
)
def test_spaces_set_off_a_note_but_no_long_phone(tmp_path, line, phones):
    write(tmp_path, {"lexicon": line})
    assert [" ".join(own[0][0]) for own in read_lexicon(tmp_path / "lexicon").values()] == [phones]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("m.txt", "file\ttext\tspeaker\r\na.wav\t你好\tAnn", "utf-16"),
        ("m.csv", "文件名,文本,说话人\r\na.wav,你好,Ann", "utf-8-sig"),
        ("m.csv", "file,pinyin,hanzi,speaker\r\na.wav,ni3 hao3,你好,Ann", "utf-8"),
    ],
)
def test_tables_as_excel_saves_them(tmp_path, name, text, encoding):
    record(tmp_path, "a.wav")
    write(tmp_path, {name: text}, encoding)
    for source in (tmp_path, tmp_path / name):
        assert [(u.speaker, u.text) for u in read_corpus(source).utterances] == [("Ann", "你好")]


def test_merged_cells_of_speakers_stop(tmp_path):
    record(tmp_path, "a.wav", "b.wav", "c.wav", "d.wav")
    write(tmp_path, {"m.csv": "file,text,speaker\na,x,Ann\nb,x,\nc,x,Bo\nd,x,"})
    with pytest.raises(EarlingError, match="row 3: it has no speaker"):
        read_corpus(tmp_path)


def test_the_aligners_own_table_names_no_speakers(tmp_path):
    record(tmp_path, "anna/a.wav")
    write(tmp_path, {"fit.csv": "file,speaker,text,worst_word\nanna/a.wav,earlier,x,x"})
    assert [(u.speaker, u.text) for u in read_corpus(tmp_path).utterances] == [("anna", None)]


@pytest.mark.parametrize(
    "text",
    [
        "a\t你 好\tchecked\nb\t再见",
        "a 你 好\t有噪音\nb 再见\t",
        "a.wav\tAnn\t你 好\tok\nb.wav\tAnn\t再见\tok",
        "a\t0.0\t1.5\t你 好\nb\t0.0\t2\t再见",
        "file\tnote\ttext\na\t重录\t你 好\nb\t\t再见",
        "a,你 好,ok\nb,再见,",
        "a|你 好|ni3 hao3\nb|再见|zai4 jian4",
    ],
)
def test_a_lists_notes_are_no_speech(tmp_path, text):
    write(tmp_path, {"text": text})
    found = {name[0]: said for name, said in read_transcript_list(tmp_path / "text").items()}
    assert (found["a"], found["b"]) == ("你 好", "再见")


@pytest.mark.parametrize("blank", ["", "n/a", "NA"])
def test_a_missing_start_is_not_the_beginning(tmp_path, blank):
    record(tmp_path, "a.wav", seconds=3)
    rows = f"a.wav,x,0,1\na.wav,y,{blank},3\na.wav,z,{blank},{blank}"
    write(tmp_path, {"m.csv": "file,text,start,end\n" + rows})
    corpus = read_corpus(tmp_path)
    assert [u.text for u in corpus.utterances] == ["x"]
    assert ["no start" in entry.reason for entry in corpus.skipped] == [True, True]


@pytest.mark.parametrize(
    "columns", ["Start (ms),End (ms)\n500,1500", "offset,duration\n.5,1", "onset,offset\n.5,1.5"]
)
def test_spans_under_other_names(tmp_path, columns):
    record(tmp_path, "a.wav", seconds=3)
    write(tmp_path, {"m.csv": "file,text," + columns.replace("\n", "\na.wav,x,")})
    assert [(u.start, u.end) for u in read_corpus(tmp_path).utterances] == [(500_000, 1_500_000)]


SOURCE = {"type": "file", "channels": [0, 1], "source": "a.wav"}
SUPERVISION = {"recording_id": "a", "start": 0, "duration": 1}


@pytest.mark.parametrize(
    "files",
    [
        *(
            {"m.csv": f"file,text,channel\na.wav,x,{left}\na.wav,y,{right}"}
            for left, right in ("12", "01", "AB", "LR")
        ),
        {"wav.scp": "x sph2pipe -f wav -p -c 1 a.wav |\ny sox a.wav -t wav - remix 2 |"},
        {"wav.scp": "a a.wav", "segments": "x a 0 1 0\ny a 0 1 1"},
        {"wav.scp": "x a.wav\ny a.wav", "reco2file_and_channel": "x a A\ny a B"},
        {
            "recordings.json": json.dumps([{"id": "a", "sources": [SOURCE]}]),
            "supervisions.json": json.dumps(
                [SUPERVISION | {"id": n, "channel": n} for n in (0, 1)]
            ),
        },
    ],
)
def test_a_manifests_channels_count_from_1(tmp_path, files):
    soundfile.write(tmp_path / "a.wav", np.zeros((8000, 2)), 8000)
    write(tmp_path, files)
    assert [u.channel for u in read_corpus(tmp_path).utterances] == [1, 2]


def test_the_channel_option_skips_a_file_that_lacks_it(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((8000, 2)), 8000)
    record(tmp_path, "mono.wav")
    corpus = read_corpus(tmp_path, ReadOptions(channel=2))
    assert [(u.id, u.channel) for u in corpus.utterances] == [("a", 2)]
    assert "no channel 2" in corpus.skipped[0].reason


def test_no_audio_file_goes_unlisted(tmp_path):
    record(tmp_path, "a.wav", "c.caf")
    soundfile.write(tmp_path / "b.sph", np.zeros(8000), 8000, format="NIST")
    write(tmp_path, {"a.mp4": "", "d.pcm": ""})
    corpus = read_corpus(tmp_path)
    assert [u.id for u in corpus.utterances] == ["a", "b", "c"]
    assert [entry.utterance for entry in corpus.skipped] == ["a", "d"]


SRT = "1\n00:00:00,500 --> 00:00:01,000\n<i>你</i>\n好\n\n2\n00:00:01,5 --> 00:00:02,000\n2008\n"
VTT = (
    "WEBVTT\n\nNOTE ours\n\n00:00.500 --> 00:01.000 align:start\n<v Ann>你 好\n\nNOTE check\n\n"
    "second\n00:01.500 --> 00:02.000\n<v Bo><c.loud>2008</c>\n"
)


@pytest.mark.parametrize(
    ("name", "text", "who"),
    [("a.srt", SRT, ["x", "x"]), ("a.zh.SRT", SRT, ["x", "x"]), ("a.vtt", VTT, ["Ann", "Bo"])],
)
def test_subtitles_are_transcripts_with_times(tmp_path, name, text, who):
    record(tmp_path, "x/a.wav", seconds=3)
    write(tmp_path / "x", {name: text.replace("\n", "\r\n")}, "utf-16")
    assert [(u.speaker, u.start, u.end, u.text) for u in read_corpus(tmp_path).utterances] == [
        (who[0], 500_000, 1_000_000, "你 好"),
        (who[1], 1_500_000, 2_000_000, "2008"),
    ]


@pytest.mark.parametrize(("tier", "said"), [(None, "你好"), ("text", "Hello")])
def test_subtitles_in_two_languages_give_one(tmp_path, tier, said):
    record(tmp_path, "a.wav")
    write(tmp_path, {"a.srt": "1\n00:00:00,500 --> 00:00:01,000\n你好\nHello\n"})
    assert [u.text for u in read_corpus(tmp_path, ReadOptions(text_tier=tier)).utterances] == [said]


def test_a_cue_with_broken_times_is_not_taken_for_speech(tmp_path):
    record(tmp_path, "a.wav", seconds=3)
    write(tmp_path, {"a.srt": SRT.replace("00:00:01,5", "soon")})
    assert "not whole subtitles" in read_corpus(tmp_path).skipped[0].reason
