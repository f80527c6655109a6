"""`earling align` on Mandarin, as a user meets it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
from typer.testing import CliRunner

import earling
from earling.align import corpus as jobs
from earling.align import model
from earling.align.corpus import aligned
from earling.align.sample import training_groups
from earling.align.text import Language
from earling.cli import app
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.segments import Interval
from earling.corpora import read_corpus, with_alignments
from earling.formats.textgrid import Tier, read_textgrid, write_textgrid
from earling.synth import espeak
from earling.workflows.align import align_corpus


@pytest.fixture(scope="module")
def truth(speech):
    return with_alignments(read_corpus(speech), speech)


def tiers_of(path):
    return {tier.name: tier.intervals for tier in read_textgrid(path)}


def share_inside(found, wanted):
    assert [unit.label for unit in found] == [unit.label for unit in wanted]
    return np.mean(
        [b.start <= (a.start + a.end) / 2 < b.end for a, b in zip(found, wanted, strict=True)]
    )


def overlaps(unit, others):
    return any(o.label == unit.label and o.start < unit.end and unit.start < o.end for o in others)


def phones(corpus):
    return [i for u in corpus.utterances for i in corpus.tiers["phones"].intervals(u.id)]


def record(folder, name, pinyin, text):
    folder.mkdir(exist_ok=True)
    samples = np.pad(espeak.speak(pinyin, "m3", 150, 50, 90)[0], 5000)
    soundfile.write(folder / f"{name}.wav", samples, espeak.RATE)
    (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def joined(truth, utterances, file, gap=0):
    """One recording of them all. Returns each one's span and phones in it."""
    parts, spans, at = [], [], 0
    for utterance in utterances:
        parts.append(np.pad(audio.read_utterance(utterance), (0, 16_000 * gap)))
        own = truth.tiers["phones"].intervals(utterance.id)
        shifted = [Interval(a + at, b + at, label) for a, b, label in own]
        spans.append((Interval(at, at + utterance.end - 100, utterance.text), shifted))
        at += len(parts[-1]) * 125 // 2
    file.parent.mkdir()
    soundfile.write(file, np.concatenate(parts), 16_000)
    return spans


@pytest.mark.parametrize("from_scratch", [False, True])
def test_units_are_where_the_synthesiser_put_them(speech, truth, from_scratch):
    done = aligned(read_corpus(speech), from_scratch=from_scratch)
    assert list(done.tiers) == ["words", "syllables", "phones", "tones", "surface_tones"]
    assert not done.skipped
    assert share_inside(phones(done), phones(truth)) > 0.93


def test_one_recording_gives_a_textgrid_that_praat_opens(tmp_path):
    said = "wo2 xiang3 mai3 yi2 ge4 shui2 guo3 gei3 peng2 you5"
    record(tmp_path / "in", "fruit", said, "我想买，一個水果给朋友。")
    result = CliRunner().invoke(
        app, ["align", str(tmp_path / "in"), "--out", str(tmp_path / "out")]
    )
    assert "Aligned 1 of 1" in result.output
    file = tmp_path / "out" / "fruit.TextGrid"
    assert parselmouth.praat.call(parselmouth.read(str(file)), "Get number of tiers") == 5
    labels = {name: [i.label for i in tier] for name, tier in tiers_of(file).items()}
    assert labels["words"][-4:] == ["一個", "水果", "给", "朋友"]
    assert labels["syllables"][3:7] == ["yi1", "ge4", "shui3", "guo3"]
    assert labels["phones"][:4] == ["uu", "uo3", "x", "iang3"]
    assert ("".join(labels["tones"][3:6]), "".join(labels["surface_tones"][3:6])) == ("143", "242")


def test_the_audio_chooses_among_readings(tmp_path, speech):
    cases = {
        **dict.fromkeys(("dou1", "du1"), "都"),
        **dict.fromkeys(("xing2", "hang2"), "行"),
        **dict.fromkeys(("yao1 yao1 ling2", "yi1 bai3 yi1 shi2"), "110"),
        **dict.fromkeys(("bei3 jing1", ""), "（北京）"),
    }
    folder = shutil.copytree(speech / "m3", tmp_path / "m3")  # more of the voice, to adapt to
    for said, text in cases.items():
        record(
            folder, f"_{said}", f"ta1 men5 shuo1 {said} zhe4 ben3 shu1", f"他们说，{text}，这本书"
        )
    tier = aligned(read_corpus(folder)).tiers["syllables"]
    heard = [" ".join(s.label for s in tier.intervals(f"_{said}")[3:-3]) for said in cases]
    assert heard == list(cases)


def test_pitch_chooses_between_readings_that_differ_only_in_tone(shared_data):
    folder = shared_data / "aishell-mini"
    wanted = {
        "结果为": "wei2",
        "缩减为": "wei2",
        "下调为": "wei2",
        "转换为": "wei2",
        "为了": "wei4",
    }
    corpus = read_corpus(folder)
    texts = {u: u.text.replace(" ", "") for u in corpus.utterances if u.text.count("为") == 1}
    cases = {u: tone for u, text in texts.items() for key, tone in wanted.items() if key in text}
    # The dictionary would settle 为了, so a word that it does not list takes its place.
    unlisted = tuple(replace(u, text=u.text.replace("为了", "为,了")) for u in cases)
    tier = aligned(Corpus(folder, unlisted)).tiers["syllables"]
    heard = [tone in [i.label for i in tier.intervals(u.id)] for u, tone in cases.items()]
    assert set(cases.values()) == {"wei2", "wei4"}
    assert np.mean(heard) >= 0.8


def test_a_word_that_cannot_be_pronounced_gets_no_labels(tmp_path):
    record(
        tmp_path / "in", "u", "ta1 men5 mai3 le5 ka1 fei1 he2 shui3 guo3", "他们买了coffee和水果"
    )
    result = align_corpus(tmp_path / "in", tmp_path / "out")
    tiers = tiers_of(tmp_path / "out" / "u.TextGrid")
    [filler] = [word for word in tiers["words"] if word.label == "coffee"]
    assert filler.end - filler.start > 300_000
    assert len(tiers["syllables"]) == 7
    assert all(p.end <= filler.start or p.start >= filler.end for p in tiers["phones"])
    assert result.fit.note[0] == "no pronunciation for coffee"


def test_bad_recordings_are_named_with_their_cause_and_the_rest_go_on(tmp_path, speech):
    folder = Path(shutil.copytree(speech / "m1", tmp_path / "in"))
    for file in folder.glob("*.TextGrid"):
        file.unlink()
    texts = {file.stem: file.read_text() for file in sorted(folder.glob("*.txt"))}
    cases = {
        "m1_001": (texts["m1_013"], "does not fit"),
        "m1_002": ("=cmd() …", "nothing pronounceable"),
        "m1_003": ("", "no transcript"),
        "m1_004": (" ".join(texts.values()), "too long for"),
        "m1_005": ("wó la kpá dzwe tswi", "is not Mandarin"),
        "silent": ("你好", "no speech"),
        "hiss": ("你好", "no speech"),
        "click": ("（好）", "too long for"),
    }
    soundfile.write(folder / "silent.wav", np.zeros(16_000), 16_000)
    soundfile.write(folder / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000)
    soundfile.write(folder / "click.wav", np.ones(20) / 2, 16_000)
    for name, (text, _) in cases.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    result = align_corpus(folder, tmp_path / "out")
    reasons = {entry.utterance: entry.reason for entry in result.skipped}
    assert reasons.keys() == cases.keys()
    assert not {n: reasons[n] for n, (_, cause) in cases.items() if cause not in reasons[n]}
    assert {f.stem for f in result.folder.glob("*.TextGrid")} == texts.keys() - cases.keys()
    table = pd.read_csv(result.folder / "fit.csv")
    assert set(table.utterance[: len(cases)]) == cases.keys()
    assert table.fit[len(cases) :].is_monotonic_increasing
    assert "'=cmd() …" in set(table.text)
    assert "m1_001" not in {
        s.utterance for s in align_corpus(folder, tmp_path / "lax", least_fit=-9).skipped
    }


def test_a_long_recording_survives_unspoken_text_and_untranscribed_speech(tmp_path, truth):
    utterances = truth.utterances
    spans = joined(truth, utterances[:24], tmp_path / "in" / "long.wav", gap=1)
    del spans[16:19]
    texts = [span.label for span, _ in spans]
    texts[8:8] = [utterance.text for utterance in utterances[30:33]]
    (tmp_path / "in" / "long.txt").write_text(". ".join(texts))
    result = align_corpus(tmp_path / "in", tmp_path / "out")
    found = tiers_of(tmp_path / "out" / "long.TextGrid")["phones"]
    wanted = [phone for _, own in spans for phone in own]
    right = [overlaps(phone, wanted) for phone in found]
    assert np.mean(right) > 0.97
    assert sum(right) > 0.95 * len(wanted)
    left_out = result.fit[~result.fit.aligned]
    assert any(utterances[31].text.replace(",", "") in text for text in left_out.text)
    assert (left_out.end - left_out.start).max() > 10


def test_one_long_recording_is_enough_to_train_on(tmp_path, truth):
    spans = joined(truth, truth.utterances, tmp_path / "in" / "long.wav")
    (tmp_path / "in" / "long.txt").write_text(". ".join(span.label for span, _ in spans))
    found = phones(aligned(read_corpus(tmp_path / "in"), from_scratch=True))
    wanted = [phone for _, own in spans for phone in own]
    assert np.mean([overlaps(phone, wanted) for phone in found]) > 0.97
    assert len(found) > 0.97 * len(wanted)


def test_a_long_recording_with_anothers_transcript_is_refused(tmp_path, truth):
    joined(truth, truth.utterances[:12], tmp_path / "in" / "long.wav")
    (tmp_path / "in" / "long.txt").write_text(" ".join(u.text for u in truth.utterances[20:32]))
    with pytest.raises(EarlingError, match="does not fit the audio: only"):
        align_corpus(tmp_path / "in", tmp_path / "out")


def test_a_textgrid_of_utterances_gives_tiers_for_each_speaker(tmp_path, truth):
    turns = [truth.utterances[i] for i in (0, 14, 1, 15)]
    spans = joined(truth, turns, tmp_path / "in" / "talk.wav")
    tiers = [Tier(name, [span for span, _ in spans[i::2]]) for i, name in enumerate(["Li", "Wu"])]
    source = tmp_path / "in" / "talk.TextGrid"
    write_textgrid(source, tiers, spans[-1][0].end)
    assert align_corpus(tmp_path / "in", tmp_path / "out").aligned == 4
    found = tiers_of(tmp_path / "out" / "talk.TextGrid")
    assert share_inside(found["Wu - phones"], spans[1][1] + spans[3][1]) > 0.85
    again = with_alignments(read_corpus(tmp_path / "in"), tmp_path / "out")
    assert phones(again) == phones(aligned(read_corpus(tmp_path / "in")))
    with pytest.raises(EarlingError, match="part of the corpus"):
        align_corpus(tmp_path / "in", tmp_path / "in", overwrite=True)


def test_earlier_output_is_replaced_only_when_asked(tmp_path):
    for name in "ab":
        record(tmp_path / "in", name, "ta1 men5 shuo1 zhong1 wen2", "他们说中文")
    align_corpus(tmp_path / "in", tmp_path / "out")
    with pytest.raises(EarlingError, match="--overwrite"):
        align_corpus(tmp_path / "in", tmp_path / "out", least_fit=0)
    (tmp_path / "in" / "b.txt").write_text("?")
    align_corpus(tmp_path / "in", tmp_path / "out", overwrite=True)
    names = sorted(file.name for file in (tmp_path / "out").glob("[!.]*"))
    assert names == ["a.TextGrid", "fit.csv", "words.csv"]


@pytest.mark.parametrize("kind", ["elan", "ctm", "csv"])
def test_the_command_writes_other_formats_and_takes_an_encoding(tmp_path, kind):
    record(tmp_path / "in", "a", "ta1 men5 shuo1 zhong1 wen2", "他们说中文")
    (tmp_path / "in/a.txt").write_text("他們說中文", "big5")
    words = ["align", tmp_path / "in", "--out", tmp_path / "out", "--format", kind]
    printed = CliRunner().invoke(app, [*map(str, words), "--encoding", "big5"]).output
    assert "Aligned 1 of 1 utterance:" in printed
    again = earling.inspect_corpus(tmp_path / "in", alignments=tmp_path / "out", encoding="big5")
    assert again["classes"]["tone"] == {"1": 3, "2": 1, "5": 1}


def test_the_cache_spares_all_but_what_changed_or_was_cut_short(tmp_path, speech, monkeypatch):
    corpus, cache, done = (
        read_corpus(shutil.copytree(speech, tmp_path / "in")),
        tmp_path / "cache",
        [],
    )
    first, original = aligned(corpus, cache=cache), jobs.align_group

    def counted(group, *rest):
        done.append(group[0].speaker)
        return original(group, *rest)

    monkeypatch.setattr(jobs, "align_group", counted)
    assert (phones(aligned(corpus, cache=cache)), done) == (phones(first), [])
    entry = next(cache.rglob("*.json"))
    entry.write_bytes(entry.read_bytes()[:500])
    assert (phones(aligned(corpus, cache=cache)), len(done)) == (phones(first), 1)
    samples, rate = soundfile.read(corpus.utterances[0].audio)
    soundfile.write(corpus.utterances[0].audio, samples / 2, rate)
    edited = (*corpus.utterances[:-1], replace(corpus.utterances[-1], text="ni3"))
    aligned(replace(corpus, utterances=edited), cache=cache)
    assert sorted(done[1:]) == ["m1", "m3"]


def test_processes_give_what_threads_give(tmp_path, speech, monkeypatch):
    threaded = aligned(read_corpus(speech))
    monkeypatch.setattr(jobs, "PROCESS_SECONDS", 1)
    monkeypatch.setattr(jobs, "core_count", lambda: 2)
    assert phones(aligned(read_corpus(speech), cache=tmp_path)) == phones(threaded)


def test_training_takes_a_bounded_sample_from_across_a_large_corpus():
    utterances = [
        Utterance(f"{n}", f"{n}", Path(), 0, 20_000_000, f"S{n // 80}", text="好")
        for n in range(32_000)
    ]
    groups = training_groups(utterances, Language.read(None))
    assert sum(u.seconds for group in groups for u in group) == pytest.approx(4 * 3600, rel=0.1)
    assert len({group[0].speaker for group in groups}) == len(groups)


def test_a_recording_past_the_limit_is_refused_unread():
    huge = Utterance("u", "u", Path("absent.wav"), 0, 3 * 3600 * 1_000_000, "s", text="你好")
    assert (
        "limit for one transcript is 2 hours" in aligned(Corpus(Path(), (huge,))).skipped[0].reason
    )


def test_the_built_in_model_is_small_and_carries_its_credit():
    assert sum(f.stat().st_size for f in model.MANDARIN.parent.glob("*.safetensors")) < 2_000_000
    assert "AISHELL-1" in model.load_aligner(model.MANDARIN).credit


def test_real_speech_agrees_with_mfa(shared_data):
    corpus = read_corpus(shared_data / "aishell-mini")
    few = replace(corpus, utterances=corpus.utterances[::40])
    ours, theirs = aligned(few), with_alignments(few, shared_data / "aishell-mini-mfa")
    unlabelled = [[unit._replace(label="") for unit in phones(c)] for c in (ours, theirs)]
    assert share_inside(*unlabelled) > 0.94
