import gzip
from contextlib import suppress

import pytest

from earling import EarlingError
from earling.core import text
from earling.core.text import read_text

SENTENCE = "而对楼市成交抑制作用最大的限购\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_sentence_reads_alike_in_any_encoding(tmp_path, encoding):
    (tmp_path / "a").write_text(SENTENCE, encoding, newline="\r\n")
    assert read_text(tmp_path / "a") == SENTENCE


@pytest.mark.parametrize("encoding", ["big5", "gb18030"])
def test_traditional_characters_are_never_read_as_others(tmp_path, encoding):
    sentence = "我們今天下午去學校圖書館看書"
    for length in range(len(sentence), 1, -1):
        for said in (sentence[:length], " ".join(sentence[:length])):
            (tmp_path / "a").write_bytes(said.encode(encoding))
            try:
                assert read_text(tmp_path / "a") == said
            except EarlingError as error:
                assert length < 6 and f"--encoding {encoding}" in str(error)


@pytest.mark.parametrize("said", ["這個", "會議決定將沒有結果", "tā kàn shū"])
def test_a_guess_with_no_evidence_is_not_taken(tmp_path, said):
    (tmp_path / "a").write_bytes(said.encode("gb18030"))
    with suppress(text.EncodingError):
        assert read_text(tmp_path / "a") == said


@pytest.mark.parametrize("encoding", ["big5", "gb18030"])
def test_a_few_labels_among_much_ascii_are_enough(tmp_path, encoding):
    grid = "".join(f'intervals [1]:\n xmin = 0\n text = "{label}"\n' for label in "我們今天下午去")
    (tmp_path / "a").write_bytes(grid.encode(encoding))
    assert read_text(tmp_path / "a") == grid


def test_a_short_text_is_read_rightly_or_the_option_is_named(tmp_path):
    refused = 0
    for word, encoding in [
        *((c, "gb18030") for c in [*"妈麻马骂你好的", "谢谢"]),
        ("über", "cp1252"),
    ]:
        (tmp_path / "a").write_bytes(word.encode(encoding))
        try:
            assert read_text(tmp_path / "a") == word
        except EarlingError as error:
            refused += f"--encoding {encoding}" in str(error)
    assert refused


@pytest.mark.parametrize(
    ("word", "saved", "named"),
    [
        ("谢谢", "gb18030", "GBK"),  # which is also UTF-8
        ("你好", "utf-8", "gb18030"),  # which is also GB18030
        ("你好", "utf-16", "gb18030"),
        ("über", "utf-8", "latin-1"),
        ("nǐ hǎo", "utf-8", "gb18030"),
        ("臺灣", "big5", "big5"),
        ("ma1 妈", "utf-16-le", "utf-16-le"),
    ],
)
def test_a_named_encoding_leaves_unicode_files_alone(tmp_path, word, saved, named):
    (tmp_path / "a").write_bytes(word.encode(saved))
    assert read_text(tmp_path / "a", named) == word


def test_what_is_not_text_or_is_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MOST_BYTES", 100)
    files = {
        "a": ("ma1".encode("utf-16-le"), "--encoding utf-16-le"),
        "b": (b"x" * 101, "divide it"),
        "c.gz": (gzip.compress(b"x" * 1000), "divide it"),
        "d.gz": (gzip.compress(b"x")[:-3], "whole gzip"),
    }
    for name, (data, message) in files.items():
        (tmp_path / name).write_bytes(data)
        with pytest.raises(EarlingError, match=message):
            read_text(tmp_path / name)
    with pytest.raises(EarlingError, match="no known encoding"):
        read_text(tmp_path / "a", "chinese-ish")
