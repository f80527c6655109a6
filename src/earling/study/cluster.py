"""Functions as a cluster's jobs, through submitit. One that runs out of time is requeued.

Jobs outlive their command. While any lives, the same command takes up the results and the jobs of
the earlier one. Each submission has a new folder, which says beforehand what its jobs are for, and
the scheduler says which are alive. So neither a kill nor a reused id leaves a false record.
"""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import psutil
import submitit

from earling.core.errors import EarlingError
from earling.core.progress import notice, notice_once, progress
from earling.core.storage import digest, write_text
from earling.encoders.arithmetic import cuda_count
from earling.study.settings import ClusterSettings, Scheduler

Result = TypeVar("Result")
MOST_REQUEUES = 100
POLL_SECONDS = {"slurm": 20, "local": 0.5}
_COMMAND, _PURPOSE, _SUBMITTED = "command.json", "purpose.json", "_submitted.pkl"
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_YEAR = 365 * 24 * 60  # in minutes


class _Requeued(submitit.helpers.Checkpointable):
    """It starts again with the same arguments, and finds its own checkpoint."""

    def __call__(self, function: Callable[[], Any], gpu: str | None) -> Any:
        if gpu:  # submitit's own setting takes numbers only, and a user may name GPUs by UUID
            os.environ[_VISIBLE] = gpu
        try:
            return function()
        except EarlingError as error:
            return error  # so that the user reads it without a traceback


@dataclass
class _Sent:
    job: submitit.Job[Any]
    gpu: str | None
    missed: int = 0  # polls in a row at which the scheduler did not list it

    def ended(self) -> bool:
        # One more poll lets the result of a job that has just left cross a network file system.
        return self.job.paths.result_pickle.exists() or self.missed > 1

    def result(self) -> Any:
        if self.job.paths.result_pickle.exists():
            with suppress(submitit.core.utils.UncompletedJobError):
                return self.job.result()
        return EarlingError(
            f"Job {self.job.job_id} did not finish; see {self.job.paths.stderr}. "
            "The same command goes on from what has finished."
        )


@dataclass(frozen=True)
class _Queue:
    """This user's jobs. submitit asks sacct, which some clusters lack, and forgets local jobs."""

    scheduler: Scheduler
    clusters: str | None = None  # sbatch's option of that name

    def living(self) -> dict[str, Path]:
        """The folder of each job that is queued or running, by its id."""
        if self.scheduler == "local":
            return {name: folder for name, folder, _ in _local_processes()}
        lines = self._slurm("squeue", "--me", "--all", "--array", "--noheader", "--format=%i %o")
        rows = (line.partition(" ") for line in lines.splitlines())
        return {name: Path(script).parent for name, _, script in rows}

    def living_in(self, logs: Path) -> set[str]:
        return {name for name, folder in self.living().items() if folder.parent == logs}

    def cancel(self, names: set[str]) -> None:
        """Returns once they can write nothing more."""
        if names and self.scheduler == "slurm":
            self._slurm("scancel", *sorted(names))
        while names & self.living().keys():
            for name, _, process in _local_processes() if self.scheduler == "local" else ():
                if name in names:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()  # submitit's jobs ignore SIGTERM
            time.sleep(POLL_SECONDS[self.scheduler] / 4)

    def _slurm(self, *words: str) -> str:
        # A user's SQUEUE_STATES or SQUEUE_PARTITION would hide jobs.
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
        where = [f"--clusters={self.clusters}"] if self.clusters else []
        done = subprocess.run([*words, *where], capture_output=True, env=plain)
        if done.returncode:
            raise EarlingError(f"{words[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)


def _local_processes() -> list[tuple[str, Path, psutil.Process]]:
    """A job is two processes, and the one that works may outlive the one that gave it its id."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            match process.cmdline():
                case [*_, "-m", "submitit.local._local", folder]:
                    found.append((str(process.pid), Path(folder), process))
                case [*_, "-m", "submitit.core._submit", folder]:
                    if name := process.environ().get("SUBMITIT_LOCAL_JOB_ID"):
                        found.append((name, Path(folder), process))
    return found


def require_no_jobs(logs: Path, overwrite: bool, queue: _Queue | None = None) -> None:
    """Refuse to work beside the jobs of another command. `overwrite` cancels them."""
    known, logs = _read(logs / _COMMAND), logs.resolve()
    for own in {queue, _Queue(**known["queue"]) if known else None}:
        # A stopped study may have been copied from the cluster to a laptop.
        if not own or (own.scheduler == "slurm" and not shutil.which("squeue")):
            continue
        if names := own.living_in(logs):
            jobs = ", ".join(sorted({name.partition("_")[0] for name in names}))
            if not overwrite:
                raise EarlingError(
                    f"Jobs of a command with other settings still work on this study "
                    f"(--cluster {own.scheduler}: {jobs}). Repeat that command to wait for them, "
                    "choose another --out, or pass --overwrite to cancel them."
                )
            notice(f"Cancelling the earlier command's jobs ({jobs})")
            own.cancel(names)


class Cluster:
    def __init__(
        self,
        scheduler: Scheduler,
        settings: ClusterSettings,
        logs: Path,
        command: object = None,
        overwrite: bool = False,
    ) -> None:
        """Equal `command`s, given the same results, must map the same functions in one order."""
        if scheduler == "slurm" and not shutil.which("sbatch"):
            raise EarlingError("--cluster slurm needs sbatch; run it on the cluster's login node")
        if scheduler == "local" and os.name == "nt":
            raise EarlingError("--cluster local needs Linux or macOS; leave it out on Windows")
        self._settings, self._logs = settings, logs.resolve()
        self._queue = _Queue(scheduler, settings.sbatch.get("clusters"))
        self._slots = _local_slots(settings) if scheduler == "local" else None
        record = {"queue": vars(self._queue), "command": digest(command)}
        same = not overwrite and _read(logs / _COMMAND) == record
        if same and (living := self._queue.living_in(self._logs)):
            # A kill while submitting leaves jobs that were never given their work.
            self._queue.cancel({n for n in living if not any(logs.glob(f"*/{n}{_SUBMITTED}"))})
        else:
            require_no_jobs(logs, overwrite, self._queue)
            for purpose in logs.glob(f"*/{_PURPOSE}"):  # the corpus may have changed since
                purpose.unlink()
            write_text(logs / _COMMAND, json.dumps(record))

    def map(self, description: str, functions: Sequence[Callable[[], Result]]) -> list[Result]:
        """Wait for all of them. If one fails, the others still finish."""
        results, running = self._earlier(description)
        waiting = {n: own for n, own in enumerate(functions) if n not in results | running}
        with progress(description, len(functions)) as advance:
            advance(len(results))
            while waiting or running:
                for places, gpu in self._next(list(waiting), running):
                    running |= self._submit(description, {n: waiting.pop(n) for n in places}, gpu)
                self._poll(running)
                for place in [n for n, sent in running.items() if sent.ended()]:
                    results[place] = running.pop(place).result()
                    advance(1)
        ordered = [results[place] for place in range(len(functions))]
        if failure := next((own for own in ordered if isinstance(own, EarlingError)), None):
            raise failure
        return ordered

    def _earlier(self, description: str) -> tuple[dict[int, Any], dict[int, _Sent]]:
        """The results that an earlier command's jobs have, and its jobs that live, by place."""
        results, running, living = {}, {}, self._queue.living()
        kind = submitit.LocalJob if self._slots else submitit.SlurmJob
        for file in self._logs.glob(f"{description.lower()}-*/*{_SUBMITTED}"):
            if purpose := _read(file.with_name(_PURPOSE)):
                name = file.name.removesuffix(_SUBMITTED)
                place = purpose["places"][int(name.partition("_")[2] or 0)]
                sent = _Sent(kind(file.parent, name), purpose["gpu"])
                if not sent.ended():
                    if living.get(name) == file.parent:
                        running[place] = sent
                elif not isinstance(result := sent.result(), EarlingError):
                    results[place] = result
        running = {place: sent for place, sent in running.items() if place not in results}
        if running:
            notice(f"{description}: waiting for the earlier command's jobs ({len(running)})")
        return results, running

    def _next(
        self, waiting: list[int], running: Mapping[int, _Sent]
    ) -> list[tuple[list[int], str | None]]:
        """The submissions to make now. SLURM queues an array, where a local job starts at once."""
        if not self._slots:
            return [(waiting, None)] if waiting else []
        taken = {sent.gpu for sent in running.values()} - {None}
        free = [gpu for gpu in self._slots if gpu not in taken]
        room = max(len(self._slots) - len(running), 0)
        return [([place], gpu) for place, gpu in zip(waiting[:room], free, strict=False)]

    def _submit(
        self, description: str, functions: Mapping[int, Callable[[], Any]], gpu: str | None
    ) -> dict[int, _Sent]:
        folders = (self._logs / f"{description.lower()}-{n}" for n in count(1))
        folder = next(own for own in folders if not own.exists())
        write_text(folder / _PURPOSE, json.dumps({"places": list(functions), "gpu": gpu}))
        scheduler, settings = self._queue.scheduler, self._settings
        requeues = {f"{scheduler}_max_num_timeout": MOST_REQUEUES}
        executor = submitit.AutoExecutor(folder, scheduler, **requeues)
        executor.update_parameters(
            name="earling",
            # Nobody waits for this machine, and submitit gives up a local job at its sixth limit.
            timeout_min=_YEAR if self._slots else settings.minutes,
            cpus_per_task=settings.cores,
            mem_gb=settings.memory_gb,
            slurm_array_parallelism=settings.at_once,
            slurm_additional_parameters=dict(settings.sbatch),
            **({"slurm_gpus_per_node": 1} if settings.gpu else {}),
        )
        try:
            jobs = executor.map_array(_Requeued(), functions.values(), [gpu] * len(functions))
        except submitit.core.utils.FailedJobError as error:
            raise EarlingError(f"The scheduler refused the jobs; see [cluster]. {error}") from error
        notice(f"Submitted {len(jobs)}, from job {jobs[0].job_id}; logs in {folder}")
        return {place: _Sent(job, gpu) for place, job in zip(functions, jobs, strict=True)}

    def _poll(self, running: Mapping[int, _Sent]) -> None:
        time.sleep(POLL_SECONDS[self._queue.scheduler])
        try:
            living = self._queue.living()
        except EarlingError as error:  # a busy controller must not end a wait of days
            notice_once(f"Still waiting, though {error}")
            return
        for sent in running.values():
            sent.missed = 0 if sent.job.job_id in living else sent.missed + 1


def _local_slots(settings: ClusterSettings) -> Sequence[str | None]:
    """The GPU of each job that may run at once. Two large networks do not fit on one."""
    gpus = cuda_count() if settings.gpu else 0
    names = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else range(gpus)
    return [str(name).strip() for name in names][:gpus][: settings.at_once] or (
        [None] * settings.at_once
    )


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.exists() else None
