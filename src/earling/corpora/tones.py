"""Tones from imported labels: Mandarin's in both forms, and other languages' as they are marked."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from earling.core.corpus import Corpus
from earling.core.progress import notice
from earling.core.segments import Interval, Segments
from earling.mandarin import phone_sets
from earling.mandarin.characters import HAN
from earling.mandarin.phone_sets import Spelt
from earling.mandarin.pinyin import parse_pinyin, spell, tone_of, with_tone
from earling.mandarin.sandhi import PHRASE_PAUSE, UNWRITTEN, Toned, phrases, surface_tier
from earling.mandarin.text import mandarin_words
from earling.mandarin.units import TONES, UNITS

Tiers = dict[str, list[Interval]]

MANDARIN_SHARE = 0.9  # of phones, which leaves room for a few marks of the annotator's own
TONED_SHARE = 0.2  # of phones, at least, have a tone in a language that marks it
# How often a third tone follows another within a phrase, in citation tones and in surface tones.
THIRDS_IN_CITATION, THIRDS_IN_SURFACE = 0.17, 0.03
SURFACE_ODDS = 100  # with no characters to go by, tones are citation tones short of these odds
_TONE_MARK = re.compile(r"(?<=.)[˥-˩][˥-˩ˀ]*|(?<=[^\d_])(?:_T?)?[\d⁰¹²³⁴-⁹]{1,3}$")
_ARPABET_VOWEL = re.compile("(?i)A[AEHOWXY]R?|E[HRY]|I[HXY]|O[WY]|U[HWX]")


def with_tone_tiers(found: Mapping[str, Tiers], texts: Mapping[str, str]) -> dict[str, Tiers]:
    """Each utterance's tiers, with the syllables and tones that follow from them."""
    spelt = mandarin_syllables(found)
    own_tones = {tone.label for tiers in found.values() for tone in tiers.get("tones", ())}
    if spelt is None or not own_tones <= {*TONES, "0"}:
        return _with_marked_tones(found)
    toned, lost = {}, Counter[str]()
    for name, tiers in found.items():
        own = {role: intervals for role, intervals in tiers.items() if intervals}
        syllables = [Interval(s.start, s.end, s.pinyin + s.tone) for s in spelt[name]]
        tones = [Interval(s.start, s.end, s.tone) for s in spelt[name] if s.tone]
        phones = [Interval(a, b, phone_sets.as_pinyin(label)) for a, b, label in own["phones"]]
        toned[name] = {"syllables": syllables, "tones": tones, **own, "phones": phones}
        if "tones" in own:
            toned[name]["tones"] = [Interval(a, b, x.replace("0", "5")) for a, b, x in own["tones"]]
        else:
            lost.update(_toneless(toned[name]))
    if not any(tiers["tones"] for tiers in toned.values()):
        return dict(found)
    _report_toneless(lost)
    return in_both_forms(toned, texts)


def mandarin_syllables(found: Mapping[str, Tiers]) -> dict[str, list[Spelt]] | None:
    """None unless nearly all the phones make up Mandarin syllables."""
    counts = Counter(phone.label for tiers in found.values() for phone in tiers["phones"])
    ipa, marks = phone_sets.is_ipa(counts), {phone_sets.split_mark(label)[1] for label in counts}
    neutral_unmarked = marks - {""} and (ipa or marks.isdisjoint("05"))
    spelt = {}
    for name, tiers in found.items():
        edges = sorted(unit.start for r in ("words", "syllables") for unit in tiers.get(r, ()))
        own = phone_sets.syllables(tiers["phones"], ipa, edges, "5" if neutral_unmarked else "")
        spelt[name] = list(own)
    known = sum(s.phones for own in spelt.values() for s in own if s.tone or marks == {""})
    return spelt if counts and known >= MANDARIN_SHARE * counts.total() else None


def _toneless(tiers: Tiers) -> list[str]:
    """The vowels, and the words with no phones (`spn`), that no tone covers."""
    vowels = [p for p in tiers["phones"] if re.search(r"[\d˥-˩]", p.label)]
    unmarked = [s for s in tiers.get("syllables", ()) if not s.label[-1].isdecimal()]
    words = [w for w in tiers.get("words", ()) if w.label[0].isalnum()]
    owners = set(_owners(tiers["phones"], words))
    unspelt = [word.label for at, word in enumerate(words) if at not in owners]
    units = vowels + unmarked
    missed = zip(units, _owners(units, tiers["tones"]), strict=True)
    return unspelt + list({u.start: u.label for u, owner in missed if owner < 0}.values())


def _report_toneless(lost: Counter[str]) -> None:
    if lost:
        listed = ", ".join(f"{label} ({count:,})" for label, count in lost.most_common(8))
        notice(
            f"Warning: {lost.total():,} syllables or words have no tone, as their phones are "
            f"missing or unknown, and are left out of the tone task: {listed}"
        )


def _owners(units: Sequence[Interval], spans: Sequence[Interval]) -> list[int]:
    """For each unit, the span that holds its centre, or -1."""
    centres = [(unit.start + unit.end) // 2 for unit in units]
    places = (np.searchsorted([span.start for span in spans], centres, "right") - 1).tolist()
    pairs = zip(places, centres, strict=True)
    return [place if place >= 0 and at <= spans[place].end else -1 for place, at in pairs]


def in_both_forms(found: Mapping[str, Tiers], texts: Mapping[str, str]) -> dict[str, Tiers]:
    """With `surface_tones` beside Mandarin `tones`, whichever form those were written in.

    Surface tones stay as written. Only characters can tell the citation tones behind them, so
    where there are none, there is no `tones` tier.
    """
    written = {
        name: _written(tiers, texts.get(name, ""))
        for name, tiers in found.items()
        if not tiers.get("surface_tones")
    }
    both = dict(found)
    if not written or any(s.toned.tone not in TONES for own in written.values() for s in own):
        return both
    cited = {name: _citation(own) for name, own in written.items()}
    surface = _are_surface_tones(written, cited)
    characters = any(s.character != UNWRITTEN for own in cited.values() for s in own)
    for name, own in cited.items():
        tones = [Interval(*s[:3]) for s in own] if characters or not surface else []
        said = found[name]["tones"] if surface else surface_tier(own)
        both[name] = {**found[name], "tones": tones, "surface_tones": said}
    if not surface:
        notice("Read the tones as citation tones, and derived surface tones by the sandhi rules.")
    elif characters:
        notice("Read the tones as surface tones, and derived citation tones from the characters.")
    else:
        notice("Read the tones as surface tones. With no characters, there are no citation tones.")
    return both


class _Written(NamedTuple):
    toned: Toned
    pinyin: str  # with no tone; empty if it is not known
    listed: str  # the tone that the dictionary gives its character


def _written(tiers: Tiers, text: str) -> list[_Written]:
    """Each tone with its syllable, and with its place in the transcript or the words tier."""
    tones, words, spans = tiers["tones"], tiers.get("words", []), tiers.get("syllables", [])
    pinyin = [_plain(spans[at].label) if at >= 0 else "" for at in _owners(tones, spans)]
    in_words = " ".join(word.label for word in words)
    readings = _readings(text if re.search(f"[{HAN}]", text) else in_words or text)
    places = _paired(pinyin, [reading.pinyin for reading in readings])
    found = []
    for at, tone in enumerate(tones):
        toned, listed = Toned(*tone, word=-1 - at), ""
        if at in places:
            read, _, listed = readings[places[at]]
            toned = read._replace(start=tone.start, end=tone.end, tone=tone.label)
        found.append(_Written(toned, pinyin[at], listed))
    return found


def _plain(syllable: str) -> str:
    parsed = parse_pinyin(syllable)
    return spell(with_tone(parsed[0][:2], "")) if parsed else ""


def _readings(text: str) -> list[_Written]:
    found = []
    for number, word in enumerate(mandarin_words(text) if text else ()):
        syllables, _, characters = word.variants[0] if word.pronounceable else ((), 0, "")
        for at, syllable in enumerate(syllables):
            character = characters[at] if characters else UNWRITTEN
            toned = Toned(0, 0, "", number, character, word.opens_phrase and not at)
            listed = tone_of(syllable) if characters else ""
            found.append(_Written(toned, spell(with_tone(syllable[:2], "")), listed))
    return found


def _paired(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """Places in two lists of syllables. A polyphone, read two ways, is paired by its neighbours."""
    if ours == theirs or not any(ours):
        return {at: at for at in range(len(ours))} if len(ours) == len(theirs) else {}
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    same = (
        zip(range(a, b), range(c, d), strict=True)
        for kind, a, b, c, d in blocks
        if kind == "equal" or b - a == d - c <= 2
    )
    return {a: b for pairs in same for a, b in pairs}


def _citation(written: Sequence[_Written]) -> list[Toned]:
    """Sandhi is undone, as pypinyin writes yi2 and bu2. Any other tone is the source's to say."""
    cited = []
    for (toned, pinyin, listed), after in zip(written, [*written[1:], None], strict=False):
        before_third = after is not None and after.listed == "3" and after.toned.tone in "235"
        if toned.character in "一不个" and pinyin in ("", "yi", "bu", "ge"):
            toned = toned._replace(tone=listed)
        elif (pinyin, toned.tone) == ("bu", "2"):  # only 不 is ever said so
            toned = toned._replace(tone="4", character="不")
        elif (toned.tone, listed) == ("2", "3") and before_third:
            toned = toned._replace(tone="3")
        cited.append(toned)
    return cited


def _are_surface_tones(
    written: Mapping[str, Sequence[_Written]], cited: Mapping[str, Sequence[Toned]]
) -> bool:
    """By what is written where a third tone follows another syllable of its phrase."""

    def before_thirds(utterances: Iterable[Sequence[Toned]]) -> list[str]:
        pairs = (pair for own in utterances for phrase in phrases(own) for pair in pairwise(phrase))
        return [a.tone for a, b in pairs if b.tone == "3"]

    before = before_thirds([s.toned for s in own] for own in written.values())
    kept = before.count("3")
    changed = before_thirds(cited.values()).count("3") - kept
    if any(s.listed for own in written.values() for s in own):
        return changed > kept
    return _too_few_thirds(kept, len(before))


def _too_few_thirds(thirds: int, total: int) -> bool:
    odds = thirds * log(THIRDS_IN_SURFACE / THIRDS_IN_CITATION)
    odds += (total - thirds) * log((1 - THIRDS_IN_SURFACE) / (1 - THIRDS_IN_CITATION))
    return odds > log(SURFACE_ODDS)


def written_as_said(corpus: Corpus) -> bool:
    """Whether the aligner took surface tones for citation tones, as from AISHELL-3's pinyin."""
    tones, said = corpus.tiers["tones"], corpus.tiers["surface_tones"]
    words = corpus.tiers["words"].classes if "words" in corpus.tiers else ()
    texts = (*words, *(utterance.text or "" for utterance in corpus.utterances))
    if len(tones) != len(said) or any(re.search(f"[{HAN}]", text) for text in texts):
        return False
    cited, surface = (np.array(tier.classes)[tier.label] for tier in (tones, said))
    gaps = tones.start[1:] - tones.end[:-1]
    before = cited[:-1][(gaps >= 0) & (gaps < PHRASE_PAUSE) & (cited[1:] == "3")]
    alike = bool(((cited == surface) | (cited == "3")).all())
    return alike and _too_few_thirds(int((before == "3").sum()), len(before))


def marked_tones(counts: Mapping[str, int]) -> dict[str, str]:
    """The tone letters or digits of each phone that has them. None, if the digits are stress."""
    found = {label: match[0] for label in counts if (match := _TONE_MARK.search(label))}
    tones = {label: mark.lstrip("_T") for label, mark in found.items()}
    marks = set(tones.values())
    arpabet = all(_ARPABET_VOWEL.fullmatch(label[:-1]) for label in tones)
    stress = marks <= {"0", "1", "2"} and ("0" in marks or arpabet)
    common = sum(counts[label] for label in tones) >= TONED_SHARE * sum(counts.values())
    letters = any(re.search("[˥-˩]", mark) for mark in marks)
    return tones if letters or (common and len(marks) > 1 and not stress) else {}


def _with_marked_tones(found: Mapping[str, Tiers]) -> dict[str, Tiers]:
    tones = marked_tones(Counter(p.label for tiers in found.values() for p in tiers["phones"]))
    if not tones or any(tiers.get("tones") for tiers in found.values()):
        return dict(found)
    vowels = {_TONE_MARK.sub("", label) for label in tones}
    toned, lost = {}, Counter[str]()
    for name, tiers in found.items():
        own = [p._replace(label=tones[p.label]) for p in tiers["phones"] if p.label in tones]
        toned[name] = {**tiers, "tones": own}
        lost.update(_toneless({**toned[name], "syllables": []}))
        lost.update(p.label for p in tiers["phones"] if p.label in vowels and _is_vowel(p.label))
    notice(f"Read these marks on the phones as tones: {' '.join(sorted({*tones.values()}))}")
    _report_toneless(lost)
    return toned


def _is_vowel(phone: str) -> bool:
    """A nasal has a tone only where it is a whole syllable."""
    return phone[0] not in "mnŋ"


def without_tones(phones: Segments, mandarin: bool = False) -> Segments:
    """A vowel is one class, whatever its tone. Mandarin's come in the order of `UNITS`."""
    toned = mandarin or marked_tones(phones.counts())
    names = [_TONE_MARK.sub("", name) if toned else name for name in phones.classes]
    first = [unit for unit in UNITS if unit in names and mandarin]
    classes = (*first, *sorted({*names} - {*first}))
    label = np.array([classes.index(name) for name in names], np.int64)[phones.label]
    return replace(phones, classes=classes, label=label)
