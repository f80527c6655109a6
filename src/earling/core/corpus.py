"""What every reader ends in. Nothing later knows the source format."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Self

from earling.core.errors import EarlingError
from earling.core.segments import Segments
from earling.core.storage import digest
from earling.core.time import to_seconds

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str  # unique, and safe as a file name
    recording: str  # the audio file's id: the same as `id` unless the file holds several
    audio: Path
    start: int  # the span within the file, in ticks
    end: int
    speaker: str
    split: str = ""
    text: str | None = None
    channel: int | None = None  # from 1; otherwise all of them, mixed
    chunk_of: str = ""  # the id of the long utterance that it was cut from

    @property
    def whole(self) -> str:
        """The id of the utterance as the corpus has it, before any cutting."""
        return self.chunk_of or self.id

    @property
    def seconds(self) -> float:
        return to_seconds(self.end - self.start)


@dataclass(frozen=True, slots=True)
class Skipped:
    utterance: str
    file: str
    reason: str


@dataclass(frozen=True)
class Corpus:
    root: Path
    utterances: tuple[Utterance, ...]
    tiers: Mapping[str, Segments] = field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    wholes: Mapping[str, Utterance] = field(default_factory=dict)  # each recording, undivided
    speakers_from: str = ""  # the evidence, in words: "from the folders"
    splits_from: str = ""
    derived: frozenset[str] = frozenset()  # the tiers that follow from others, and no file holds

    @property
    def seconds(self) -> float:
        return sum(utterance.seconds for utterance in self.utterances)

    @property
    def speakers(self) -> list[str]:
        return sorted({utterance.speaker for utterance in self.utterances})

    def where(self, wanted: Callable[[Utterance], bool]) -> Self:
        kept = tuple(filter(wanted, self.utterances))
        tiers = {name: tier.subset(u.id for u in kept) for name, tier in self.tiers.items()}
        return replace(self, utterances=kept, tiers=tiers)

    def of_split(self, split: str) -> Self:
        return self.where(lambda utterance: utterance.split == split)

    def skipping(self, reasons: Mapping[str, str]) -> Self:
        """The corpus with these utterances moved to `skipped`, each with its reason."""
        if not reasons:
            return self
        gone = (
            Skipped(u.id, str(u.audio), reasons[u.id]) for u in self.utterances if u.id in reasons
        )
        return replace(self.where(lambda u: u.id not in reasons), skipped=(*self.skipped, *gone))


def describe_skipped(skipped: Iterable[Skipped], most: int = 10) -> str:
    lines = [f"  {entry.file}: {entry.reason}" for entry in skipped]
    more = [f"  and {len(lines) - most} more"] if len(lines) > most else []
    return "\n".join(lines[:most] + more)


def require_usable(corpus: Corpus, hint: str = "") -> Corpus:
    if not corpus.utterances:
        raise EarlingError(
            f"{corpus.root} has no usable recording. All {len(corpus.skipped)} were skipped:\n"
            + f"{describe_skipped(corpus.skipped)}\n{hint}".rstrip()
        )
    return corpus


def sample_of(utterances: Iterable[Utterance], seconds: float) -> list[Utterance]:
    """A fixed random sample that lasts about so long, and is never empty."""
    shuffled = sorted(utterances, key=lambda utterance: digest(utterance.id))
    return shuffled[: 1 + bisect_left(list(accumulate(u.seconds for u in shuffled)), seconds)]
