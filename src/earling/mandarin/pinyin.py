"""Pinyin in any usual spelling (`lv4`, `lü4`, `lu:4`, `lǜ`, `Běijīng`, `nǎr`) as phones."""

import re
import unicodedata
from functools import cache

from earling.mandarin import units
from earling.mandarin.words import Syllable

ERHUA = "er"  # after a final, the r-colouring that 儿 adds to its syllable
LONGEST_SYLLABLE = len("zhuangr")
LONGEST_WORD = 200  # letters
_TONE_MARKS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0306": "3", "\u0300": "4"}
_LETTER = re.compile(f"([a-z])([{''.join(_TONE_MARKS)}]?)")
# A tone number, an apostrophe or a hyphen ends a syllable.
_RUN = re.compile(f"((?:{_LETTER.pattern})+)(?P<tone>[0-5]?)(?P<r>(?<=\\d)r[05]?(?![a-z]))?['’-]?")
# Hums have no initial or final of their own, and borrow the nearest.
_HUMS = {"n": "en", "ng": "en", "m": "en", "hm": "heng", "hng": "heng"}


def _letters(text: str) -> str:
    text = unicodedata.normalize("NFD", text.lower())
    return (
        text.replace("u\u0308", "v").replace("u:", "v").replace("ɑ", "a").replace("e\u0302", "ei")
    )


@cache
def _real_syllables() -> frozenset[str]:
    from pypinyin_dict.pinyin_data.kxhc1983 import pinyin_dict

    readings = set(",".join(pinyin_dict.values()).split(","))
    spelled = set(re.sub("[^a-z,]", "", _letters(",".join(readings))).split(","))
    return frozenset(filter(units.split_syllable, spelled | {"lue", "nue"}))


def _phones(spelling: str, tone: str) -> Syllable | None:
    if tone != "" and spelling in _HUMS:
        spelling = _HUMS[spelling]
    spelling = re.sub("^([jqxy])v", r"\1u", spelling)
    rhotic = spelling not in _real_syllables() and spelling.endswith("r")
    spelling = spelling[:-1] if rhotic else spelling
    parts = units.split_syllable(spelling) if spelling in _real_syllables() else None
    return parts and (parts[0], parts[1] + tone.replace("0", "5"), *[ERHUA] * rhotic)


def _divide(letters: list[tuple[str, str]], last_tone: str) -> tuple[Syllable, ...] | None:
    """Syllables without breaks. Pinyin would put an apostrophe before one that opens on a vowel."""
    divided: dict[int, tuple[int, tuple[Syllable, ...]]] = {len(letters): (0, ())}
    for start in reversed(range(len(letters))):
        for stop in range(min(len(letters), start + LONGEST_SYLLABLE), start, -1):
            spelling = "".join(letter for letter, _ in letters[start:stop])
            tones = [_TONE_MARKS[mark] for _, mark in letters[start:stop] if mark]
            tones += [last_tone] if last_tone and stop == len(letters) else []
            if stop not in divided or len(tones) > 1 or (spelling in _HUMS and start):
                continue
            if phones := _phones(spelling, "".join(tones)):
                faults = divided[stop][0] + (start > 0 and spelling[0] in "aeo")
                if start not in divided or faults < divided[start][0]:
                    divided[start] = (faults, (phones, *divided[stop][1]))
    return divided[0][1] if 0 in divided else None


@cache
def parse_pinyin(word: str) -> tuple[Syllable, ...] | None:
    """A word's syllables, or None if it is not pinyin. An unmarked final has no tone number."""
    text, at = _letters(word), 0
    syllables: list[Syllable] = []
    while at < len(text) <= LONGEST_WORD:
        run = _RUN.match(text, at)
        divided = run and _divide(_LETTER.findall(run[1]), run["tone"])
        if not run or not divided:
            return None
        syllables += [*divided[:-1], (*divided[-1], ERHUA) if run["r"] else divided[-1]]
        at = run.end()
    return tuple(syllables) or None


@cache
def tone_of(syllable: Syllable) -> str:
    return units.split_tone(syllable[1])[1] if len(syllable) > 1 else ""


@cache
def with_tone(syllable: Syllable, tone: str) -> Syllable:
    return (syllable[0], units.split_tone(syllable[1])[0] + tone, *syllable[2:])


def neutral_if_unmarked(syllable: Syllable) -> Syllable:
    return syllable if tone_of(syllable) else with_tone(syllable, "5")


@cache
def spell(syllable: Syllable) -> str:
    """Pinyin with a tone number and ü as v: `lv4`, `nar3`."""
    final, tone = units.split_tone(syllable[1])
    return units.join_syllable(syllable[0], final) + "r" * (len(syllable) > 2) + tone
