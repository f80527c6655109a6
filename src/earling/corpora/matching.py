"""A corpus's labels as the tasks of a trained tagger, so that like is compared with like."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from earling.core.corpus import Corpus
from earling.core.progress import notice
from earling.core.segments import Interval, Segments, Tier
from earling.corpora.alignments import NOT_SPEECH
from earling.corpora.tasks import TONE_TIERS, Labelled, Task, build_tasks
from earling.corpora.tiers import speaker_and_role
from earling.corpora.tones import Tiers, in_both_forms, mandarin_syllables, without_tones
from earling.mandarin.pinyin import parse_pinyin, tone_of
from earling.mandarin.units import TONES, UNITS

KNOWN_SHARE = 0.5  # of a tier's labels are a task's classes, if the labels alone are to choose it
_TONE_NUMBER = re.compile(r"(?:t|tone)?[ _]?([0-5])", re.IGNORECASE)


class Learned(NamedTuple):
    """A tagger's task."""

    task: Task
    classes: tuple[str, ...]

    @property
    def mandarin(self) -> bool:
        return self.task.pinyin and {*self.classes} <= {*TONES, *UNITS}


def aligned_tasks(corpus: Corpus, learned: Mapping[str, Learned]) -> Labelled:
    """The tones and phones of alignments, less a task whose labels mean something else."""
    tone = learned["tone"].task if "tone" in learned else Task("tones")
    built = build_tasks(corpus, False, {"tone": tone.form or "surface"}, tone.centre)
    tasks, tiers = dict(built.tasks), dict(built.corpus.tiers)
    wanted = {name: own for name, own in learned.items() if tiers.get(name)}
    respell = "phone" in wanted and wanted["phone"].mandarin and not tasks["phone"].pinyin
    if respell and (units := _initials_and_finals(corpus.tiers)):
        tiers["phone"], tasks["phone"] = units, replace(tasks["phone"], pinyin=True)
    for name, own in list(wanted.items()):
        forms = {own.task.form, tasks[name].form}
        if not _share(tiers[name], own) or (own.mandarin and not tasks[name].pinyin):
            fault = "are not the tagger's classes"
        elif tasks[name].pinyin and not own.mandarin and _share(tiers[name], own) < KNOWN_SHARE:
            fault = "are in another notation than the tagger's"
        elif forms == {*TONE_TIERS}:
            fault = f"are {tasks[name].form} tones, and the tagger learned {own.task.form} tones"
        else:
            continue
        notice(f"Warning: the {name}s of {corpus.root} {fault}, so they are not compared.")
        del wanted[name]
    return Labelled(replace(corpus, tiers=tiers), tasks).renamed({name: name for name in wanted})


def named_tasks(
    corpus: Corpus,
    learned: Mapping[str, Learned],
    beside: Callable[[], Mapping[str, Tiers]],
    any_labels: bool = False,
) -> Labelled:
    """Each tier under the task that its labels belong to, or else the one that it is named for.

    `beside` reads the other tiers of the same files. With `any_labels`, a tier that only marks
    units goes to the first task.
    """
    built, tasks, tiers = build_tasks(corpus, named=True), {}, {}
    for called, tier in built.corpus.tiers.items():
        task = built.tasks[called]
        free = {name: own for name, own in learned.items() if name not in tasks}
        if choice := _choice(task.tier, tier, free, any_labels):
            name, units = choice
            if learned[name].mandarin and {*units.classes} <= {*TONES}:
                units, task = _in_form(task, tier, units, learned[name].task, beside())
            tasks[name], tiers[name] = task, units
    return Labelled(replace(corpus, tiers=tiers), tasks)


def _choice(
    called: str, tier: Segments, learned: Mapping[str, Learned], any_labels: bool
) -> tuple[str, Segments] | None:
    best = {
        name: max(_spellings(tier, own), key=lambda units: _known(units, own, tier))
        for name, own in learned.items()
    }
    shares = {name: _known(best[name], own, tier) for name, own in learned.items()}
    namesakes = [name for name, own in learned.items() if _role(own.task.tier) == _role(called)]
    # A tier of marks, all `x`, is not of the phone x.
    clear = [name for name in shares if shares[name] > KNOWN_SHARE and len(tier.classes) > 1]
    for names in ([n for n in namesakes if n in clear], clear, namesakes):
        if names and (any_labels or any(shares[name] for name in names)):
            name = max(names, key=shares.__getitem__)
            return name, best[name]
    if any_labels:
        return next(iter(learned)), tier
    name = max(shares, key=shares.__getitem__, default="")
    return (name, best[name]) if shares.get(name) else None


def _role(name: str) -> str:
    return speaker_and_role(Tier(name, ()))[1].removeprefix("surface_") or name.casefold()


def _share(units: Segments, learned: Learned) -> float:
    return _known(units, learned, units)


def _known(units: Segments, learned: Learned, tier: Segments) -> float:
    """The share of the tier's speech, by time, whose labels the task has once they are `units`."""
    known = [name in learned.classes for name in units.classes]
    spoken = [name.lower() not in NOT_SPEECH or name in learned.classes for name in tier.classes]
    part, whole = (
        int((own.end - own.start + 1)[np.array(kept, bool)[own.label]].sum())
        for own, kept in ((units, known), (tier, spoken))
    )
    return part / max(whole, 1)


def _spellings(tier: Segments, learned: Learned) -> Iterator[Segments]:
    """The ways to read a tier for a task, with the likeliest first."""
    if not learned.task.named:  # it learned from an aligner's tiers, which have no silence
        tier = _relabelled(tier, lambda label: "" if label.lower() in NOT_SPEECH else label)
    if learned.mandarin and {*learned.classes} <= {*TONES}:
        yield _relabelled(tier, _tone)
    elif learned.mandarin and (units := _initials_and_finals({"phones": tier})):
        yield units
    else:
        yield from (tier, without_tones(tier))


def _tone(label: str) -> str:
    """Of `3`, `T3`, `ma3` and `mǎ`. Any other label stays as it is."""
    if number := _TONE_NUMBER.fullmatch(label):
        return number[1].replace("0", "5")
    syllables = parse_pinyin(label) or ()
    return (len(syllables) == 1 and tone_of(syllables[0])) or label


def _relabelled(tier: Segments, rename: Callable[[str], str]) -> Segments:
    """Units whose new label is empty are dropped."""
    names = {name: rename(name) for name in tier.classes}
    return Segments.from_intervals(
        {
            u: [Interval(a, b, names[x]) for a, b, x in tier.intervals(u) if names[x]]
            for u in tier.rows
        }
    )


def _initials_and_finals(tiers: Mapping[str, Segments]) -> Segments | None:
    roles = {"phones", "words", "syllables"} & {*tiers}
    found = {u: {role: tiers[role].intervals(u) for role in roles} for u in tiers["phones"].rows}
    spelt = mandarin_syllables(found)
    if spelt is None:
        return None
    units = {name: [unit for s in own for unit in s.units] for name, own in spelt.items()}
    return without_tones(Segments.from_intervals(units), mandarin=True)


def _in_form(
    task: Task, tier: Segments, tones: Segments, learned: Task, beside: Mapping[str, Tiers]
) -> tuple[Segments, Task]:
    """Mandarin tones in the tagger's form, from the file's own tier of it or by the rules."""
    form = learned.form or "surface"
    said = speaker_and_role(Tier(task.tier, ()))[1] == "surface_tones"
    if said and form == "surface":
        return tones, replace(task, form=form)
    found = {}
    for name in tones.rows:
        own, other = tones.intervals(name), dict(beside.get(name, {}))
        # Where both forms are in the file, the tier stands for the pair.
        pair = [other.pop(role, []) for role in TONE_TIERS.values()]
        spans = [[unit[:2] for unit in units] for units in (own, *pair)]
        if own in pair and spans[0] == spans[1] == spans[2]:
            found[name] = dict(zip(TONE_TIERS.values(), pair, strict=True))
        else:
            found[name] = {"syllables": tier.intervals(name), **other, "tones": own}
    both = in_both_forms(found, {})
    units = {name: tiers.get(TONE_TIERS[form], []) for name, tiers in both.items()}
    if not any(units.values()):
        return tones, replace(task, form="surface")
    return Segments.from_intervals(units), replace(task, form=form)
