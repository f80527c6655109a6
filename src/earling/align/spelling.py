"""`--lexicon spelling`: letters are phones, and tone marks or digits are tones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

from earling.core.errors import EarlingError

UNMARKED = "unmarked"
# Latin and IPA, Greek, Cyrillic, Armenian, Georgian and N'Ko. Any other is known by its tone marks.
VOWELS = frozenset(
    "aeiouæøœıɐɑɒɔɘəǝɛɜɞɤɨɩɪɯɵɶɷʉʊʌʏ" "αεηιουω" "аеиоуыэюяіәөүұєԑ" "աեէըիոօ" "აეიოუ" "ߊߋߌߍߎߏߐ"
)  # fmt: skip
SYLLABIC = frozenset("mnŋɲɱlrмнңлрμν")  # they bear a tone only where one is written
OBSTRUENTS = frozenset("bcdfghjkpqstxzʒбвгджзкпстфхцчшщ")  # a mark on one makes another letter
ACUTE, GRAVE, HOOK, HORN, TILDE, DOT, BREVE = "\u0301\u0300\u0309\u031b\u0303\u0323\u0306"
ALWAYS_TONES = ACUTE + GRAVE + HOOK + "\u030b\u030f\u030d\u0311\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
USUALLY_TONES = "\u0302\u030c\u0304"  # circumflex, caron and macron
AMPLE = 5  # so many expected cases, of which none occurs, are evidence
_WHOLE_LETTERS = ("и" + BREVE, "у" + BREVE, "n" + TILDE)  # й, ў and ñ
_TONE_NUMBER = re.compile(r"([\d˥-˩]+)")
_NUMBERED = re.compile(r"[^\d˥-˩][\d˥-˩]")
_SETTINGS = "digraphs such as ch, or tones=áà, tones=digits, tones=none, vowels=yw, per=vowel"


class Letter(NamedTuple):
    plain: str  # decomposed, with the marks that are not tones
    tone: str  # its tone marks


class Tone(NamedTuple):
    first: int  # of the word's phones
    stop: int
    label: str


@dataclass(frozen=True)
class Spelling:
    digraphs: tuple[str, ...] = ()
    marks: str = ""  # the combining marks that are tones
    digits: bool = False  # a number after a syllable is its tone
    vowels: str = ""  # besides `VOWELS`
    by_syllable: bool = False  # vowels in a row share one tone mark, as in Vietnamese
    phones: tuple[str, ...] = ()

    @classmethod
    def inferred(cls, option: str, words: Iterable[str]) -> Self:
        """From what follows `spelling:`, and for the rest from the corpus's words."""
        digraphs, given = parse_option(option)
        counts = Counter(map(_decomposed, words))
        letters = Counter[str]()
        for word, count in counts.items():
            for letter in _letters(word):
                letters[letter] += count
        numbered = sum(count for word, count in counts.items() if _NUMBERED.search(word))
        tones = given.get("tones", "digits" if 5 * numbered > counts.total() else None)
        marks = _tone_marks(letters) if tones is None else "".join(sorted(_marks_in(tones)))
        bearers = {letter[0] for letter in letters if set(letter) & set(marks)}
        vowels = given.get("vowels", "".join(sorted(bearers - VOWELS - SYLLABIC - OBSTRUENTS)))
        self = cls(digraphs, marks, tones == "digits", vowels)
        per = given.get("per") or ("syllable" if self._marks_syllables(counts) else "vowel")
        self = replace(self, by_syllable=per == "syllable")
        return replace(self, phones=tuple(sorted({p for w in counts for p in self.read(w)[0]})))

    @classmethod
    def stored(cls, digraphs: list[str], phones: list[str], **rest: Any) -> Self:
        return cls(tuple(digraphs), phones=tuple(phones), **rest)

    @property
    def tonal(self) -> bool:
        return self.digits or bool(self.marks)

    def read(self, word: str) -> tuple[tuple[str, ...], list[Tone]]:
        """Its phones and tones. A number, which is not spelt as it is said, has neither."""
        parts = _TONE_NUMBER.split(_decomposed(word))
        if len(parts) > 1 and not (self.digits and parts[0]):
            return (), []
        phones: list[Letter] = []
        tones = []
        for part, number in zip(parts[::2], [*parts[1::2], UNMARKED], strict=True):
            if own := list(self._phones(part)):
                tones.append(Tone(len(phones), len(phones) + len(own), number))
                phones += own
        if not self.digits:
            tones = list(self._marked_tones(phones)) if self.marks else []
        return tuple(unicodedata.normalize("NFC", phone.plain) for phone in phones), tones

    def describe(self) -> str:
        phones = f"Spelling: {len(self.phones)} phones ({' '.join(self.phones)})."
        if self.digits:
            return f"{phones} The number after a syllable is its tone."
        if not self.marks:
            return f"{phones} No tones are marked."
        marks = (f"{_label(m)} ({unicodedata.normalize('NFC', 'a' + m)})" for m in self.marks)
        also = f", counting {' '.join(self.vowels)} among the vowels" if self.vowels else ""
        return (
            f"{phones} Each {'syllable' if self.by_syllable else 'vowel'} has a tone{also}: "
            f"{', '.join(marks)} or {UNMARKED}. If those are not its tone marks, name them, "
            "as in --lexicon spelling:tones=áà or spelling:tones=none."
        )

    def _is_vowel(self, plain: str) -> bool:
        return (plain[0] in VOWELS or plain[0] in self.vowels) and plain not in _WHOLE_LETTERS

    def _letter(self, letter: str) -> Letter:
        if letter in _WHOLE_LETTERS or not (self._is_vowel(letter) or letter[0] in SYLLABIC):
            return Letter(letter, "")
        tone = "".join(c for c in letter if c in self.marks)
        return Letter("".join(c for c in letter if c not in tone), tone)

    def _phones(self, text: str) -> Iterator[Letter]:
        """The longest digraph wins. An apostrophe that is in none is no sound."""
        letters = [self._letter(letter) for letter in _letters(text)]
        while letters:
            sizes = range(min(len(letters), max(map(len, self.digraphs), default=0)), 0, -1)
            size = next((size for size in sizes if self._is_digraph(letters, size)), 0)
            own, letters = letters[: size or 1], letters[size or 1 :]
            if size or own[0].plain != "'":
                yield Letter(*("".join(column) for column in zip(*own, strict=True)))

    def _is_digraph(self, letters: Sequence[Letter], size: int) -> bool:
        own, after = letters[:size], letters[size : size + 1]
        if "".join(letter.plain for letter in own) not in self.digraphs:
            return False
        if self._is_vowel(own[0].plain):
            return True
        # A consonant takes no tone with it: Vietnamese gi is one phone in gia, and two in gì.
        last_vowel = self._is_vowel(own[-1].plain) and not any(self._is_vowel(a[0]) for a in after)
        return not last_vowel and not any(letter.tone for letter in own)

    def _nuclei(self, phones: Sequence[Letter], joined: bool) -> list[list[int]]:
        """The phones that bear a tone, each alone or `joined` to the vowels beside it."""
        bears = [bool(phone.tone) or self._is_vowel(phone.plain) for phone in phones]
        if len(phones) == 1 and phones[0].plain[0] in SYLLABIC:
            return [[0]]
        runs = [list(run) for bear, run in groupby(range(len(bears)), bears.__getitem__) if bear]
        return runs if joined else [[at] for run in runs for at in run]

    def _marked_tones(self, phones: Sequence[Letter]) -> Iterator[Tone]:
        nuclei = self._nuclei(phones, self.by_syllable)
        edges = [0, *(nucleus[0] - 1 for nucleus in nuclei[1:]), len(phones)]
        for nucleus, syllable in zip(nuclei, pairwise(edges), strict=False):
            marks = dict.fromkeys(mark for at in nucleus for mark in phones[at].tone)
            span = syllable if self.by_syllable else (nucleus[0], nucleus[0] + 1)
            yield Tone(*span, "+".join(map(_label, marks)) or UNMARKED)

    def _marks_syllables(self, words: Iterable[str]) -> bool:
        """Nearly every word is one run of vowels, and a run of several has one mark at most."""
        lengths, marks = Counter[int](), Counter[int]()
        for word in words:
            phones = list(self._phones(word))
            lengths[len(runs := self._nuclei(phones, True))] += 1
            marks.update(sum(bool(phones[at].tone) for at in run) for run in runs if run[1:])
        single = lengths[1] >= 0.9 * (lengths.total() - lengths[0])
        return single and marks[1] >= max(AMPLE, 50 * (marks.total() - marks[0] - marks[1]))


def parse_option(option: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """The digraphs and the settings in what follows `spelling:`."""
    digraphs, settings = set(), {}
    for item in filter(None, re.split(r"[,\s]+", _decomposed(option))):
        name, equals, value = item.partition("=")
        if not equals and "".join(_letters(item)) == item:
            digraphs.add(item)
        elif (
            (name == "tones" and (value in ("digits", "none") or _marks_in(value)))
            or (name == "per" and value in ("vowel", "syllable"))
            or (name == "vowels" and equals)
        ):
            settings[name] = value
        else:
            raise EarlingError(f"--lexicon spelling: takes {_SETTINGS}; {item!r} is none of those")
    return tuple(sorted(digraphs)), settings


def _decomposed(text: str) -> str:
    """Superscript digits and wide letters become plain, but ʰ and ʷ stay as they are."""
    plain = (
        c if unicodedata.category(c) == "Lm" else unicodedata.normalize("NFKD", c) for c in text
    )
    return unicodedata.normalize("NFD", "".join(plain).lower().replace("’", "'"))


def _letters(text: str) -> list[str]:
    """Each with its diacritics and modifiers. Signs for downstep and the like are passed over."""
    letters: list[str] = []
    for c in text:
        kind = unicodedata.category(c)
        if kind == "Lm" and re.search("ARROW|TONE|VERTICAL LINE", unicodedata.name(c, "")):
            continue
        if unicodedata.combining(c) or (kind == "Lm" and c not in "ʼʻ"):
            letters[-1:] = [letter + c for letter in letters[-1:]]
        elif kind[0] in "LM" or c == "'":
            letters.append(c)
    return letters


def _marks_in(text: str) -> set[str]:
    return set(filter(unicodedata.combining, text))


def _tone_marks(letters: Counter[str]) -> str:
    """A vowel has one tone, so a mark that shares vowels with tone marks makes another letter."""
    vowels = {
        letter: count
        for letter, count in letters.items()
        if letter not in _WHOLE_LETTERS
        and (letter[0] in VOWELS or (letter[1:] and letter[0] not in OBSTRUENTS | SYLLABIC))
    }
    seen = _marks_in("".join(vowels))
    tones = {m for m in seen if m in ALWAYS_TONES or "TONE" in unicodedata.name(m, "")}

    def count(*marks: Iterable[str]) -> int:
        return sum(n for v, n in vowels.items() if all(set(v) & set(own) for own in marks))

    sure, vietnamese = frozenset(tones), bool(seen & {HOOK, HORN})
    likely = TILDE + DOT if vietnamese else USUALLY_TONES
    for mark in seen & set(likely if vietnamese else likely + TILDE + BREVE):
        expected = count(mark) * count(sure) / sum(vowels.values())
        if count(mark, sure) <= expected / 10 and (mark in likely or expected >= AMPLE):
            tones.add(mark)
    return "".join(sorted(tones))


def _label(mark: str) -> str:
    name = re.sub(r".*COMBINING | ACCENT", "", unicodedata.name(mark))
    return name.lower().replace(" ", "_")
