"""Studies that withhold speech, and Runs beside each other."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import earling
from earling.learners import head
from earling.study.comparison import differing_settings, paired_differences, run_names
from earling.study.conditions.exposure import some_minutes
from earling.study.probes import hebbian
from earling.workflows.loading import Source, load_tasks

TOP = (
    'tasks = ["tone"]\nprobes = ["talkers"]\nconditions = ["talkers=1", "talkers=2", "minutes=0.2"]'
)
TABLES = "[talkers]\nutterances = 4\n"


@pytest.fixture(scope="module", autouse=True)
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(head, "FEWEST_STEPS", 40)
        yield


@pytest.fixture(scope="module")
def run(speech, write_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("talkers")
    return earling.run_study(
        write_study(folder, TOP, TABLES), speech, folder / "run", alignments=speech
    )


def test_both_learners_are_scored_on_new_and_trained_talkers(run):
    curve = run.tables["talker_curve"].set_index(["learner", "scored_on", "talkers"])
    assert len(curve) == 8 and curve.accuracy.between(0, 1).all()
    assert curve.accuracy["hebbian"].min() > 0.35  # the toy encoder leaves the other near chance
    assert curve.accuracy["frozen", "new talkers", 2] == pytest.approx(
        run.results.query("condition == 'talkers=2' and split == 'test'").accuracy.item()
    )
    assert "going from 1 to 2 talkers" in run.report.read_text("utf-8")


def test_replacing_withheld_audio_with_noise_changes_nothing(run, speech, write_study, tmp_path):
    corpus = shutil.copytree(speech, tmp_path / "corpus")
    training = load_tasks(Source(corpus, alignments=corpus), split=True).splits["train"].utterances
    used = {*run.tables["talker_utterances"].utterance, *some_minutes(training, 0.2, 0).training}
    withheld = [utterance.audio for utterance in training if utterance.id not in used]
    assert len(withheld) > 5
    for file in withheld:
        samples, rate = soundfile.read(file)
        soundfile.write(file, np.random.default_rng(0).normal(0, 0.2, len(samples)), rate)
    again = earling.run_study(
        write_study(tmp_path, TOP, TABLES), corpus, tmp_path / "run", alignments=corpus
    )
    assert again.provenance["fingerprints"]["audio"] != run.provenance["fingerprints"]["audio"]
    for name in ("results", "confusions", "talker_curve"):
        pd.testing.assert_frame_equal(again.tables[name], run.tables[name])


def test_the_hebbian_weights_are_what_equation_1_tends_to():
    random = np.random.default_rng(0)
    labels = np.r_[np.zeros(30, int), np.ones(10, int), np.full(5, 2)]
    patterns = (np.eye(3, 8)[labels] + random.random((45, 8))).astype(np.float32)
    weights = np.zeros((8, 3))
    for word in random.integers(3, size=30_000):
        token = patterns[random.choice(np.flatnonzero(labels == word))]
        weights += 2e-4 * (np.outer(token, np.eye(3)[word]) - weights)
    activation = patterns @ weights
    match = activation[np.arange(45), labels]
    found = hebbian.respond(patterns, labels, patterns, labels, 3)
    np.testing.assert_allclose(
        found.mismatch, (activation.sum(1) - match) / 2 / match.mean(), atol=0.04
    )


def test_runs_are_named_by_what_differs_and_compared_in_pairs(run, speech, write_study, tmp_path):
    study = write_study(tmp_path, TOP, f"learning_rate = 1e-6\n{TABLES}")
    idle = earling.run_study(study, speech, tmp_path / "run", alignments=speech)
    assert run_names([run, idle]) == ["learning_rate default", "learning_rate 1e-06"]
    itself = paired_differences({"a": run, "b": run})
    assert len(itself) == 3 and not itself[["difference", "low", "high"]].any(axis=None)
    found = paired_differences({"a": run, "b": idle}).set_index("condition")
    first, second = (
        r.results.query("split == 'test'").set_index("condition").accuracy for r in (run, idle)
    )
    np.testing.assert_allclose(found.difference, (second - first)[found.index], atol=1e-6)
    assert (found.low < found.difference).all() and (found.difference < found.high).all()
    older = replace(idle, tables={n: t for n, t in idle.tables.items() if n != "resampling"})
    assert (paired_differences({"a": run, "b": older}).pairs != "").all()
    unused = replace(run, settings={**run.settings, "finetuning": {"layers": [1, 1]}})
    assert differing_settings([run, unused]).empty
    page = earling.write_report(run.path, idle.path, out=tmp_path / "both.html").read_text("utf-8")
    assert page.index("1e-06</i> minus <i>learning_rate") < page.index("Accuracy by condition")
