"""`earling train`, `evaluate`, `annotate` and `audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from earling.cli.options import (
    ALIGNMENTS,
    ARITHMETIC,
    LEARNING,
    OVERWRITE,
    READING,
    CorpusFolder,
    Format,
    RunFolder,
    with_options,
)
from earling.cli.printing import counted, print_left_out, print_skipped, print_voices

if TYPE_CHECKING:
    from earling.runs import Run

Tiers = Annotated[
    list[str] | None,
    typer.Option("--tier", metavar="NAME", help="A tier of labels. May be repeated."),
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help="The encoder: a hub name or a folder. [default: openai/whisper-small]",
    ),
]
Layers = Annotated[
    list[int] | None,
    typer.Option("--layer", metavar="N", help="The encoder's layer to read. May be repeated."),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="Of the random draws.")]
Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="A new folder for the results.")]


@with_options(LEARNING | OVERWRITE)
def train(
    corpus: CorpusFolder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder for the tagger.")],
    tier: Tiers = None,
    model: Model = None,
    layer: Layers = None,
    robust: Annotated[bool, typer.Option("--robust", help="Many labels may be wrong.")] = False,
    finetune: Annotated[
        bool,
        typer.Option(
            "--finetune",
            help="Train the encoder too, by default wav2vec 2.0 Base, from the lowest --layer "
            "to the highest.",
        ),
    ] = False,
    epochs: Annotated[
        float | None, typer.Option(metavar="N", help="Of --finetune. [default: 14]")
    ] = None,
    tones: Annotated[
        Literal["surface", "citation"],
        typer.Option(help="Learn tones as said, or as in the dictionary."),
    ] = "surface",
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Train a tagger on tones and phones, or on any tier of labels."""
    from earling.workflows.train import train

    if epochs is not None and not finetune:
        raise typer.BadParameter("it goes with --finetune", param_hint="--epochs")
    tuning = finetune if epochs is None else {"epochs": epochs}
    run = train(
        corpus,
        out,
        tiers=tier or (),
        tones=tones,
        model=model,
        layers=layer or (),
        robust=robust,
        finetune=tuning,
        seed=seed,
        **options,
    )
    _print_scores(run)
    print(f"Use it with: earling annotate INPUT --tagger {out} --out DIR")


@with_options(LEARNING | OVERWRITE)
def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A tagger's folder, or mandarin.")],
    corpus: CorpusFolder,
    out: RunFolder,
    tier: Tiers = None,
    **options: Any,
) -> None:
    """Score a tagger on a labelled corpus."""
    from earling.workflows.evaluate import evaluate

    run = evaluate(model, corpus, out, tiers=tier or (), **options)
    _print_scores(run)


@with_options(ALIGNMENTS | READING | ARITHMETIC | OVERWRITE)
def annotate(
    recordings: Annotated[Path, typer.Argument(metavar="INPUT", help="A recording, or a folder.")],
    out: Folder,
    tagger: Annotated[
        str, typer.Option(metavar="MODEL", help="A tagger's folder, or a study's Run.")
    ] = "mandarin",
    words: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A word list that a whole class read, in one recording each or a file to a word.",
        ),
    ] = None,
    tier: Annotated[
        str | None, typer.Option(metavar="NAME", help="Label the units of this tier.")
    ] = None,
    transcripts: Annotated[
        bool, typer.Option(help="Align the transcripts that lie beside the recordings.")
    ] = True,
    format: Format = "textgrid",
    **options: Any,
) -> None:
    """Label the tones and phones of recordings, with or without transcripts."""
    from earling.core.corpus import Skipped
    from earling.core.progress import notice
    from earling.workflows.annotate import annotate

    units: dict[str, Any] = {"words": words, "tier": tier, "transcripts": transcripts}
    run = annotate(recordings, out, tagger=tagger, format=format, **units, **options)
    print_skipped([Skipped(*row[:3]) for row in run.tables["skipped"].values])
    for entry in run.tables["unaligned"].itertuples():
        notice(f"{entry.file}: {entry.reason}. The tagger found its units itself.")
    counts = run.results.groupby("task", sort=False).n.sum()
    found = ", ".join(counted(n, f"{task} label") for task, n in counts.items()) or "no speech"
    print(f"Recordings: {run.settings['recordings']:,}, with {found}")
    for row in run.tables["speakers"].itertuples() if words else ():
        score = f"{row.score:.0%} of {row.right + row.wrong:,} tones right" * (row.score >= 0)
        others = {"unsure": row.unsure, "not said": row.not_said, "missing": row.missing}
        parts = [score, *(f"{count:,} {kind}" for kind, count in others.items() if count)]
        print(f"  {row.speaker}: {', '.join(filter(None, parts))}")
    print(f"Tiers and {run.file('predictions').name}: {out}\nView: {run.report}")


@with_options(LEARNING | OVERWRITE)
def audit(
    corpus: CorpusFolder,
    out: Folder,
    tier: Tiers = None,
    model: Model = None,
    layer: Layers = None,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Find the labels of a corpus that are likely to be wrong."""
    from earling.workflows.audit import audit

    run = audit(
        corpus, out, tiers=tier or (), model=model, layers=layer or (), seed=seed, **options
    )
    _print_unused(run)
    for row in run.results.itertuples():
        print(
            f"{row.task}: {row.suspects:,} of {row.n:,} labels are suspect, and "
            f"{row.corrections:,} more likely wrong than right"
        )
    print(f"Likeliest first: {run.file('suspects')}\nReport: {run.report}")


def accept(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Files that annotate wrote, or folders of them."),
    ],
) -> None:
    """Accept a tagger's labels once you have checked them, so that they count as truth."""
    from earling.workflows.accept import accept

    accepted = accept(*files)
    done = f"Accepted the machine labels of {counted(len(accepted), 'file')}."
    print(done if accepted else "None of these files has an unchecked label.")


def _print_unused(run: "Run") -> None:
    print_left_out(run)
    if count := int((run.tables["unlabelled"].unchecked == 0).sum()):
        print(f"Not labelled yet: {counted(count, 'recording')} ({run.file('unlabelled')})")


def _print_scores(run: "Run") -> None:
    _print_unused(run)
    unmeasured = bool(run.results.error_rate.isna().any())
    for row in run.results.itertuples():
        left_out = f" {run.settings['left_out'][row.task]}" if row.split == "held-out" else ""
        line = f"{row.task}, {row.split}{left_out}: accuracy {row.accuracy:.1%} of {row.n:,}"
        line += f" ({row.low:.1%} to {row.high:.1%})" * (row.low >= 0)
        print(
            line + f"; error rate with no boundaries {row.error_rate:.1%}" * (row.error_rate >= 0)
        )
        print_voices(row.resampled, row.talkers)
    print(
        "Accuracy is with the units given. The error rate is annotate's when it must find them"
        + (". It needs held-out speech in which every unit is labelled." * unmeasured or ".")
    )
    if form := run.settings["tone_form"]:
        print(f"Tones were scored in their {form} form.")
    print(f"Report: {run.report}")
