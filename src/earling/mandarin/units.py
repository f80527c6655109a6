"""AISHELL-1's 66 initials and finals, and their relation to pinyin syllables."""

import re
from collections.abc import Iterator, Sequence

from earling.core.segments import Interval

CONSONANTS = tuple("b p m f d t n l g k h j q x zh ch sh r z c s".split())  # noqa: SIM905
ZERO_INITIALS = ("aa", "ee", "ii", "oo", "uu", "vv")
INITIALS = CONSONANTS + ZERO_INITIALS
FINALS = tuple(
    "a ai an ang ao e ei en eng er i ia ian iang iao ie in ing iong iu ix iy iz "  # noqa: SIM905
    "o ong ou u ua uai uan uang ueng ui un uo v van ve vn".split()
)
UNITS = INITIALS + FINALS
TONES = ("1", "2", "3", "4", "5")  # 5 is the neutral tone

# Other tools spell the zero initials as pinyin does.
_ONSETS = frozenset((*INITIALS, "y", "w"))
_APICAL = {"zh": "ix", "ch": "ix", "sh": "ix", "z": "iy", "c": "iy", "s": "iy", "r": "iz"}
_GLIDE_FINALS = {
    **{"yi": "i", "yin": "in", "ying": "ing", "you": "iu", "yo": "iu"},
    **{"ya": "ia", "yan": "ian", "yang": "iang", "yao": "iao", "ye": "ie", "yong": "iong"},
    **{"wu": "u", "wei": "ui", "wen": "un", "wo": "uo", "weng": "ueng"},
    **{"wa": "ua", "wai": "uai", "wan": "uan", "wang": "uang"},
    **{"yu": "v", "yuan": "van", "yue": "ve", "yun": "vn"},
}
_GLIDE_SPELLINGS = {final: spelling for spelling, final in reversed(_GLIDE_FINALS.items())}
_TONED = re.compile(r"([a-z]+)([0-5])")


def split_syllable(syllable: str) -> tuple[str, str] | None:
    """Toneless pinyin, with ü as v, as its initial and final: `qu` is `q v`. None if not pinyin."""
    if syllable in _GLIDE_FINALS:
        final = _GLIDE_FINALS[syllable]
        return final[0] * 2, final
    if syllable[:1] in ("a", "e", "o"):
        return (syllable[0] * 2, syllable) if syllable in FINALS else None
    initial = syllable[:2] if syllable[:2] in CONSONANTS else syllable[:1]
    final = syllable[len(initial) :]
    if final == "i":
        final = _APICAL.get(initial, final)
    elif final == "ue" or (initial in ("j", "q", "x") and final.startswith("u")):
        final = "v" + final[1:]
    return (initial, final) if initial in CONSONANTS and final in FINALS else None


def join_syllable(initial: str, final: str) -> str:
    """The toneless pinyin of an initial, which may be empty, and a final."""
    if final in _APICAL.values():
        return initial + "i"
    if initial in ZERO_INITIALS or not initial:
        return _GLIDE_SPELLINGS.get(final, final)
    if initial in ("j", "q", "x", "y") and final.startswith("v"):
        return initial + "u" + final[1:]
    return initial + final


def split_tone(phone: str) -> tuple[str, str]:
    """`ang3` is `ang` and `3`. Anything but a toned final comes back whole, with no tone."""
    match = _TONED.fullmatch(phone)
    if match and match[1] in FINALS:
        return match[1], match[2].replace("0", "5")
    return phone, ""


def is_unit(phone: str) -> bool:
    return phone in _ONSETS or split_tone(phone)[0] in FINALS


def syllables(phones: Sequence[Interval]) -> Iterator[Interval]:
    """Toned pinyin syllables (`ma3`): each toned final, with the initial that touches it."""
    before = Interval(0, 0, "")
    for phone in phones:
        final, tone = split_tone(phone.label)
        if tone:
            touches = before.label in _ONSETS and phone.start - before.end < 20_000
            start, initial = (before.start, before.label) if touches else (phone.start, "")
            yield Interval(start, phone.end, join_syllable(initial, final) + tone)
        before = phone
