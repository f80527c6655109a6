"""Pronunciation dictionaries, as MFA, Kaldi, HTK and CMUdict write them."""

import math
import re
import unicodedata
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.text import read_text
from earling.mandarin.words import Lexicon

NOT_PHONES = frozenset({"sil", "sp", "spn", "nsn", "<unk>", "<eps>"})
MOST_PHONES = 400  # kinds; the model keeps a table of their pairs
_PROBABILITY = re.compile(r"\d*\.\d+(e-?\d+)?|\d+e-\d+|1")
_NUMBER = re.compile(r"[\d.]+(e-?\d+)?")
_SEPARATED = re.compile(r"[^\W\d]\"?[,;]\"?[^\W\d]")
_HEADER = re.compile(r"words?\s+(phones|phonemes|pronunciations?)", re.IGNORECASE)


def lexicon_key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


def read_lexicon(path: Path, encoding: str | None = None) -> Lexicon:
    """Each word's pronunciations with their costs, likeliest first. Variants are repeated lines."""
    if not path.is_file():
        raise EarlingError(f"{path} is not a file; --lexicon names a pronunciation dictionary")
    odds: dict[str, dict[tuple[str, ...], float]] = {}
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        fields = _fields(line)
        if not fields or _HEADER.fullmatch(" ".join(fields)):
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
    _check_inventory(path, {phone for entry in odds.values() for said in entry for phone in said})
    return {word: _ranked(entry) for word, entry in odds.items()}


def _fields(line: str) -> list[str]:
    """The word and what follows. A word may hold spaces if a tab ends it."""
    cells = re.sub(r"(^|\s)(;;;|#\s).*", "", line).split("\t")
    unquoted = (re.sub('^"(.*)"$', r"\1", cell.strip()) for cell in cells)  # as spreadsheets save
    word, *rest = [cell for cell in unquoted if cell] or [""]
    return [word, *" ".join(rest).split()] if rest else word.split()


def _pronunciation(fields: list[str]) -> tuple[float, list[str]]:
    """Kaldi may put one probability before the phones, and MFA one or four."""
    if fields and re.fullmatch(r"\[.*\]", fields[0]):  # HTK's output symbol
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
