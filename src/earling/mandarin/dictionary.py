"""The readings of simplified characters in their words, in citation tones, likeliest first.

CC-CEDICT marks neutral tones and erhua, and pypinyin's phrases settle some of its ties. Neither is
always right, nor are word breaks, so a character's other readings stay open to the audio at a cost.
"""

import gc
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from earling.mandarin.pinyin import ERHUA, neutral_if_unmarked, parse_pinyin, tone_of, with_tone
from earling.mandarin.words import Syllable

# Minus log odds against the first reading.
LISTED_COST = 1.5  # the dictionary gives the word both readings
COMMON_COST = 1.0  # the character is in no listed word, and really is read either way
RARE_COST = 6.0
AGAINST_WORD_COST = 4.0  # added where the reading goes against a listed word

SUFFIX: Syllable = (ERHUA,)  # the reading of 儿 that joins the syllable before
LONGEST_ENTRY = 8
# Dictionaries give these as they sound in the word, but not always.
_CITATION = {"一": "yi1", "不": "bu4", "个": "ge4"}
_USUAL = {"长": "chang2", "谁": "shei2", "幢": "zhuang4"}
_PARTICLES = {"地": "de5", "得": "de5"}  # when they stand alone
_COLLOQUIAL = {"这": "zhei4", "那": "nei4", "哪": "nei3", "过": "guo5"}
# Outside listed words these are often read either way; 和, 的 and 要 hardly ever are.
_EITHER_WAY = (
    "为得过只种倒转当应处量干数分教背假空间相兴散尽卷挨磨钻涨闷漂扇担钉划曲冠载切"
    "地还长重行着都调朝传藏弹乐率曾单差降觉便薄剥血熟露落盛省系校削壳卡曝扎折谁这那哪"
)
# Everyday words that both dictionaries lack or get wrong.
CORRECTIONS = {
    **{f"{bank}行": "- háng" for bank in "总分支央投建工农招"},
    **{f"调{way}": "tiáo -" for way in "高低升降涨增减价控"},
    "教学": "jiào xué",
    "不是": "bù shì",
    "都会": "dōu huì",
    "都市": "dū shì",
}


class Reading(NamedTuple):
    syllable: Syllable
    cost: float


class _Sources(NamedTuple):
    cedict: Mapping[str, list[list[str]]]
    phrases: Mapping[str, list[list[str]]]
    every: Mapping[int, str]  # all characters, with the usual reading first
    standard: Mapping[int, str]  # the 2013 national standard's readings


@cache
def _sources() -> _Sources:
    # Half a million small lists that last for good would keep the garbage collector busy.
    collecting = gc.isenabled()
    gc.disable()
    try:
        from pypinyin.constants import PHRASES_DICT, PINYIN_DICT
        from pypinyin_dict.phrase_pinyin_data.cc_cedict import phrases_dict
        from pypinyin_dict.pinyin_data import ktghz2013
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
    return _Sources(phrases_dict, PHRASES_DICT, PINYIN_DICT, ktghz2013.pinyin_dict)


def is_listed(word: str) -> bool:
    return word in CORRECTIONS or word in _sources().cedict or word in _sources().phrases


@lru_cache(maxsize=1 << 16)
def readings(word: str) -> tuple[tuple[Reading, ...], ...]:
    """The choices for each character of a word. A character that no dictionary has gets none."""
    if len(word) == 1:
        return (_character_readings(word, alone=True),)
    found = []
    for part in listed_parts(word):
        for character, listed in zip(part, listed_readings(part), strict=True):
            found.append(_within_word(character, listed))
    return tuple(found)


def listed_readings(word: str) -> list[tuple[Syllable, ...]]:
    """What the dictionaries give each character of this very word, if anything, sandhi and all."""
    if word in CORRECTIONS:
        return [_syllables(reading) for reading in CORRECTIONS[word].split()]
    nothing: list[list[str]] = [[]] * len(word)
    entries = (source.get(word, nothing) for source in (_sources().cedict, _sources().phrases))
    pairs = enumerate(zip(*entries, strict=True))
    return [_merged(",".join(a), ",".join(b), at == 0) for at, (a, b) in pairs]


@cache
def _merged(cedict: str, phrase: str, first: bool) -> tuple[Syllable, ...]:
    ours, theirs = _syllables(cedict), _syllables(phrase)
    # Of two words that share a spelling, the one that ends in a neutral tone is the everyday one.
    ranked = sorted(ours, key=lambda s: (s not in theirs[:1], (tone_of(s) == "5") == first))
    return tuple(ranked) or theirs


def listed_parts(word: str) -> list[str]:
    """The longest listed words that make it up, from the right: 宝贝 儿子, not 宝贝儿 子."""
    parts = []
    while word:
        sizes = range(min(len(word), LONGEST_ENTRY), 1, -1)
        size = next((size for size in sizes if is_listed(word[-size:])), 1)
        parts.append(word[-size:])
        word = word[:-size]
    return parts[::-1]


@cache
def _within_word(character: str, listed: tuple[Syllable, ...]) -> tuple[Reading, ...]:
    others = _character_readings(character, alone=False)
    if not listed or character in _CITATION:
        return others
    if character == "儿":
        listed = tuple(SUFFIX if tone_of(syllable) == "5" else syllable for syllable in listed)
    costs = {syllable: LISTED_COST * bool(rank) for rank, syllable in enumerate(listed)}
    sounds = {with_tone(syllable, "") for syllable in listed if syllable != SUFFIX}
    for syllable, cost in others:
        # Pitch alone is too weak a witness to overrule a listed word.
        if syllable != SUFFIX and with_tone(syllable, "") not in sounds:
            costs[syllable] = cost + AGAINST_WORD_COST
    return tuple(Reading(*item) for item in costs.items())


@cache
def _character_readings(character: str, alone: bool) -> tuple[Reading, ...]:
    if character in _CITATION:
        return (Reading(_syllables(_CITATION[character])[0], 0.0),)
    if character == "儿":
        return Reading(SUFFIX, 0.0), Reading(_syllables("er2")[0], COMMON_COST)
    first = (_PARTICLES if alone else {}).get(character) or _USUAL.get(character, "")
    usual = _syllables(first) or _syllables(_sources().every.get(ord(character), ""))[:1]
    others = f"{_COLLOQUIAL.get(character, '')},{_sources().standard.get(ord(character), '')}"
    cost = COMMON_COST if character in _EITHER_WAY else RARE_COST
    cost = 0.1 if character == "为" else cost  # its two are as common as each other
    rest = (Reading(syllable, cost) for syllable in _syllables(others) if syllable not in usual)
    return (Reading(usual[0], 0.0), *rest) if usual else ()


@cache
def _syllables(spellings: str) -> tuple[Syllable, ...]:
    parsed = (parse_pinyin(spelling) for spelling in spellings.split(","))
    return tuple(dict.fromkeys(neutral_if_unmarked(word[0]) for word in parsed if word))
