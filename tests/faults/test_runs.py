"""Kills, full disks and second commands, while a Run or a tagger is saved."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import filelock
import pandas as pd
import pytest

import earling
from earling import EarlingError, Run, load_run
from earling.learners.tagger import load_tagger, save_tagger
from earling.runs import claim, replacing_run, save_run, saving
from earling.workflows import switch
from earling.workflows.report import publish
from tests.faults.accidents import after_any_kill, contents, free_bytes, largest_file

TESTS = Path(__file__).parents[1]


def made(age, *tables, rows=3):
    table = pd.DataFrame({"age": [age] * rows})
    return Run("study", {"age": age}, dict.fromkeys(("results", *tables), table))


OLD, NEW = made("old", "both", "only-old"), made("new", "both", "only-new")


def save_with(run, out, beside):
    with claim(out, True) as folder, replacing_run(run, folder) as staging:
        beside(staging)


def age_of(folder):
    run = load_run(folder)
    (age,) = {run.settings["age"], *(table.age[0] for table in run.tables.values())}
    assert {path.stem for path in folder.glob("*.csv")} == set(run.tables)
    return age


def test_a_kill_while_overwriting_leaves_the_old_run_or_the_new(tmp_path):
    save_with(OLD, out := tmp_path / "run", lambda own: (own / "report.html").write_text("old"))
    (out / ".progress").mkdir()
    (out / ".progress" / "kept").write_text("mine")
    killed = after_any_kill(out, lambda: save_run(NEW, out, overwrite=True))
    ages = [age_of(folder) for folder in killed]
    assert ages == sorted(ages, reverse=True) and set(ages) == {"old", "new"} and len(ages) > 15
    for folder, age in zip(killed, ages, strict=True):
        assert (folder / "report.html").exists() == (age == "old")
        save_run(made("next"), folder, overwrite=True)
        left = {path.as_posix() for path in contents(folder)}
        assert left == {
            "run.json",
            "results.csv",
            ".earling-run.json",
            ".progress",
            ".progress/kept",
        }


def test_after_a_kill_in_the_first_save_the_command_can_be_repeated(tmp_path):
    out, refused = tmp_path / "run", set()
    for folder in after_any_kill(out, lambda: save_run(NEW, out)):
        try:
            save_run(NEW, folder)
        except EarlingError as error:
            refused.add(str(error).removeprefix(str(folder)).split(".")[0])
        assert age_of(folder) == "new"
        assert not list(folder.glob(".*.partial"))
    assert refused == {" already holds a Run"}


def test_a_tagger_and_its_run_are_replaced_together(tmp_path):
    old, out = load_tagger(TESTS / "tagging" / "format-1"), tmp_path / "tagger"
    new = replace(
        old,
        description=old.description.model_copy(update={"talkers": ("new",)}),
        weights={name: 0 * weight for name, weight in old.weights.items()},
    )
    save_with(OLD, out, partial(save_tagger, old))
    found = set()
    for folder in after_any_kill(out, lambda: save_with(NEW, out, partial(save_tagger, new))):
        tagger = load_tagger(folder)
        is_new = tagger.description.talkers == ("new",), not tagger.weights["projection"].any()
        found.add((age_of(folder), *is_new))
    assert found == {("old", False, False), ("new", True, True)}


def test_an_unfinished_save_from_someone_else_deletes_nothing_outside(tmp_path):
    save_run(NEW, tmp_path / "run" / ".saving")
    (tmp_path / "run" / ".saving" / ".obsolete").write_text(json.dumps(["../mine"]))
    (tmp_path / "mine").touch()
    assert age_of(tmp_path / "run") == "new" and (tmp_path / "mine").exists()


def test_a_full_disk_keeps_the_old_run(tmp_path):
    save_run(OLD, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(EarlingError, match="No room to write"), largest_file(1000):
        save_run(made("new", rows=1000), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_disk_that_fills_at_the_report_keeps_the_run(tmp_path):
    run = load_run(TESTS / "switch" / "runs" / "metalab")
    saved = pytest.raises(EarlingError, match=r"saved, and `earling report")
    with saved, largest_file(20_000), claim(tmp_path) as folder:
        publish(run, folder)
    assert not (tmp_path / "report.html").exists()
    assert earling.write_report(tmp_path).read_text("utf-8").endswith("</html>")
    assert (tmp_path / "figures" / "effects.svg").exists()


def test_a_full_disk_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.delattr(switch, "replicate")
    free_bytes(monkeypatch, 1000)
    with pytest.raises(EarlingError, match=r"which has 1\.0 kB free"):
        earling.switch_replicate(tmp_path / "new" / "run")
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["results.csv", "run.json"])
def test_a_file_cut_at_any_byte_is_not_read_as_whole(tmp_path, name):
    save_run(made("new"), tmp_path)
    whole = (tmp_path / name).read_bytes()
    for length in range(len(whole.rstrip())):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(EarlingError, match=name):
            load_run(tmp_path)
    save_run(NEW, tmp_path, overwrite=True)
    assert load_run(tmp_path).results.age.tolist() == ["new"] * 3


def test_a_second_command_is_refused_before_its_work_until_the_first_is_killed(
    tmp_path, monkeypatch
):
    monkeypatch.delattr(switch, "replicate")
    holding = "from earling.runs import claim\nwith claim('run', False): input('held\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", holding], cwd=tmp_path, **pipes) as first:
        assert first.stdout.readline() == "held\n"
        with pytest.raises(EarlingError, match="Another command is writing"):
            earling.switch_replicate(tmp_path / "run", overwrite=True)
        first.kill()
    save_run(NEW, tmp_path / "run")
    assert age_of(tmp_path / "run") == "new"


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("demo", ()),
        ("run_study", ("quick", "corpus")),
        ("train", ("corpus",)),
        ("evaluate", ("mandarin", "corpus")),
        ("annotate", ("corpus",)),
        ("audit", ("corpus",)),
        ("switch_run", ("design",)),
        ("switch_stimuli", ("table", "a,b")),
        ("switch_metalab", ("table",)),
    ],
)
def test_a_folder_in_use_is_refused_before_any_input_is_read(tmp_path, name, inputs):
    with claim(tmp_path, False), ThreadPoolExecutor(1) as other:
        second = other.submit(getattr(earling, name), *inputs, out=tmp_path)
        assert "Another command is writing" in str(second.exception())


def test_a_claim_keeps_other_writers_out_and_lets_readers_in(tmp_path):
    save_run(OLD, tmp_path)
    with claim(tmp_path, True), ThreadPoolExecutor(1) as other:
        with pytest.raises(EarlingError, match="Another command"):
            other.submit(save_run, NEW, tmp_path, True).result()
        assert other.submit(age_of, tmp_path).result() == "old"


def test_a_run_replaced_while_it_is_read_is_not_mixed(tmp_path, monkeypatch):
    save_run(made("old", "both"), tmp_path)
    read = saving.read_table

    def read_then_replace(*arguments):
        table = read(*arguments)
        save_run(made("new", "both"), tmp_path, overwrite=True)
        return table

    monkeypatch.setattr(saving, "read_table", read_then_replace)
    with pytest.raises(EarlingError, match="while it was read"):
        load_run(tmp_path)


def test_a_file_system_without_locks_takes_a_run(tmp_path, monkeypatch):
    def refuse(self):
        raise NotImplementedError

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    save_run(NEW, tmp_path)
    assert age_of(tmp_path) == "new"


def test_a_file_that_windows_holds_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    rename, refused = Path.replace, set()

    def held_once(source, target):
        if source not in refused:
            refused.add(source)
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", held_once)
    save_run(NEW, tmp_path)
    assert refused and age_of(tmp_path) == "new"


def test_a_table_that_is_open_in_excel_is_named_and_loses_no_results(tmp_path, monkeypatch):
    save_run(OLD, tmp_path)
    table, rename = tmp_path / "results.csv", Path.replace

    def as_windows_would(source, target):
        if target == table:
            raise PermissionError(13, "Access is denied", str(source), None, str(target))
        return rename(source, target)

    with monkeypatch.context() as patch, table.open():
        patch.setattr("earling.core.storage._PAUSES", ())
        if sys.platform != "win32":
            patch.setattr(Path, "replace", as_windows_would)
        with pytest.raises(EarlingError, match=r"replace .*results\.csv, which is open in another"):
            save_run(NEW, tmp_path, overwrite=True)
    assert age_of(tmp_path) == "new"


def test_a_folder_with_only_windows_hidden_files_is_empty(tmp_path):
    (tmp_path / "desktop.ini").write_text("[.ShellClassInfo]")
    save_run(NEW, tmp_path)
    assert age_of(tmp_path) == "new" and (tmp_path / "desktop.ini").exists()
