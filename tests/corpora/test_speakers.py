import re

import pytest

from earling import EarlingError, inspect_corpus
from earling.core.segments import Interval, Tier
from earling.corpora import ReadOptions, read_corpus
from earling.corpora.splits import describe_reading
from earling.formats.textgrid import write_textgrid
from tests.corpora.making import record, write

PEOPLE = ("anna", "bo", "chen")


def lay_out(root, pattern, who=PEOPLE, text=None):
    names = {pattern.format(who=name, n=n): (name, n) for name in who for n in (1, 2)}
    record(root, *(f"{name}.wav" for name in names))
    if text:
        write(root, {f"{name}.txt": text.format(who=w, n=n) for name, (w, n) in names.items()})


def speakers(root, **options):
    return read_corpus(root, ReadOptions(**options)).speakers


def tier(name, *turns):
    return Tier(name, [Interval(a * 100_000, b * 100_000, text) for a, b, text in turns])


def annotate(root, name, *tiers):
    record(root, f"{name}.wav")
    write_textgrid(root / f"{name}.TextGrid", tiers, 1_000_000)


@pytest.mark.parametrize(
    "pattern",
    [
        "visit{n}/{who}/{who}{n}",
        "{who}/Session {n}/1",
        "2024-03-0{n}/{who}/1",
        "T{n}/{who}/1",
        "{who}/{n}/1",
        "place{n}/{who}/{who}{n}",
        "{who}_visit{n}/1",
        "{who}_{n}/1",
        "{who}{n}/1",
        "Visit {n} (March)/{who}/1",
        "female/{who}/wav/{n}",
        "day{n}/{who}_00{n}",
        "{who}_00{n}",
        "study_{who}_00{n}",
    ],
)
def test_speakers_are_found_among_folders_and_file_names(tmp_path, pattern):
    lay_out(tmp_path, pattern)
    assert speakers(tmp_path) == list(PEOPLE)


@pytest.mark.parametrize(
    ("pattern", "who"),
    [
        ("{who}/frog{n}/1", ("P01", "P02")),
        ("site-x{n}/{who}/1", ("spk1", "spk2")),
        ("ba{n}_{who}", ("speaker_1", "speaker_2")),
        ("ma{n}/{who}", ("talker1", "talker2")),
        ("{who}/{n}", ("female1", "female2", "male1", "male2")),
        ("{who}/{n}", ("Li", "Long", "Read")),
        ("{who}ae{n}", ("m01", "w01")),
        ("{who}/{who}{n}/{who}-{who}{n}-0001", ("19", "26")),
    ],
)
def test_names_that_are_plainly_speakers_settle_it(tmp_path, pattern, who):
    lay_out(tmp_path, pattern, who)
    assert speakers(tmp_path) == list(who)


@pytest.mark.parametrize(
    ("pattern", "who", "text", "count"),
    [
        ("{who}{n}", PEOPLE, "sentence {n}", 3),
        ("{who}_{n}", ("bat", "pat"), "say {who} again", 1),
        ("{who}{n}", ("ma", "shi", "lv"), None, 1),
        ("list_{who}_0{n}", ("1", "2"), "sentence {n}", 1),
        ("{who}_{n}", ("20240101", "20240102"), "sentence {n}", 1),
    ],
)
def test_a_prefix_that_names_a_word_or_a_day_is_no_speaker(tmp_path, pattern, who, text, count):
    lay_out(tmp_path, pattern, who, text)
    assert len(speakers(tmp_path)) == count


@pytest.mark.parametrize(
    "pattern", ["place{n}/{who}/1", "{who}/frog{n}/1", "{who}_{n}", "ma{n}/{who}"]
)
def test_two_readings_stop_and_each_option_gives_one(tmp_path, pattern):
    lay_out(tmp_path, pattern)
    with pytest.raises(EarlingError, match="anna, bo, chen") as stopped:
        read_corpus(tmp_path)
    rules = re.findall(r"--speakers (\S+)", str(stopped.value))
    assert sorted(speakers(tmp_path, speakers=rule) == list(PEOPLE) for rule in rules) == [0, 1]


def test_a_rule_overrides_a_manifest_and_is_checked(tmp_path):
    record(tmp_path, "x/ab1.wav", "x/cd1.wav")
    write(tmp_path, {"m.csv": "file,text,speaker\nx/ab1.wav,a,me\nx/cd1.wav,b,me"})
    corpus = read_corpus(tmp_path, ReadOptions(speakers="prefix:2"))
    assert describe_reading(corpus) == (
        "Speakers: 2 (ab, cd), by --speakers prefix:2. Splits: none marked."
    )
    for rule, message in [("folders", "no rule"), ("folder:2", "does not fit")]:
        with pytest.raises(EarlingError, match=message):
            speakers(tmp_path, speakers=rule)


def test_a_table_with_no_text_names_speakers_and_splits(tmp_path):
    record(tmp_path, "a.wav", "b.wav")
    write(tmp_path, {"list.csv": "file,participant,set\na.wav,Na,\nb.wav,Bo,Test", "a.txt": "妈"})
    found = [(u.speaker, u.split, u.text) for u in read_corpus(tmp_path).utterances]
    assert found == [("Na", "", "妈"), ("Bo", "test", None)]


@pytest.mark.parametrize("names", [("hanzi", "pinyin"), ("x", "y"), ("text", "English")])
def test_tiers_that_cover_the_same_spans_are_one_transcript(tmp_path, names):
    for who in PEOPLE:
        tiers = tier(names[1], (0, 9, "ta1 kan4")), tier(names[0], (0, 9, "他看"))
        annotate(tmp_path, f"{who}/1", *tiers)
    for text_tier, text in [(None, "他看"), (names[1], "ta1 kan4")]:
        corpus = read_corpus(tmp_path, ReadOptions(text_tier=text_tier))
        assert [(u.speaker, u.text) for u in corpus.utterances] == [(who, text) for who in PEOPLE]


def test_unknown_tiers_over_the_same_speech_stop_unless_no_text_is_needed(tmp_path):
    annotate(tmp_path, "a", tier("Dutch", (0, 9, "hallo")), tier("French", (0, 9, "salut")))
    with pytest.raises(EarlingError, match=r"(?s)--text-tier Dutch.*--text-tier French"):
        inspect_corpus(tmp_path)
    assert speakers(tmp_path, speakers="tier") == ["Dutch", "French"]
    assert [u.text for u in read_corpus(tmp_path, whole=True).utterances] == [None]


def test_each_speaker_may_have_two_text_tiers(tmp_path):
    tiers = [
        tier(f"{who} - {kind}", (start, start + 5, text))
        for who, start in [("Ann", 0), ("Bo", 4)]
        for kind, text in [("pinyin", "ma1"), ("hanzi", "妈")]
    ]
    annotate(tmp_path, "talk", *tiers)
    found = [(u.speaker, u.text) for u in read_corpus(tmp_path).utterances]
    assert found == [("Ann", "妈"), ("Bo", "妈")]


def test_a_tier_for_a_part_is_another_person_in_each_folder(tmp_path):
    for who in ("anna", "bo"):
        annotate(tmp_path, f"{who}/1", tier("CHI", (0, 3, "a")), tier("MOT", (4, 9, "b")))
    assert speakers(tmp_path) == ["anna CHI", "anna MOT", "bo CHI", "bo MOT"]


@pytest.mark.parametrize(
    ("name", "count"), [("vot", 2), ("syllables", 1), ("hillenbrand", 93), ("vietnamese", 29)]
)
def test_real_folders_need_no_option(shared_data, name, count):
    assert len(speakers(shared_data / name)) == count
    assert len(read_corpus(shared_data / name, whole=True).speakers) == count
