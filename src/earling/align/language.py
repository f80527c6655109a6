"""The built-in model is for Mandarin: a corpus in another language is refused as a whole."""

import re
import unicodedata
from collections.abc import Sequence
from math import isnan

from earling.align.fit import MISFIT, Verdict
from earling.align.lists import is_list
from earling.align.text import Language
from earling.core.errors import EarlingError
from earling.mandarin.characters import HAN

SAMPLE = 200  # transcripts
FEWEST = 5  # with fewer, each stands or falls by itself
FOREIGN_WORDS = 0.15  # the share of a text's words that are no pinyin
CANTONESE_TEXTS = 0.2
SENTENCE_SYLLABLES = 7  # a learner's single words may fit as poorly as another language does
POOR_MARGIN = 0.28  # above the least fit
POOR_SHARE = 0.7
_HAN = re.compile(f"[{HAN}]")
_SYLLABLE = re.compile(f"[{HAN}]|[aeiouv][aeiouv\u0300-\u036f]*")
_STOP = re.compile("[.,;!?、。]")
_CANTONESE = re.compile("[嘅咗唔啲冇哋喺嚟佢嘢咁噉嗰睇乜啱咩㗎喎啫]")
_FIX = "For another language, pass --lexicon with its dictionary, or --lexicon spelling."


def check_texts(texts: Sequence[str], language: Language) -> None:
    sample = texts[:: len(texts) // SAMPLE + 1]
    cantonese = [text for text in sample if _CANTONESE.search(text)]
    foreign = [text for text in sample if foreign_share(text, language) >= FOREIGN_WORDS]
    for odd, share, kind in (
        (foreign, 0.5, "not pinyin"),
        (cantonese, CANTONESE_TEXTS, "Cantonese"),
    ):
        if len(odd) >= max(FEWEST, share * len(sample)):
            raise EarlingError(
                f"This corpus is not Mandarin: texts such as {odd[0][:40]!r} are {kind}. {_FIX}"
            )


def foreign_share(text: str, language: Language) -> float:
    """Of the words of a text with no Chinese characters, how many cannot be read as pinyin."""
    words = [] if _HAN.search(text) else [w for w in language.words(text[:500]) if not w.optional]
    return sum(not word.pronounceable for word in words) / max(len(words), 1)


def is_sentence(text: str, verdict: Verdict) -> bool:
    """It was tried against its audio, and is long enough for the fit to tell, and no word list."""
    phrases = _STOP.split(unicodedata.normalize("NFKD", text))
    sizes = [size for phrase in phrases if (size := len(_SYLLABLE.findall(phrase)))]
    tried = not isnan(verdict.fit) or verdict.note.startswith(MISFIT)
    return tried and sum(sizes) >= SENTENCE_SYLLABLES and not is_list(sizes)


def check_fits(sentences: Sequence[Verdict], least_fit: float) -> None:
    """An accent lowers the fit, but another language, read as Mandarin, lowers it much more."""
    poor = sum(not v.aligned or v.fit < least_fit + POOR_MARGIN for v in sentences)
    if len(sentences) >= 2 * FEWEST and poor >= POOR_SHARE * len(sentences):
        raise EarlingError(
            f"This corpus is not Mandarin, or its transcripts belong to other recordings: {poor} "
            f"of {len(sentences)} sentences fit their text poorly. {_FIX} For Mandarin that is "
            "very unclear, use `earling align --least-fit 0` and pass its output as --alignments."
        )
