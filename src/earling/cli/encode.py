"""`earling encode`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earling.cli.options import ARITHMETIC, OVERWRITE, READING, CorpusFolder, with_options
from earling.cli.printing import counted, print_skipped


@with_options(READING | ARITHMETIC | OVERWRITE)
def encode(
    corpus: CorpusFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where <utterance>.npy goes.")],
    layer: Annotated[int, typer.Option(metavar="N", help="As transformers' hidden_states[N].")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A hub name or a folder. [default: wav2vec 2.0 Base]"),
    ] = None,
    **options: Any,
) -> None:
    """Write one encoder layer's features for every recording."""
    from earling.workflows import encode as workflow

    done = workflow.encode(
        corpus,
        out=out,
        layer=layer,
        model=model or workflow.DEFAULT_MODEL,
        **options,
    )
    print_skipped(done.skipped)
    print(f"Encoded {counted(len(done.utterances), 'utterance')} into {out}")
