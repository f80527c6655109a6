"""`earling run`: here, under torchrun, on a cluster, or only as an estimate."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from earling.core.settings import check_settings
from earling.core.storage import StrPath
from earling.core.text import read_text
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder, check_layers
from earling.runs import Folder, Run, claim, load_run, provenance
from earling.study.cluster import Cluster, require_no_jobs
from earling.study.conditions import Environment
from earling.study.resume import FOLDER, ResumeStore, Taggers, forget, save_taggers
from earling.study.settings import Job, Scheduler, Study, load_environments, read_study, study_file
from earling.workflows.loading import LearningOptions, Source, load_tasks
from earling.workflows.report import publish

if TYPE_CHECKING:
    from earling.study.estimate import CostEstimate
    from earling.study.results import Results


def study_text(study: StrPath) -> str:
    """A built-in study's file, to start one's own from."""
    return read_text(study_file(study))


def run_study(
    study: StrPath,
    corpus: StrPath,
    out: StrPath,
    *,
    learner: str | None = None,
    environments: Mapping[str, Environment] | None = None,
    cluster: Scheduler | None = None,
    overwrite: bool = False,
    **options: Unpack[LearningOptions],
) -> Run:
    """Run a study, a TOML file or a built-in one by name, and save its Run in `out`.

    `learner` replaces the study's own. Each of `environments` is one more condition. A study that
    was stopped goes on from where it was. `cluster` runs each condition as a job of its own.
    """
    source = Source(corpus, **options)
    command = StudyCommand(
        *_read(study, learner, environments, source), source, Path(out), overwrite
    )
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:
        return _under_torchrun(command)
    with claim(out, overwrite) as folder:
        if not cluster:
            require_no_jobs(command.logs, overwrite)
        return command.save(
            folder, *(_on_cluster(command, cluster) if cluster else command.complete())
        )


def estimate_study(
    study: StrPath,
    corpus: StrPath,
    *,
    learner: str | None = None,
    environments: Mapping[str, Environment] | None = None,
    **options: Unpack[LearningOptions],
) -> "CostEstimate":
    """The runs of a study, and their time, memory and disk here, from a few measured steps."""
    source = Source(corpus, **options)
    command = StudyCommand(*_read(study, learner, environments, source), source)
    encoder, labelled = command.encoder(), command.load()
    from earling.study.estimate import estimate  # imports torch

    return estimate(command.study, labelled, encoder, command.environments)


@dataclass(frozen=True)
class StudyCommand:
    """The arguments of `earling run`, which a cluster's job is handed."""

    study: Study
    environments: Mapping[str, Environment]
    source: Source
    out: Path = Path()
    overwrite: bool = False
    started: float = field(default_factory=time.time)

    @property
    def logs(self) -> Path:
        return self.out / FOLDER / "logs"

    def encoder(self) -> Encoder:
        own = self.study.encoder
        encoder = Encoder(own.model, own.precision, self.source.device, normalise=own.normalise)
        check_layers(encoder, self.study.frozen_layers)
        if self.study.finetunes:
            self.study.finetuning.check(encoder)
        return encoder

    def load(self) -> Labelled:
        return load_tasks(
            self.source, {"tone": self.study.tone.form}, self.study.tone.centre, split=True
        )

    def run(self, select: Callable[[list[Job]], Sequence[Job]] = list) -> "Results":
        encoder, labelled = self.encoder(), self.load()
        from earling.study.run import run  # imports torch, so every refusal above comes first

        store = ResumeStore(self.out, self.overwrite)
        return run(
            self.study, labelled, encoder, self.environments, store, self.source.cache, select
        )

    def work_on(self, share: Sequence[Job]) -> list[Job]:
        """Returns the jobs that are still unfinished."""
        results = self.run(lambda jobs: [job for job in jobs if job in share])
        return results.store.unfinished(results.jobs)

    def complete(self, select: Callable[[list[Job]], Sequence[Job]] = list) -> tuple[Run, Taggers]:
        results = self.run(select)
        tables, source = results.tables(), {**self.source.record(), "synthetic": False}
        settings = {**results.study.model_dump(mode="json"), "source": source}
        seconds = round(time.time() - self.started, 1)
        record = provenance("torch", "numba", seconds=seconds, **results.facts())
        return Run("study", settings, tables, record), results.taggers()

    def save(self, folder: Folder, run: Run, taggers: Taggers) -> Run:
        saved = publish(run, folder, partial(save_taggers, taggers), [folder.path / "taggers"])
        forget(self.out)
        return saved


def _read(
    study: StrPath,
    learner: str | None,
    environments: Mapping[str, Environment] | None,
    source: Source,
) -> tuple[Study, Mapping[str, Environment]]:
    settings, given = read_study(path := study_file(study), source.encoding), environments or {}
    places = {name: getattr(own, "__qualname__", "a function") for name, own in given.items()}
    changes = {
        "learner": learner or settings.learner,
        "environments": {**settings.environments, **places},
        "conditions": (*settings.conditions, *given),
    }
    changed = check_settings({**settings.model_dump(), **changes}, Study, "The study")
    return changed.at_precision(source.precision), {**load_environments(settings, path), **given}


def _on_cluster(command: StudyCommand, scheduler: Scheduler) -> tuple[Run, Taggers]:
    """Aligning, encoding and probing are jobs too, so the login node only waits."""
    work = command.study.model_dump(mode="json", exclude={"cluster"}), command.source.record()
    cluster = Cluster(scheduler, command.study.cluster, command.logs, work, command.overwrite)
    # It is downloaded here, as the nodes may have no network. They may have a GPU that this lacks.
    replace(command, source=replace(command.source, device="cpu")).encoder()
    (jobs,) = cluster.map("Preparing", [partial(command.work_on, [])])
    heads = [job for job in jobs if job[0].learner != "finetuned"]  # share their table of frames
    shares = [[job] for job in jobs if job not in heads] + ([heads] if heads else [])
    cluster.map("Training", [partial(command.work_on, share) for share in shares])
    return cluster.map("Gathering", [command.complete])[0]


def _under_torchrun(command: StudyCommand) -> Run:
    """The first process does all that one alone would. The others join it to fine-tune."""
    from earling.learners.finetuning.distributed import leads, process_group, wait_for_all

    def select(jobs: list[Job]) -> list[Job]:
        if leads():
            wait_for_all()  # the others start, from the caches that are now full
        wait_for_all()  # all know which jobs are left
        return [job for job in jobs if leads() or job[0].learner == "finetuned"]

    with process_group(command.source.device):
        if leads():
            with claim(command.out, command.overwrite) as folder:
                require_no_jobs(command.logs, command.overwrite)
                command.save(folder, *command.complete(select))
        else:
            wait_for_all()
            command.run(select)
        wait_for_all()
    return load_run(command.out)
