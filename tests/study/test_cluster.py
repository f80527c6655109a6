"""Jobs that outlive their command: local ones, and those of a stand-in for SLURM."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import earling
from earling import EarlingError
from earling.study import cluster
from earling.study.cluster import Cluster
from earling.study.settings import ClusterSettings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="submitit needs Unix signals")

# One program for SLURM's four. It starts every job at once, and keeps them in files by id.
SLURM = """
import os, re, subprocess, sys, pathlib, psutil
program, queue = pathlib.Path(sys.argv[0]).name, pathlib.Path(os.environ["QUEUE"])
def living():
    for file in queue.glob("[0-9]*"):
        pid, script = file.read_text().split(" ", 1)
        if psutil.pid_exists(int(pid)) and psutil.Process(int(pid)).status() != "zombie":
            yield file.name, int(pid), script
if program == "sbatch":
    script, number = pathlib.Path(sys.argv[1]), str(len(list(queue.iterdir())) + 1)
    array = re.search(r"--array=0-(\\d+)", script.read_text())
    for task in map(str, range(int(array[1]) + 1)) if array else [""]:
        ids = {"SLURM_ARRAY_JOB_ID": number, "SLURM_ARRAY_TASK_ID": task} if array else {}
        job = subprocess.Popen(
            [sys.executable, "-m", "submitit.core._submit", script.parent],
            env={**os.environ, **ids, "SLURM_JOB_ID": number, "SUBMITIT_EXECUTOR": "slurm"},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        (queue / f"{number}_{task}".rstrip("_")).write_text(f"{job.pid} {script}")
    print("Submitted batch job", number)
elif (queue / "down").exists():
    sys.exit("Socket timed out")
for name, pid, script in living():
    if program == "squeue":
        print(name, script)
    if program == "scancel" and name in sys.argv:
        os.kill(pid, 9)
"""
# Each job notes its start, and waits for a file named after it.
WORK = """
import os, time
from functools import partial

def work(place):
    (home / f"started-{place}-{os.getpid()}").write_text(os.getenv("CUDA_VISIBLE_DEVICES", ""))
    while not (home / f"end-{place}").exists():
        time.sleep(0.02)
    return place

functions = [partial(work, place) for place in range(3)]
"""
COMMAND = f"""
import sys, pathlib, submitit
from earling.study import cluster
home, scheduler, fault = pathlib.Path(sys.argv[1]), *sys.argv[2:]
{WORK}
if fault == "unrecorded":
    submitit.core.utils.JobPaths.move_temporary_file = lambda *_, **__: os._exit(0)
cluster.Cluster._poll = lambda *_: os._exit(0)
settings = cluster.ClusterSettings(gpu=False)
cluster.Cluster(scheduler, settings, home / "run/.progress/logs", "old").map("Work", functions)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Lab:
    def __init__(self, home, scheduler):
        self.home, self.scheduler, self.logs = home, scheduler, home / "run/.progress/logs"
        exec(WORK, names := {"home": home})
        self.functions, self.pool = names["functions"], ThreadPoolExecutor(1)

    def killed_command(self, fault=""):
        subprocess.run(
            [sys.executable, "-c", COMMAND, self.home, self.scheduler, fault], check=True
        )
        if not fault:
            until(lambda: self.starts() == [1, 1, 1])

    def cluster(self, command="old", overwrite=False, **settings):
        return Cluster(self.scheduler, ClusterSettings(**settings), self.logs, command, overwrite)

    def repeat(self, *arguments, **settings):
        return self.pool.submit(self.cluster(*arguments, **settings).map, "Work", self.functions)

    def started(self, place):
        return list(self.home.glob(f"started-{place}-*"))

    def starts(self):
        return [len(self.started(place)) for place in range(3)]

    def worker(self, place):
        (file,) = self.started(place)
        return psutil.Process(int(file.name.rpartition("-")[2]))

    def living(self):
        return cluster._Queue(self.scheduler).living_in(self.logs.resolve())

    def end(self, *places):
        for place in places:
            (self.home / f"end-{place}").touch()


@pytest.fixture
def lab(request, tmp_path, monkeypatch):
    for folder in ("bin", "queue", "实验 一"):
        (tmp_path / folder).mkdir()
    for program in ("sbatch", "squeue", "scancel", "srun"):
        (tmp_path / "bin" / program).write_text(f"#!{sys.executable}{SLURM}")
        (tmp_path / "bin" / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("QUEUE", str(tmp_path / "queue"))
    monkeypatch.setattr(cluster, "POLL_SECONDS", {"slurm": 0.2, "local": 0.1})
    monkeypatch.setattr(cluster, "cuda_count", lambda: 0)
    yield (lab := Lab(tmp_path / "实验 一", getattr(request, "param", "local")))
    lab.end(0, 1, 2)
    lab.pool.shutdown()
    with suppress(EarlingError):
        cluster.require_no_jobs(lab.logs, overwrite=True)


both = pytest.mark.parametrize("lab", ["local", "slurm"], indirect=True)


@both
def test_a_repeated_command_submits_only_what_is_neither_finished_nor_alive(lab):
    lab.killed_command()
    lab.end(0)
    lab.worker(1).kill()
    until(lambda: len(lab.living()) == 1)
    done = lab.repeat(cores=1)  # [cluster] may be put right halfway
    until(lambda: lab.starts() == [1, 2, 1])
    lab.end(1, 2)
    assert done.result() == [0, 1, 2]
    assert lab.starts() == [1, 2, 1]


@both
def test_other_settings_are_refused_until_overwrite_cancels_the_jobs(lab, speech):
    lab.killed_command()
    with pytest.raises(EarlingError, match=r"other settings still work.*--overwrite"):
        lab.cluster("new")
    with pytest.raises(EarlingError, match=f"--cluster {lab.scheduler}"):
        earling.run_study("quick", speech, lab.home / "run")
    assert len(lab.living()) == 3
    new = lab.cluster("new", overwrite=True)
    assert not lab.living()
    assert new.map("Work", [lambda: "new"]) == ["new"]


@both
def test_jobs_that_a_kill_left_without_their_work_are_replaced(lab):
    lab.killed_command("unrecorded")
    assert lab.living()
    lab.end(0, 1, 2)
    assert lab.repeat().result() == [0, 1, 2]
    assert lab.starts() == [1, 1, 1]
    until(lambda: not lab.living())


@both
def test_a_job_that_dies_is_named_once_the_others_have_finished(lab):
    functions = [lambda: os.kill(os.getpid(), signal.SIGKILL), lab.functions[1]]
    lab.end(1)
    with pytest.raises(EarlingError, match=r"Job [\d_]+ did not finish; see .*work-1"):
        lab.cluster().map("Work", functions)
    assert len(list(lab.logs.glob("*/*_result.pkl"))) == 1


def test_a_reused_process_id_is_no_job_and_a_worker_without_its_parent_is_one(lab):
    lab.killed_command()
    lab.worker(0).parent().kill()
    (submitted,) = lab.logs.glob(f"*/{lab.worker(1).ppid()}_submitted.pkl")
    lab.worker(1).kill()
    until(lambda: len(lab.living()) == 2)
    submitted.rename(submitted.with_name(f"{os.getpid()}_submitted.pkl"))
    done = lab.repeat()
    lab.end(0, 1, 2)
    assert done.result() == [0, 1, 2]
    assert lab.starts() == [1, 2, 1]


def test_results_are_not_reused_once_no_job_lives(lab):
    assert lab.cluster().map("Work", [lambda: "old corpus"]) == ["old corpus"]
    until(lambda: not lab.living())
    assert lab.cluster().map("Work", [lambda: "new corpus"]) == ["new corpus"]


@pytest.mark.parametrize("lab", ["slurm"], indirect=True)
def test_a_silent_scheduler_stops_a_new_command_but_not_a_waiting_one(lab):
    done = lab.repeat()
    until(lambda: lab.starts() == [1, 1, 1])
    (lab.home.parent / "queue/down").touch()
    with pytest.raises(EarlingError, match="squeue failed: Socket timed out"):
        lab.cluster()
    time.sleep(1.5)
    lab.end(0, 1, 2)
    assert done.result() == [0, 1, 2]


def test_each_local_job_has_a_gpu_to_itself(lab, monkeypatch):
    monkeypatch.setattr(cluster, "cuda_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-8f6a")
    done = lab.repeat()
    until(lambda: lab.starts() == [1, 1, 0])
    lab.end(1, 2)
    until(lambda: lab.starts() == [1, 1, 1])
    lab.end(0)
    done.result()
    assert [lab.started(n)[0].read_text() for n in range(3)] == ["3", "GPU-8f6a", "GPU-8f6a"]
    assert json.loads((lab.logs / "work-1/purpose.json").read_text())["gpu"] == "3"


@pytest.mark.parametrize(
    ("visible", "found", "settings", "slots"),
    [
        (None, 2, {}, ["0", "1"]),
        (None, 4, {"at_once": 1}, ["0"]),
        (None, 2, {"gpu": False, "at_once": 3}, [None] * 3),
        ("", 0, {"at_once": 1}, [None]),
        ("2,-1,0", 1, {}, ["2"]),  # CUDA reads no further than an invalid number
    ],
)
def test_local_jobs_keep_to_the_visible_gpus(monkeypatch, visible, found, settings, slots):
    monkeypatch.setattr(cluster, "cuda_count", lambda: found)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert cluster._local_slots(ClusterSettings(**settings)) == slots
