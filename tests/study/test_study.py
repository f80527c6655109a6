import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import earling
from earling import EarlingError
from earling.encoders.encoder import Encoder
from earling.encoders.wav2vec2 import read_config
from earling.learners.tagger import load_tagger
from earling.study.settings import read_study, study_file

TITLE = "<script>alert(1)</script> $x$"
SETTINGS = f"""
title = "{TITLE}"
conditions = ["all", "keep=1", "wrong=100%"]
"""


def command(*arguments):
    words = [sys.executable, "-m", "earling", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True)


@pytest.fixture(scope="module")
def corpus(speech, tmp_path_factory):
    folder = shutil.copytree(speech, tmp_path_factory.mktemp("corpus") / "speech")
    (folder / "m1" / "<b>broken.wav").write_bytes(b"RIFF")
    (folder / "m1" / "m1_001.TextGrid").unlink()
    return folder


@pytest.fixture(scope="module")
def run(corpus, write_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    done = command(
        "run",
        write_study(folder, SETTINGS),
        "--corpus",
        corpus,
        "--alignments",
        corpus,
        "--out",
        folder / "run",
    )
    assert done.returncode == 0, done.stderr
    assert "m1_001.wav: unaligned" in done.stderr
    assert f"Report: {folder / 'run' / 'report.html'}" in done.stdout
    return earling.load_run(folder / "run")


def test_results_have_one_row_for_each_task_condition_learner_seed_and_split(run):
    results = pd.read_csv(run.path / "results.csv")
    assert list(results.columns[:7]) == [
        "task",
        "condition",
        "learner",
        "seed",
        "split",
        "accuracy",
        "n",
    ]
    assert len(results.drop_duplicates(list(results.columns[:5]))) == len(results) == 12
    assert ((results.low <= results.accuracy) & (results.accuracy <= results.high)).all()


def test_the_learner_learns_what_it_is_shown_and_nothing_else(run):
    accuracy = run.results[run.results.split == "dev"].set_index(["task", "condition"]).accuracy
    assert accuracy["phone", "all"] > 0.2 > accuracy["phone", "wrong=100%"] * 2
    assert accuracy["phone", "all"] > accuracy["phone", "keep=1"]
    rates = run.tables["conditions"].set_index(["task", "condition"])
    assert rates.wrong["tone", "wrong=100%"] == 1
    assert rates.labels["tone", "keep=1"] == run.tables["corpus"].utterances[0]


def test_the_report_stands_alone_and_keeps_text_as_text(run):
    page = run.report.read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "&lt;b&gt;broken.wav" in page
    assert not re.findall(r'(?:src|href)="(?!#|data:)', page)
    assert page.index("Tones:") < page.index("<svg") < page.index("How this was made")
    assert "synthetic" not in page
    assert (run.path / "figures" / "accuracy.pdf").read_bytes().startswith(b"%PDF")


def test_the_report_comes_back_from_the_tables_alone(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    (copy / "report.html").unlink()
    assert earling.write_report(copy).read_bytes() == run.report.read_bytes()
    both = earling.write_report(copy, run.path).read_text("utf-8")
    assert "Studies side by side" in both
    assert (copy / "report.html").read_bytes() == run.report.read_bytes()


def test_a_result_depends_on_neither_the_other_conditions_nor_the_workers(
    run, corpus, write_study, tmp_path, monkeypatch
):
    monkeypatch.setattr("earling.core.parallel.core_count", lambda: 1)
    monkeypatch.setattr(Encoder, "encode", None)  # the cache has it all
    study = write_study(tmp_path, 'conditions = ["keep=1"]')
    alone = earling.run_study(study, corpus, tmp_path / "run", alignments=corpus).results
    pd.testing.assert_frame_equal(
        alone, run.results[run.results.condition == "keep=1"].reset_index(drop=True)
    )


def test_an_existing_run_is_refused_in_one_line(run, corpus):
    before = (run.path / "run.json").read_bytes()
    done = command("run", "quick", "--corpus", corpus, "--out", run.path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "--overwrite" in done.stderr
    assert (run.path / "run.json").read_bytes() == before


def test_audio_and_text_are_enough_and_surface_tones_can_be_chosen(corpus, write_study, tmp_path):
    thirds = {}
    for form in ("citation", "surface"):
        study = write_study(
            tmp_path,
            'conditions = ["all"]\ntasks = ["tone"]',
            f'[tone]\nform = "{form}"\ncentre = "final"',
        )
        confusions = earling.run_study(study, corpus, tmp_path / form).tables["confusions"]
        thirds[form] = confusions[confusions.true == "3"]["count"].sum()
    assert 0 < thirds["surface"] < thirds["citation"]


def test_users_add_environments_from_a_file_or_as_functions(corpus, write_study, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def last(labels, classes, random):\n    labels[:-1] = -1\n    return labels\n"
    )
    study = write_study(
        tmp_path, 'conditions = ["last"]\ntasks = ["tone"]', '[environments]\nlast = "mine.py:last"'
    )
    shifted = {"shifted": lambda labels, classes, random: (labels + 1) % classes}
    run = earling.run_study(
        study, corpus, tmp_path / "run", alignments=corpus, environments=shifted
    )
    rates = run.tables["conditions"].set_index("condition")
    assert rates.wrong.to_dict() == {"last": 0, "shifted": 1}
    assert rates.labels["last"] == run.tables["corpus"].utterances[0]


def test_a_study_that_the_corpus_cannot_serve_fails_before_encoding(
    corpus, write_study, tmp_path, monkeypatch
):
    monkeypatch.setattr("earling.study.inputs.corpus_features", None)
    study = write_study(tmp_path, 'conditions = ["talkers=9"]')
    with pytest.raises(EarlingError, match="talkers=9"):
        earling.run_study(study, corpus, tmp_path / "run", alignments=corpus)
    assert not (tmp_path / "run").exists()


def test_a_corpus_without_tones_runs_the_phone_task(speech, write_study, tmp_path):
    corpus = shutil.copytree(speech, tmp_path / "speech")
    for grid in corpus.rglob("*.TextGrid"):
        grid.write_text(re.sub(r'text = "(\w+?)\d?"', r'text = "x\1"', grid.read_text()))
    run = earling.run_study(
        write_study(tmp_path, 'conditions = ["all"]'), corpus, tmp_path / "run", alignments=corpus
    )
    assert set(run.results.task) == {"phone"}


def test_inspect_counts_and_names_what_is_skipped(corpus):
    found = json.loads(command("inspect", corpus, "--alignments", corpus, "--json").stdout)
    assert (found["utterances"], found["speakers"]) == (41, 3)
    assert found["seconds"] == pytest.approx(
        sum(s["seconds"] for s in found["splits"].values()), abs=0.01
    )
    assert list(found["classes"]["tone"]) == list("12345")
    assert {entry["reason"].split()[0] for entry in found["skipped"]} == {
        "unreadable",
        "unaligned:",
    }
    assert "Utterances: 42 (42 with a transcript)" in command("inspect", corpus).stdout


def test_help_imports_nothing_heavy():
    probe = (
        "import sys, earling.cli; print({'torch', 'pandas', 'numba', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


def test_a_stored_run_of_format_1_still_opens(tmp_path):
    stored = Path(__file__).with_name("stored-run")
    assert len(earling.load_run(stored).results) == 12
    assert "Tones:" in earling.write_report(stored, out=tmp_path / "page.html").read_text("utf-8")


def test_the_demo_shows_both_papers_and_says_that_the_speech_is_synthetic(
    write_study, tmp_path, monkeypatch
):
    from earling.synth import synthesise_corpus
    from earling.workflows import demo

    monkeypatch.setattr(demo, "study_file", lambda _: write_study(tmp_path, SETTINGS))
    monkeypatch.setattr(
        demo, "synthesise_corpus", lambda folder: synthesise_corpus(folder, utterances=2)
    )
    monkeypatch.chdir(tmp_path)
    Path("earling-demo").mkdir()
    run = earling.demo()
    page = run.report.read_text("utf-8")
    assert run.path.name == "earling-demo-2"
    assert "The speech is synthetic" in page
    assert page.count("<article") == 2
    assert len(list(run.path.glob("speech/*/*.wav"))) == 16


def test_quick_learns_real_speech(shared_data, tmp_path):
    """One talker's 25 minutes, scored on dev: the test talker is not for everyday looks."""
    for split in ("train", "dev"):
        (tmp_path / "corpus" / split).mkdir(parents=True)
        own = shared_data / "aishell-mini" / "data_aishell" / "wav" / split / "S0002"
        (tmp_path / "corpus" / split / "S0002").symlink_to(own)
    alignments = shared_data / "aishell-mini-mfa"
    run = earling.run_study("quick", tmp_path / "corpus", tmp_path / "run", alignments=alignments)
    accuracy = run.results.set_index(["task", "condition"]).accuracy
    assert accuracy["tone", "all"] > 0.78
    assert accuracy["phone", "all"] > 0.88
    assert accuracy["phone", "wrong=50%"] > 0.7
    assert accuracy["tone", "wrong=90%"] < 0.2


def test_a_study_overrides_the_checkpoints_normalisation_and_its_tagger_remembers(
    speech, write_study, tmp_path
):
    study = write_study(tmp_path, 'tasks = ["tone"]\nconditions = ["all"]')
    text = study.read_text("utf-8").replace(
        "[encoder]", "[encoder]\nnormalise = false\ncompact = true"
    )
    study.write_text(text, "utf-8")
    run = earling.run_study(
        study, speech, tmp_path / "run", alignments=speech, cache=tmp_path / "c"
    )
    encoder = load_tagger(run.path).encoder()
    assert encoder.checkpoint.preprocessor["do_normalize"]
    assert not read_config(encoder.checkpoint).do_normalize
    assert {np.load(file).dtype.name for file in (tmp_path / "c").rglob("*.npy")} == {"uint8"}
    assert read_study(study_file("paper-full")).encoder.normalise is False
