import gzip
import json

import pytest

from earling import EarlingError
from earling.core.corpus import require_usable
from earling.core.segments import Interval, Tier
from earling.corpora import named_tiers as sources
from earling.corpora import read_corpus, with_alignments
from earling.corpora.output import Output, recording_tiers
from earling.formats.ctm import read_ctm
from earling.formats.elan import read_elan, write_elan
from tests.corpora.making import record, write

PHONES = [Interval(100_000, 200_000, "m"), Interval(200_000, 580_000, "a3")]
WORDS = [Interval(100_000, 580_000, "马")]
CTM = "a 1 0.00 0.10 sil\na 1 0.10 0.10 m_B\na 1 0.20 0.38 a3_E 0.9\n"
LAB = "0 1000000 sil\n1000000 2000000 m\n2000000 5800000 a3\n"
LEVELS = (
    "0 1000000 sil -9.5 SENT-START\n1000000 2000000 sil-m+a3 -80.1 \\351\\251\\254\n"
    "2000000 5800000 m-a3+sil -1e2\n5800000 7000000 sp -3\n7000000 7000000 sp 0\n"
)
STATES = "1000000 1500000 s2 -1 m -9 马\n1500000 2000000 s3 -1\n2000000 5800000 s2 -1 a3 -9\n"
ITEMS = {"phone": [["m", 0.1, 0.1, None], {"symbol": "a3", "start": 0.2, "duration": 0.38}]}
SUPERVISION = {"id": "u", "recording_id": "a", "start": 0, "duration": 1, "alignment": ITEMS}
FILES = {
    "ctm": {"ali.CTM": ";; comment\n" + CTM},
    "ctm of kaldi": {"ctm.gz": gzip.compress(CTM.encode())},
    "ctm of numbers": {"1.ctm": "a 1 .1 .1 7\na 1 .2 .38 8", "phones.txt": "m_B 7\na3_E 8"},
    "ctm and words": {"x.ctm": CTM, "y.ctm": "a 1 0.1 0.48 马"},
    "ctm for each, words": {"a.phones.ctm": CTM, "a.words.ctm": "a A 0.1 0.48 马"},
    "lab": {"a.lab": LAB + "///\n0 5800000 other\n"},
    "lab in seconds": {"a.lab": "0.1\t0.2\tm\n0.2\t0.58\ta3"},
    "lab of biphones": {"a.rec": "1000000 2000000 m+a3\n2000000 5800000 m-a3"},
    "lab and words": {"phones/a.lab": LAB, "words/a.lab": "0 1000000 sil\n1000000 5800000 马"},
    "lab of states, words": {"a.lab": STATES},
    "mlf with words": {"out.mlf": f'#!MLF!#\n"*/b.rec"\n{LAB}.\n"/old/a.rec"\n{LEVELS}.\n'},
    "lhotse": {"supervisions.jsonl": json.dumps(SUPERVISION)},
    "csv": {"t.csv": "utterance,tier,start,end,label\na,phones,.1,.2,m\na,phones,.2,.58,a3"},
}


@pytest.mark.parametrize("kind", FILES)
def test_every_timed_format_gives_the_same_tiers(tmp_path, kind):
    record(tmp_path / "in", "a.wav")
    write(tmp_path / "labels", FILES[kind])
    corpus, first = read_corpus(tmp_path / "in"), tmp_path / "labels" / next(iter(FILES[kind]))
    tiers = with_alignments(corpus, tmp_path / "labels").tiers
    assert tiers["phones"].intervals("a") == PHONES
    assert tiers["tones"].intervals("a") == [Interval(100_000, 580_000, "3")]
    assert "words" not in kind or tiers["words"].intervals("a") == WORDS
    assert with_alignments(corpus, first).tiers["phones"].intervals("a") == PHONES


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"x.ctm": "a 1 0.1 0.48 马"}, "no tier named 'phones'"),
        ({"x/phones.ctm": CTM, "y/phones.ctm": CTM}, "keep one"),
        ({"a.lab": "0 1600 sil\n1600 3200 m\n"}, "100 ns"),
        ({"a.lab": LAB + "5800000 a3\n"}, "line 4"),
        ({"x.ctm": CTM + "a 1 nan 1 m"}, "line 4"),
        ({"x.mlf": f'#!MLF!#\n"*/a.rec"\n{LAB}'}, "cut short"),
        ({"a.eaf": "<html/>"}, "not a whole ELAN file"),
    ],
)
def test_doubtful_labels_are_refused_with_the_cause(tmp_path, files, message):
    record(tmp_path / "in", "a.wav")
    write(tmp_path / "labels", files)
    with pytest.raises(EarlingError, match=message):
        require_usable(with_alignments(read_corpus(tmp_path / "in"), tmp_path / "labels"))


@pytest.mark.parametrize("ctm", ["r 1 1.1 .1 m\nr 1 1.2 .38 a3", "u 1 .1 .1 m\nu 1 .2 .38 a3"])
def test_a_ctm_may_count_from_the_recording_or_from_the_segment(tmp_path, ctm):
    record(tmp_path, "a.wav", seconds=3)
    write(tmp_path, {"wav.scp": "r a.wav", "segments": "u r 1 2", "phones.ctm": ctm})
    assert with_alignments(read_corpus(tmp_path), tmp_path).tiers["phones"].intervals("u") == PHONES


@pytest.mark.parametrize(
    "files",
    [
        {"a.lab": "1000000 2000000 L+H*\n2000000 5800000 L-"},
        {"accents.ctm": "a 1 .1 .1 L+H*\na 1 .2 .38 L-"},
    ],
)
def test_a_named_tier_comes_from_any_format(tmp_path, files):
    record(tmp_path, "a.wav")
    write(tmp_path, files)
    corpus = sources.with_tiers(read_corpus(tmp_path, whole=True), ["accents"])
    assert [unit.label for unit in corpus.tiers["accents"].intervals("a")] == ["L+H*", "L-"]


@pytest.mark.parametrize(("tier", "labels"), [("kinds", ["a_B", "a_E"]), ("phones", ["a", "a"])])
def test_only_phones_lose_kaldis_positions(tmp_path, tier, labels):
    record(tmp_path, "a.wav")
    write(tmp_path, {f"{tier}.ctm": "a 1 .1 .1 a_B\na 1 .2 .38 a_E"})
    corpus = sources.with_tiers(read_corpus(tmp_path, whole=True), [tier])
    assert [unit.label for unit in corpus.tiers[tier].intervals("a")] == labels


@pytest.mark.parametrize("kind", ["textgrid", "elan", "ctm", "csv"])
def test_what_is_written_reads_back_for_speakers_who_overlap(tmp_path, kind):
    record(tmp_path / "in", "our talk.wav", seconds=2)
    rows = "our talk.wav,Li Na,0.5,1.5,马\nour talk.wav,=Bo,0.6,1.6,骂\n"
    write(tmp_path / "in", {"m.csv": "file,speaker,start,end,text\n" + rows})
    corpus = read_corpus(tmp_path / "in")
    said = [PHONES, [PHONES[0], PHONES[1]._replace(label="a4")]]
    parts = [(u, {"phones": own}) for u, own in zip(corpus.utterances, said, strict=True)]
    with Output(corpus.utterances, tmp_path / "out", kind).writing() as put:
        put("our talk", recording_tiers(parts))
    tier = with_alignments(corpus, tmp_path / "out").tiers["phones"]
    assert [tier.intervals(u.id) for u in corpus.utterances] == said
    assert kind != "csv" or ",'=Bo," in (tmp_path / "out/labels.csv").read_text("utf-8")


def test_an_elan_file_of_turns_divides_its_recording(tmp_path):
    record(tmp_path, "a.wav")
    tiers = [Tier("tx@A", WORDS, speaker="Ann"), Tier("notes", PHONES)]
    write_elan(tmp_path / "a.eaf", tiers, tmp_path / "a.wav", tmp_path)
    (turn,) = read_corpus(tmp_path).utterances
    assert (turn.start, turn.end, turn.text, turn.speaker) == (*WORDS[0], "Ann")


def test_other_tools_files(shared_data):
    tiers = {
        t.name: t.intervals for t in read_elan(shared_data / "annotations/elan/sample_3.0.eaf")
    }
    sentence = tiers["text"][0]
    for name in ("words-timesub", "words-symsub"):
        words = tiers[name][:5]
        assert " ".join(word.label for word in words) == sentence.label
        assert (words[0].start, words[-1].end) == sentence[:2]
    plain, scored = map(read_ctm, sorted((shared_data / "annotations/kaldi").glob("*.ctm")))
    assert plain == scored
    assert plain["recording-1"][0].intervals[0] == Interval(100_000, 180_000, "transcript")
