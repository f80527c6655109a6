"""Pronunciation dictionaries, as MFA, Kaldi, HTK and CMUdict write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.text import read_text
from earling.formats.lines import cells
from earling.mandarin.pinyin import neutral_if_unmarked, parse_pinyin, tone_of
from earling.mandarin.words import Lexicon

NOT_PHONES = frozenset({"sil", "sp", "spn", "nsn", "<unk>", "<eps>"})
MOST_PHONES = 400  # kinds; the model keeps a table of their pairs
_PROBABILITY = re.compile(r"\d*\.\d+(e-?\d+)?|\d+e-\d+|1")
_NUMBER = re.compile(r"[\d.]+(e-?\d+)?")
_SEPARATED = re.compile(r"[^\W\d]\"?[,;]\"?[^\W\d]")
_COMMENT = re.compile(r"(^|\s)(;;;|#\s|//\s).*")
_SYMBOL = re.compile(r"\[.*\]")  # what HTK prints for the word
_WORD = re.compile(r"words?|spelling|orthography", re.IGNORECASE)
_PHONES = re.compile(r"phones|phonemes|pronunciations?|transcription|ipa|arpabet", re.IGNORECASE)
_NOTE = re.compile(r"[A-Za-z]{5,}[.,:;!?]?|.*[\u4e00-\u9fff].*|.+ .+")  # no phone is spelt so
_AFTER_GAP = re.compile(r"\S+\s+\S+(?: \S+)+  +([A-Za-z]{2,})\b")  # wider than those between phones
TONED_SHARE, PINYIN_SHARE = 0.7, 0.9  # of whole syllables; the neutral tone may go unmarked
_VOWELS, _TONE = "aeiouüáàǎāéèěēíìǐīóòǒōúùǔūǘǜǚǖæøœɐɑɒɔəɘɚɛɜɤɨɪɯɵɿʅʉʊʌʏ", "[\\d˥-˩]"
_ONSET = re.compile(f"(?i)[^{_VOWELS}\\d˥-˩]+[{_VOWELS}yv]")
_SYLLABLE = re.compile(f"(?i)([^{_VOWELS}\\d˥-˩]+?(?=[{_VOWELS}y]))?([^\\d˥-˩]+{_TONE}*)")

Odds = dict[str, dict[tuple[str, ...], float]]


def lexicon_key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


def read_lexicon(path: Path, encoding: str | None = None) -> Lexicon:
    """Each word's pronunciations with their costs, likeliest first. Variants are repeated lines."""
    if not path.is_file():
        raise EarlingError(f"{path} is not a file; --lexicon names a pronunciation dictionary")
    odds: Odds = {}
    lines = read_text(path, encoding).splitlines()
    entries = _without_notes(_entries(lines), lines)
    for line, fields in zip(lines, entries, strict=True):
        if len(fields) > 1 and fields[-1] != _COMMENT.sub("", line).split()[-1].strip('"'):
            notice(f"{path}: what follows the phones is left out, as in {line.strip()[:60]!r}")
            break
    for number, (line, fields) in enumerate(zip(lines, entries, strict=True), 1):
        if not fields:
            continue
        word, (probability, phones) = fields[0], _pronunciation(fields[1:])
        if _SEPARATED.search(word):
            raise EarlingError(
                f"{path}, line {number}: a comma or a semicolon seems to end the word in "
                f"{word[:60]!r}. Save the dictionary with tabs between its columns"
            )
        if not phones:
            raise EarlingError(
                f"{path}, line {number}: {line.strip()[:60]!r} has no phones. Write each word, "
                "then a tab or a space, then its phones with spaces between them"
            )
        if spoken := tuple(phone for phone in phones if phone.lower() not in NOT_PHONES):
            key = lexicon_key(re.sub(r"(?<=.)\(\d+\)$", "", word))  # CMUdict's READ(2)
            odds.setdefault(key, {}).setdefault(spoken, probability)
    odds = _divided(path, odds)
    _check_inventory(path, {phone for entry in odds.values() for said in entry for phone in said})
    return {word: _ranked(entry) for word, entry in odds.items()}


def _divided(path: Path, odds: Odds) -> Odds:
    """Whole syllables with tones as onsets and rhymes, since an aligner's units are phones."""
    counts = Counter(unit for entry in odds.values() for said in entry for unit in said)

    def share(has: Callable[[str], object]) -> float:
        return sum(count for unit, count in counts.items() if has(unit)) / max(counts.total(), 1)

    def as_pinyin(unit: str) -> list[str]:
        return [p for own in parse_pinyin(unit) or () for p in neutral_if_unmarked(own)] or [unit]

    def by_letters(unit: str) -> list[str]:
        return [part for own in _SYLLABLE.findall(unit) for part in own if part] or [unit]

    def toned(unit: str) -> bool:
        return bool(re.search(_TONE, unit)) or any(map(tone_of, parse_pinyin(unit) or ()))

    if share(_ONSET.match) < 0.5 or share(toned) < TONED_SHARE:
        return odds
    pinyin = sum(bool(parse_pinyin(unit)) for unit in counts) >= PINYIN_SHARE * len(counts)
    kind = "Mandarin's initials and finals" if pinyin else "onsets and rhymes"
    notice(f"{path} lists whole syllables with their tones, which are read as {kind}.")
    parts = {unit: (as_pinyin if pinyin else by_letters)(unit) for unit in counts}
    return {
        word: {tuple(part for unit in said for part in parts[unit]): p for said, p in entry.items()}
        for word, entry in odds.items()
    }


def _entries(lines: list[str]) -> list[list[str]]:
    """Each line's word, numbers and phones. A word may hold spaces if a tab ends it."""
    rows = [cells(_COMMENT.sub("", line)) for line in lines]
    for number, row in enumerate(rows[:5], 1):
        names = row if len(row) != 1 else row[0].split()
        word, said = ([n for n, x in enumerate(names) if p.fullmatch(x)] for p in (_WORD, _PHONES))
        if word and said:
            columns = slice(said[0], said[0] + 1 if said[0] + 1 < len(names) else None)
            body = (
                own if len(own) <= max(word[0], 1) else [own[word[0]], *own[columns]]
                for own in rows[number:]
            )
            rows = [*([] for _ in range(number)), *body]
            break
    filled = [row for row in rows if row]
    if 2 * sum(" " in row[0] for row in filled) > len(filled) and not _phones_follow(filled):
        return [row[0].split() if row else [] for row in rows]  # a tab can only lead to a note
    if len(filled) > 1 and len(filled[0]) == 1 and all(len(row) > 1 for row in filled[1:]):
        title = _NOTE.fullmatch(filled[0][0].split()[-1])
        rows = [[] if title and row is filled[0] else row for row in rows]
    rows = [row[0].split(maxsplit=1) if len(row) == 1 else row for row in rows]
    parts = [_numbers_and_rest(row[1:]) for row in rows]
    width = max((len(rest) for _, rest in parts), default=0)
    spaced = [sum(_has_phones(rest[n]) for _, rest in parts if n < len(rest)) for n in range(width)]
    column = next((n for n, count in enumerate(spaced) if 2 * count > max(spaced)), None)
    inventory = {p for _, rest in parts for cell in rest[column or 0 :][:1] for p in cell.split()}

    def phones(row: list[str], rest: list[str]) -> list[str]:
        if not rest or ("" in row and len(rest) == 1 and rest[0].isalpha() and len(rest[0]) > 6):
            return []  # only a note
        first, *others = rest[min(column or 0, len(rest) - 1) :]
        others = list(takewhile(lambda cell: not _NOTE.fullmatch(cell), others))
        one_to_a_cell = column is None or (" " not in first and inventory.intersection(others))
        return first.split() + (others if one_to_a_cell else [])

    return [
        row and [row[0], *numbers, *phones(row, rest)]
        for row, (numbers, rest) in zip(rows, parts, strict=True)
    ]


def _without_notes(entries: list[list[str]], lines: list[str]) -> list[list[str]]:
    """Where only spaces set a note off, it starts with a word that is unlike any first phone."""
    said = [_pronunciation(fields[1:])[1] for fields in entries]
    firsts = {phones[0] for phones in said if phones} - NOT_PHONES
    long = any(map(_NOTE.fullmatch, firsts))  # as where phones are whole syllables
    capitals = all(re.fullmatch(r"[A-Z]{1,2}\d?", phone) for phone in firsts)
    gaps = [_AFTER_GAP.match(line) for line in lines]
    known = {p for phones, gap in zip(said, gaps, strict=True) if not gap for p in phones} | firsts
    notes = {
        name
        for name in {phone for phones in said for phone in phones}
        if name.lower() not in {"schwa", *NOT_PHONES}
        and (
            (_NOTE.fullmatch(name) and not long)
            or re.match(r"[(（]\w\w", name)
            or (capitals and re.search("[a-z]{2}", name))
        )
    }

    def is_phone(name: str, gap: re.Match[str] | None) -> bool:
        return name not in notes and not (gap and name == gap[1] and name not in known)

    counts = (
        next((n for n, name in enumerate(phones) if n and not is_phone(name, gap)), len(phones))
        for phones, gap in zip(said, gaps, strict=True)
    )
    return [
        fields[: len(fields) - len(phones) + count]
        for fields, phones, count in zip(entries, said, counts, strict=True)
    ]


def _numbers_and_rest(row: list[str]) -> tuple[list[str], list[str]]:
    row = [cell for cell in row if cell]
    numbers = list(takewhile(lambda c: _NUMBER.fullmatch(c) or _SYMBOL.fullmatch(c), row[:-1]))
    return numbers, row[len(numbers) :]


def _has_phones(cell: str) -> bool:
    return " " in cell and not any(map(_NOTE.fullmatch, cell.split()))


def _phones_follow(rows: list[list[str]]) -> bool:
    return 2 * sum(len(row) > 1 and _has_phones(row[1]) for row in rows) > len(rows)


def _pronunciation(fields: list[str]) -> tuple[float, list[str]]:
    """Kaldi may put one probability before the phones, and MFA one or four."""
    if fields and _SYMBOL.fullmatch(fields[0]):
        fields = fields[1:]
    if len(fields) < 2 or not _PROBABILITY.fullmatch(fields[0]):
        return 1.0, fields
    four = len(fields) > 4 and all(_NUMBER.fullmatch(field) for field in fields[:4])
    return min(max(float(fields[0]), 1e-3), 1e9), fields[4 if four else 1 :]


def _ranked(odds: dict[tuple[str, ...], float]) -> list[tuple[tuple[str, ...], float]]:
    best = max(odds.values())
    return sorted(((phones, math.log(best / p)) for phones, p in odds.items()), key=lambda e: e[1])


def _check_inventory(path: Path, phones: set[str]) -> None:
    if not phones:
        raise EarlingError(f"{path} has no pronunciation; each line is a word and its phones")
    if len(phones) > MOST_PHONES:
        raise EarlingError(
            f"{path} has {len(phones)} different phones, and the limit is {MOST_PHONES}. "
            "Are there spaces between a word's phones?"
        )
