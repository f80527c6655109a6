"""`earling inspect`."""

import json
from typing import Annotated, Any

import typer

from earling.cli.options import ALIGNMENTS, READING, CorpusFolder, with_options


@with_options(ALIGNMENTS | READING)
def inspect(
    corpus: CorpusFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    **options: Any,
) -> None:
    """Say what a corpus holds, and what would be skipped."""
    from earling.workflows.inspect import inspect_corpus

    found = inspect_corpus(corpus, **options)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    print(f"Utterances: {found['utterances']:,} ({found['transcribed']:,} with a transcript)")
    print(f"Speakers: {found['speakers']:,}\nMinutes: {found['seconds'] / 60:,.1f}")
    for name, split in found["splits"].items():
        more = len(split["speakers"]) - 6
        speakers = ", ".join(split["speakers"][:6]) + (f" and {more} more" if more > 0 else "")
        size = f"{split['utterances']:>7,} utterances {split['seconds'] / 60:>8,.1f} min"
        print(f"  {name:<5} {size}  {speakers}")
    for task, counts in found["classes"].items():
        listed = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
        print(f"{task.capitalize()} classes: {len(counts)}\n  {listed}")
    print(f"Skipped: {len(found['skipped']):,}")
    for entry in found["skipped"]:
        print(f"  {entry['file']}: {entry['reason']}")
