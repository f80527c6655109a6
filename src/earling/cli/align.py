"""`earling align`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earling.cli.options import ALIGNING, OVERWRITE, READING, CorpusFolder, Format, with_options
from earling.cli.printing import counted


@with_options(ALIGNING | READING | OVERWRITE)
def align(
    corpus: CorpusFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the alignments.")],
    save_aligner: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the aligner, for --aligner.")
    ] = None,
    least_fit: Annotated[
        float | None,
        typer.Option(metavar="X", help="Lower it, such as to 0, to accept unclear speech."),
    ] = None,
    format: Format = "textgrid",
    **options: Any,
) -> None:
    """Align recordings with their transcripts, and write TextGrids or another format."""
    from earling.core.corpus import describe_skipped
    from earling.workflows import align as workflow

    result = workflow.align_corpus(
        corpus, out, save_aligner=save_aligner, least_fit=least_fit, format=format, **options
    )
    total = counted(result.aligned + len(result.skipped), "utterance")
    print(f"Aligned {result.aligned:,} of {total}: {out}")
    if result.skipped:
        print(f"Not aligned:\n{describe_skipped(result.skipped)}")
    if parts := int((~result.fit["aligned"]).sum()) - len(result.skipped):
        print(f"Stretches of long recordings left unlabelled: {parts}")
    if noted := result.fit[result.fit["aligned"] & (result.fit["note"].fillna("") != "")][
        "utterance"
    ].nunique():
        print(f"With a note, such as words that were not said: {counted(noted, 'utterance')}")
    print(f"Fits, worst first: {result.fit_file}")
