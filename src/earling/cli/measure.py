"""`earling measure`."""

from typing import Annotated, Any

import typer

from earling.cli.options import LABELLING, OVERWRITE, CorpusFolder, RunFolder, with_options
from earling.cli.printing import counted, print_left_out

app = typer.Typer()


@app.command()
@with_options(LABELLING | OVERWRITE)
def measure(
    corpus: CorpusFolder,
    out: RunFolder,
    tier: Annotated[
        list[str] | None,
        typer.Option("--tier", metavar="NAME", help="Measure this tier's labels. May be repeated."),
    ] = None,
    points: Annotated[int, typer.Option(metavar="N", help="Points in each syllable's track.")] = 10,
    isolated: Annotated[
        bool,
        typer.Option("--isolated", help="Each recording is one word: measure its loudest vowel."),
    ] = False,
    **options: Any,
) -> None:
    """Measure the pitch, formants, VOT and duration of every syllable and phone."""
    from earling.workflows import measure as workflow

    run = workflow.measure(
        corpus, out, tiers=tier or (), points=points, isolated=isolated, **options
    )
    print_left_out(run)
    sizes = (counted(len(run.tables[f"{noun}s"]), noun) for noun in ("syllable", "phone", "talker"))
    print("Measured {} and {} by {}.".format(*sizes))
    for row in run.results[run.results.tokens > 0].itertuples():
        print(f"  {row.measure}: {row.measured:,} of {row.tokens:,}, with {row.flagged:,} flagged")
    print(f"Tables: syllables.csv, phones.csv and tracks.csv in {out}\nReport: {run.report}")
