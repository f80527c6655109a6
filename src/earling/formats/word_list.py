"""A teacher's word list: a word to a line, in characters, in pinyin or in both."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.text import read_text
from earling.formats.tables import sheets
from earling.mandarin.characters import HAN
from earling.mandarin.pinyin import neutral_if_unmarked, parse_pinyin, spell, tone_of
from earling.mandarin.text import mandarin_words
from earling.mandarin.words import Syllable

_NUMBER = re.compile(r"\s*\(?(\d+)(?:[.),;、:\t]|\s(?!\d))(?!\d+\s*[^\W\d])\s*|\s*(\d+)\.\s*")
_CELL = re.compile(r"[\t,;()\[\]/|=\"]| {2,}| [-–—] |: ")
_CHARACTERS = re.compile(f"\\d*[{HAN}](?:[{HAN}\\d ,、。?!]*[{HAN}])?")
_LATIN = re.compile(f"[^\\W\\d_{HAN}](?:[^\\W_{HAN}]|['’:-](?=\\w))*")
_COLUMNS = re.compile(r"(?!.*\d\s*$).*(拼音|pinyin)\b.*[\t,;]|.*[\t,;]\W*(拼音|pinyin)\b", re.I)
_HEADING = re.compile(
    f"#|第\\s*[\\d一二三四五六七八九十]+\\s*(?:[课課]|[单單]元)[\\s:]+\\w|{_COLUMNS.pattern}", re.I
)
_TONED = re.compile("pīnyīn|pin1|^\\d", re.I)  # 拼音 as a word of the list
MOST_TITLES = 3  # lines


class Item(NamedTuple):
    number: int  # as the list gives it, or else its place
    characters: str
    syllables: tuple[Syllable, ...]  # the list's pinyin, or else the dictionary's first reading
    spelt: bool  # the list gave the pinyin

    @property
    def pinyin(self) -> str:
        return "".join(map(spell, self.syllables))


def read_word_list(path: Path, encoding: str | None = None) -> list[Item]:
    """Numbers before a word and glosses after it are not part of it."""
    if not path.is_file():
        raise EarlingError(f"{path} is not a file; --words names a list with a word on each line")
    if path.suffix.lower() in (".doc", ".docx", ".pdf", ".rtf", ".xls", ".ods", ".numbers"):
        raise EarlingError(f"{path} is in a format that Earling can't read; save it as plain text")
    if path.suffix.lower() == ".xlsx":
        lines = ["\t".join(row) for row in next(sheets(path))]
    else:
        lines = read_text(path, encoding).splitlines()
    lines = [unicodedata.normalize("NFKC", line).strip() for line in lines if line.strip(" \t,;")]
    if len(lines) == 1 and not (_CHARACTERS.search(lines[0]) and _LATIN.search(lines[0])):
        lines = re.split(r"\s*[,;、\t]\s*" if re.search("[,;、\t]", lines[0]) else " +", lines[0])
    items, others = list[Item](), []
    titles = _titles(lines := list(filter(None, lines)))
    for at, line in enumerate(lines):
        if (
            item := None
            if at < titles or (_HEADING.match(line) and not _TONED.search(line))
            else _item(line, len(items) + 1, path)
        ):
            items.append(item)
        else:
            others.append(line)
    if not any(tone_of(s) not in ("", "5") for item in items for s in item.syllables):
        raise EarlingError(
            f"{path} has no word with a tone. Write a word on each line, in characters or in "
            "pinyin with tones: 妈妈, māma or ma1ma5"
        )
    if others:
        notice(f"{path}: these lines are not taken as words: {', '.join(map(repr, others[:10]))}")
    return items


def _titles(lines: Sequence[str]) -> int:
    """How many lines head the list: down to its column names, or to where its numbering starts."""
    top = lines[:MOST_TITLES]
    columns = [
        at + 1 for at, line in enumerate(top) if _COLUMNS.match(line) and not _TONED.search(line)
    ]
    numbers = [found and (found[1] or found[2]) for found in map(_NUMBER.match, lines)]
    first = [at for at, own in enumerate(numbers[: MOST_TITLES + 1]) if own and int(own) == 1]
    return max(columns[:1] + first[:1], default=0)


def _item(line: str, place: int, path: Path) -> Item | None:
    numbered = _NUMBER.match(line)
    rest = line[numbered.end() :] if numbered else line
    characters = found[0] if (found := _CHARACTERS.search(rest)) else ""
    words = [word for word in mandarin_words(characters) if word.pronounceable]
    listed = tuple(syllable for word in words for syllable in word.variants[0].syllables)
    readings = [_reading(cell, len(listed)) for cell in _CELL.split(rest)]
    toned = next((own for own in readings if any(map(tone_of, own))), ())
    if toned and listed and len(toned) != len(listed):
        raise EarlingError(
            f"{path}: in {line[:60]!r}, the pinyin and the characters differ in their number of "
            "syllables. Correct the line, or give only one of them"
        )
    # Beside characters, pinyin with no tone may be a gloss, or have lost its marks.
    spelt = tuple(map(neutral_if_unmarked, toned or (() if listed else _neutral(rest))))
    if not listed and len(toned) > 1 and not tone_of(toned[-1]) and " " in _CELL.split(rest)[0]:
        notice(
            f"{path}: {line[:60]!r} is read as {' '.join(map(spell, spelt))}. If it ends in a "
            "gloss, put a comma before that."
        )
    number = int(numbered[1] or numbered[2]) if numbered else place
    return Item(number, characters, spelt or listed, bool(spelt)) if spelt or listed else None


def _reading(cell: str, count: int) -> tuple[Syllable, ...]:
    """The pinyin that a cell starts with. A gloss such as `man` may follow `count` syllables."""
    syllables: list[Syllable] = []
    for word in takewhile(bool, map(parse_pinyin, _LATIN.findall(cell))):
        # With no characters to count, only a lone syllable can be neutral: `one` is not o ne.
        gloss = count <= len(syllables) if count else len(word or ()) > 1
        if gloss and not any(map(tone_of, word or ())):
            break
        syllables += word or ()
    return tuple(syllables)


def _neutral(line: str) -> tuple[Syllable, ...]:
    """A particle, such as `ma`, is written with no tone."""
    syllables = parse_pinyin(_CELL.split(line)[0].strip()) or ()
    return syllables if len(syllables) == 1 else ()


def texts_and_lexicon(items: Sequence[Item]) -> tuple[dict[Item, str], str]:
    """Each word's text for the aligner, and a lexicon that leaves it one reading.

    The aligner would otherwise take a learner's wrong tone for a polyphone's other reading.
    """
    readings = defaultdict(set)
    for item in items:
        readings[item.characters].add(item.syllables)
    texts, lines = {}, []
    for item in items:
        plain = len(item.characters) == len(item.syllables) and len(readings[item.characters]) == 1
        if plain and re.fullmatch(f"[{HAN}]+", item.characters):
            phones = (phone for syllable in item.syllables for phone in syllable[:2])
            lines.append(f"{item.characters}\t{' '.join(phones)}\n")
        texts[item] = item.characters if plain or not item.spelt else item.pinyin
    return texts, "".join(dict.fromkeys(lines))
