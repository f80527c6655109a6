"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
CorpusFolder = Annotated[
    Path, typer.Argument(metavar="CORPUS", help="A folder of recordings, or a manifest.")
]
RunFolder = Annotated[Path, typer.Option("--out", metavar="RUN", help="A new folder for the Run.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what --out already holds.")]
Cache = Annotated[
    Path | None, typer.Option("--cache", metavar="DIR", help="Keep the cache in this folder.")
]
Alignments = Annotated[
    Path | None,
    typer.Option(
        "--alignments", metavar="DIR", help="Timed labels: TextGrids, ELAN, CTM, HTK or CSV."
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="Of text that is not Unicode, as in gb18030."),
]
Device = Annotated[
    Literal["cpu", "cuda", "mps"] | None,
    typer.Option(
        "--device", case_sensitive=False, help="Where to compute. [default: a GPU, if any]"
    ),
]
Precision = Annotated[
    Literal["int7", "int8", "int16", "bfloat16", "float32"] | None,
    typer.Option(
        "--precision", case_sensitive=False, help="Of the encoder. [default: the fastest]"
    ),
]
Format = Annotated[
    Literal["textgrid", "elan", "ctm", "csv"],
    typer.Option("--format", case_sensitive=False, help="Of the tiers that are written."),
]


def _option(kind: Any, name: str, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(name, metavar=metavar, help=text)]


# Each option's type and default, under the keyword that the Python functions have for it.
READING = {
    "speakers": (
        _option(
            str,
            "--speakers",
            "RULE",
            "Where the speakers' names are: folder, folder:N (the Nth level), name, name:N (the "
            "file name's Nth part), prefix:N (its first N characters), tier, or one. Join "
            "several with +.",
        ),
        None,
    ),
    "text_tier": (
        _option(str, "--text-tier", "NAME", "The tier with the transcript, or several: Ann,Bo."),
        None,
    ),
    "channel": (_option(int, "--channel", "N", "Read only this channel, counted from 1."), None),
    "encoding": (Encoding, None),
    "cache": (Cache, None),
}
ALIGNING = {
    "lexicon": (
        _option(
            Path,
            "--lexicon",
            "FILE",
            "An MFA or Kaldi dictionary, or `spelling` to take letters as phones.",
        ),
        None,
    ),
    "aligner": (_option(Path, "--aligner", "FILE", "Align with this saved aligner."), None),
    "from_scratch": (
        Annotated[bool, typer.Option("--from-scratch", help="Train an aligner on this corpus.")],
        False,
    ),
}
ALIGNMENTS = {"alignments": (Alignments, None)}
OVERWRITE = {"overwrite": (Overwrite, False)}
LABELLING = ALIGNMENTS | ALIGNING | READING
ARITHMETIC = {"device": (Device, None), "precision": (Precision, None)}
LEARNING = LABELLING | ARITHMETIC


def with_options(shared: Mapping[str, tuple[Any, Any]]) -> Callable[[Command], Command]:
    """Add these options to a command, which receives them in its `**options`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        for name, (kind, default) in shared.items():
            own.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
                )
            )
            command.__annotations__[name] = kind
        command.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        return command

    return add
