"""`earling run`, `earling study` and `earling demo`."""

import os
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from earling.cli.options import (
    LEARNING,
    Cache,
    Device,
    Overwrite,
    Precision,
    with_options,
)
from earling.cli.printing import print_left_out, print_voices

if TYPE_CHECKING:
    from earling.runs import Run
    from earling.study.estimate import CostEstimate

StudyName = Annotated[
    str,
    typer.Argument(
        metavar="STUDY",
        help="A TOML file, or quick, paper, paper-finetuned, paper-full, child, talkers "
        "or finetune.",
    ),
]


@with_options(LEARNING)
def run(
    study: StudyName,
    corpus: Annotated[Path, typer.Option("--corpus", metavar="CORPUS", help="The recordings.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="A new folder for the Run, or a stopped one's."),
    ] = None,
    learner: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of the study's own learner.")
    ] = None,
    cluster: Annotated[
        Literal["slurm", "local"] | None,
        typer.Option(help="Run each condition as a job of its own."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and estimate time, memory and disk.")
    ] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find out how well tones and phones are learned from few or wrong labels."""
    if not (out or dry_run):
        raise typer.BadParameter("name a folder for the Run", param_hint="--out")
    from earling.workflows.study import estimate_study, run_study

    options["learner"] = learner
    if dry_run or not out:
        return _print_estimate(estimate_study(study, corpus, **options))
    done = run_study(study, corpus, out, cluster=cluster, overwrite=overwrite, **options)
    if os.environ.get("RANK", "0") == "0":  # torchrun's other processes have the same to say
        _print_outcome(done)


def study(study: StudyName) -> None:
    """Print a built-in study, to start your own from."""
    from earling.workflows.study import study_text

    print(study_text(study), end="")


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A new folder. [default: earling-demo]")
    ] = None,
    cache: Cache = None,
    device: Device = None,
    precision: Precision = None,
    overwrite: Overwrite = False,
) -> None:
    """Try both papers with no data of your own."""
    from earling.workflows import demo as workflow

    _print_outcome(
        workflow.demo(out, cache=cache, device=device, precision=precision, overwrite=overwrite)
    )


def _print_outcome(done: "Run") -> None:
    print_left_out(done)
    summary, split = done.tables["summary"], done.provenance["split"]
    learner = done.settings["learner"]
    print(f"Accuracy of {learner} on {split}, with 95% intervals:")
    for row in summary[(summary.split == split) & (summary.learner == learner)].itertuples():
        interval = f"({row.low:.1%} to {row.high:.1%})"
        print(f"  {row.task:<6}{row.condition:<22}{row.accuracy:>6.1%}  {interval}")
    if len(done.tables["claims"]):
        print("The paper's claims:")
    for row in done.tables["claims"].itertuples():
        print(f"  {row.task:<6}{row.claim}: {row.verdict}")
    for row in done.tables["failures"].itertuples() if "failures" in done.tables else ():
        print(f"Failed: {row.task} {row.condition}, {row.learner}, seed {row.seed}. {row.reason}.")
    print_voices(done.provenance["resampled"], int(done.tables["corpus"].talkers.iloc[-1]))
    if "taggers" in done.tables:
        print(f"Taggers: {done.path / 'taggers'}")
    print(f"Report: {done.report}")


def _print_estimate(found: "CostEstimate") -> None:
    from earling.core.storage import size_text

    def clock(seconds: float) -> str:
        return str(timedelta(seconds=round(seconds)))

    print(
        found.runs.assign(time=found.runs.seconds.map(clock))
        .drop(columns="seconds")
        .to_string(index=False)
    )
    print(
        f"Runs: {len(found.runs):,}. Estimates for this machine and an empty cache, without "
        "start-up, probes or the report:"
    )
    print(f"  Time: {clock(found.seconds)}, of which {clock(found.encoding_seconds)} to encode")
    on_gpu = f", and {size_text(found.gpu_bytes)} on the GPU" if found.gpu_bytes else ""
    print(f"  Memory: {size_text(found.memory_bytes)}{on_gpu}")
    cache, checkpoints = size_text(found.cache_bytes), size_text(found.checkpoint_bytes)
    print(f"  Disk: {cache} of cache, and {checkpoints} of checkpoints")
