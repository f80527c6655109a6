"""Nothing that a user made or edited is lost, and a repeated command does only what is new."""

import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import earling
from earling import EarlingError, Run, load_run
from earling.align.corpus import AlignmentJob
from earling.core.segments import Interval, Tier
from earling.formats.textgrid import read_textgrid, write_textgrid
from earling.learners.tagger import load_tagger, save_tagger
from earling.runs import claim, claim_file, replacing_run, save_run
from earling.synth import espeak
from earling.workflows import report
from tests.faults.accidents import after_any_kill, contents

TESTS = Path(__file__).parents[1]


def made(age, *tables):
    return Run("study", {}, dict.fromkeys(("results", *tables), pd.DataFrame({"age": [age]})))


def names(folder):
    shown = (path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*"))
    return sorted(name for name in shown if (folder / name).is_file())


def edit(path, text="mine\n"):
    """A minute later, as a person would."""
    later = path.stat().st_mtime + 60
    path.write_text(text)
    os.utime(path, (later, later))


def as_released(folder):
    """The first release kept no record of what it wrote."""
    for record in folder.glob(".earling-*"):
        record.unlink()


def publish(run, out, beside=None, stale=()):
    with claim(out, True) as folder:
        return report.publish(run, folder, beside, stale)


@pytest.fixture(scope="module")
def stored():
    return load_run(TESTS / "switch" / "runs" / "metalab")


def test_an_edited_table_stays_and_leaves_the_run(tmp_path, capsys):
    save_run(made("old", "gone", "edited"), tmp_path)
    for name in ("results.csv", "edited.csv"):
        edit(tmp_path / name)
    (tmp_path / "added.csv").write_text("mine\n")
    for age in ("new", "newer"):
        save_run(made(age, "added"), tmp_path, overwrite=True)
        assert [table.age[0] for table in load_run(tmp_path).tables.values()] == [age, age]
    mine = ["added.csv", "edited.csv", "results.csv"]
    assert names(tmp_path) == sorted([*mine, "added.new.csv", "results.new.csv", "run.json"])
    said = capsys.readouterr().err
    assert all((tmp_path / name).read_text() == "mine\n" and name in said for name in mine)
    (tmp_path / "results.csv").unlink()
    save_run(made("last"), tmp_path, overwrite=True)
    assert names(tmp_path) == [*mine, "run.json"] and load_run(tmp_path).results.age[0] == "last"


def test_a_table_whose_columns_were_edited_is_not_misread(tmp_path):
    save_run(Run("study", {}, {"results": pd.DataFrame({"low": [1], "high": [2]})}), tmp_path)
    for text in ("high,low\n2,1\n", "note,low,high\nok,1,2\n"):
        edit(tmp_path / "results.csv", text)
        with pytest.raises(EarlingError, match="columns should be low, high"):
            load_run(tmp_path)


def test_an_edited_report_or_figure_stays(tmp_path, stored):
    publish(stored, tmp_path)
    for name in ("report.html", "figures/effects.svg"):
        edit(tmp_path / name)
    assert (
        earling.write_report(tmp_path) == load_run(tmp_path).report == tmp_path / "report.new.html"
    )
    assert (tmp_path / "figures/effects.new.svg").read_text().startswith("<svg")
    save_run(made("new"), tmp_path, overwrite=True)
    assert names(tmp_path) == ["figures/effects.svg", "report.html", "results.csv", "run.json"]
    assert (tmp_path / "report.html").read_text() == "mine\n"


def test_a_report_says_that_a_table_was_edited(tmp_path, stored, capsys):
    save_run(stored, tmp_path)
    edit(table := tmp_path / "results.csv", table.read_text().replace("\n", "\r\n"))
    earling.write_report(tmp_path)
    assert "results.csv has been edited" in capsys.readouterr().err


def test_a_run_within_a_run_is_drawn_and_replaced_whole(tmp_path, stored):
    outer = replace(stored, settings={**stored.settings, "parts": ["part"]})
    part = load_run(TESTS / "switch" / "runs" / "switch-design")
    publish(outer, tmp_path, lambda staging: save_run(part, staging / "part"))
    edit(tmp_path / "part" / "results.csv")
    run = publish(outer, tmp_path, lambda staging: save_run(part, staging / "part"))
    assert part.settings["title"] in run.report.read_text("utf-8")
    pd.testing.assert_frame_equal(load_run(tmp_path / "part").results, part.results)
    assert (tmp_path / "backup-1/part/results.csv").read_text() == "mine\n"


def test_a_report_that_fails_leaves_the_earlier_run(tmp_path):
    save_run(made("old"), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(EarlingError, match="no report"):
        publish(replace(made("new"), kind="unknown"), tmp_path)
    assert contents(tmp_path) == before


def test_report_out_replaces_only_its_own_page(tmp_path, stored, monkeypatch):
    monkeypatch.setattr(report, "render", lambda runs: "page")
    for _ in range(2):
        assert earling.write_report(stored.path, out=tmp_path / "a.html").read_text() == "page"
    edit(tmp_path / "a.html")
    (tmp_path / "b.html").write_text("mine\n")
    for name in ("a.html", "b.html"):
        with pytest.raises(EarlingError, match=name):
            earling.write_report(stored.path, out=tmp_path / name)
        assert (tmp_path / name).read_text() == "mine\n"


def test_one_file_can_be_replaced_after_any_kill(tmp_path):
    def write(folder, text, overwrite=True):
        with claim_file(folder / "cues.csv", overwrite) as scratch:
            scratch.write_text(text)

    write(out := tmp_path / "out", "old")
    with pytest.raises(EarlingError, match="pass --overwrite"):
        write(out, "new", overwrite=False)
    for folder in after_any_kill(out, lambda: write(out, "new")):
        assert (folder / "cues.csv").read_text() in ("old", "new")
        write(folder, "next")


@pytest.mark.parametrize("place", ["", "taggers/head"])
def test_an_edited_tagger_is_never_mixed_with_a_new_one(tmp_path, place, capsys):
    old = load_tagger(TESTS / "tagging" / "format-1")
    new = replace(old, weights={name: 0 * weight for name, weight in old.weights.items()})

    def save(*taggers):
        stale = [tmp_path / "taggers"]
        with claim(tmp_path, True) as folder, replacing_run(made("x"), folder, stale) as staging:
            for tagger in taggers:
                save_tagger(tagger, staging / place)

    save(old)
    description = tmp_path / place / "tagger.json"
    edit(description, text := description.read_text() + "\n")
    save_tagger(old, tmp_path / "taggers" / "mine")
    save()
    assert load_tagger(tmp_path / place).weights["projection"].any()
    save(new)
    assert not load_tagger(tmp_path / place).weights["projection"].any()
    for kept in (tmp_path / "backup-1" / place, tmp_path / "taggers" / "mine"):
        assert load_tagger(kept).weights["projection"].any()
    assert (tmp_path / "backup-1" / place / "tagger.json").read_text() == text
    assert "backup-1" in capsys.readouterr().err


def test_nothing_is_lost_from_a_run_with_no_record(tmp_path):
    save_run(made("old", "edited", "gone"), tmp_path)
    as_released(tmp_path)
    before = contents(tmp_path)
    edit(tmp_path / "edited.csv")
    (tmp_path / "report.html").write_text("drawn again, after the edit")
    os.utime(tmp_path / "report.html", ((tmp_path / "edited.csv").stat().st_mtime + 60,) * 2)
    save_run(made("new", "edited"), tmp_path, overwrite=True)
    assert [table.age[0] for table in load_run(tmp_path).tables.values()] == ["new", "new"]
    assert (tmp_path / "edited.csv").read_text() == "mine\n"
    for name in ("results.csv", "gone.csv"):
        assert (tmp_path / "backup-1" / f"{name}.bak").read_bytes() == before[Path(name)]


@pytest.fixture(scope="module")
def say():
    samples = np.pad(espeak.speak("ta1 men5 shuo1 zhong1 wen2", "m3", 150, 50, 90)[0], 5000)

    def say(stem, text="他们说中文"):
        stem.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(stem.with_suffix(".wav"), samples, espeak.RATE)
        if text:
            stem.with_suffix(".txt").write_text(text, encoding="utf-8")

    return say


@pytest.fixture
def align(tmp_path):
    return partial(earling.align_corpus, tmp_path / "in", tmp_path / "out")


@pytest.fixture
def aligned(monkeypatch):
    """The utterances that reach the aligner."""
    seen, outcomes = [], AlignmentJob.outcomes

    def watched(job, utterances):
        seen.extend(utterance.id for utterance in utterances)
        return outcomes(job, utterances)

    monkeypatch.setattr(AlignmentJob, "outcomes", watched)
    return seen


def test_overwriting_alignments_keeps_the_users_textgrids(tmp_path, say, align, capsys):
    for name, text in (("a", "他们说中文"), ("b", "他们说中文"), ("c", "他们说中文"), ("hard", "")):
        say(tmp_path / "in" / name, text)
    (out := tmp_path / "out").mkdir()
    (out / "hard.TextGrid").write_text("mine\n")
    align(overwrite=True)
    edit(out / "a.TextGrid")
    (tmp_path / "in/c.txt").write_text("?")
    align(overwrite=True)
    assert [name for name in names(out) if ".TextGrid" in name] == [
        *("a.TextGrid", "b.TextGrid", "hard.TextGrid")
    ]
    said = capsys.readouterr().err
    for name in ("a.TextGrid", "hard.TextGrid"):
        assert (out / name).read_text() == "mine\n" and name in said


def test_alignments_with_no_record_are_not_lost(tmp_path, say, align):
    for name in "ab":
        say(tmp_path / "in" / name)
    align()
    as_released(out := tmp_path / "out")
    edit(out / "a.TextGrid")
    (out / "b.TextGrid").write_text("edited, and then copied\n")
    os.utime(out / "b.TextGrid", (0, 0))
    with pytest.raises(EarlingError, match="--overwrite"):
        align()
    align(overwrite=True)
    assert (out / "a.TextGrid").read_text() == "mine\n" and read_textgrid(out / "b.TextGrid")
    assert (out / "backup-1/b.TextGrid.bak").read_text() == "edited, and then copied\n"


def test_an_alignment_that_fails_changes_nothing(tmp_path, say, align):
    say(tmp_path / "in/a")
    align(save_aligner=tmp_path / "aligner")
    (tmp_path / "in/a.txt").write_text("?")
    before = contents(tmp_path)
    with pytest.raises(EarlingError, match="no usable"):
        align(overwrite=True, save_aligner=tmp_path / "other" / "aligner")
    assert contents(tmp_path) == before
    edit(tmp_path / "aligner")
    with pytest.raises(EarlingError, match="was edited"):
        align(overwrite=True, save_aligner=tmp_path / "aligner")


def test_only_new_recordings_are_aligned(tmp_path, say, align, aligned):
    say(tmp_path / "in/ana/a")
    say(tmp_path / "in/ana/bad", "?")
    align()
    edit(tmp_path / "out/a.TextGrid")
    say(tmp_path / "in/bo/b")
    done = align()
    assert sorted(aligned) == ["a", "b", "bad"]
    assert (done.aligned, [entry.utterance for entry in done.skipped]) == (2, ["bad"])
    assert sorted(pd.read_csv(tmp_path / "out/fit.csv").utterance) == ["a", "b", "bad"]
    assert (tmp_path / "out/a.TextGrid").read_text() == "mine\n"
    assert not (tmp_path / "out/ana").exists()
    before = contents(tmp_path)
    align()
    with pytest.raises(EarlingError, match=r"other settings \(least_fit\).*--overwrite"):
        align(least_fit=0)
    assert contents(tmp_path) == before and len(aligned) == 3
    (tmp_path / "in/ana/bad.txt").write_text("他们说中文", "utf-8")
    (tmp_path / "out/bo/b.TextGrid").unlink()
    assert align().fit.aligned.tolist() == [True] * 3 and sorted(aligned[3:]) == ["b", "bad"]
    edit(tmp_path / "out/fit.csv")
    assert len(pd.read_csv(align().fit_file)) == 3
    assert (tmp_path / "out/fit.csv").read_text() == "mine\n"


def test_a_folder_that_was_emptied_takes_other_settings(tmp_path, say, align):
    say(tmp_path / "in/a")
    align()
    for name in names(tmp_path / "out"):
        (tmp_path / "out" / name).unlink()
    assert align(format="elan").aligned == 1 and (tmp_path / "out/a.eaf").exists()


def test_a_recording_that_is_renamed_by_a_namesake_is_listed_once(tmp_path, say, align):
    say(tmp_path / "in/ana/a")
    align()
    say(tmp_path / "in/bo/a")
    assert sorted(align().fit.utterance) == ["ana_a", "bo_a"]
    assert not (tmp_path / "out/a.TextGrid").exists()


def test_an_edited_file_keeps_its_name_when_a_namesake_comes(tmp_path, say, align):
    say(tmp_path / "in/ana/a")
    say(tmp_path / "in/bo/b")
    align()
    edit(tmp_path / "out/ana/a.TextGrid")
    say(tmp_path / "in/bo/a")
    for overwrite in False, True:
        align(overwrite=overwrite)
        assert names(tmp_path / "out/ana") == ["a.TextGrid"]
        assert (tmp_path / "out/ana/a.TextGrid").read_text() == "mine\n"


@pytest.mark.parametrize("kind", ["ctm", "csv"])
def test_files_of_all_recordings_cover_old_and_new(tmp_path, say, align, aligned, kind):
    for name in ("=a b", "moved", "changed"):
        say(tmp_path / "in" / name)
    align(format=kind)
    shutil.move(tmp_path / "in/moved.wav", tmp_path)
    say(tmp_path / "in/changed", "她们说中文")
    say(tmp_path / "in/new")
    assert len(align(format=kind).fit) == 4 and sorted(aligned[3:]) == ["changed", "new"]
    text = (tmp_path / "out" / ("words.ctm" if kind == "ctm" else "labels.csv")).read_text("utf-8")
    assert (text.count("他们"), text.count("她们"), text.count("utterance")) == (
        3,
        1,
        kind == "csv",
    )


def test_alignments_keep_the_tiers_of_the_users_textgrid(tmp_path, say, align):
    say(tmp_path / "in/a")
    marks = [
        Interval(0, 200_000, ""),
        Interval(200_000, 400_000, ""),
        Interval(400_000, 9**7, "sp"),
    ]
    mine = [Tier(name, marks) for name in ("notes", "words", "manual phones", "notes")]
    mine.append(Tier("beats", [Interval(5000, 5000, "H*")], points=True))
    write_textgrid(tmp_path / "in/a.TextGrid", mine, 9**7)
    align()
    tiers = read_textgrid(tmp_path / "out/a.TextGrid", blanks=True)
    renamed = ["notes", "words_original", "manual phones_original", "notes_original", "beats"]
    assert tiers[-5:] == [replace(t, name=name) for t, name in zip(mine, renamed, strict=True)]
    assert tiers[0].name == "words" and "他们" in [word.label for word in tiers[0].intervals]


def test_only_new_recordings_are_encoded_and_edited_arrays_stay(tmp_path, say, tiny_model):
    encode = partial(earling.encode, tmp_path / "in", out=tmp_path / "out", model=tiny_model)
    a, b, c = (tmp_path / "out" / f"{name}.npy" for name in "abc")
    say(tmp_path / "in/a")
    say(tmp_path / "in/b")
    encode(layer=1)
    written, first = a.stat().st_ino, np.load(a)
    np.save(b, [1])
    say(tmp_path / "in/c")
    assert len(encode(layer=1).utterances) == 3 and a.stat().st_ino == written and c.exists()
    as_released(tmp_path / "out")
    os.utime(b, (c.stat().st_mtime + 60,) * 2)
    with pytest.raises(EarlingError, match="--overwrite"):
        encode(layer=2)
    encode(layer=2, overwrite=True)
    assert np.load(b).tolist() == [1] and not np.array_equal(np.load(a), first)
    np.testing.assert_array_equal(np.load(tmp_path / "out/backup-1/a.npy.bak"), first)
