"""Telling a tagger's labels from a person's.

Beside each tier that it labels, `annotate` writes a copy, `NAME_unchecked`. A label that is still
the same in both is the tagger's. Every editor and format keeps a tier, and the labels stay plain.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from earling.core.corpus import Corpus, Skipped, Utterance
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.segments import Interval, Tier
from earling.corpora.tiers import speaker_and_role

UNCHECKED, ACCEPTED = "_unchecked", "_accepted"
ACCEPTED_SO_FAR = "accepted"  # typed into the copy, it accepts every label up to there
POINT, POINT_REACH = 1000, 60_000  # ticks: a point's length in ELAN, and how near another is it
_COUNTED = re.compile(r"(\d+) machine labels? that nobody has edited or accepted")
_NO_LABELS = re.compile(
    r"no transcript|(unlabelled|unaligned): .* has no "
    r"(tier ['\"].*|.*\.TextGrid|.* among its timed labels)$"
)


def split_mark(name: str) -> tuple[str, str]:
    """The tier that a copy of this name is of, and its suffix. Any other has no suffix."""
    suffix = next((own for own in (UNCHECKED, ACCEPTED) if name.endswith(own)), "")
    return name.removesuffix(suffix), suffix


def marks(tiers: Iterable[Tier]) -> list[Tier]:
    return [replace(tier, name=tier.name + UNCHECKED) for tier in tiers if tier.intervals]


def by_origin(tier: Tier, tiers: Sequence[Tier]) -> tuple[list[Interval], ...]:
    """A tier's labels that a person made or edited, those accepted, and those unchecked."""
    names, machine = {own.name for own in tiers}, dict[Interval, bool]()
    copies = [own for own in tiers if split_mark(own.name)[1]]
    # A copy whose tier has been renamed may be of any.
    for copy in [c for c in copies if split_mark(c.name)[0] == tier.name] or [
        c for c in copies if split_mark(c.name)[0] not in names
    ]:
        ends = (unit.end for unit in copy.intervals if unit.label.lower() == ACCEPTED_SO_FAR)
        until = max(ends, default=-1)
        machine |= {u: copy.name.endswith(ACCEPTED) or u.end <= until for u in copy.intervals}
    labelled = [unit for unit in tier.intervals if unit.label]
    return tuple([u for u in labelled if machine.get(u) is kind] for kind in (None, True, False))


def checked_tier(tier: Tier, tiers: Sequence[Tier]) -> tuple[Tier, int]:
    """Less the unchecked labels, with their number.

    `annotate` renamed the tier that the file had before to `NAME_original`, and in later rounds to
    `NAME_original2` and so on. Their labels still count, a person's before an accepted one.
    """
    if tier.intervals and not any(split_mark(own.name)[1] for own in tiers):
        return tier, 0
    name = re.compile(rf"{re.escape(tier.name.removesuffix('s'))}s?_original(\d*)", re.IGNORECASE)
    earlier = {int(found[1] or 1): own for own in tiers if (found := name.fullmatch(own.name))}
    newest_first = [tier, *(earlier[number] for number in sorted(earlier, reverse=True))]
    rounds = [by_origin(own, tiers) for own in newest_first]
    by_hand, accepted, unchecked = zip(*rounds, strict=True)
    copied = any(split_mark(own.name)[0] == tier.name != own.name for own in tiers)
    if tier.intervals and not (copied or accepted[0] or unchecked[0]):
        return tier, 0
    kept: list[Interval] = []
    for units in chain(by_hand, accepted):
        kept = sorted([*kept, *filter(None, (_beside(unit, kept) for unit in units))])
    return replace(tier, intervals=kept), len(unchecked[0])


def _beside(unit: Interval, others: Sequence[Interval]) -> Interval | None:
    """Cut back to the gap between the `others`, unless one of them labels the same sound."""
    middle = (unit.start + unit.end) // 2
    at = bisect_left(others, middle, key=lambda other: other.start)
    before, after = others[max(at - 1, 0) : at], others[at : at + 1]
    reach = POINT_REACH * (unit.end - unit.start <= POINT)
    for start, end, _ in (*before, *after):
        if start - reach <= middle <= end + reach or unit.start <= (start + end) // 2 <= unit.end:
            return None
    start = max([unit.start, *(other.end for other in before)])
    return Interval(start, min([unit.end, *(other.start for other in after)]), unit.label)


class CheckedLabels:
    """Takes the unchecked labels out of what is read as truth, and counts them."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}  # by recording

    def of(
        self, utterance: Utterance, chosen: Mapping[str, Sequence[Tier]], tiers: Sequence[Tier]
    ) -> dict[str, list[Tier]]:
        """`chosen` are among a file's `tiers`."""
        pairs = {name: [checked_tier(tier, tiers) for tier in own] for name, own in chosen.items()}
        count = self._counts[utterance.recording] = sum(n for own in pairs.values() for _, n in own)
        if count and not any(tier.intervals for own in pairs.values() for tier, _ in own):
            raise EarlingError(f"it has only {_described(count)}")
        return {name: [tier for tier, _ in own] for name, own in pairs.items()}

    def throughout(self, utterance: Utterance, tiers: Sequence[Tier]) -> list[Tier]:
        """An alignment's gaps are silence, so one with any unchecked label is of no use."""
        pairs = [checked_tier(t, tiers) if speaker_and_role(t)[1] else (t, 0) for t in tiers]
        if count := sum(count for _, count in pairs):
            self._counts[utterance.recording] = count
            raise EarlingError(f"it has {_described(count)}")
        return [tier for tier, _ in pairs]

    def reported(self, corpus: Corpus) -> Corpus:
        """Says how many were left out. A recording that keeps other labels is listed too."""
        counts = {name: count for name, count in self._counts.items() if count}
        if counts:
            notice(
                f"Left out {_described(sum(counts.values()))}, in {len(counts):,} of the "
                "recordings. Once you have checked a file, run `earling accept FILE`."
            )
        partly = (
            Skipped(u.id, str(u.audio), f"only its {_described(counts[u.recording])}")
            for u in corpus.utterances
            if u.recording in counts
        )
        return replace(corpus, skipped=(*corpus.skipped, *partly))


def _described(count: int) -> str:
    return f"{count} machine label{'s' * (count != 1)} that nobody has edited or accepted"


def unchecked_count(reason: str) -> int:
    return int(found[1]) if (found := _COUNTED.search(reason)) else 0


def awaits_labels(entry: Skipped) -> bool:
    """Whether nothing is wrong with a recording, but that it has yet to be labelled or checked."""
    return bool(_NO_LABELS.match(entry.reason) or unchecked_count(entry.reason))
