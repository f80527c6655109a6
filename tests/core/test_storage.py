import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from earling.core.storage import atomic
from earling.core.text import read_text


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\ufeff")))
@example("Baë Lôfî-Muçtüdô")
@example("nǐ hǎo lǜ")
@example("")
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert read_text(path) == text


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "file") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
