import math
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from earling.align import model
from earling.align.corpus import aligned
from earling.align.text import Language
from earling.core.errors import EarlingError
from earling.corpora import read_corpus
from earling.formats.lexicon import read_lexicon
from earling.workflows.align import align_corpus
from tests.align import toy

STORED = Path(__file__).with_name("toy-v1.safetensors")


def lexicon_file(folder, text, encoding="utf-8"):
    (folder / "words.dict").write_bytes(text.encode(encoding))
    return folder / "words.dict"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("read\tR IY1 D\nread\tR EH1 D\n", "utf-8"),
        ("!SIL sil\n<UNK> spn\nread R IY1 D\nread  R EH1 D\nread R IY1 D", "utf-8"),
        (";;; notes\r\nREAD  R IY1 D\r\n\r\nREAD(2)  R EH1 D # past\r\n", "utf-8-sig"),
        ("word\tphones\nread\tR\tIY1\tD\t\nread\tR EH1 D\n", "utf-16"),
        ('"read"\t"R IY1 D"\n"read"\t\t"R EH1 D"\n', "utf-8"),
        ("READ [read] R IY1 D sp\nREAD [read] R EH1 D sp\n", "utf-8"),
        ("read 1.0 R IY1 D\nread 1 R EH1 D\n", "utf-8"),
        ("read\t0.99\t0.1\t1.0\t1.0\tR IY1 D\nread\t0.99\t0.2\t1.1\t0.9\tR EH1 D\n", "utf-8"),
    ],
)
def test_dictionary_formats(tmp_path, text, encoding):
    assert read_lexicon(lexicon_file(tmp_path, text, encoding)) == {
        "read": [(("R", "IY1", "D"), 0), (("R", "EH1", "D"), 0)]
    }


def test_probabilities_rank_the_variants(tmp_path):
    entry = read_lexicon(lexicon_file(tmp_path, "a 0.25 EY\na 0.5 AH\n"))["a"]
    assert entry == [(("AH",), 0), (("EY",), pytest.approx(math.log(2)))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a AH\nlonely\n", "line 2: 'lonely' has no phones"),
        ("cat,K AE T\ndog,D AO G\n", "line 1.*comma"),
        ("\n", "has no pronunciation"),
        ("".join(f"w{n} p{n}x\n" for n in range(500)), "500 different phones"),
    ],
)
def test_a_bad_dictionary_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(EarlingError, match=message):
        read_lexicon(lexicon_file(tmp_path, text))


def test_words_are_found_through_case_punctuation_and_missing_spaces(tmp_path):
    entries = ["don't", "well", "known", "l'", "eau", "mr.", "東京", "東", "に"]
    language = Language.read(lexicon_file(tmp_path, "".join(f"{w} X\n" for w in entries)))
    words = language.words("“Don’t!” well-known, Mr. l'eau zebra [noise] 東京へに")
    assert [(word.text, word.pronounceable) for word in words] == [
        *((text, True) for text in ("Don’t", "well", "known", "Mr.", "l'", "eau")),
        *(("zebra", False), ("[noise]", False), ("東京", True), ("へ", False), ("に", True)),
    ]


def mean_error(corpus, truth):
    found = [i for name in truth for i in corpus.tiers["phones"].intervals(name)]
    wanted = [i for own in truth.values() for i in own]
    assert [i.label for i in found] == [i.label for i in wanted]
    return np.abs(np.array([i[:2] for i in found]) - [i[:2] for i in wanted]).mean() / 1000


def test_any_language_trains_from_a_flat_start_and_the_aligner_serves_again(tmp_path):
    truth, lexicon = toy.write_corpus(tmp_path / "first", 30), tmp_path / "lexicon.txt"
    saved = tmp_path / "toy.safetensors"
    assert (
        align_corpus(
            tmp_path / "first", tmp_path / "out", lexicon=lexicon, save_aligner=saved
        ).aligned
        == 30
    )
    corpus = aligned(read_corpus(tmp_path / "first"), lexicon=lexicon)
    assert set(corpus.tiers) == {"words", "phones"}
    assert mean_error(corpus, truth) < 12
    truth = toy.write_corpus(tmp_path / "later", 2, seed=1)
    assert (
        mean_error(aligned(read_corpus(tmp_path / "later"), lexicon=lexicon, aligner=saved), truth)
        < 12
    )


def test_an_aligner_of_format_version_1_still_aligns(tmp_path):
    truth = toy.write_corpus(tmp_path / "toy", 3, seed=2)
    corpus = aligned(
        read_corpus(tmp_path / "toy"), lexicon=tmp_path / "lexicon.txt", aligner=STORED
    )
    assert mean_error(corpus, truth) < 12


def test_too_little_speech_to_train_on_and_mismatched_options_are_refused(tmp_path):
    toy.write_corpus(tmp_path / "toy", 2)
    corpus, lexicon = read_corpus(tmp_path / "toy"), tmp_path / "lexicon.txt"
    for options, message in [
        ({"lexicon": lexicon}, "needs 30 s or more"),
        ({"aligner": STORED}, "pass the --lexicon"),
        ({"lexicon": lexicon, "aligner": model.MANDARIN}, "without the phones A, B"),
        ({"aligner": STORED, "from_scratch": True}, "choose"),
        ({"lexicon": tmp_path / "missing.dict"}, "not a file"),
    ]:
        with pytest.raises(EarlingError, match=message):
            aligned(corpus, **options)


def test_a_damaged_or_future_aligner_is_refused(tmp_path):
    whole, file = STORED.read_bytes(), tmp_path / "aligner"
    tensors = safetensors.numpy.load(whole)
    with safetensors.safe_open(STORED, "numpy") as stored:
        wild = safetensors.numpy.save(
            {**tensors, "tying": tensors["tying"] + 999}, stored.metadata()
        )
    for data, message in [
        (whole[:-100], "not a whole Earling aligner"),
        (b"PK\x03\x04 another tool's model", "not a whole Earling aligner"),
        (safetensors.numpy.save(tensors), "not a whole Earling aligner"),
        (wild, "damaged"),
        (whole.replace(b'version\\": 1', b'version\\": 9'), "format version 9"),
    ]:
        file.write_bytes(data)
        with pytest.raises(EarlingError, match=message):
            model.load_aligner(file)
