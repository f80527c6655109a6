"""`earling.pinyin`."""

import re

from earling.mandarin.characters import HAN
from earling.mandarin.pinyin import spell
from earling.mandarin.text import mandarin_words


def pinyin(text: str) -> list[str]:
    """The likeliest reading, before any audio has its say: `["ni3", "hao3"]` for 你好.

    There is one syllable for each Chinese character, with its citation tone, and numbers are spelt
    out. The neutral tone is 5, ü is v, and the 儿 of 哪儿 is `r5`. A character that no dictionary
    has stands for itself. Punctuation and foreign words give nothing.
    """
    found = []
    for word in mandarin_words(text):
        if word.pronounceable:
            for syllable in word.variants[0].syllables:
                found += [spell(syllable[:2]), *["r5"] * (len(syllable) > 2)]
        elif not word.optional:
            characters = re.findall(f"[{HAN}]", word.text)
            found += characters if len(characters) < 2 else [pinyin(c)[0] for c in characters]
    return found
