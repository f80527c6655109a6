"""Whole recordings, with the user's own tiers: intervals or points, in any language."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.segments import Segments, Tier
from earling.core.storage import StrPath
from earling.corpora.alignments import read_each, speech_within
from earling.corpora.label_files import LabelFile
from earling.corpora.machine_labels import CheckedLabels
from earling.corpora.tiers import speaker_and_role
from earling.corpora.tones import Tiers


def with_tiers(
    corpus: Corpus,
    names: Sequence[str],
    source: StrPath | None = None,
    encoding: str | None = None,
    checked: CheckedLabels | None = None,
) -> Corpus:
    """From the timed labels of `source`, or else those beside the audio. A tier may be empty."""
    home, seen = Path(source or corpus.root), set[str]()
    read = partial(_read, names, seen, checked)
    found, reasons = read_each(corpus, home, read, "unlabelled", encoding)
    _check_names(names, seen, home)
    tiers = {n: Segments.from_intervals({u: own[n] for u, own in found.items()}) for n in names}
    return replace(corpus.skipping(reasons), tiers=tiers)


def tiers_beside(corpus: Corpus, source: StrPath | None, encoding: str | None) -> dict[str, Tiers]:
    """By recording and role, the words, syllables and tones that its file of labels has."""

    def read(whole: Utterance, grids: Iterator[LabelFile]) -> Tiers:
        grid, tiers = next(grids), Tiers()
        for (_, role), tier in {speaker_and_role(t): t for t in reversed(grid.tiers)}.items():
            if role and role != "phones":
                tiers[role] = sorted(tiers.get(role, []) + speech_within(whole, tier, grid, True))
        return tiers

    return read_each(corpus, Path(source or corpus.root), read, "", encoding)[0]


def _read(
    names: Sequence[str],
    seen: set[str],
    checked: CheckedLabels | None,
    whole: Utterance,
    grids: Iterator[LabelFile],
) -> Tiers:
    files = []
    for grid in grids:
        # A file such as `a.lab` names no tier, so it can only be the one that is asked for.
        lone = grid.unnamed and len(names) == 1
        tiers = [replace(t, name=names[0]) if lone and not t.name else t for t in grid.tiers]
        seen.update(tier.name for tier in tiers)
        chosen = {name: _called(name, tiers) for name in names}
        if any(chosen.values()):
            chosen = checked.of(whole, chosen, tiers) if checked else chosen
            return {
                name: sorted(unit for t in own for unit in speech_within(whole, t, grid, True))
                for name, own in chosen.items()
            }
        files.append(grid.file)
    raise EarlingError(f"{files[0]} has no tier {names[0]!r}")


def _called(name: str, tiers: Sequence[Tier]) -> list[Tier]:
    """Each speaker's first tier of that name."""
    exact = [tier for tier in tiers if tier.name == name]
    alike = exact or [tier for tier in tiers if tier.name.casefold() == name.casefold()]
    return list({tier.speaker: tier for tier in reversed(alike)}.values())


def _check_names(names: Sequence[str], seen: set[str], home: Path) -> None:
    for name in names:
        if seen and name.casefold() not in map(str.casefold, seen):
            close = difflib.get_close_matches(name, seen, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "Name one with --tier."
            listed = ", ".join(map(repr, sorted(seen)[:20]))
            raise EarlingError(f"No file in {home} has a tier {name!r}, only {listed}. {hint}")
