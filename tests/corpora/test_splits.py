import shutil

import numpy as np
import pytest
import soundfile
import soxr

from earling.corpora import read_corpus, same_audio
from earling.corpora.splits import assign_splits, describe_reading, without_repeats
from tests.corpora.making import record, write


def splits(root):
    return {u.id: u.split for u in assign_splits(read_corpus(root)).utterances}


def voice(seed):
    """A second of harmonics, whose pitch wanders."""
    pitch = np.interp(
        np.arange(16_000), [0, 8000, 16_000], np.random.default_rng(seed).uniform(100, 250, 3)
    )
    return sum(0.2 / k * np.sin(k * 2 * np.pi * np.cumsum(pitch) / 16_000) for k in range(1, 6))


def save(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, soxr.resample(samples, 16_000, rate), rate)


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        *((name, "test") for name in ("test", "Test_set", "TestData", "test-clean", "held-out")),
        *((name, "test") for name in ("eval", "测试集", "train/test")),
        ("dev", "dev"),
        ("Validation Set", "dev"),
    ],
)
def test_a_lone_held_out_folder_is_kept(tmp_path, folder, split):
    record(tmp_path, "anna/a.wav", "bo/b.wav", f"{folder}/dan/d.wav")
    assert splits(tmp_path) == {"a": "train", "b": "train", "d": split}
    assert describe_reading(assign_splits(read_corpus(tmp_path))) == (
        f"Speakers: 3 (anna, bo, dan), from the folders. Splits: {split} from the folders, "
        f"and the rest for training (2 train, 1 {split})."
    )


def test_a_pretest_is_a_session(tmp_path):
    record(tmp_path, "pre-test/anna/a.wav", "PostTest/anna/b.wav")
    assert {(u.speaker, u.split) for u in read_corpus(tmp_path).utterances} == {("anna", "")}


@pytest.mark.parametrize(
    "files",
    [
        {"m.csv": "file,text,split\na.wav,x,\nb.wav,x,n/a\nc.wav,x,TEST"},
        {"m.csv": "file,text,is_test\na.wav,x,0\nb.wav,x,0\nc.wav,x,1"},
        {"all.csv": "file,text\na.wav,x\nb.wav,x\nc.wav,x", "testset.csv": "file,text\nc.wav,x"},
        {"a_train.csv": "file,text\na.wav,x\nb.wav,x\nc.wav,x", "b_test.csv": "file,text\nc.wav,x"},
    ],
)
def test_rows_that_are_marked_test_stay_there(tmp_path, files):
    record(tmp_path, "a.wav", "b.wav", "c.wav")
    write(tmp_path, files)
    assert splits(tmp_path) == {"a": "train", "b": "train", "c": "test"}


@pytest.mark.parametrize("thorough", [500, 0])
def test_no_copy_of_test_audio_is_trained_on(tmp_path, monkeypatch, thorough):
    monkeypatch.setattr(same_audio, "THOROUGH", thorough)
    save(original := tmp_path / "test/dan/a.wav", voice(0))
    save(tmp_path / "train/bo/other.flac", voice(0))
    save(tmp_path / "train/bo/a.mp3", np.pad(voice(0), (800, 400)))
    save(tmp_path / "train/bo/a.wav", voice(0) / 2, 44_100)
    shutil.copy(original, tmp_path / "train/bo/copy.wav")
    (tmp_path / "train/bo/link.wav").symlink_to(original)
    save(tmp_path / "train/anna/a.flac", voice(1))
    save(tmp_path / "train/anna/a.wav", voice(2))
    corpus = assign_splits(read_corpus(tmp_path))
    assert sorted(u.speaker for u in corpus.utterances) == ["anna", "anna", "dan"]
    assert [str(original) in entry.reason for entry in corpus.skipped] == [True] * 5


def test_the_steps_of_a_continuum_are_no_copies(tmp_path):
    for step in (0, 1):
        burst = np.random.default_rng(0).normal(0, 0.01, 16_000) * (np.arange(16_000) < 80 * step)
        save(tmp_path / f"{step}.wav", voice(0) + burst)
    assert not without_repeats(read_corpus(tmp_path)).skipped


def test_drawn_splits_keep_copies_together_and_training_takes_one(tmp_path):
    for number in range(7):
        for suffix in ("wav", "flac"):
            save(tmp_path / f"{number}.{suffix}", voice(number))
    drawn = splits(tmp_path)
    assert all(drawn[f"{n}_wav"] == drawn[f"{n}_flac"] for n in range(7))
    assert {"train", "test"} <= set(drawn.values())
    kept = without_repeats(read_corpus(tmp_path)).utterances
    assert sorted(u.audio.stem for u in kept) == list("0123456")


def test_spans_that_overlap_a_test_span_are_not_trained_on(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((32_000, 2)), 8000)
    rows = "early,0,2,train,1\nheld,1,3,test,1\nother,1,3,train,2\nlate,3,4,train,1"
    write(
        tmp_path,
        {"m.csv": "file,id,start,end,split,channel\na.wav," + rows.replace("\n", "\na.wav,")},
    )
    assert splits(tmp_path / "m.csv") == {"held": "test", "other": "train", "late": "train"}


def test_speakers_whose_turns_overlap_go_into_one_fold(tmp_path):
    record(tmp_path, "a.wav", seconds=5)
    rows = "a.wav,Ann,0,2\na.wav,Bo,1,3\na.wav,Cy,3,4\na.wav,Bo,4,5"
    write(tmp_path, {"m.csv": "file,speaker,start,end\n" + rows})
    turns = without_repeats(read_corpus(tmp_path / "m.csv")).utterances
    assert same_audio.linked(turns, "speaker") == ["Ann", "Ann", "Cy", "Ann"]


def test_file_names_may_mark_test_but_a_projects_title_does_not(tmp_path):
    names = ["anna_001", "anna_002", "test_bo_001", "test_bo_002"]
    record(tmp_path, *(f"tone_test/{name}.wav" for name in names))
    found = [(u.speaker, u.split) for u in read_corpus(tmp_path).utterances]
    assert found == [("anna", "")] * 2 + [("bo", "test")] * 2
