"""Which labels are vowels and which are stops, in pinyin, ARPAbet, IPA, SAMPA or plain spelling."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from earling.align.spelling import VOWELS
from earling.mandarin import units

ARPABET = frozenset(
    "aa ae ah ao aw ax axr ax-h ay eh er ey ih ix iy ow oy uh uw ux el em en eng b ch d "  # noqa: SIM905
    "dh dx f g hh hv jh k l m n ng nx p q r s sh t th v w y z zh bcl dcl gcl pcl tcl kcl".split()
)
VIETNAMESE = "Vietnamese spelling"
SHARE = 0.9  # of the tokens, which leaves room for a few marks of the annotator's own
PINYIN_MONOPHTHONGS = ("a", "o", "e", "i", "u", "v", "ix", "iy", "er")
FINALS = (*units.FINALS, "iii", "uei", "iou", "uen")
TONE = re.compile(r"(?<=\D)[_ ]?(\d+|[˥-˩][˥-˩ˀ]*)$")
_STOPS = {
    "pinyin": "[pbtdkg]",
    "ARPAbet": "[pbtdkg]",
    "SAMPA": r"[pbtdkgcq]`?(_[hjwd>]|['=:])*",
    VIETNAMESE: "[pbtđkcq]|th|qu",  # d, g, ph, kh and ch are fricatives or affricates
    "IPA": "([pbtdkgɡʈɖcɟqɢɓɗʄɠ]|kp|[gɡ]b)[hw]?",
    "spelling": r"([pbtdkgɓɗƙпбтдкгπτκ])\1?h?[wj]?|kp|gb|qu",
}
_SONORANTS = re.compile("[mnŋɲɳɱɴlɫɭʎrɹɻɾɽjwyɥɰмнлрйλμνρ]|n[ghy]|e(?:[lmn]|ng)")
_APPROXIMANTS = "lɫɭʎrɹɻjwyɥɰлй"


class Phone(NamedTuple):
    name: str  # without its tone or stress
    kind: str  # vowel, stop, approximant, sonorant or consonant; empty if it is no known phone
    voiced: bool = False  # of stops
    aspirated: bool = False


def inventory_of(counts: Mapping[str, int]) -> str:
    """The name of the phone set that these labels, with their counts, come from."""
    bare = [(TONE.sub("", label), count) for label, count in counts.items()]
    names, letters = {name.lower() for name, _ in bare}, "".join(name for name, _ in bare)

    def mostly(known: frozenset[str]) -> bool:
        return sum(n for name, n in bare if name.lower() in known) >= SHARE * sum(counts.values())

    toned = any(label[-1] in "345" for label in counts)
    if mostly(ARPABET) and not toned and (letters.isupper() or names & {"ah", "iy", "ih", "eh"}):
        return "ARPAbet"
    pinyin = frozenset((*units.INITIALS, *FINALS, "y", "w"))
    tone_on_finals = any(units.split_tone(label)[1] for label in counts)
    if mostly(pinyin) and (tone_on_finals or names & {"zh", "ang", "ian", "ong", "eng", "ao"}):
        return "pinyin"
    if set(letters) & set("ơư"):
        return VIETNAMESE
    if set(letters) & set("@{"):
        return "SAMPA"
    return "IPA" if set(letters) & set("ʰːɡʃɪʊɹɕɾʔɲ") else "spelling"


def classify(label: str, inventory: str) -> Phone:
    name = label if inventory == "SAMPA" else TONE.sub("", label)
    if inventory in ("IPA", "spelling") and name.isupper() and name.lower() in ARPABET:
        inventory = "ARPAbet"  # among too many other labels for the whole tier to count as such
    text = unicodedata.normalize("NFD", name if inventory == "SAMPA" else name.lower())
    plain = "".join(c for c in text if unicodedata.category(c) not in ("Mn", "Lm", "Sk"))
    if not plain:
        return Phone(name, "")
    marked = set(text) & set("\u030c\u0327\u031a\u031e\u0306")  # č, ç, unreleased, lowered, ğ
    if re.fullmatch(_STOPS[inventory], plain) and not marked:
        if inventory == "pinyin":
            return Phone(name, "stop", False, plain in "ptk")
        voiced = plain[0] in "bdgđɡɖɟɢɓɗʄɠбдг" and not set(text) & set("\u0325\u030a")
        return Phone(name, "stop", voiced, not voiced and bool(re.search("ʰ|.h", text)))
    toned_final = inventory == "pinyin" and name != label
    return Phone(name, "vowel" if toned_final else _kind(plain, text, inventory))


def _kind(plain: str, text: str, inventory: str) -> str:
    if inventory == "pinyin":
        if plain in FINALS or text == "u\u0308":
            return "vowel"
        return "approximant" if plain in (*units.ZERO_INITIALS, "y", "w") else _consonant(plain)
    if inventory == "ARPAbet" and _SONORANTS.fullmatch(plain):
        return _consonant(plain)
    if inventory == "SAMPA" and plain[0] in "@{}&236789AEIOQUVY":
        return "vowel"
    if (plain[0] in VOWELS or plain[0] in "yɚɝɿʅᵻ" or "\u0329" in text) and len(plain) <= 4:
        return "approximant" if text == "и\u0306" or text[1:] == "\u032f" else "vowel"
    known_script = plain[0].isalpha() and plain[0] < "\u0530"
    short = len(plain) <= 3 and (VOWELS.isdisjoint(plain) or plain == "gi")
    return _consonant(plain) if known_script and short else ""


def _consonant(plain: str) -> str:
    if plain in _APPROXIMANTS:
        return "approximant"
    return "sonorant" if _SONORANTS.fullmatch(plain) else "consonant"
