"""Transcripts as words with pronunciations: Mandarin, or any language by lexicon or spelling."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

from earling.align.model import unit_of
from earling.align.spelling import Spelling, parse_option
from earling.core.errors import EarlingError
from earling.formats.lexicon import MOST_PHONES, lexicon_key, read_lexicon
from earling.mandarin import units
from earling.mandarin.characters import HAN, MOST_VARIANTS
from earling.mandarin.text import as_syllables, mandarin_words
from earling.mandarin.words import MARK, UNKNOWN, Lexicon, Variant, Word, mark

MANDARIN_SHARE = 0.9  # of a lexicon's words, which leaves room for a few foreign ones
LONGEST_UNSPACED_WORD = 20
_TOKEN = re.compile(f"(?P<mark>{MARK})|[^\\s<{{\\[,;—…、。]+")
# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = re.compile(f"[{HAN}\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")


@dataclass(frozen=True, eq=False)
class Language:
    lexicon: Lexicon
    mandarin: bool  # the phones are AISHELL's, so the built-in readings fill the lexicon's gaps
    spelling: Spelling | None = None  # it takes the place of the lexicon

    @classmethod
    def read(cls, lexicon: Path | None, encoding: str | None = None) -> Self:
        entries = read_lexicon(lexicon, encoding) if lexicon else {}
        pinyin = sum(bool(as_syllables(variants[0][0])) for variants in entries.values())
        return cls(entries, pinyin >= MANDARIN_SHARE * len(entries))

    @classmethod
    def spelt(cls, option: str, texts: Iterable[str], stored: Spelling | None = None) -> Self:
        """A saved aligner's `stored` spelling stands, unless the option has settings of its own."""
        digraphs, settings = parse_option(option)
        if stored and digraphs and digraphs != stored.digraphs:
            raise EarlingError(
                f"The aligner was trained with {' '.join(stored.digraphs) or 'no'} digraphs. "
                "Pass --lexicon spelling alone, or train another without --aligner."
            )
        if stored and not settings:
            return cls({}, False, stored)
        words = [word for text in texts for word, is_mark in _spelt_words(text) if not is_mark]
        unspelt = [word for word in words if re.search(f"[{HAN}]", word)]
        option = ",".join((option, *stored.digraphs)) if stored else option
        spelling = Spelling.inferred(option, words)
        if 10 * len(unspelt) > len(words) or len(spelling.phones) > MOST_PHONES:
            raise EarlingError(
                f"--lexicon spelling needs an alphabet, and {(unspelt or words)[0][:20]!r} is not "
                "in one. Romanise the transcripts, or pass a dictionary."
            )
        return cls({}, False, spelling)

    @cached_property
    def units(self) -> tuple[str, ...]:
        if self.spelling:
            return self.spelling.phones
        if self.mandarin:
            return units.UNITS
        phones = {phone for entry in self.lexicon.values() for said, _ in entry for phone in said}
        return tuple(sorted(set(map(unit_of, phones))))

    def within(self, known: Sequence[str], source: Path) -> Self:
        """Less the pronunciations with a phone that a saved aligner does not have."""
        missing = set(self.units) - set(known)
        if not missing:
            return self
        if self.spelling and 2 * len(missing) < len(self.units):
            phones = tuple(phone for phone in self.units if phone not in missing)
            return replace(self, spelling=replace(self.spelling, phones=phones))
        entries = {
            word: kept
            for word, entry in self.lexicon.items()
            if (kept := [said for said in entry if missing.isdisjoint(map(unit_of, said[0]))])
        }
        if self.mandarin or self.spelling or 2 * len(entries) < len(self.lexicon):
            raise EarlingError(
                f"{source} was trained without the phones {', '.join(sorted(missing)[:8])}; "
                "pass the --lexicon that it was trained with"
            )
        return replace(self, lexicon=entries)

    def words(self, text: str) -> list[Word]:
        if self.mandarin:
            return mandarin_words(text, self.lexicon)
        if self.spelling:
            return [mark(w) if is_mark else self._word(w) for w, is_mark in _spelt_words(text)]
        words = []
        for token in _TOKEN.finditer(unicodedata.normalize("NFKC", text)):
            if token["mark"] and lexicon_key(token[0]) not in self.lexicon:
                words.append(mark(token[0]))
            else:
                words += [self._word(part) for part in self._parts(token[0])]
        return words

    def _word(self, text: str) -> Word:
        entry = self.lexicon.get(lexicon_key(text), ())[:MOST_VARIANTS]
        if self.spelling and (phones := self.spelling.read(text)[0]):
            entry = [(phones, 0.0)] if set(phones) <= set(self.units) else []
        return Word(text, tuple(Variant((phones,), cost) for phones, cost in entry) or (UNKNOWN,))

    def _parts(self, token: str) -> Iterator[str]:
        """The token as it is if the lexicon has it; else bare of punctuation, or in pieces."""
        bare = token.strip("".join(c for c in token if unicodedata.category(c)[0] in "PSC"))
        for spelling in (token, token.strip('"“”().:!?'), bare):
            if lexicon_key(spelling) in self.lexicon:
                yield spelling
                return
        if len(pieces := re.split(r"[-–/.:!?()]+", bare)) > 1:
            yield from (part for piece in pieces for part in self._parts(piece))
        elif _UNSPACED.search(bare):
            yield from self._longest_matches(bare)
        elif bare:
            yield from self._with_clitic(bare)

    def _with_clitic(self, word: str) -> list[str]:
        """`dog's` as `dog` and `'s`, and `l'eau` as `l'` and `eau`, if the lexicon has both."""
        at = word.replace("’", "'").find("'")
        halves = ([word[:cut], word[cut:]] for cut in (at, at + 1) if at > 0)
        return next((h for h in halves if all(lexicon_key(w) in self.lexicon for w in h)), [word])

    def _longest_matches(self, text: str) -> Iterator[str]:
        unknown, at = "", 0
        while at < len(text):
            prefixes = (text[at : at + size] for size in range(LONGEST_UNSPACED_WORD, 0, -1))
            word = next((prefix for prefix in prefixes if lexicon_key(prefix) in self.lexicon), "")
            if word:
                yield from filter(None, (unknown, word))
            unknown = "" if word else unknown + text[at]
            at += len(word) or 1
        yield from filter(None, (unknown,))


def _spelt_words(text: str) -> Iterator[tuple[str, bool]]:
    """Each word bare of punctuation, and whether it is a transcriber's mark."""
    for token in _TOKEN.finditer(unicodedata.normalize("NFC", text)):
        if token["mark"]:
            yield token[0], True
            continue
        for inside, run in groupby(token[0], _is_in_word):
            if inside and any(map(str.isalnum, word := "".join(run))):
                yield word, False


def _is_in_word(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind[0] in "LMN" or kind in ("Sk", "Cf") or character in "'’"
