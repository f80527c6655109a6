"""The one loader: from a command's corpus and options to recordings, labels, tasks and chunks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from earling.core.corpus import Corpus, Skipped, require_usable
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath
from earling.corpora import ReadOptions, read_corpus, with_alignments
from earling.corpora.alignments import with_tones
from earling.corpora.machine_labels import CheckedLabels, awaits_labels, unchecked_count
from earling.corpora.named_tiers import with_tiers
from earling.corpora.splits import assign_splits, describe_reading, without_repeats
from earling.corpora.tasks import SURFACE, Labelled, ToneCentre, ToneForm, build_tasks
from earling.corpora.tones import marked_tones
from earling.encoders.arithmetic import Arithmetic, Device, Precision

if TYPE_CHECKING:
    import pandas as pd

OWN_TIER = "To take the labels from a tier of your own, pass --tier NAME."


class CorpusOptions(TypedDict, total=False):
    """The keywords of every function that reads a corpus."""

    speakers: str | None
    text_tier: str | None
    channel: int | None
    encoding: str | None
    cache: StrPath | None


class EncodingOptions(CorpusOptions, total=False):
    """Those of every function that also encodes it."""

    device: Device | None
    precision: Precision | None


class LabelOptions(CorpusOptions, total=False):
    """Those of every function that also needs its labels."""

    alignments: StrPath | None
    lexicon: StrPath | None
    aligner: StrPath | None
    from_scratch: bool


class LearningOptions(LabelOptions, EncodingOptions, total=False):
    """Those of every function that needs both."""


@dataclass(frozen=True)
class Source(ReadOptions):
    """Where speech and labels come from: named `tiers`, `alignments`, or else the aligner."""

    path: StrPath
    tiers: Sequence[str] = ()
    _: KW_ONLY
    alignments: StrPath | None = None
    lexicon: StrPath | None = None
    aligner: StrPath | None = None
    from_scratch: bool = False
    device: Device | None = None
    precision: Precision | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        tiers = [self.tiers] if isinstance(self.tiers, str) else dict.fromkeys(self.tiers)
        object.__setattr__(self, "tiers", tuple(tiers))
        if (self.tiers or self.alignments) and (self.lexicon or self.aligner or self.from_scratch):
            raise EarlingError(
                f"{'--tier' if self.tiers else '--alignments'} takes the place of the built-in "
                "aligner, so it does not go with --lexicon, --aligner or --from-scratch"
            )

    @property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic(self.precision, self.device)

    def record(self) -> dict[str, object]:
        """For `run.json`."""
        given = {"corpus" if name == "path" else name: own for name, own in vars(self).items()}
        kept = {k: v for k, v in given.items() if k not in ("cache", *Arithmetic._fields)}
        return {k: str(v) if isinstance(v, Path) else v for k, v in kept.items()}


def load_recordings(source: Source, split: bool = False, whole: bool = False) -> Corpus:
    """With `split`, whatever has no split gets one. With `whole`, no recording is divided."""
    corpus = require_usable(read_corpus(source.path, source, whole or bool(source.tiers)))
    corpus = assign_splits(corpus) if split else corpus
    notice(describe_reading(corpus))
    return corpus


def with_labels(corpus: Corpus, source: Source, as_truth: bool = False) -> Corpus:
    """What has no labels is skipped, with the cause. A tagger's own are not taken `as_truth`."""
    checked = CheckedLabels()
    reading = source.encoding, checked if as_truth else None
    if source.tiers:
        return checked.reported(with_tiers(corpus, source.tiers, source.alignments, *reading))
    if source.alignments:
        return checked.reported(with_alignments(corpus, source.alignments, *reading))
    from earling.align.corpus import aligned  # its dictionaries are slow to load

    corpus = aligned(
        corpus, source.lexicon, source.aligner, source.from_scratch, source.cache, source.encoding
    )
    return corpus if "tones" in corpus.tiers else _with_marked_tones(corpus)


def _with_marked_tones(corpus: Corpus) -> Corpus:
    """Those that a lexicon writes on its phones, as they would be read from `--alignments`."""
    if "phones" not in corpus.tiers or not marked_tones(corpus.tiers["phones"].counts()):
        return corpus
    own = {
        u.id: {name: tier.intervals(u.id) for name, tier in corpus.tiers.items()}
        for u in corpus.utterances
    }
    return with_tones(corpus, own)


def left_out_tables(skipped: Sequence[Skipped]) -> dict[str, "pd.DataFrame"]:
    """What cannot be used is `skipped`. What is yet to be labelled or checked is `unlabelled`."""
    from earling.runs import skipped_table  # loads pandas, which `inspect` is spared

    waiting = skipped_table(filter(awaits_labels, skipped))
    return {
        "skipped": skipped_table(entry for entry in skipped if not awaits_labels(entry)),
        "unlabelled": waiting.assign(unchecked=waiting.reason.map(unchecked_count).astype(int)),
    }


def load_tasks(
    source: Source,
    tones: Mapping[str, ToneForm] = SURFACE,
    centre: ToneCentre = "syllable",
    split: bool = False,
    tasks: Callable[[Corpus], Labelled] | None = None,
) -> Labelled:
    """The labelled speech, in chunks of a sentence's length. No audio is in two splits or folds.

    A tagger that is to be scored brings its own `tasks`.
    """
    from earling.corpora.chunks import in_chunks  # loads SciPy and Praat, which `inspect` is spared

    corpus = with_labels(load_recordings(source, split), source, as_truth=True)
    corpus = corpus if split else without_repeats(corpus)
    require_usable(corpus, "" if source.tiers or split else OWN_TIER)
    labelled = tasks(corpus) if tasks else build_tasks(corpus, bool(source.tiers), tones, centre)
    return replace(labelled, corpus=require_usable(in_chunks(labelled.corpus))).with_labels()
