"""The cache under kills, full disks, damage and sharing, and `earling cache`."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import earling
from earling import EarlingError
from earling.acoustics.cues import measure_clips
from earling.acoustics.recording import Clip
from earling.align.corpus import aligned
from earling.cli import app
from earling.core.storage import scratch_name
from earling.corpora import ReadOptions, read_corpus
from earling.encoders.encoder import Encoder
from earling.encoders.features import corpus_features
from earling.learners.table_file import TableFile
from earling.synth.nonspeech import nonspeech
from earling.workflows.cache import PARTS, cache_usage, clear_cache
from tests.faults.accidents import after_any_kill, contents, free_bytes, largest_file


@pytest.fixture(scope="module")
def corpus(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    for file in speech.glob("m1/m1_00[12].[wt]*"):
        shutil.copy(file, folder)
    return read_corpus(folder)


@pytest.fixture(scope="module")
def encoder(tiny_model):
    return Encoder(tiny_model)


@pytest.fixture(scope="module")
def users(corpus, encoder):
    """For each part of the cache, a function that goes through it and returns what it found."""

    def features(cache):
        arrays = corpus_features(corpus, encoder, [1], cache).layers[1].arrays
        return [arrays[name].tobytes() for name in arrays]

    def alignments(cache):
        phones = aligned(corpus, cache=cache).tiers["phones"]
        return [list(phones.intervals(utterance.id)) for utterance in corpus.utterances]

    def cues(cache):
        clips = [Clip(utterance.audio, 250_000, 600_000) for utterance in corpus.utterances]
        return [repr(measured.cues) for measured in measure_clips(clips, cache / "cues")]

    def noises(cache):
        clips = nonspeech(cache / "nonspeech", 2)
        return [soundfile.read(clip.audio)[0].tobytes() for clip in clips]

    return {"features": features, "alignments": alignments, "cues": cues, "nonspeech": noises}


@pytest.fixture(params=["features", "alignments", "cues", "nonspeech"])
def use(request, users):
    return users[request.param]


def entries(cache):
    return {path: path.stat().st_mtime_ns for path in cache.rglob("[!.]*.*")}


def test_after_a_kill_the_next_command_finds_the_same(use, tmp_path):
    found = []
    killed = after_any_kill(tmp_path / "cache", lambda: found.append(use(tmp_path / "cache")))
    assert any(list(cache.rglob("*.partial")) for cache in killed)
    assert all(use(cache) == found[0] for cache in killed)


def test_a_kill_loses_no_finished_features(users, tmp_path):
    killed = after_any_kill(tmp_path / "cache", lambda: users["features"](tmp_path / "cache"))
    cache = next(cache for cache in killed if len(entries(cache)) == 1)
    finished = entries(cache)
    users["features"](cache)
    assert finished.items() < entries(cache).items()


def test_an_entry_that_was_cut_short_is_made_again(use, tmp_path):
    whole = use(tmp_path)
    for kept in (0, 20, -1):
        for entry in entries(tmp_path):
            entry.write_bytes(entry.read_bytes()[:kept])
        assert use(tmp_path) == whole


def test_a_disk_that_fills_is_named_and_leaves_no_entry(use, tmp_path):
    use(tmp_path / "roomy")
    smallest = min(entry.stat().st_size for entry in entries(tmp_path / "roomy"))
    with pytest.raises(EarlingError, match=r"No room to write .*full"), largest_file(smallest - 1):
        use(tmp_path / "full")
    assert not any(contents(tmp_path / "full").values())


def test_two_commands_share_a_cache(use, tmp_path):
    alone = use(tmp_path / "alone")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(use, [tmp_path / "shared"] * 2)) == [alone, alone]
    assert contents(tmp_path / "shared").keys() == contents(tmp_path / "alone").keys()


def test_room_for_features_is_checked_before_encoding(users, tmp_path, monkeypatch):
    users["features"](tmp_path / "first")
    needed = cache_usage(tmp_path / "first").bytes.sum()
    free_bytes(monkeypatch, 1.05 * needed)
    users["features"](tmp_path / "enough")
    free_bytes(monkeypatch, 0.95 * needed)
    monkeypatch.delattr(Encoder, "encode")
    users["features"](tmp_path / "first")
    with pytest.raises(EarlingError, match=r"The features would take .* kB .* --cache"):
        users["features"](tmp_path / "short")


def test_a_table_on_disk_has_its_room_before_it_is_filled(tmp_path, monkeypatch):
    assert TableFile(200_000, tmp_path).memory.write(bytes(200_000)) == 200_000
    with pytest.raises(EarlingError, match="No room"), largest_file(1000):
        TableFile(200_000, tmp_path)
    free_bytes(monkeypatch, 199_999)
    with pytest.raises(EarlingError, match=r"table of frames would take 200\.0 kB"):
        TableFile(200_000, tmp_path)
    assert not contents(tmp_path)


def test_room_for_encoded_files_is_checked_before_encoding(speech, encoder, tmp_path, monkeypatch):
    free_bytes(monkeypatch, 1000)
    with pytest.raises(EarlingError, match=r"would take .*arrays.* --out"):
        earling.encode(speech, out=tmp_path / "arrays", layer=1, model=encoder.checkpoint.name)


def test_a_cache_that_cannot_be_written_names_the_option(users, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EarlingError, match=r"Cannot write to .* --cache"):
        users["features"](tmp_path / "file")


def test_features_cleared_under_a_command_are_a_plain_error(corpus, encoder, tmp_path):
    arrays = corpus_features(corpus, encoder, [1], tmp_path).layers[1].arrays
    assert np.isfinite(arrays["m1_001"]).all()
    clear_cache(tmp_path)
    with pytest.raises(EarlingError, match="cleared from the cache"):
        arrays["m1_001"]


def test_clearing_deletes_all_that_earling_wrote_and_nothing_else(users, tmp_path):
    mine = ["a.npy", "features/a.npy", "alignments/a.json", "cues/b/c.json", "nonspeech/1.wav"]
    for name in mine:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "features" / "empty").mkdir()
    before = contents(tmp_path)
    for use in users.values():
        use(tmp_path)
    usage = cache_usage(tmp_path).set_index("part")
    assert usage.files[usage.files > 0].to_dict() == dict.fromkeys(users, 2) | {"alignments": 1}
    written = [data for name, data in contents(tmp_path).items() if data and name not in before]
    assert usage.bytes.sum() == sum(map(len, written))
    assert clear_cache(tmp_path, ["cues"]).values.tolist() == [["cues", 2, usage.bytes["cues"]]]
    assert clear_cache(tmp_path).files.sum() == 5
    assert contents(tmp_path) == before


def test_an_unpacked_corpus_is_cleared_and_unpacked_again(corpus, tmp_path):
    shutil.make_archive(str(tmp_path / "in" / "speech"), "gztar", corpus.utterances[0].audio.parent)
    for _ in range(2):
        assert (
            len(read_corpus(tmp_path / "in", ReadOptions(cache=tmp_path / "cache")).utterances) == 2
        )
        assert clear_cache(tmp_path / "cache", ["corpora"]).files.sum() >= 4
        assert not contents(tmp_path / "cache")


def test_the_command_knows_every_part_that_is_written():
    source = "".join(file.read_text("utf-8") for file in Path(earling.__path__[0]).rglob("*.py"))
    written = set(re.findall(r'cache_folder\([\w.]+, "(\w+)"', source))
    assert written - {"scratch"} == set(PARTS) - {"leftovers"}  # scratch files have no names


def test_the_command_clears_leftovers_but_not_what_is_being_written(tmp_path):
    def command(*words):
        return CliRunner().invoke(app, ["cache", "--cache", str(tmp_path), *words])

    (tmp_path / "cues").mkdir()
    old, fresh = (scratch_name(tmp_path / "cues" / "entry") for _ in range(2))
    old.write_bytes(bytes(2500))
    os.utime(old, (0, 0))
    fresh.touch()
    assert "leftovers 2.5 kB 1 file" in " ".join(command().stdout.split())
    assert command("--part", "leftovers").exit_code == 2
    assert "no part 'all'" in str(command("--clear", "--part", "all").exception)
    assert command("--clear", "--part", "leftovers").exit_code == 0
    assert list((tmp_path / "cues").iterdir()) == [fresh]
