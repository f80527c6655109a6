"""`earling listen`, `continuum` and `abx`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from earling.cli.options import (
    LEARNING,
    OVERWRITE,
    Device,
    Encoding,
    Overwrite,
    Precision,
    RunFolder,
    with_options,
)
from earling.cli.printing import counted, print_left_out
from earling.core.errors import EarlingError
from earling.core.progress import notice

app = typer.Typer()
MOST_PRINTED = 30  # curves


def _repeated(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{text} May be repeated.")


def _parts(text: str | None) -> list[str]:
    return [part.strip() for part in text.split(",")] if text else []


Learners = Annotated[
    list[str] | None, _repeated("--learner", "NAME", "Only this learner of a study.")
]
UnitOption = Annotated[
    Literal["sound", "onset", "vowel"] | None,
    typer.Option("--unit", help="The part of each stimulus that is judged."),
]


@app.command()
def listen(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A tagger, `mandarin`, or a study's Run.")
    ],
    stimuli: Annotated[
        Path, typer.Argument(metavar="STIMULI", help="A folder of recordings, or a table of them.")
    ],
    out: RunFolder,
    also: Annotated[list[str] | None, _repeated("--also", "MODEL", "Another model.")] = None,
    learner: Learners = None,
    task: Annotated[list[str] | None, _repeated("--task", "NAME", "Only this task.")] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B", help="The two labels that curves compare.")
    ] = None,
    cue: Annotated[list[str] | None, _repeated("--cue", "COLUMN", "A cue to weigh.")] = None,
    people: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of people's answers.")
    ] = None,
    unit: UnitOption = None,
    encoding: Encoding = None,
    device: Device = None,
    precision: Precision = None,
    overwrite: Overwrite = False,
) -> None:
    """Play stimuli to learners: identification, discrimination and cue weights."""
    from earling.report.listening import interval
    from earling.workflows.listen import listen

    run = listen(
        [model, *(also or ())],
        stimuli,
        out,
        learners=learner or (),
        tasks=task or (),
        labels=_parts(labels),
        cues=[name for own in cue or () for name in _parts(own)],
        people=people,
        device=device,
        precision=precision,
        unit=unit,
        encoding=encoding,
        overwrite=overwrite,
    )
    print_left_out(run)
    if count := run.settings["long_sounds"]:
        notice(
            f"Warning: the sound is longer than a syllable in {counted(count, 'row')}. "
            "Mark the part to judge with the columns target_start and target_end."
        )
    learners = run.tables["learners"]
    rows, source = len(run.tables["tokens"]), run.settings["stimuli"]
    who = counted(learners.model.nunique(), "learner")
    print(f"{who} answered {counted(rows, 'row')} of {source}.")
    for own in learners.drop_duplicates(["task", "unit"]).itertuples():
        part = "target, or else its " * bool(run.settings["targets"]) + own.unit
        print(f"  {own.task} was judged on each stimulus's {part}")
    if cues := ", ".join(run.settings["cues"]):
        print(f"  The cues that were weighed: {cues}")
    if (curves := run.tables.get("boundaries")) is not None:
        shown = curves if len(curves) <= MOST_PRINTED else curves[curves.series_count > 1]
        for row in shown[:MOST_PRINTED].itertuples():
            fit = f"boundary {interval(row, 'boundary')}, slope {interval(row, 'slope')}"
            found = "; ".join(filter(None, [fit * (row.boundary == row.boundary), row.note]))
            series = f"{row.series}, " * (row.series != "all")
            print(f"  {series}{row.task} {row.first} to {row.second}, {row.model}: {found}")
    if run.settings["inferred_labels"]:
        print("  The two labels are those that the learners favour. --labels names others.")
    print(f"Report: {run.report}")


@app.command()
def continuum(
    a: Annotated[Path, typer.Argument(metavar="A", help="A recording of one syllable or word.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the steps.")],
    b: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="The other end, unless --tones is given.")
    ] = None,
    cue: Annotated[
        Literal["pitch", "duration", "vot"], typer.Option(help="What varies.")
    ] = "pitch",
    steps: Annotated[int, typer.Option(metavar="N", help="How many, with both ends.")] = 9,
    tones: Annotated[
        str | None, typer.Option(metavar="A,B", help="Mandarin's 1 to 4, or Chao's numerals.")
    ] = None,
    pitch_range: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="Hertz of tone levels 1 and 5.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make equal steps of pitch, duration or VOT between two recordings or two tones."""
    from earling.report.listening.continuum import accuracy
    from earling.workflows.continuum import continuum

    try:
        hertz = [float(part) for part in _parts(pitch_range)]
    except ValueError as error:
        raise EarlingError("--pitch-range takes two numbers of hertz, as in 120,220") from error
    run = continuum(
        a, b, out, cue=cue, steps=steps, tones=_parts(tones), pitch_range=hertz, overwrite=overwrite
    )
    print(f"{counted(steps, 'step')} of {cue} in {out}. {accuracy(run)}")
    print(f"Report: {run.report}")


@app.command()
@with_options(LEARNING | OVERWRITE)
def abx(
    items: Annotated[
        Path, typer.Argument(metavar="ITEMS", help="A corpus, or a table of stimuli.")
    ],
    out: RunFolder,
    model: Annotated[
        list[str] | None, _repeated("--model", "MODEL", "An encoder, a tagger or a study's Run.")
    ] = None,
    learner: Learners = None,
    layer: Annotated[list[int] | None, _repeated("--layer", "N", "Only this layer.")] = None,
    tier: Annotated[list[str] | None, _repeated("--tier", "NAME", "A tier of labels.")] = None,
    on: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The table's column of categories.")
    ] = None,
    context: Annotated[
        Literal["within", "any"], typer.Option(help="Whether a triplet shares its context.")
    ] = "within",
    unit: UnitOption = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this split of a corpus.")
    ] = None,
    minutes: Annotated[float, typer.Option(metavar="N", help="The most of a corpus to use.")] = 30,
    **options: Any,
) -> None:
    """Score ABX discrimination for each encoder layer and each learner."""
    from earling.report.abx import percentages
    from earling.workflows.abx import abx

    run = abx(
        items,
        out,
        models=model or (),
        learners=learner or (),
        layers=layer or (),
        tiers=tier or (),
        on=on,
        context=context,
        unit=unit,
        split=split,
        minutes=minutes,
        **options,
    )
    print_left_out(run)
    if shared := ", ".join(run.settings["shared_talkers"]):
        notice(
            f"Warning: the learners were trained on these talkers, which flatters them: {shared}"
        )
    print("ABX error, with each encoder at its best layer:")
    results = percentages(run.results)
    best = results.groupby(["task", "mode", "model"], sort=False).error.idxmin()
    for row in results.loc[best].sort_values(["task", "mode"], kind="stable").itertuples():
        print(f"  {row.task}, {row.mode} talkers: {row.error:4.1f}%  {row.name}")
    print(f"Report: {run.report}")
