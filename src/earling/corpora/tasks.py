"""What is to be learned or scored: a corpus's tiers as tasks. Every command builds them here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from earling.core.corpus import SPLITS, Corpus, Utterance, sample_of
from earling.core.errors import EarlingError
from earling.core.labels import MOST_CLASSES
from earling.core.progress import notice
from earling.core.segments import Segments
from earling.corpora.tones import without_tones, written_as_said
from earling.mandarin.units import TONES, UNITS

ToneForm = Literal["citation", "surface"]
ToneCentre = Literal["syllable", "final"]
TONE_TIERS: Mapping[ToneForm, str] = {"citation": "tones", "surface": "surface_tones"}
CITATION: Mapping[str, ToneForm] = {"tone": "citation"}
SURFACE: Mapping[str, ToneForm] = {"tone": "surface"}
FEWEST_UNITS = 8  # two for each fold of the cross-validation
STRAY_SHARE = 0.02  # of phones, for a few marks of the annotator's own
POINT_REACH = 60_000  # ticks on each side of a point that count as its unit


@dataclass(frozen=True)
class Task:
    tier: str  # the name of its labels in TextGrids
    named: bool = False  # by the user, so that it may label only some of the units
    points: bool = False
    pinyin: bool = False  # its classes are Mandarin's tones or phones, as the aligner has them
    form: ToneForm | None = None  # of tones, where a corpus has both forms
    centre: ToneCentre = "syllable"  # the stretch that a tone labels


@dataclass(frozen=True)
class Labelled:
    corpus: Corpus  # with a tier for each task, under the task's name
    tasks: Mapping[str, Task]

    @cached_property
    def splits(self) -> dict[str, Corpus]:
        """Those that have utterances, with `train` first and `test` last."""
        parts = {name: self.corpus.of_split(name) for name in SPLITS}
        return {name: part for name, part in parts.items() if part.utterances}

    @property
    def scored(self) -> list[str]:
        """The splits that are not trained on. A report leads with the last one."""
        return [split for split in self.splits if split != "train"]

    @property
    def tone_form(self) -> ToneForm | None:
        return self.tasks["tone"].form if "tone" in self.tasks else None

    def truth(self, task: str, split: str) -> Segments:
        return self.splits[split].tiers[task]

    def where(self, wanted: Callable[[Utterance], bool]) -> Self:
        return replace(self, corpus=self.corpus.where(wanted))

    def sample(self, seconds: float) -> Self:
        chosen = {utterance.id for utterance in sample_of(self.corpus.utterances, seconds)}
        return self.where(lambda utterance: utterance.id in chosen)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Only these tasks, from their present names to new ones."""
        tiers = {new: self.corpus.tiers[old] for old, new in names.items()}
        tasks = {new: self.tasks[old] for old, new in names.items()}
        return replace(self, corpus=replace(self.corpus, tiers=tiers), tasks=tasks)

    def with_labels(self) -> Self:
        """Speech in which nothing is labelled is not worth encoding."""
        rows = (pair for tier in self.corpus.tiers.values() for pair in tier.rows.items())
        names = {name for name, own in rows if own.stop > own.start}
        return self.where(lambda utterance: utterance.id in names)

    def with_seen_classes(self) -> Self:
        tiers = {}
        for name, tier in self.corpus.tiers.items():
            seen, label = np.unique(tier.label, return_inverse=True)
            tiers[name] = replace(tier, classes=tuple(tier.classes[n] for n in seen), label=label)
        return replace(self, corpus=replace(self.corpus, tiers=tiers))


def build_tasks(
    corpus: Corpus,
    named: bool = False,
    tones: Mapping[str, ToneForm] = SURFACE,
    centre: ToneCentre = "syllable",
) -> Labelled:
    """A task for each tier, if the user `named` them. Otherwise the `tones` tasks and `phone`.

    Where a corpus has tones in one form only, the first task takes them. It records no form,
    unless they are known to be surface tones.
    """
    if named:
        return _named_tasks(corpus)
    found, tiers, tasks = corpus.tiers, {}, {}
    present = [form for form, tier in TONE_TIERS.items() if tier in found]
    pinyin = len(present) > 1 or present == ["surface"]
    pinyin = pinyin and "syllables" in found and {*found["surface_tones"].classes} <= {*TONES}
    if pinyin and len(present) > 1 and written_as_said(corpus):
        notice("The pinyin is in surface tones. With no characters, there are no citation tones.")
        present = ["surface"]
    for task, wanted in list(tones.items())[: len(present)]:
        form = wanted if wanted in present else present[0]
        tier = found[TONE_TIERS[form]]
        tiers[task] = _on_finals(tier, found["phones"]) if centre == "final" else tier
        known = "surface" in present
        tasks[task] = Task(f"{task}s", pinyin=pinyin, form=form if known else None, centre=centre)
    if "phones" in found:
        tiers["phone"] = without_tones(found["phones"], pinyin) if present else found["phones"]
        tasks["phone"] = Task("phones", pinyin=pinyin and _are_units(tiers["phone"]))
    return Labelled(replace(corpus, tiers=tiers), tasks)


def _are_units(phones: Segments) -> bool:
    """MFA's pinyin has mostly AISHELL's names, but its `a` is also that of `an` and `ang`."""
    counts = phones.counts()
    others = sum(count for name, count in counts.items() if name not in UNITS)
    return others <= STRAY_SHARE * len(phones) and "ng" not in counts


def _named_tasks(corpus: Corpus) -> Labelled:
    """Each tier is a task of its own name, but that `tones` is `tone` and `phones` is `phone`."""
    tasks = {
        name: Task(name, True, points=bool((tier.start == tier.end).all()))
        for name, tier in corpus.tiers.items()
    }
    names = {tier: {"tones": "tone", "phones": "phone"}.get(tier, tier) for tier in tasks}
    labelled = Labelled(corpus, tasks)
    return labelled.renamed(names) if len(set(names.values())) == len(names) else labelled


def _on_finals(tones: Segments, phones: Segments) -> Segments:
    start = tones.start.copy()
    for utterance, rows in tones.rows.items():
        onsets = phones.start[phones.rows[utterance]]
        ends = np.searchsorted(onsets, tones.end[rows]) - 1
        second = np.searchsorted(onsets, tones.start[rows]) + 1  # a final may have several phones
        final = onsets[np.maximum(np.minimum(ends, second), 0)]
        start[rows] = np.maximum(start[rows], final)
    return replace(tones, start=start)


def widened(tier: Segments) -> Segments:
    """Points become short intervals with the same centres."""
    reach = POINT_REACH * (tier.start == tier.end)
    return replace(tier, start=tier.start - reach, end=tier.end + reach)


def check_learnable(labelled: Labelled) -> None:
    for name, tier in labelled.corpus.tiers.items():
        counts = sorted(count for count in tier.counts().values() if count)
        if not 2 <= len(counts) <= MOST_CLASSES or counts[-2] < 2 or len(tier) < FEWEST_UNITS:
            raise EarlingError(
                f"The tier {labelled.tasks[name].tier!r} has {len(counts)} different labels on "
                f"{len(tier)} units. Learning takes {FEWEST_UNITS} units or more, and from 2 to "
                f"{MOST_CLASSES} labels that recur. Label more units, or name another --tier."
            )
