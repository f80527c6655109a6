"""Recordings' tiers as files beside a report."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from earling.core.corpus import Corpus
from earling.core.errors import EarlingError
from earling.core.segments import Tier
from earling.core.storage import StrPath
from earling.corpora.machine_labels import marks
from earling.corpora.output import Output, Parts, recording_tiers
from earling.corpora.user_tiers import user_files


def check_apart(out: Path, *sources: StrPath | None) -> None:
    """The results would take the names of the TextGrids that they are made from."""
    for source in filter(None, sources):
        if Path(source).resolve().is_relative_to(out.resolve()):
            raise EarlingError(f"{source} is input, and lies in {out}. Choose another --out.")


def destinations(
    corpus: Corpus, out: Path, kind: str, labels: StrPath | None, encoding: str | None
) -> Output:
    """`labels` is where the user's tiers were read, if any were."""
    output = Output(corpus.utterances, out, kind, user_files(corpus, labels, encoding), encoding)
    for name, path in output.paths.items():
        if path.parent.resolve() == output.sources[name].parent.resolve():
            raise EarlingError(f"{out} holds recordings. Choose an --out that does not.")
    return output


def marked_tiers(parts: Parts, points: Mapping[str, bool]) -> list[Tier]:
    """With the copies that mark the tagger's own. `points` says which of those are of points."""

    def of_points(tier: Tier) -> bool:
        own = tier.intervals
        return own[0].start == own[0].end if own else points.get(tier.name, False)

    tiers = [replace(tier, points=of_points(tier)) for tier in recording_tiers(parts)]
    return tiers + marks(tier for tier in tiers if tier.name in points)
