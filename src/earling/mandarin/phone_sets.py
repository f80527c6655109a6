"""Other tools' Mandarin phones as syllables, and as AISHELL's initials and finals.

The sets are AISHELL's own, FastSpeech2's and MTTS's (`y iou3`, `sh iii4`), and MFA's
`mandarin_pinyin` (`x ia4 n`) and `mandarin_mfa` in both its versions (`ɕ j e˥˩ n`, `ɕ e˥˩ n`).
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from earling.core.segments import Interval
from earling.mandarin import units

TOUCHING = 20_000  # ticks between two phones of one syllable, at most


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in pairs.split())


_IPA_INITIALS = _table(
    "p=b pʰ=p m=m f=f t=d tʰ=t n=n l=l k=g kʰ=k x=h tɕ=j tɕʰ=q ɕ=x ʈʂ=zh ʈʂʰ=ch ʂ=sh ʐ=r ɻ=r "
    "ts=z tsʰ=c s=s ɲ=n ʎ=l ʔ="
)
_IPA_GLIDES = _table("j=i w=u ɥ=v")
_IPA_VOWELS = _table(
    "a=a aj=ai ai=ai aw=ao au=ao ej=ei ei=ei ow=ou ou=ou e=e o=e ə=e ɤ=e i=i u=u y=v z̩=i ʐ̩=i "
    "m̩=en n̩=en ŋ̍=en"
)
_IPA_CODAS = _table("n=n ŋ=ng ɻ=r")
_IPA_FINALS = _table("ien=ian ven=van ue=uo ung=ong iung=iong ieng=iong vng=iong")
_PINYIN_CODAS = _table("n=n ng=ng r=r rr=r")
_PINYIN_FINALS = _table("uei=ui iou=iu uen=un io=iu ii=i iii=i ix=i iy=i iz=i")
# The neutral tone has a level of its own after each of the others, or no letter.
_TONES = _table("˥˥=1 ˥=1 ˧˥=2 ˨˩˦=3 ˨˩=3 ˥˩=4 ˥˧=4 ˦=5 ˧=5 ˨=5 ˩=5 1=1 2=2 3=3 4=4 5=5 0=5")
_MARKED = re.compile(r"(.*?)([˥-˩]*|\d)")
_PALATALS = ("j", "q", "x")


class Spelt(NamedTuple):
    """A syllable, as some phones spell it."""

    start: int
    end: int
    pinyin: str  # with no tone
    tone: str  # empty if its mark is missing or unknown
    units: tuple[Interval, ...]  # its initial, if that has a phone, and its final
    phones: int  # how many it accounts for


def is_ipa(labels: Collection[str]) -> bool:
    return any(re.search("[˥-˩ʰɕʂŋ]", label) for label in labels)


@cache
def as_pinyin(label: str) -> str:
    return label.lower().replace("ü", "v").replace("u:", "v")


@cache
def split_mark(label: str) -> tuple[str, str]:
    """A phone without its tone digit or letters, and those."""
    match = _MARKED.fullmatch(as_pinyin(label))
    return (match[1], match[2]) if match else (label, "")


def syllables(
    phones: Sequence[Interval], ipa: bool, edges: Sequence[int] = (), unmarked: str = ""
) -> Iterator[Spelt]:
    """No syllable crosses a pause or one of the `edges`. `unmarked` is a bare vowel's tone."""
    first = 0
    for at in range(1, len(phones) + 1):
        if at == len(phones) or _parted(phones[at - 1], phones[at], edges):
            yield from _syllables(phones[first:at], ipa, unmarked)
            first = at


def _parted(a: Interval, b: Interval, edges: Sequence[int]) -> bool:
    places = (bisect_right(edges, (phone.start + phone.end) // 2) for phone in (a, b))
    return b.start - a.end >= TOUCHING or len({*places}) > 1


def _syllables(phones: Sequence[Interval], ipa: bool, unmarked: str) -> Iterator[Spelt]:
    names, marks = zip(*(split_mark(phone.label) for phone in phones), strict=True)
    vowels = [at for at, name in enumerate(names) if _is_vowel(name, marks[at], ipa)]
    codas, done = _IPA_CODAS if ipa else _PINYIN_CODAS, 0
    for at, following in zip(vowels, [*vowels[1:], None], strict=False):
        stop = at + 1
        limit = following or len(names)
        while stop < limit and names[stop] in codas:
            # Before a vowel, n and r open its syllable, unless that leaves this one incomplete.
            if following and _spell(names[stop:following], names[following], (), ipa):
                shorter = _spell(names[done:at], names[at], names[at + 1 : stop], ipa)
                if shorter and (stop > at + 1 or names[at] not in ("va", "io")):
                    break
            stop += 1
        for start in range(max(done, at - 2), at + 1):
            if spelt := _spell(names[start:at], names[at], names[at + 1 : stop], ipa):
                tone = _TONES.get(marks[at], "") if marks[at] else unmarked
                yield _timed(phones[start:stop], at > start, *spelt, tone)
                break
        done = stop


def _timed(
    phones: Sequence[Interval], has_onset: bool, initial: str, final: str, pinyin: str, tone: str
) -> Spelt:
    start, end = phones[0].start, phones[-1].end
    parts = [Interval(phones[has_onset].start, end, final)]
    parts[:0] = [phones[0]._replace(label=initial)] * has_onset
    return Spelt(start, end, pinyin, tone, tuple(parts), len(phones))


@cache
def _is_vowel(name: str, mark: str, ipa: bool) -> bool:
    if ipa:
        return name in _IPA_VOWELS
    return bool(re.match("[aeiouv]", name)) and bool(mark or name not in units.ZERO_INITIALS)


@cache
def _spell(
    onset: tuple[str, ...], vowel: str, coda: tuple[str, ...], ipa: bool
) -> tuple[str, str, str] | None:
    """The initial, the final and the pinyin, or None if these phones are no syllable."""
    initial, rime = (_from_ipa if ipa else _from_pinyin)(onset, vowel, coda)
    rhotic = rime.endswith("r") and (rime != "er" or bool(initial))
    rime = rime[:-1] if rhotic else rime
    rime = (_IPA_FINALS if ipa else {}).get(rime) or _PINYIN_FINALS.get(rime, rime)
    if ipa and rime == "uo" and initial in ("b", "p", "m", "f"):
        rime = "o"
    parts = units.split_syllable(initial + rime) if initial else None
    if not parts and initial in ("", "y", "w") and rime in units.FINALS:
        parts = units.split_syllable(units.join_syllable("", rime))
    return parts and (*parts, units.join_syllable(*parts) + "r" * rhotic)


def _from_pinyin(onset: Sequence[str], vowel: str, coda: Sequence[str]) -> tuple[str, str]:
    initial = "".join(onset)
    if len(onset) > 1 or initial not in ("", "y", "w", *units.INITIALS):
        return "", ""
    rime = vowel + "".join(_PINYIN_CODAS[name] for name in coda)
    return ("" if initial in units.ZERO_INITIALS else initial), rime


def _from_ipa(onset: Sequence[str], vowel: str, coda: Sequence[str]) -> tuple[str, str]:
    *consonants, glide = onset if onset and onset[-1] in _IPA_GLIDES else (*onset, "")
    consonant = consonants[0] if consonants else "ʔ"
    if len(consonants) > 1 or (initial := _IPA_INITIALS.get(consonant.rstrip("ʲʷ"))) is None:
        return "", ""
    medial, nucleus = _IPA_GLIDES.get(glide, ""), _IPA_VOWELS[vowel]
    if consonant.endswith("ʷ"):
        medial = "v" if initial in _PALATALS else "u"
    elif not medial and (initial in _PALATALS or consonant[-1] in "ʲɲʎ"):
        medial = "i"
    if nucleus in ("i", "v", medial):
        medial = ""
    if vowel == "ʐ̩" and not initial:
        initial = "r"
    return initial, medial + nucleus + "".join(_IPA_CODAS[name] for name in coda)
