from collections import Counter

import pytest

from earling import EarlingError
from earling.core.segments import Interval
from earling.corpora import read_corpus, with_alignments
from earling.corpora.splits import assign_splits
from earling.formats.textgrid import Tier, write_textgrid
from earling.mandarin import units
from tests.corpora.making import record


def tier(name, labels, start=0):
    edges = range(start, 10**9, 100_000)
    return Tier(
        name, [Interval(a, a + 100_000, x) for a, x in zip(edges, labels.split(), strict=False)]
    )


def align(path, labels, name="phones"):
    write_textgrid(path, [tier(name, labels)], 9_000_000)


def labels(corpus, name, utterance):
    return " ".join(interval.label for interval in corpus.tiers[name].intervals(utterance))


def test_aishell_layout(tmp_path):
    record(
        tmp_path / "data_aishell/wav",
        "train/S1/a.wav",
        "train/S1/b.wav",
        "dev/S2/c.wav",
        "test/S3/d.wav",
    )
    (tmp_path / "data_aishell/transcript").mkdir()
    transcript = tmp_path / "data_aishell/transcript/aishell_transcript_v0.8.txt"
    transcript.write_text("a  你好   吗 \n\nc\t好\nd 不\nz 无\n", "utf-8-sig")
    for root in (tmp_path, tmp_path / "data_aishell"):
        assert {u.id: (u.speaker, u.split, u.text) for u in read_corpus(root).utterances} == {
            "a": ("S1", "train", "你好 吗"),
            "b": ("S1", "train", None),
            "c": ("S2", "dev", "好"),
            "d": ("S3", "test", "不"),
        }


def test_plain_folder_with_clashing_stems_and_litter(tmp_path):
    record(tmp_path / "audio", "ann/day1/x.WAV", "ann/y.flac", "bo/x.wav", "bo/z.wav", "bo/z.flac")
    record(tmp_path, "audio/ann/._y.wav", "__MACOSX/ann/q.wav")
    (tmp_path / "audio/ann/Y.TXT").write_text("ma1\r\nma2\r\n", "utf-16")
    (tmp_path / "audio/bo/loop").symlink_to(tmp_path)
    assert {u.id: (u.speaker, u.text) for u in read_corpus(tmp_path).utterances} == {
        "audio_ann_day1_x": ("ann", None),
        "y": ("ann", "ma1 ma2"),
        "audio_bo_x": ("bo", None),
        "audio_bo_z_wav": ("bo", None),
        "audio_bo_z_flac": ("bo", None),
    }


@pytest.mark.parametrize("speakers", [1, 2, 4, 20])
def test_a_corpus_without_splits_is_split_by_speaker(tmp_path, speakers):
    record(tmp_path, *(f"s{s}/{s}-{n}.wav" for s in range(speakers) for n in range(12)))
    voices = {"train": set(), "dev": set(), "test": set()}
    for utterance in assign_splits(read_corpus(tmp_path)).utterances:
        voices[utterance.split].add(utterance.speaker)
    assert all(voices.values())
    assert bool(voices["train"] & voices["test"]) == (speakers == 1)
    assert bool(voices["train"] & voices["dev"]) == (speakers < 8)


def test_bad_recordings_are_named_with_their_reason(tmp_path):
    record(tmp_path, "good.wav")
    record(tmp_path, "silent.wav", seconds=0)
    (tmp_path / "nothing.wav").touch()
    (tmp_path / "text.flac").write_text("not audio")
    (tmp_path / "phone.m4a").write_text("")
    corpus = read_corpus(tmp_path)
    assert [u.id for u in corpus.utterances] == ["good"]
    reasons = {entry.utterance: entry.reason.split()[0] for entry in corpus.skipped}
    assert reasons == {
        "silent": "empty:",
        "nothing": "empty:",
        "text": "unreadable",
        "phone": "empty:",
    }


def test_a_folder_without_recordings_says_what_to_do(tmp_path):
    (tmp_path / "speech.zip").touch()
    with pytest.raises(EarlingError, match="unpack"):
        read_corpus(tmp_path)


def test_tones_and_syllables_follow_from_toned_finals(tmp_path):
    record(tmp_path, "a.wav", seconds=2)
    align(tmp_path / "a.textgrid", "SIL q_B V4_E sp uu un3 spn er2 zh ix1 d e0 l ü4", name="Phone")
    corpus = with_alignments(read_corpus(tmp_path), tmp_path)
    assert labels(corpus, "syllables", "a") == "qu4 wen3 er2 zhi1 de5 lv4"
    assert labels(corpus, "tones", "a") == "4 3 2 1 5 4"
    assert corpus.tiers["tones"].intervals("a")[0] == Interval(100_000, 300_000, "4")


def test_english_stress_marks_are_not_tones(tmp_path):
    record(tmp_path, "a.wav")
    align(tmp_path / "a.TextGrid", "W AO1 T ER0 DH AH0")
    corpus = with_alignments(read_corpus(tmp_path), tmp_path)
    assert list(corpus.tiers) == ["phones"]
    assert labels(corpus, "phones", "a") == "W AO1 T ER0 DH AH0"


def test_unaligned_recordings_are_skipped_with_the_cause(tmp_path):
    record(
        tmp_path / "audio",
        *(f"{name}.wav" for name in ("ok", "none", "long", "mute", "tier", "junk")),
    )
    align(tmp_path / "grids/ok.TextGrid", "m a1")
    align(tmp_path / "grids/long.TextGrid", "m a1 " * 10)
    align(tmp_path / "grids/mute.TextGrid", "sil spn")
    align(tmp_path / "grids/tier.TextGrid", "m a1", name="sounds")
    (tmp_path / "grids/junk.TextGrid").write_text("hello")
    corpus = with_alignments(read_corpus(tmp_path / "audio"), tmp_path / "grids")
    assert [u.id for u in corpus.utterances] == ["ok"]
    causes = {
        "none": "has no none",
        "long": "ends at",
        "mute": "no speech",
        "tier": "'sounds'",
        "junk": "whole",
    }
    assert {s.utterance: causes[s.utterance] in s.reason for s in corpus.skipped} == dict.fromkeys(
        causes, True
    )


def test_a_recording_never_gets_another_talkers_textgrid(tmp_path):
    record(tmp_path / "audio", "ann/day/1.wav", "bo/day/1.wav", "cy/day/1.wav")
    align(tmp_path / "grids/ann/day/1.TextGrid", "m a1")
    align(tmp_path / "grids/bo/day/1.TextGrid", "m a2")
    for removed, expected in [(None, {"ann": "1", "bo": "2"}), ("bo", {"ann": "1"})]:
        if removed:
            (tmp_path / "grids" / removed / "day/1.TextGrid").unlink()
        corpus = with_alignments(read_corpus(tmp_path / "audio"), tmp_path / "grids")
        assert {u.speaker: labels(corpus, "tones", u.id) for u in corpus.utterances} == expected


def test_a_conversation_becomes_utterances_with_their_own_speakers_tiers(tmp_path):
    record(tmp_path / "audio", "talk.wav", seconds=3)
    turns = [
        Tier("Ann", [Interval(0, 1_500_000, "妈")]),
        Tier("Bo", [Interval(1_000_000, 2_000_000, "马")]),
    ]
    write_textgrid(tmp_path / "audio/talk.TextGrid", turns, 3_000_000)
    phones = [tier("Ann - phones", "m a1", 1_000_000), tier("Bo - phones", "m a3", 1_100_000)]
    write_textgrid(tmp_path / "grids/talk.TextGrid", phones, 3_000_000)
    corpus = with_alignments(read_corpus(tmp_path / "audio"), tmp_path / "grids")
    assert [
        (u.speaker, u.text, corpus.tiers["tones"].intervals(u.id)) for u in corpus.utterances
    ] == [
        ("Ann", "妈", [Interval(1_000_000, 1_200_000, "1")]),
        ("Bo", "马", [Interval(100_000, 300_000, "3")]),
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        "qu=q v",
        "wen=uu un",
        "yong=ii iong",
        "a=aa a",
        "ri=r iz",
        "si=s iy",
        "nve=n ve",
        "you=ii iu",
    ],
)
def test_syllables_split_and_join(spelling):
    syllable, parts = spelling.split("=")
    assert units.split_syllable(syllable) == tuple(parts.split())
    assert units.join_syllable(*parts.split()) == syllable


def test_aishell_mini_has_its_published_counts(shared_data):
    corpus = with_alignments(
        read_corpus(shared_data / "aishell-mini"), shared_data / "aishell-mini-mfa"
    )
    syllables = Counter()
    for utterance in corpus.utterances:
        syllables[utterance.split] += len(corpus.tiers["tones"].intervals(utterance.id))
    assert syllables == {"train": 13_781, "dev": 1512, "test": 1590}
    assert {units.split_tone(p)[0] for p in corpus.tiers["phones"].classes} == set(units.UNITS)
    assert len(units.UNITS) == 66
