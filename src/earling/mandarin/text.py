"""A Mandarin transcript, in characters or pinyin, as words with their possible readings."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from earling.mandarin import numbers, units
from earling.mandarin.characters import (
    HAN,
    MOST_VARIANTS,
    character_words,
    plain_variant,
    simplified,
)
from earling.mandarin.pinyin import ERHUA, neutral_if_unmarked, parse_pinyin, tone_of
from earling.mandarin.words import MARK, UNKNOWN, UNSAID, Lexicon, Syllable, Variant, Word, mark

NUMBER_COST = 1.0
UNSAID_COST = 0.5
CONTEXT = 10  # characters on each side of a token that may bear on its reading
_LETTER = f"(?:[^\\W\\d_{HAN}]|[\u0300-\u036f])"
# Letters with tone numbers. The digits of `iPhone12` and `PM2.5` are no tone.
_LATIN = f"(?:{_LETTER}+(?:(?<=[uU]):(?=[e1-5]))?(?:[0-5](?!\\.?\\d))?(?:['’-](?={_LETTER}))?)+"
_TOKEN = re.compile(
    f"(?P<mark>{MARK}|\\([A-Za-z ]{{1,30}}\\))"
    f"|(?P<aside>[(\\[【〔] ?[{HAN} ]{{1,12}}[)\\]】〕])"
    f"|(?P<han>[{HAN}]+(?: [{HAN}]+)*)|(?P<money>{numbers.MONEY})|(?P<latin>{_LATIN})"
    f"|(?P<sign>{numbers.SIGN})|(?P<number>{numbers.NUMBER}|\\d+)"
    r"|(?P<stop>[,.;:!?、。…—()\[\]【】])"
)


def mandarin_words(text: str, lexicon: Lexicon | None = None) -> list[Word]:
    """Entries of `lexicon`, in AISHELL's units, take the place of the built-in readings."""
    text = unicodedata.normalize("NFKC", text)
    if not text.isprintable():
        text = "".join(c for c in text if unicodedata.category(c) != "Cf")
    text = " ".join(text.split())
    tokens = list(_TOKEN.finditer(text))
    simple, spelling = simplified(text), _spelling(tokens)
    words: list[Word] = []
    opens_phrase = True
    for token in tokens:
        for word in _token_words(token, simple, spelling, lexicon or {}):
            if word.variants[0].syllables[:1] == ((ERHUA,),):
                words[-1:] = [_coloured(before, word.text) for before in words[-1:]]
                continue
            word = _from_lexicon(word, lexicon) if lexicon else word
            words.append(word._replace(opens_phrase=True) if opens_phrase else word)
            opens_phrase = False
        opens_phrase = opens_phrase or token.lastgroup in ("stop", "mark", "aside")
    return words


def _spelling(tokens: Sequence[re.Match[str]]) -> str:
    """Whether the Latin letters are `toned` pinyin, `toneless` pinyin, or `foreign` words."""
    latin = [token[0] for token in tokens if token.lastgroup == "latin"]
    has_characters = any(token.lastgroup == "han" for token in tokens)
    # Among characters, A4 is a paper size and Nike a brand.
    candidates = [w for w in latin if not has_characters or w.islower() or not w.isascii()]
    parsed = [parse_pinyin(word) for word in candidates]
    if any(tone_of(syllable) for word in parsed for syllable in word or ()):
        return "toned"
    mostly_pinyin = 4 * sum(map(bool, parsed)) >= 3 * len(parsed)
    return "toneless" if mostly_pinyin and not has_characters else "foreign"


def _token_words(
    token: re.Match[str], simple: str, spelling: str, lexicon: Lexicon
) -> Iterator[Word]:
    text, (start, stop) = token[0], token.span()
    sides = simple[max(0, start - CONTEXT) : start], simple[stop : stop + CONTEXT]
    around = sides[0].replace(" ", ""), sides[1].replace(" ", "")
    match token.lastgroup:
        case "han":
            yield from character_words(text, simple[start:stop], lexicon, around)
        case "aside":  # it may be read out, like (北京), or be a note, like (笑)
            inner = slice(start + 1, stop - 1)
            for word in character_words(token.string[inner].strip(), simple[inner]):
                yield Word(word.text, (*word.variants, UNSAID._replace(cost=UNSAID_COST)))
        case "latin":
            yield from _latin_words(text, spelling, lexicon)
        case "number" | "money":
            yield Word(text, _spoken(numbers.number_readings(simple[start:stop], *around)))
        case "sign":
            unsaid = UNSAID._replace(cost=UNSAID_COST)
            yield Word(text, (*_spoken(numbers.sign_readings(text, *around)), unsaid))
        case "mark":
            yield mark(text)


def _spoken(readings: Sequence[str]) -> tuple[Variant, ...]:
    ranked = enumerate(readings[:MOST_VARIANTS])
    return tuple(plain_variant(reading, NUMBER_COST * bool(rank)) for rank, reading in ranked)


def _latin_words(text: str, spelling: str, lexicon: Lexicon) -> Iterator[Word]:
    if spelling == "toned" and text in ("r", "r5", "r0"):
        yield Word(text, (Variant(((ERHUA,),)),))
    elif spelling != "foreign" and (syllables := parse_pinyin(text)):
        toned = tuple(map(neutral_if_unmarked, syllables)) if spelling == "toned" else syllables
        yield Word(text, (Variant(toned),))
    elif text.lower() in lexicon:
        yield Word(text, (UNKNOWN,))
    else:
        for part in re.findall(r"\d|\D+", text):  # MP3 ends in a Mandarin number
            readings = _spoken(numbers.number_readings(part)) if part.isdecimal() else (UNKNOWN,)
            yield Word(part, readings)


def _coloured(word: Word, suffix: str) -> Word:
    """The word before an `r` that is written apart."""
    *others, last = word.variants[0].syllables or ((),)
    if len(last) != 2:
        return word
    return Word(word.text + suffix, (Variant((*others, (*last, ERHUA))),), word.opens_phrase)


def _from_lexicon(word: Word, lexicon: Lexicon) -> Word:
    simple = simplified(word.text)
    found = []
    for phones, cost in lexicon.get(word.text.lower()) or lexicon.get(simple, ()):
        if syllables := as_syllables(phones):
            known = len(syllables) == len(simple) and re.fullmatch(f"[{HAN}]+", simple)
            found.append(Variant(syllables, cost, simple if known else ""))
    return word._replace(variants=tuple(found[:MOST_VARIANTS])) if found else word


def as_syllables(phones: Sequence[str]) -> tuple[Syllable, ...]:
    """Pairs of an initial and a final, or nothing if the phones are not AISHELL's."""
    initials, finals = phones[::2], [units.split_tone(phone) for phone in phones[1::2]]
    paired = len(initials) == len(finals) and all(final in units.FINALS for final, _ in finals)
    if not paired or not all(initial in units.INITIALS for initial in initials):
        return ()
    return tuple(zip(initials, map("".join, finals), strict=True))
