"""ELAN files that Earling writes: their links, and the user's own tiers."""

from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from earling.core.corpus import Utterance
from earling.core.segments import Interval, Tier
from earling.corpora.output import Output
from earling.formats.elan import read_elan, write_elan
from earling.formats.textgrid import read_textgrid, write_textgrid

WORDS = Tier("words", [Interval(200_000, 500_000, "妈")])
USERS = """<ANNOTATION_DOCUMENT AUTHOR="Ann" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="x">
<HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="100"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v.mp4" MIME_TYPE="video/mp4" RELATIVE_MEDIA_URL="./v.mp4"/>
</HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/>
<TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="800"/></TIME_ORDER>
<TIER TIER_ID="words" LINGUISTIC_TYPE_REF="t"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>ma</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="gloss" PARENT_REF="words" LINGUISTIC_TYPE_REF="g"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1" CVE_REF="noun">
<ANNOTATION_VALUE>mother</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


def written(tmp_path, kind, *user_files):
    soundfile.write(audio := tmp_path / "a.wav", np.zeros(16_000), 16_000)
    utterance = Utterance("a", "a", audio, 0, 10**6, "ann")
    output = Output([utterance], tmp_path / "out", kind, {"a": user_files})
    with output.writing() as write:
        write("a", [WORDS])
    return output.paths["a"]


@pytest.mark.parametrize(
    ("name", "kind"), [("妈 1.WAV", "audio/x-wav"), ("a.flac", "audio/*"), ("a.mp3", "audio/*")]
)
def test_the_recording_is_linked_as_elan_links_it(tmp_path, name, kind):
    write_elan(tmp_path / "a.eaf", [WORDS], tmp_path / name, tmp_path)
    (link,) = ElementTree.parse(tmp_path / "a.eaf").iter("MEDIA_DESCRIPTOR")
    assert (link.get("MIME_TYPE"), link.get("RELATIVE_MEDIA_URL")) == (kind, f"./{name}")
    assert link.get("MEDIA_URL").endswith(name) and read_elan(tmp_path / "a.eaf") == [WORDS]


def test_the_users_elan_file_keeps_its_hierarchy_vocabulary_video_and_offset(tmp_path):
    (mine := tmp_path / "a.eaf").write_text(USERS)
    path = written(tmp_path, "elan", mine)
    assert read_elan(path) == [
        Tier("words_original", [Interval(100_000, 900_000, "ma")]),
        Tier("gloss", [Interval(100_000, 900_000, "mother")], dependent=True),
        WORDS,
    ]
    root = ElementTree.parse(path).getroot()
    assert root.find(".//REF_ANNOTATION").get("CVE_REF") == "noun"
    links = [own.get("RELATIVE_MEDIA_URL") for own in root.iter("MEDIA_DESCRIPTOR")]
    assert links == ["../a.wav", "../v.mp4"]
    assert [slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")] == ["0", "100", "400", "800"]


@pytest.mark.parametrize(("kind", "read"), [("textgrid", read_textgrid), ("elan", read_elan)])
def test_tiers_of_either_format_reach_the_other(tmp_path, kind, read):
    (tmp_path / "a.eaf").write_text(USERS)
    notes = Tier("notes", [Interval(0, 300_000, "x"), Interval(300_000, 400_000, "y")])
    write_textgrid(grid := tmp_path / "a.TextGrid", [WORDS, notes], 10**6)
    grid.write_text(grid.read_text("utf-8").replace("xmin = 0.3", "xmin = 0.25"), "utf-8")
    tiers = read(written(tmp_path, kind, grid, tmp_path / "a.eaf"))
    assert {tier.name: [unit.label for unit in tier.intervals] for tier in tiers} == {
        **{"words": ["妈"], "words_original": ["ma"], "gloss": ["mother"]},
        **{"notes": ["x"], "notes+": ["y"]},
    }


def test_the_offset_of_a_video_counts_where_no_sound_is_linked(tmp_path):
    text = USERS.replace('a.wav" MIME_TYPE="audio/x-wav', 'a.mp4" MIME_TYPE="video/mp4')
    (tmp_path / "a.eaf").write_text(text)
    assert read_elan(tmp_path / "a.eaf")[0].intervals == [Interval(100_000, 900_000, "ma")]


def test_a_file_from_a_script_loses_no_tier_and_no_sibling(tmp_path):
    sibling = '<REF_ANNOTATION ANNOTATION_ID="b" ANNOTATION_REF="a1"><ANNOTATION_VALUE>mum'
    sibling = (
        f"</REF_ANNOTATION></ANNOTATION><ANNOTATION>{sibling}</ANNOTATION_VALUE></REF_ANNOTATION>"
    )
    again = '<TIER TIER_ID="gloss"/></ANNOTATION_DOCUMENT>'
    text = USERS.replace("</REF_ANNOTATION>", sibling).replace("</ANNOTATION_DOCUMENT>", again)
    (tmp_path / "a.eaf").write_text(text.replace(' xsi:noNamespaceSchemaLocation="x"', ""))
    _, first, second = read_elan(tmp_path / "a.eaf")
    assert first.intervals == [(100_000, 500_000, "mother"), (500_000, 900_000, "mum")]
    assert second == Tier("gloss", [])


def test_times_from_numpy_are_written_as_plain_numbers(tmp_path):
    start, end, last = np.array([200_000, 500_000, 1_000_000])
    write_textgrid(tmp_path / "a.TextGrid", [Tier("words", [Interval(start, end, "妈")])], last)
    assert read_textgrid(tmp_path / "a.TextGrid") == [WORDS]
