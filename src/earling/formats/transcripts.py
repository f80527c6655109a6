"""Plain-text transcripts: one recording's, or a list with a line for each."""

import re
from collections.abc import Iterable
from pathlib import Path

from earling.core.segments import Tier
from earling.core.text import read_text
from earling.formats import htk
from earling.formats.lines import Lines

SUFFIXES = (".lab", ".txt", ".trn")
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
    lines, texts = Lines(read_text(path, encoding)), {}
    for name, *words in lines:
        if "\t" in lines.line and "." in (cell := lines.line.split("\t")[0].strip())[-5:]:
            name, words = cell, lines.line[len(cell) :].split()  # a file's name may hold spaces
        if words:
            texts[name] = " ".join(words[1::2] if _is_interlinear(words) else words)
    return texts


def _is_interlinear(words: list[str]) -> bool:
    """AISHELL-3 follows each character with its pinyin."""
    paired = len(words) % 2 == 0 and all(map(_PINYIN.fullmatch, words[1::2]))
    return paired and not any(map(_PINYIN.fullmatch, words[::2]))


def _words(tiers: Iterable[Tier]) -> str | None:
    words = (word.label for tier in tiers if tier.name == "words" for word in tier.intervals)
    return " ".join(word for word in words if word.lower() not in htk.PAUSES) or None
