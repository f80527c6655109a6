"""`earling switch`: the associative model of infant word learning."""

from pathlib import Path
from typing import Annotated

import typer

from earling.cli.options import Cache, Device, Encoding, Overwrite, Precision, RunFolder
from earling.cli.printing import counted

app = typer.Typer(no_args_is_help=True, help="Predict how infants learn similar words.")

Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same learners.")]
SOURCES = "A folder of recordings, a long one with a TextGrid, or a table of file, word and talker."
Names = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="How a folder's files are named: '{talker}/{word}_*'."),
]
Stops = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="The words that start with a stop. By default, as recorded."),
]


@app.command()
def replicate(
    out: RunFolder,
    learners: Annotated[int, typer.Option(metavar="N", help="In each simulation.")] = 5000,
    sweep_learners: Annotated[
        int, typer.Option(metavar="N", help="In each of the sweep's 1,600 settings.")
    ] = 100,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Run every simulation of Apfelbaum & McMurray (2011)."""
    from earling.workflows.switch import switch_replicate

    print(f"Report: {switch_replicate(out, learners, sweep_learners, seed, overwrite).report}")


@app.command()
def run(
    design: Annotated[
        Path, typer.Argument(metavar="DESIGN.toml", help="A design file, or a built-in name.")
    ],
    out: RunFolder,
    learners: Annotated[
        int | None, typer.Option(metavar="N", help="In place of the file's.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the file's.")] = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate your own words, talkers and trials."""
    from earling.workflows.switch import switch_run

    print(f"Report: {switch_run(design, out, learners, seed, overwrite, encoding=encoding).report}")


@app.command()
def design(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[NAME]",
            help="starter, or the paper's variability, lively-talker, appendix-a, "
            "mispronunciation or sweep.",
        ),
    ] = "starter",
) -> None:
    """Print a design file to start from."""
    from earling.workflows.switch import switch_design

    print(switch_design(name), end="")


@app.command()
def stimuli(
    table: Annotated[
        list[Path], typer.Argument(metavar="STIMULI...", help=f"{SOURCES} Several are compared.")
    ],
    words: Annotated[
        list[str], typer.Option(metavar="A,B", help="The two words. Repeat it to compare pairs.")
    ],
    out: RunFolder,
    names: Names = None,
    cues: Annotated[
        str, typer.Option(metavar="f0,vot,...", help="Only these; a column of yours as NAME=STEP.")
    ] = "",
    stops: Stops = None,
    voice: Annotated[bool, typer.Option(help="Add the paper's bank for who is talking.")] = True,
    choose_talkers: Annotated[
        int | None, typer.Option(metavar="N", help="Suggest the best N talkers.")
    ] = None,
    choose_tokens: Annotated[
        int | None, typer.Option(metavar="N", help="Suggest the best N tokens, half for each word.")
    ] = None,
    vary: Annotated[
        str | None, typer.Option(metavar="TALKER", help="Whose pitch and duration to vary.")
    ] = None,
    encoder_layers: Annotated[
        bool, typer.Option("--layers", help="Repeat it on each layer of a speech encoder.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="That encoder: a hub name or a folder.")
    ] = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = None,
    encoding: Encoding = None,
    cache: Cache = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose which recordings of two words to play to infants."""
    from earling.workflows.stimuli import switch_stimuli

    made = switch_stimuli(
        table,
        words,
        out,
        names=names,
        cues=cues,
        stops=stops,
        voice=voice,
        choose_talkers=choose_talkers,
        choose_tokens=choose_tokens,
        vary=vary,
        encoder_layers=encoder_layers,
        model=model,
        device=device,
        precision=precision,
        seed=seed,
        encoding=encoding,
        cache=cache,
        overwrite=overwrite,
    )
    for settings in made.settings.get("sets", {"": made.settings}).values():
        if chosen := settings["folders"].get("chosen"):
            print(f"Suggested stimuli: {made.path / chosen}")
    print(f"Report: {made.report}")


@app.command()
def measure(
    table: Annotated[Path, typer.Argument(metavar="STIMULI", help=SOURCES)],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table of cues to write.")],
    words: Annotated[str | None, typer.Option(metavar="A,B,...", help="Only these words.")] = None,
    names: Names = None,
    stops: Stops = None,
    encoding: Encoding = None,
    cache: Cache = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the cues of every recording in a folder or a table."""
    from earling.workflows.stimuli import switch_measure

    cues = switch_measure(
        table,
        out,
        words=words,
        names=names,
        stops=stops,
        encoding=encoding,
        cache=cache,
        overwrite=overwrite,
    )
    print(f"Cues of {counted(len(cues), 'token')}: {out}")


@app.command()
def metalab(
    table: Annotated[Path, typer.Argument(metavar="switchTask.csv", help="From MetaLab.")],
    out: RunFolder,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Score the model against real infants."""
    from earling.workflows.stimuli import switch_metalab

    print(f"Report: {switch_metalab(table, out, overwrite, encoding=encoding).report}")
