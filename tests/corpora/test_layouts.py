import gzip
import json
import os
import shutil
import sys

import pytest

from earling import EarlingError, inspect_corpus
from earling.corpora import ReadOptions, folder, read_corpus
from tests.corpora.making import AISHELL, aishell_archive, described, packed, record, write

TALK = {
    "a1": ("Ann", 0, 1_000_000, "你 好"),
    "b1": ("Bo", 1_250_000, 3_000_000, "再见"),
}
RECORDING = {"id": "talk", "sources": [{"type": "file", "channels": [0], "source": "/x/talk.wav"}]}
TURNS = [
    {"id": name, "recording_id": "talk", "start": a / 1e6, "duration": (b - a) / 1e6}
    | {"channel": 0, "speaker": speaker, "text": text}
    for name, (speaker, a, b, text) in TALK.items()
]
CUTS = [
    {"id": "c", "start": t["start"], "recording": RECORDING, "supervisions": [t | {"start": 0}]}
    for t in TURNS
]
KALDI = {
    "data/segments": "a1 talk 0 1.0\nb1 talk 1.25 -1\n",
    "data/utt2spk": "a1 Ann\nb1\tBo\n",
    "data/text": "a1 你  好\n\nb1 再见",
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


MANIFESTS = {
    "kaldi": KALDI | {"data/wav.scp": "talk audio/talk.wav\n"},
    "kaldi, moved": KALDI | {"data/wav.scp": "talk /old/disk/talk.wav\n"},
    "kaldi, decoding": KALDI | {"data/wav.scp": "talk sox audio/talk.wav -t wav -r 16000 - |\n"},
    "lhotse": {
        "recordings.jsonl.gz": gzip.compress(lines([RECORDING]).encode()),
        "supervisions.jsonl.gz": gzip.compress(lines(TURNS).encode()),
        "cuts.jsonl": lines(CUTS),
    },
    "lhotse's cuts": {"cuts.json": json.dumps(CUTS, indent=2)},
    "csv": {
        "list.csv": "id,file,speaker,start,end,text\na1,audio/talk.wav,Ann,0,1,你 好\n"
        "b1,audio/talk.wav,Bo,1.25,,再见\n"
    },
    "csv of durations": {
        "list.tsv": "id\tfile\tspeaker\tstart\tduration\ttext\na1\ttalk\tAnn\t0\t1\t你 好\n"
        "b1\ttalk\tBo\t1.25\t1.75\t再见\n"
    },
    "excel": {
        "list.csv": "Our corpus\r\nUtterance;Path;Talker;Start (s);End (s);Transcript\r\n"
        "a1;audio\\talk.wav;Ann;0;1;你 好\r\nb1;audio\\talk.wav;Bo;1,250;3;再见\r\n"
    },
}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_every_manifest_gives_the_same_corpus(tmp_path, kind):
    record(tmp_path, "audio/talk.wav", "audio/other.wav", seconds=3)
    write(tmp_path, MANIFESTS[kind])
    corpus = read_corpus(tmp_path)
    assert {u.id: (u.speaker, u.start, u.end, u.text) for u in corpus.utterances} == TALK
    assert {u.recording for u in corpus.utterances} == {"talk"}
    assert [(s.utterance, "does not list" in s.reason) for s in corpus.skipped] == [("other", True)]


def test_a_command_in_wav_scp_is_never_run(tmp_path):
    record(tmp_path, "a.wav")
    commands = [f"touch {tmp_path}/ran |", "sox a.wav -t wav - speed 0.9 |", "cat a.wav | tail |"]
    write(tmp_path, {"wav.scp": "".join(f"u{n} {c}\n" for n, c in enumerate(commands))})
    assert sum("never run" in entry.reason for entry in read_corpus(tmp_path).skipped) == 3
    assert not (tmp_path / "ran").exists()


def test_kaldi_folders_name_the_splits_and_count_an_utterance_once(tmp_path):
    record(tmp_path, "wav/a.wav", "wav/b.wav")
    scps = {"all": "a wav/a.wav\nb wav/b.wav", "train_set": "a wav/a.wav", "test": "b wav/b.wav"}
    write(tmp_path, {f"data/{name}/wav.scp": text for name, text in scps.items()})
    corpus = read_corpus(tmp_path / "data")
    assert sorted((u.id, u.split) for u in corpus.utterances) == [("a", "train"), ("b", "test")]


def test_a_manifests_faults_skip_only_their_rows_and_its_ids_stay_file_names(tmp_path):
    record(tmp_path, "ann/1.wav", "ann/2.wav", "ann/3.wav")
    rows = "../../x,ann/1.wav,,\nlate,ann/2.wav,0,9\ngone,bo/1.wav,,\n.._.._x,ann/3.wav,,\n"
    write(tmp_path, {"m.csv": "id,file,start,end\n" + rows, "ann/1.txt": "妈"})
    corpus = read_corpus(tmp_path / "m.csv")
    assert [(u.id, u.text) for u in corpus.utterances] == [("_._.._x", "妈"), ("_._.._x_2", None)]
    assert {s.utterance: s.reason.split(";")[0] for s in corpus.skipped} == {
        "late": "0 to 9 s is not within its 1.00 s",
        "gone": "bo/1.wav, which it lists, is not there",
    }


def test_a_manifest_may_list_audio_elsewhere_and_is_held_to_its_words(tmp_path):
    record(tmp_path / "test", "x/1.wav", "y/1.wav", "y/2.wav")
    rows = ["x/1.wav,Bo,", "y/1.wav,BO,", "y/1.wav,Bo,", "y/2.wav,Bo,held", "y/3.raw,Bo,"]
    write(tmp_path, {"in/m.csv": "\n../test/".join(["file,speaker,split", *rows])})
    corpus = read_corpus(tmp_path / "in/m.csv")
    assert described(corpus) == {"x_1": ("Bo", "", None), "y_1": ("Bo", "", None)}
    for cause, entry in zip(["twice", "'held'", "no header"], corpus.skipped, strict=True):
        assert cause in entry.reason


def test_a_table_about_something_else_is_no_manifest(tmp_path):
    record(tmp_path, "a.wav", "b.wav")
    tables = {"fit.csv": "file,text,worst_word\na.wav,x,\n", "ages.csv": "file,age\na.wav,3"}
    write(tmp_path, tables | {"broken.xlsx": "", "cuts_and_edits.json": '{"film": 1}'})
    assert [u.id for u in read_corpus(tmp_path).utterances] == ["a", "b"]


@pytest.mark.parametrize("stage", ["downloaded", "named", "half unpacked", "one speaker unpacked"])
def test_aishell_1_is_read_from_its_archives(tmp_path, stage):
    root, members = tmp_path / "in", aishell_archive()
    write(root, {"data_aishell.tgz": packed(members)})
    if "unpacked" in stage:
        write(root, members)
    if stage == "one speaker unpacked":
        record(root, "data_aishell/wav/train/S0002/BAC009S0002W0001.wav")
    before = sorted(root.rglob("*"))
    for _ in range(2):
        corpus = read_corpus(
            root / "data_aishell.tgz" if stage == "named" else root, ReadOptions(cache=tmp_path)
        )
        assert described(corpus) == AISHELL
        corpus.utterances[-1].audio.unlink()  # a cache that is partly cleared is made again
    assert sorted(root.rglob("*")) == before


def test_aishell_3_gives_its_own_pinyin(tmp_path):
    record(tmp_path, "train/wav/SSB0005/SSB00050001.wav", "test/wav/SSB0693/SSB06930002.wav")
    files = {
        "train/content.txt": "SSB00050001.wav\t总 zong3 行 hang2 哪儿 nar3\n",
        "train/label_train-set.txt": "# header\nSSB00050001|zong3 hang2 % nar3 $|总行%哪儿$\n",
        "test/content.txt": "SSB06930002.wav\t绿 lv4\n",
    }
    write(tmp_path, files)
    assert described(read_corpus(tmp_path)) == {
        "SSB00050001": ("SSB0005", "train", "zong3 hang2 nar3"),
        "SSB06930002": ("SSB0693", "test", "lv4"),
    }


def test_thchs_30_gives_its_own_pinyin_and_each_recording_once(tmp_path):
    for split, name in [("train", "A11_0.wav"), ("test", "D4_750.wav")]:
        record(tmp_path, f"data/{name}", f"{split}/{name}")
        text = "绿 是\nlv4 shi4\nl v4 sh ix4\n"
        write(tmp_path, {f"data/{name}.trn": text, f"{split}/{name}.trn": f"../data/{name}.trn\n"})
    assert described(read_corpus(tmp_path)) == {
        "A11_0": ("A11", "train", "lv4 shi4"),
        "D4_750": ("D4", "test", "lv4 shi4"),
    }


@pytest.mark.parametrize(
    "files",
    [
        {"wav/ann/1.lab": "2008 2009 年", "wav/bo/1.wav.TXT": "马"},
        {"txt/ann/1.txt": "2008 2009 年", "txt/bo/1.txt": "马"},
        {"wav/ann/TRANS.txt": "1.wav\t2008 2009 年", "wav/bo/text": "1 马"},
        {
            "wav/ann/1.lab": "0 900000 sil\n900000 1900000 n",
            "wav/ann/1.txt": "2008 2009 年",
            "wav/bo/1.lab": "0 900000 sil sil\n900000 1900000 m 马\n1900000 2900000 a3",
        },
        {
            "wav/ann/words.mlf": '#!MLF!#\n"*/1.lab"\n2008\n2009\n年\n.\n',
            "wav/bo/words.mlf": '#!MLF!#\n"*/1.lab"\n\\351\\251\\254\n.\n',
        },
    ],
)
def test_transcripts_are_found_wherever_people_keep_them(tmp_path, files):
    record(tmp_path, "wav/ann/1.wav", "wav/bo/1.wav")
    write(tmp_path, files)
    texts = {u.speaker: u.text for u in read_corpus(tmp_path).utterances}
    assert texts == {"ann": "2008 2009 年", "bo": "马"}


def test_an_ambiguous_transcript_names_the_option_that_reads_it(tmp_path):
    record(tmp_path, "a.wav", "b.wav")
    write(tmp_path, {"a.txt": "ma1".encode("utf-16-le"), "b.txt": "schön"})
    assert "--encoding utf-16-le" in inspect_corpus(tmp_path)["skipped"][0]["reason"]
    assert inspect_corpus(tmp_path, encoding="utf-16-le")["transcribed"] == 2


def test_macos_litter_does_not_hide_an_mp3(tmp_path):
    record(tmp_path, "a.MP3")
    write(tmp_path, {"._a.MP3": bytes.fromhex("0005160700020000").ljust(4096, b"\0")})
    assert [u.id for u in read_corpus(tmp_path).utterances] == ["a"]


def test_a_recording_past_the_limit_is_skipped(tmp_path, monkeypatch):
    record(tmp_path, "a.wav", seconds=2)
    monkeypatch.setattr(folder, "LONGEST_SECONDS", 1)
    assert read_corpus(tmp_path).skipped[0].reason.startswith("too long")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_is_skipped_and_printable(tmp_path):
    record(tmp_path, "a.wav")
    shutil.copy(tmp_path / "a.wav", tmp_path / os.fsdecode("你.wav".encode("gbk")))
    (entry,) = read_corpus(tmp_path).skipped
    assert entry.file.endswith("??.wav") and "rename" in entry.reason


def test_other_tools_corpora(shared_data):
    mfa = read_corpus(shared_data / "annotations/mfa")
    assert [bool(u.text) for u in mfa.utterances] == [True] * 3
    with pytest.raises(EarlingError, match="never run"):
        inspect_corpus(shared_data / "annotations/kaldi")
