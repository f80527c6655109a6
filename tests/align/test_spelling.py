import unicodedata

import numpy as np
import pytest

from earling.align.corpus import aligned
from earling.align.text import Language
from earling.core.errors import EarlingError
from earling.corpora import read_corpus
from earling.workflows.align import align_corpus
from tests.align import toy

VIETNAMESE = "Người ấy đã gọi điện thoại của mẹ, mỹ nói gì với gia đình nhiều quá rồi mới ăn tối"
YORUBA = "Ọmọ náà ń sọ̀rọ̀ ṣùgbọ́n n ò gbọ́ ẹ̀yin yìí"


def reading(text, word, option="", form="NFC"):
    spelling = Language.spelt(option, [unicodedata.normalize(form, text)]).spelling
    phones, tones = spelling.read(unicodedata.normalize(form, word))
    return " ".join(phones), [("".join(phones[a:b]), label) for a, b, label in tones]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("text", "option", "word", "phones", "tones"),
    [
        (VIETNAMESE, "ng,gi", "Người", "ng ư ơ i", [("ngươi", "grave")]),
        (VIETNAMESE, "", "điện", "đ i ê n", [("điên", "dot_below")]),
        (VIETNAMESE, "", "mỹ", "m y", [("my", "tilde")]),
        (VIETNAMESE, "gi", "gì", "g i", [("gi", "grave")]),
        (VIETNAMESE, "gi", "gia", "gi a", [("gia", "unmarked")]),
        (VIETNAMESE, "per=vowel", "của", "c u a", [("u", "hook_above"), ("a", "unmarked")]),
        (YORUBA, "gb", "ṣùgbọ́n", "ṣ u gb ọ n", [("u", "grave"), ("ọ", "acute")]),
        (YORUBA, "", "náà", "n a a", [("a", "acute"), ("a", "grave")]),
        (YORUBA, "", "ẹyin", "ẹ y i n", [("ẹ", "unmarked"), ("i", "unmarked")]),
        (YORUBA, "", "ń", "n", [("n", "acute")]),
        (YORUBA, "", "n", "n", [("n", "unmarked")]),
        ("mwána ámikώω ngá", "", "kώε", "k ω ε", [("ω", "acute"), ("ε", "unmarked")]),
        ("mɔ̌kɔ́ ndɛ̂ ñá", "", "ñɛ̂", "ñ ɛ", [("ɛ", "circumflex")]),
        ("tã́ kpɔ̀ ɖé", "", "tã", "t ã", [("ã", "unmarked")]),
        ("ма́йка во̀да ѓа", "", "ѓа́йё", "ѓ а й ё", [("а", "acute"), ("ё", "unmarked")]),
        ("nei5 hou2", "ng", "ngo⁵⁵dei", "ng o d e i", [("ngo", "55"), ("dei", "unmarked")]),
        ("ng'ombe m'a", "ng'", "ng’ombe", "ng' o m b e", []),
        ("été père", "tones=none", "été", "é t é", []),
        ("kêla bàla", "tones=à", "kêlà", "k ê l a", [("ê", "unmarked"), ("a", "grave")]),
        (YORUBA, "", "1999", "", []),
    ],
)  # fmt: skip
def test_phones_and_tones_are_read_from_the_spelling(text, option, word, phones, tones, form):
    assert reading(text, word, option, form) == (phones, tones)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [("", "菲林明道", "needs an alphabet"), ("tone=a", "ba", "'tone=a' is none of those")],
)
def test_what_cannot_be_spelt_out_is_refused(option, text, message):
    with pytest.raises(EarlingError, match=message):
        Language.spelt(option, [text])


def test_a_spelling_trains_an_aligner_that_keeps_it(tmp_path, capsys):
    toy.write_corpus(tmp_path / "first", 30)
    for file in (tmp_path / "first").glob("*.txt"):
        file.write_text(file.read_text().replace("cad", "cád").replace("dab", "dàb"), "utf-8")
    saved = tmp_path / "toy.safetensors"
    align_corpus(tmp_path / "first", tmp_path / "out", lexicon="spelling", save_aligner=saved)
    assert "grave (à), acute (á) or unmarked" in capsys.readouterr().err
    # These have no tone mark, so only the saved spelling can tell that their vowels have tones.
    truth = toy.write_corpus(tmp_path / "later", 2, seed=1)
    for lexicon in ("spelling", None):
        tiers = aligned(read_corpus(tmp_path / "later"), lexicon=lexicon, aligner=saved).tiers
        found = [i for name in truth for i in tiers["tones"].intervals(name)]
        wanted = [i[:2] for own in truth.values() for i in own if i.label == "A"]
        assert {i.label for i in found} == {"unmarked"}
        assert np.abs(np.array([i[:2] for i in found]) - wanted).mean() < 15_000
    with pytest.raises(EarlingError, match="no digraphs"):
        aligned(read_corpus(tmp_path / "later"), lexicon="spelling:ab", aligner=saved)
