"""Runs of Chinese characters as words with their readings."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

from earling.mandarin import dictionary
from earling.mandarin.context import readings_in
from earling.mandarin.dictionary import SUFFIX, Reading
from earling.mandarin.words import UNKNOWN, Variant, Word

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
MOST_VARIANTS = 8
LONGEST_SPACED_WORD = 4  # a longer stretch between spaces is a phrase
_PARTED = re.compile(rf"(?<!\S)({'|'.join(map(' '.join, dictionary.CORRECTIONS))})(?!\S)")


@cache
def _converter(name: str) -> Any:
    from opencc import OpenCC

    return OpenCC(name)


def simplified(text: str) -> str:
    """Character for character."""
    simple = _converter("t2s").convert(text)
    if len(simple) != len(text):
        simple = "".join(_converter("t2s").convert(character)[0] for character in text)
    if simple != text and "著" in text:  # Taiwan writes 着 as 著
        taiwan = _converter("tw2s").convert(text)
        if len(taiwan) == len(simple):
            simple = "".join(t if s == "著" else s for s, t in zip(simple, taiwan, strict=True))
    return simple


def break_words(simple: str) -> list[str]:
    """Words of simplified text. A lone 儿 stays with the word that it colours."""
    import rjieba

    words = " ".join(_without_particle(word) for word in rjieba.cut(simple))
    words = _PARTED.sub(lambda pair: pair[0].replace(" ", ""), words)
    return re.sub(" 儿(?= |$)", "儿", words).split()


@lru_cache(maxsize=1 << 16)
def _without_particle(word: str) -> str:
    """The word breaker glues 地 and 得 to their neighbours, as in 地说 and 稳稳地."""
    if len(word) == 1 or not re.search("^[地得].$|..地$|得$", word) or dictionary.is_listed(word):
        return word
    if word.endswith("地") and word[-3] != word[-2]:
        return word  # a place, as in 原产地
    return re.sub("^[地得]|[地得]$", r" \g<0> ", word)


def character_words(
    run: str, simple: str, known: Container[str] = (), around: tuple[str, str] = ("", "")
) -> Iterator[Word]:
    """`run` is characters, spaced or not, `simple` its simplified form, and `known` a lexicon.

    Spaces decide the words that are written out, but readings come from the text without them,
    so that 银 行 is read as 银行 is. `around` is the simplified text before and after the run.
    """
    written, simple = run.replace(" ", ""), simple.replace(" ", "")
    words = break_words(simple)
    choices = readings_in(words, *around)
    spaces = set(accumulate(map(len, run.split()), initial=0))
    breaks = set(accumulate(map(len, words), initial=0))
    edges = set(spaces)
    for start, stop in pairwise(sorted(spaces)):
        whole = len(spaces) > 2 and stop - start <= LONGEST_SPACED_WORD
        if not whole and written[start:stop] not in known:
            inner = [edge for edge in range(start + 1, stop) if edge in breaks]
            edges.update(_joined(written, [start, *inner, stop], known))
    kept = (e for e in edges if e in (0, len(written)) or not _is_suffix(choices[e]))
    for start, stop in pairwise(sorted(kept)):
        yield Word(written[start:stop], variants(simple[start:stop], tuple(choices[start:stop])))


def _is_suffix(choices: Sequence[Reading]) -> bool:
    return bool(choices) and choices[0].syllable == SUFFIX


def _joined(text: str, edges: list[int], known: Container[str]) -> Iterator[int]:
    """The edges, less those inside a word that the user's lexicon has."""
    at = 0
    while at < len(edges) - 1:
        spans = range(min(at + LONGEST_SPACED_WORD, len(edges) - 1), at + 1, -1)
        at = next((to for to in spans if text[edges[at] : edges[to]] in known), at + 1)
        yield edges[at]


@lru_cache(maxsize=1 << 16)
def variants(simple: str, choices: tuple[tuple[Reading, ...], ...]) -> tuple[Variant, ...]:
    """The likeliest combinations of the characters' readings."""
    found = [Variant(())]
    for character, readings in zip(simple, choices, strict=True):
        longer = (_extended(v, character, reading) for v in found for reading in readings)
        found = sorted(filter(None, longer), key=lambda v: v.cost)[:MOST_VARIANTS]
    return tuple(found) or (UNKNOWN,)


def _extended(variant: Variant, character: str, reading: Reading) -> Variant | None:
    syllables, cost, characters = variant
    if reading.syllable != SUFFIX:
        return Variant((*syllables, reading.syllable), cost + reading.cost, characters + character)
    if not syllables or len(syllables[-1]) > 2:
        return None
    return Variant((*syllables[:-1], syllables[-1] + SUFFIX), cost + reading.cost, characters)


def plain_variant(simple: str, cost: float) -> Variant:
    """The first reading of characters that the program wrote itself, such as a number's."""
    choices = (dictionary.readings(character)[0] for character in simple)
    return Variant(tuple(own[0].syllable for own in choices), cost, simple)
