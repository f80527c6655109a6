import re

import pytest
import soundfile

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
        "2024-03-0{n}_{who}_001",
        "{who}_T{n}/1",
        "{who}/ZOOM000{n}/ZOOM000{n}_Tr1",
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
        ("{who}_frog{n}/1", ("P01", "P02")),
        ("{who}_00{n}", ("Anna", "Dev")),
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
    assert sum(speakers(tmp_path, speakers=rule) == list(PEOPLE) for rule in rules) == 1


@pytest.mark.parametrize(
    ("pattern", "who", "rule"),
    [
        ("{who}_00{n}", ("li_na", "li_wei", "wang_fang"), "name:1+name:2"),
        ("{who}_00{n}", ("F_01", "F_02", "M_01"), "name:1+name:2"),
        ("{who}/{n}", ("Taipei/01", "Xian/01", "Xian/02"), "folder:1+folder:2"),
    ],
)
def test_a_name_may_have_two_parts(tmp_path, pattern, who, rule):
    lay_out(tmp_path, pattern, who, "sentence {n}")
    with pytest.raises(EarlingError, match=re.escape(rule)):
        read_corpus(tmp_path)
    assert speakers(tmp_path, speakers=rule) == [re.sub("[_/]", " ", name) for name in who]


@pytest.mark.parametrize(
    ("folders", "people"),
    [
        ("Anna Dev Val test/Bo", "Anna Bo:test Dev Val"),
        ("train/Anna train/Val dev/Bo", "Anna:train Bo:dev Val:train"),
        ("wordlist/anna wordlist/bo frog/anna frog/bo", "anna bo"),
        ("native/S1 native/S2 learners/S1", "learners_S1 native_S1 native_S2"),
        ("anna_wordlist anna_passage bo_wordlist", "anna bo"),
        ("P01_S1 P01_S2 P02_S1 P02_S2 P03_S1", "P01 P02 P03"),
        ("G01_anna G01_bo G02_chen", "G01_anna G01_bo G02_chen"),
        ("P01_child P01_mother P02_child P02_mother", "P01_child P01_mother P02_child P02_mother"),
        ("native/anna native/bo nonnative/anna", "anna bo"),
    ],
)
def test_folders_are_read_with_those_beside_them(tmp_path, folders, people):
    record(tmp_path, *(f"{folder}/1.wav" for folder in folders.split()))
    found = {f"{u.speaker}:{u.split}".strip(":") for u in read_corpus(tmp_path).utterances}
    assert sorted(name.replace(" ", "_") for name in found) == people.split()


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


def test_hand_made_tiers_are_no_speakers(tmp_path):
    annotate(
        tmp_path,
        "talk",
        tier("Ann", (0, 4, "你好")),
        tier("Bo", (5, 9, "再见")),
        tier("Bo pinyin", (5, 9, "zai4 jian4")),
        tier("English", (0, 4, "hello"), (5, 9, "bye")),
        tier("mine", (1, 2, "a"), (6, 7, "i")),
        tier("target", (1, 2, "你")),
    )
    found = [(u.speaker, u.text) for u in read_corpus(tmp_path).utterances]
    assert found == [("Ann", "你好"), ("Bo", "再见")]


def test_a_tier_may_name_each_turns_speaker(tmp_path):
    names = tier("speaker", (0, 4, "Li Wei"), (5, 9, "bo"))
    annotate(tmp_path, "talk", names, tier("text", (0, 4, "hello"), (5, 9, "bye")))
    assert speakers(tmp_path) == ["Li Wei", "bo"]


def test_a_participant_may_be_another_person_in_each_recording(tmp_path):
    for who in ("anna", "bo"):
        annotate(tmp_path, who, tier("Interviewer", (0, 3, "a")), tier("Participant", (4, 9, "b")))
    with pytest.raises(EarlingError, match=r"name\+tier"):
        read_corpus(tmp_path)
    found = speakers(tmp_path, speakers="name+tier")
    assert found == ["Interviewer", "anna Participant", "bo Participant"]


def test_tiers_for_left_and_right_read_their_own_channels(tmp_path):
    annotate(tmp_path, "talk", tier("Left", (0, 3, "a")), tier("Right", (4, 9, "b")))
    assert [u.channel for u in read_corpus(tmp_path).utterances] == [None, None]
    soundfile.write(tmp_path / "talk.wav", [[0.0, 0.0]] * 8000, 8000)
    assert [u.channel for u in read_corpus(tmp_path).utterances] == [1, 2]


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


@pytest.mark.parametrize("texts", ["ma1 ma2 yi1 yi2", "mā má yī yí", "妈 麻 衣 姨"])
def test_files_named_for_their_syllables_are_one_speakers(tmp_path, texts):
    stems = ("ma1", "ma2", "yi1", "yi2")
    record(tmp_path, *(f"{stem}.wav" for stem in stems))
    write(tmp_path, {f"{s}.txt": text for s, text in zip(stems, texts.split(), strict=True)})
    assert len(speakers(tmp_path)) == 1


def test_people_named_like_syllables_may_say_the_same_syllables(tmp_path):
    lay_out(tmp_path, "{who}_{n}", ("li", "wang"), "ma{n}")
    assert len(speakers(tmp_path)) == 2
