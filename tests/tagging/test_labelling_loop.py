"""Label a little, train, annotate the rest, correct, and train again."""

import shutil
from dataclasses import replace

import pytest

import earling
from earling import EarlingError, accept
from earling.core.segments import Interval, Tier
from earling.corpora.machine_labels import checked_tier
from earling.formats.lexicon import read_lexicon
from earling.formats.textgrid import read_textgrid, write_textgrid
from earling.workflows.loading import Source, load_tasks
from tests.tagging.models import record


def truth(folder, **options):
    corpus = load_tasks(Source(folder, ["melody"], **options)).corpus
    return {u.recording: corpus.tiers["melody"].intervals(u.id) for u in corpus.utterances}


def copy_back(out, folder):
    for file in out.iterdir():
        if file.is_file():
            shutil.copy(file, folder)


def edit(file, name, change):
    tiers = [
        replace(tier, intervals=change(tier.intervals)) if tier.name == name else tier
        for tier in read_textgrid(file)
    ]
    write_textgrid(file, tiers, max(t.intervals[-1].end for t in tiers))


@pytest.mark.parametrize("kind", ["textgrid", "elan", "ctm", "csv"])
def test_machine_labels_are_truth_only_once_accepted(training, tmp_path, capsys, kind):
    folder, out = tmp_path / "in", tmp_path / "melodies"
    record(folder / "a.wav", 8, 0, tiers=None)
    found = len(
        earling.annotate(folder, out, tagger=training.path, format=kind).tables["predictions"]
    )
    with pytest.raises(EarlingError, match=f"only {found} machine labels"):
        earling.evaluate(training.path, folder, tmp_path / "scores", alignments=out)
    assert len(accept(out)) == 1 and not accept(out)
    assert len(truth(folder, alignments=out)["a"]) == found


def test_a_second_round_learns_only_what_people_labelled(training, whisper, tmp_path, capsys):
    folder = tmp_path / "in"
    by_hand = record(folder / "hand.wav", 30, 0)
    for seed, name in enumerate(["edited", "accepted", "untouched"], 1):
        record(folder / f"{name}.wav", 12, seed, tiers=None)
    first = earling.annotate(folder, tmp_path / "first", tagger=training.path)
    counts = first.tables["predictions"].utterance.value_counts()
    copy_back(first.path, folder)
    record(folder / "later.wav", 12, 9, tiers=None)
    (folder / "damaged.TextGrid").write_text("half a file")
    record(folder / "damaged.wav", 5, 10, tiers=None)

    def corrected(units):
        return [units[0]._replace(label="H" if units[0].label == "L" else "L"), *units[1:]]

    edit(folder / "edited.TextGrid", "melody", corrected)
    accept(folder / "accepted.TextGrid")
    run = earling.train(folder, tmp_path / "tagger", tiers=["melody"], model=whisper)
    units = run.tables["units"].utterance.value_counts().to_dict()
    assert units == {"hand": 30, "edited": 1, "accepted": counts["accepted"]}
    left_out = counts["hand"] + counts["edited"] - 1 + counts["untouched"]
    assert f"Left out {left_out} machine labels" in capsys.readouterr().err
    assert f"left out: {left_out}." in run.report.read_text()
    assert run.tables["skipped"].utterance.tolist() == ["damaged"]
    assert {"later", "untouched"} <= {*run.tables["unlabelled"].utterance}
    checked = truth(folder)
    assert checked["hand"] == by_hand
    for name in "second", "third":
        copy_back(earling.annotate(folder, tmp_path / name, tagger=run.path).path, folder)
        assert truth(folder) == checked
    names = [tier.name for tier in read_textgrid(folder / "untouched.TextGrid")]
    assert names == ["melody", "melody_unchecked"]


def test_elan_files_keep_their_marks_through_the_rounds(training, tmp_path):
    folder = tmp_path / "in"
    record(folder / "a.wav", 8, 0, tiers=None)
    record(folder / "b.wav", 8, 1, tiers=None)
    for name in "first", "second", "third":
        run = earling.annotate(folder, tmp_path / name, tagger=training.path, format="elan")
        copy_back(run.path, folder)
        if name == "first":
            accept(folder / "b.eaf")
        assert truth(folder).keys() == {"b"}


def tier(name, *units):
    return Tier(name, [Interval(a * 100_000, b * 100_000, label) for a, b, label in units])


def test_ways_to_accept_in_an_editor():
    own = tier("tone", (0, 2, "H"), (2, 4, "L"), (4, 6, "H"))

    def kept(*copies):
        found, unchecked = checked_tier(own, [own, *copies])
        assert len(found.intervals) + unchecked == 3
        return "".join(unit.label for unit in found.intervals)

    assert kept(replace(own, name="tone_unchecked")) == ""
    assert kept(replace(own, name="tones_unchecked")) == ""  # its tier was renamed
    assert kept(tier("tone_unchecked", (0, 2, "H"), (4, 6, "H"))) == "L"
    assert kept(tier("tone_unchecked", (0, 2, "H"), (2, 4, "accepted"), (4, 6, "H"))) == "HL"
    assert kept(replace(own, name="tone_accepted")) == kept() == "HLH"


def test_a_persons_earlier_label_comes_before_an_accepted_one():
    own = tier("tone", (0, 4, "H"), (4, 8, "H"))
    tiers = [own, replace(own, name="tone_accepted"), tier("tone_original", (0, 5, "L"))]
    assert checked_tier(own, tiers) == (tier("tone", (0, 5, "L"), (5, 8, "H")), 0)


def test_a_utf16_file_is_accepted_with_no_other_change(tmp_path):
    file, text = tmp_path / "a.TextGrid", 'name = "声调_unchecked"\r\ntext = "x_unchecked y"\r\n'
    for encoding in "utf-16-le", "utf-16-be", "gb18030":
        file.write_bytes(text.encode(encoding))
        accept(file)
        assert file.read_bytes().decode(encoding) == text.replace("调_unchecked", "调_accepted")


@pytest.mark.parametrize(
    ("lines", "word", "phones"),
    [
        ("ma1\tma1\nyi2\tyi2\nshi4\tshi4", "yi2", "ii i2"),
        ("妈妈\tmā ma\n你好\tnǐ hǎo\n是\tshì", "妈妈", "m a1 m a5"),
        ("你好\tnei5 hou2\n五\tng5\n食\tsik6\n月\tjyut6", "你好", "n ei5 h ou2"),
        ("maa\tmaː˧˥\nkhaaw\tkʰaːw˥˩", "khaaw", "kʰ aːw˥˩"),
        ("ma\tm a1\nhuge\tHH Y UW1 JH", "ma", "m a1"),
    ],
)
def test_a_lexicon_of_whole_syllables_is_divided(tmp_path, lines, word, phones):
    (tmp_path / "lexicon.txt").write_text(lines, encoding="utf-8")
    assert read_lexicon(tmp_path / "lexicon.txt")[word][0][0] == tuple(phones.split())
