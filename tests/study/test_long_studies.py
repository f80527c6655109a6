"""Studies that are stopped, that fail, or that several processes share."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import earling
from earling import EarlingError
from earling.learners.finetuning import learner, snapshots
from earling.study.settings import read_study, study_file
from earling.study.training import HeadTrainer
from tests.models import LARGE, ODD, save_model

STUDY = """
learner = "finetuned"
conditions = ["all", "wrong=50%"]
tasks = ["tone"]
probes = ["memorisation"]
[compare]
majority = ["all"]
[encoder]
model = '{model}'
[finetuning]
layers = [0, 2]
updates = 16
head_only = 0.2
batch_seconds = 14
pass_seconds = 4
layerdrop = 0.2
activation_dropout = 0.1
speeds = [0.9, 1]
[cluster]
at_once = 2
"""
# The command, with a checkpoint after every update. It keeps the last, and may stop itself.
COMMAND = """
import os, shutil, signal
from earling.cli import main
from earling.learners.finetuning import snapshots
snapshots.EVERY_SECONDS, snapshots.MOST_SHARE, keep, saved = 0, 1e9, snapshots.Snapshots.keep, []
def keep_and_stop(self, state):
    keep(self, state)
    saved.append(shutil.copy(self.file, os.environ["LAST"]))
    if len(saved) == int(os.environ.get("STOP_AT", 0)):
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))
snapshots.Snapshots.keep = keep_and_stop
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
main()
"""


@pytest.fixture(scope="module")
def home(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for talker in ("m1", "m2", "m3"):
        (folder / "speech" / talker).mkdir(parents=True)
        for file in sorted(speech.glob(f"{talker}/*_00[0-5].*")):
            shutil.copy(file, folder / "speech" / talker)
    model = save_model(folder / "model", **ODD, **LARGE)
    (folder / "study.toml").write_text(STUDY.format(model=model), "utf-8")
    (folder / "command.py").write_text(COMMAND)
    return folder


def run(home, out, study=None, **options):
    corpus = options.pop("corpus", home / "speech")
    return earling.run_study(
        study or home / "study.toml", corpus, out, alignments=corpus, **options
    )


def command(home, out, *launcher, **environment):
    words = ["run", "study.toml", "--corpus", "speech", "--alignments", "speech", "--out", out]
    environment = {**os.environ, "LAST": f"{out}.safetensors", **environment}
    return subprocess.run(
        [sys.executable, *launcher, "command.py", *words],
        cwd=home,
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )


def changed(home, tmp_path, old, new):
    text = (home / "study.toml").read_text("utf-8")
    assert old in text
    (tmp_path / "changed.toml").write_text(text.replace(old, new), "utf-8")
    return tmp_path / "changed.toml"


def assert_same(first, second):
    for name in ("finetuning", "results", "memorisation", "memorisation_growth"):
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name])


@pytest.fixture(scope="module")
def unbroken(home):
    keep = snapshots.Snapshots.keep

    def keep_the_last(self, state):
        keep(snapshots.Snapshots(home / "unbroken.safetensors", 0), state)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots.Snapshots, "keep", keep_the_last)
        return run(home, home / "unbroken")


@pytest.fixture(scope="module")
def killed(home):
    """In the second condition, after its seventh update."""
    done = command(home, home / "killed", STOP_AT="23", SIGNAL="9")
    assert done.returncode, done.stderr
    return home / "killed"


def test_a_killed_study_ends_with_the_same_weights_and_repeats_nothing(
    home, killed, unbroken, tmp_path, monkeypatch
):
    steps, loss = set(), learner.Finetuning.loss
    monkeypatch.setattr(
        learner.Finetuning, "loss", lambda self, *a: steps.add(a[1]) or loss(self, *a)
    )
    monkeypatch.setattr(HeadTrainer, "train", None)
    resumed = run(home, shutil.copytree(killed, tmp_path / "run"))
    assert steps == set(range(7, 16))
    assert_same(resumed, unbroken)
    assert not (resumed.path / ".progress").exists()


def test_ctrl_c_is_quiet_and_a_damaged_checkpoint_only_costs_time(home, unbroken, tmp_path):
    done = command(home, tmp_path / "run", STOP_AT="5", SIGNAL=str(int(signal.SIGINT)))
    assert done.returncode
    assert "Traceback" not in done.stderr
    (snapshot,) = (tmp_path / "run").rglob("*.safetensors")
    snapshot.write_bytes(snapshot.read_bytes()[:-100])
    assert_same(run(home, tmp_path / "run"), unbroken)


def test_changed_settings_or_recordings_are_never_mixed_in(home, killed, unbroken, tmp_path):
    out = shutil.copytree(killed, tmp_path / "run")
    corpus = shutil.copytree(home / "speech", tmp_path / "speech")
    recording = next(corpus.rglob("*.wav"))
    recording.write_bytes(recording.read_bytes()[:-2] + b"\1\1")
    with pytest.raises(EarlingError, match=r"whose recordings differ.*--overwrite"):
        run(home, out, corpus=corpus)
    study = changed(home, tmp_path, "updates = 16", "updates = 2")
    with pytest.raises(EarlingError, match="whose settings differ"):
        run(home, out, study)
    assert run(home, out, study, overwrite=True).tables["finetuning"].updates.tolist() == [2, 2]


def test_a_diverged_run_is_failed_and_has_no_score(home, tmp_path, monkeypatch):
    loss, networks = learner.Finetuning.loss, {}

    def second_diverges(self, *arguments):
        return loss(self, *arguments) * (np.nan if networks.setdefault(self, len(networks)) else 1)

    monkeypatch.setattr(learner.Finetuning, "loss", second_diverges)
    study = changed(home, tmp_path, "updates = 16", "updates = 2")
    done = run(home, tmp_path / "run", study)
    failed = done.results[done.results.accuracy.isna()]
    assert set(zip(failed.condition, failed.status, strict=True)) == {("wrong=50%", "failed")}
    assert "wrong=50%" not in set(done.tables["summary"].condition)
    assert "Training diverged at step 0" in done.report.read_text("utf-8")
    with pytest.raises(EarlingError, match="Every run of finetuned failed"):
        run(home, tmp_path / "again", study)


def test_two_processes_under_torchrun_match_one(home, unbroken):
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    done = command(home, home / "two", *torchrun.split())
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Report:") == 1
    one, two = (load_file(home / f"{name}.safetensors") for name in ("unbroken", "two"))
    for name in one:  # weights, Adam's moments, and each weight's count of updates
        np.testing.assert_allclose(two[name], one[name], atol=2e-4, rtol=1e-3)
    np.testing.assert_allclose(
        earling.load_run(home / "two").results.accuracy, unbroken.results.accuracy, atol=0.02
    )


@pytest.mark.skipif(sys.platform == "win32", reason="submitit needs Unix signals")
def test_a_cluster_finishes_a_study_with_the_same_weights(home, killed, unbroken, tmp_path):
    assert_same(run(home, shutil.copytree(killed, tmp_path / "run"), cluster="local"), unbroken)


@pytest.mark.skipif(sys.platform == "win32", reason="submitit needs Unix signals")
def test_a_job_that_is_preempted_is_requeued_and_its_error_is_readable(tmp_path):
    from earling.study.cluster import Cluster
    from earling.study.settings import ClusterSettings

    def preempted_once():
        if not (tmp_path / "began").exists():
            (tmp_path / "began").touch()
            os.kill(os.getpid(), signal.SIGUSR2)  # the scheduler's warning
            time.sleep(60)
        raise EarlingError("the second try")

    with pytest.raises(EarlingError, match=r"^the second try$"):
        Cluster("local", ClusterSettings(), tmp_path / "logs").map("", [preempted_once])


def test_one_network_serves_both_tasks_with_all_labels_only(home, tmp_path):
    study = changed(home, tmp_path, 'tasks = ["tone"]\nprobes = ["memorisation"]', "")
    study.write_text(study.read_text().replace("updates = 16", "updates = 2\njoint = true"))
    weights = run(home, tmp_path / "run", study).tables["finetuning"].groupby("condition").weights
    assert weights.nunique().to_dict() == {"all": 1, "wrong=50%": 2}


def test_a_dry_run_lists_the_runs_and_foresees_the_cache(home, tmp_path):
    study = changed(home, tmp_path, 'majority = ["all"]', 'pitch = ["all"]')
    corpus = home / "speech"
    found = earling.estimate_study(study, corpus, alignments=corpus)
    done = run(home, tmp_path / "run", study, cache=tmp_path / "cache")
    names = ["task", "condition", "learner", "seed"]
    assert (
        found.runs[names].values.tolist() == done.results[names].drop_duplicates().values.tolist()
    )
    assert (found.runs.seconds > 0).all()
    cached = sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.npy"))
    assert found.cache_bytes == pytest.approx(cached, rel=0.1)


def test_paper_full_is_the_published_recipe_and_runs_at_toy_size(home, tmp_path):
    study = read_study(study_file("paper-full"))
    plan = study.finetuning
    assert len(study.jobs(("tone", "phone"))) == 41
    assert (plan.updates, plan.head_only * plan.updates, plan.learning_rate) == (
        100_000,
        10_000,
        1e-5,
    )
    assert plan.batch_seconds * 16_000 == 1_000_000
    model = save_model(tmp_path / "model", **ODD | {"num_hidden_layers": 24})
    text = earling.study_text("paper-full").replace('"facebook/wav2vec2-large"', f"'{model}'")
    toy = text.replace("100_000", "1").replace("62.5", "1").replace("probes = ", "# ")
    (tmp_path / "toy.toml").write_text(toy)
    done = run(home, tmp_path / "run", tmp_path / "toy.toml")
    assert len(done.results.query("split == 'test' and status == 'ok'")) == 41
