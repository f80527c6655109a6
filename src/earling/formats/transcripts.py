"""Plain-text transcripts: one recording's, or a list with a line for each."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from earling.core.progress import notice
from earling.core.segments import Tier
from earling.core.text import read_text
from earling.formats import htk
from earling.formats.lines import Lines, cells

SUFFIXES = (".lab", ".txt", ".trn")
_TEXT = re.compile(r"text|transcript(ion)?|sentence", re.IGNORECASE)
_PINYIN = re.compile(r"[a-z]+[1-5]")


def read_transcript(path: Path, encoding: str | None = None) -> str | None:
    """None if the file holds timed labels with no words, or points to another."""
    text, suffix = read_text(path, encoding), path.suffix.lower()
    if suffix == ".lab" and htk.is_timed(text):
        return _words(htk.parse_labels(text, path, encoding))
    if suffix == ".trn":  # THCHS-30 has lines of characters, pinyin and phones
        lines = list(Lines(text))
        if len(lines) == 1 and lines[0][0].endswith(".trn"):
            return None
        if len(lines) > 1 and any(map(_PINYIN.fullmatch, lines[1])):
            return " ".join(lines[1])
    return " ".join(text.split())


def read_transcript_list(path: Path, encoding: str | None = None) -> dict[str, str]:
    """Lines of a recording's name and its text, as AISHELL and Kaldi keep them; or an MLF."""
    if path.suffix.lower() == ".mlf":
        return {
            name: text
            for name, text in htk.read_mlf(path, encoding).items()
            if isinstance(text, str)
        }
    rows = _rows([line for line in read_text(path, encoding).split("\n") if line.strip()])
    column, texts = _text_column([row[1:] for row in rows]), {}
    if column is not None and any(len(row) > 2 for row in rows):
        notice(f"{path}: column {column + 2} is read as the text, and the others are left out")
    for name, *rest in rows:
        text = " ".join(rest if column is None else rest[column : column + 1])
        if words := re.sub(r"\s#\s.*", "", text).split():
            texts[name] = " ".join(words[1::2] if _is_interlinear(words) else words)
    return texts


def _rows(lines: list[str]) -> list[list[str]]:
    """Commas and semicolons part columns only if every name ends in one, as text holds them too."""
    for mark in ",;":
        if lines and all(re.match(rf"[^\s,;|]+{mark}", line) for line in lines):
            with suppress(csv.Error):
                rows = list(csv.reader(lines, delimiter=mark))
                even = len({len(row) for row in rows}) == 1 and len(rows) == len(lines) > 1
                if even and not any(cell.startswith(" ") for row in rows for cell in row[2:]):
                    return rows
            return [line.split(mark, 1) for line in lines]
    return [_row(line) for line in lines]


def _row(line: str) -> list[str]:
    """The recording's name, and the columns after it."""
    first, *rest = cells(line, "|" if re.match(r"[^\s|]+\|", line) else "\t")
    if rest and "." in first[-5:] and first[-1].isalnum():  # a file's name may hold spaces
        return [first, *rest]
    return [*(first.split(maxsplit=1) or [""]), *rest]


def _text_column(rows: list[list[str]]) -> int | None:
    """The others hold speakers, times or notes. None if tabs only part the words."""
    for row in rows[:3]:
        for number, cell in enumerate(row):
            if _TEXT.fullmatch(cell) and len(row) > 1:
                return number
    widths = {len(row) for row in rows}
    if len(widths - {0}) > 2 and not any(" " in cell for row in rows for cell in row):
        return None
    columns = [
        [row[n] for row in rows if n < len(row) and row[n]] for n in range(max(widths, default=0))
    ]
    for number, (own, following) in enumerate(pairwise(columns)):
        # A speaker's name is one word that recurs, or a code, before a column of longer texts.
        labels = all(cell.isascii() and " " not in cell for cell in own)
        recurs = len(set(own)) < len(set(following)) or all(re.search(r"\d\d", c) for c in own)
        longer = all(" " in cell or not cell.isascii() for cell in following)
        is_name = labels and len(following) >= len(own) and recurs and longer
        if not is_name and not all(re.fullmatch(r"[\d.,:]+", cell) for cell in own):
            return number
    return len(columns) - 1


def _is_interlinear(words: list[str]) -> bool:
    """AISHELL-3 follows each character with its pinyin."""
    paired = len(words) % 2 == 0 and all(map(_PINYIN.fullmatch, words[1::2]))
    return paired and not any(map(_PINYIN.fullmatch, words[::2]))


def _words(tiers: Iterable[Tier]) -> str | None:
    words = (word.label for tier in tiers if tier.name == "words" for word in tier.intervals)
    return " ".join(word for word in words if word.lower() not in htk.PAUSES) or None
