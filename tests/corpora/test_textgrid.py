import contextlib

import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid as praatio

from earling import EarlingError
from earling.core.segments import Interval
from earling.core.time import to_ticks
from earling.formats.textgrid import Tier, read_textgrid, write_textgrid

TIERS = [
    Tier(
        "phones",
        [Interval(10, 580_000, 'say "我们的声调" 1 ! 2\nnow'), Interval(700_000, 900_000, "a3")],
    ),
    Tier("phones", [Interval(50_000, 50_000, "H*")], points=True),
    Tier("empty", []),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("grid") / "x.TextGrid"
    write_textgrid(path, TIERS, 1_000_000)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_end_reads_alike(written, tmp_path, encoding, newline):
    (tmp_path / "x").write_text(written.read_text("utf-8"), encoding, newline=newline)
    assert read_textgrid(tmp_path / "x") == TIERS


def test_a_file_that_was_cut_short_is_refused(written, tmp_path):
    text = written.read_text("utf-8")
    (tmp_path / "x").write_text(text[: text.index("intervals [3]")], "utf-8")
    with pytest.raises(EarlingError, match="ends too soon"):
        read_textgrid(tmp_path / "x")


@given(st.integers(0, 1500), st.integers(0, 20), st.text('"0123456789-.e! \n=', max_size=8))
def test_a_damaged_file_gives_tiers_or_a_clear_error(written, at, cut, junk):
    text, damaged = written.read_text("utf-8"), written.with_name("damaged")
    damaged.write_text(text[:at] + junk + text[at + cut :], "utf-8")
    with contextlib.suppress(EarlingError):
        assert all(i.start <= i.end for tier in read_textgrid(damaged) for i in tier.intervals)


def test_other_tools_files_read_as_praatio_reads_them(shared_data):
    files = list((shared_data / "annotations").rglob("*.TextGrid"))
    assert len(files) > 15
    for file in files:
        theirs = praatio.openTextgrid(str(file), False, "silence", "rename").tiers
        for ours, tier in zip(read_textgrid(file), theirs, strict=True):
            expected = [(to_ticks(entry[0]), entry.label) for entry in tier.entries]
            assert [(i.start, i.label) for i in ours.intervals] == expected, file


@pytest.mark.parametrize("form", ["short text", "chronological text", "binary"])
def test_every_form_that_praat_saves_reads_alike(written, tmp_path, form):
    grid = parselmouth.read(str(written))
    parselmouth.praat.call(grid, f"Save as {form} file", str(tmp_path / "x"))
    assert read_textgrid(tmp_path / "x") == TIERS


def test_a_tier_added_by_hand_without_raising_the_count_is_not_dropped(tmp_path):
    write_textgrid(path := tmp_path / "a.TextGrid", [Tier(name, []) for name in "ab"], 10**6)
    path.write_text(path.read_text().replace("size = 2", "size = 1"))
    with pytest.raises(EarlingError, match="more tiers or intervals"):
        read_textgrid(path)
