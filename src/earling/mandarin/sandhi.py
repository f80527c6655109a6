"""Surface tones: third-tone sandhi, the changes of 一 and 不, and weak 一, 不 and 个."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from earling.core.segments import Interval
from earling.mandarin import dictionary
from earling.mandarin.characters import break_words
from earling.mandarin.pinyin import tone_of

UNWRITTEN = "_"  # stands for a syllable whose character is not known
PHRASE_PAUSE = 150_000  # ticks; sandhi does not cross a pause this long between words
_DIGITS = "零〇一二三四五六七八九"
# 一 names a place in a series, or is a number in a sum, a score or a range, and counts nothing.
_NUMERAL_BEFORE = re.compile("(?:[第初]|中央|央视|星期|礼拜|[比加减乘]|除以|等于|分之)$")
_NUMERAL_AFTER = re.compile(
    "[月号楼线审级]|季度|年级|等[奖功舱座]|把手|单元|路车|[环中班期战](?:$|[的路])|等于|除以"
    f"|[比加减乘到至][{_DIGITS}十两]"
)
_ADVERBS = "起定直样般共些下切边旦"  # after these 一 counts nothing either, but it does change


class Toned(NamedTuple):
    """A syllable as it was timed."""

    start: int  # ticks
    end: int
    tone: str
    word: int  # any number that the syllables of one word share
    character: str = UNWRITTEN
    opens_phrase: bool = False  # it follows punctuation


def phrases(syllables: Sequence[Toned]) -> Iterator[Sequence[Toned]]:
    """Parted at punctuation, and at pauses between words."""
    edges = [
        at
        for at, (a, b) in enumerate(pairwise(syllables), 1)
        if b.opens_phrase or (b.start - a.end >= PHRASE_PAUSE and a.word != b.word)
    ]
    return (syllables[a:b] for a, b in pairwise([0, *edges, len(syllables)]))


def surface_tier(syllables: Sequence[Toned]) -> list[Interval]:
    """The tones as said, from an utterance's citation tones."""
    tier = []
    for phrase in phrases(syllables):
        words = ["".join(s.character for s in own) for _, own in groupby(phrase, lambda s: s.word)]
        tones = surface_tones(words, [syllable.tone for syllable in phrase])
        tier += [Interval(s.start, s.end, tone) for s, tone in zip(phrase, tones, strict=True)]
    return tier


def surface_tones(words: Sequence[str], tones: Sequence[str]) -> list[str]:
    """The tones as said, for one phrase with no pause in it.

    `words` hold a simplified character, or `UNWRITTEN`, for each citation tone in `tones`.
    """
    text = "".join(words)
    surface = list(tones)
    if set(text).isdisjoint("一不个") and ("3", "3") not in pairwise(tones):
        return surface
    # Sandhi follows the language's words, however the transcript was spaced.
    words = words if UNWRITTEN in text else break_words(text)
    edges = list(accumulate(map(len, words), initial=0))
    for word, start in zip(words, edges, strict=False):
        for at, character in enumerate(word, start):
            if character == "一" and tones[at] == "1":
                surface[at] = _yi(text, tones, at, ends_word=len(word) == at - start + 1 > 1)
            elif character in "不个" and at > start and _listed_neutral(word, at - start):
                surface[at] = "5"
            elif character == "不" and tones[at] == "4":
                surface[at] = _bu(text, tones, at)
        _third_tones_in_word(word, surface, start)
    for edge in reversed(edges[1:-1]):
        if surface[edge - 1 : edge + 1] == ["3", "3"]:
            surface[edge - 1] = "2"
    return surface


def _between_twins(text: str, at: int) -> bool:
    """As in 看一看 and 好不好, but not 一步一步."""
    twins = 0 < at < len(text) - 1 and text[at - 1] == text[at + 1] != UNWRITTEN
    return twins and text[at - 1] not in _DIGITS and text[max(0, at - 2)] != text[at]


def _yi(text: str, tones: Sequence[str], at: int, ends_word: bool) -> str:
    before, after = text[max(0, at - 1) : at], text[at + 1 : at + 3]
    if _between_twins(text, at):
        return "5"
    if not after or _NUMERAL_AFTER.match(text, at + 1):
        return "1"
    numbered = before and before in "十月" + _DIGITS
    named = _NUMERAL_BEFORE.search(text, max(0, at - 2), at)
    if named and named[0] in "比加减乘":  # a sum or a score, unlike 加一点 and 比一般
        named = re.search(f"[{_DIGITS}十].$", text[max(0, at - 2) : at])
    counted = (numbered or named) and after[0] not in "百千" + _ADVERBS * (before != "第")
    in_digits = after[0] in _DIGITS + "十" or (after[0] == "点" and after[-1] in _DIGITS)
    # 这一 and 每一 end a word only to a word breaker: they go on to count what follows.
    if counted or in_digits or (ends_word and before not in "这那哪每某另同上下前后"):
        return "1"
    return "2" if tones[at + 1] == "4" else "4"


def _listed_neutral(word: str, place: int) -> bool:
    """As in 对不起 and 这个."""
    return any(tone_of(syllable) == "5" for syllable in dictionary.listed_readings(word)[place][:1])


def _bu(text: str, tones: Sequence[str], at: int) -> str:
    if _between_twins(text, at):
        return "5"
    return "2" if tones[at + 1 : at + 2] == ["4"] else "4"


def _third_tones_in_word(word: str, surface: list[str], start: int) -> None:
    """展览馆 is [[3 3] 3] and gives 2 2 3, while 纸老虎 is [3 [3 3]] and gives 3 2 3."""
    places = range(start, start + len(word) - 1)
    right_first = (
        len(word) == 3 and dictionary.is_listed(word[1:]) and not dictionary.is_listed(word[:2])
    )
    for at in reversed(places) if right_first else places:
        if surface[at : at + 2] == ["3", "3"]:
            surface[at] = "2"
