import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import earling
from earling import EarlingError
from earling.cli import app
from earling.core.segments import Interval
from earling.formats.textgrid import Tier, read_textgrid
from earling.learners.scoring import edit_distance
from earling.learners.tagger import load_tagger
from earling.tagging.annotation import annotation
from tests.tagging.models import CONTOURS, record, save_whisper


def errors(units, predicted):
    return edit_distance(np.array([unit.label for unit in units]), np.array(list(predicted)))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_training_reports_held_out_talkers_and_spares_the_test_folder(training):
    results = training.results.set_index("split")
    assert results.n.to_dict() == {"held-out": 120, "test": 30}
    assert results.accuracy.min() > 0.9 and results.error_rate.lt(0.15).all()
    assert training.settings["left_out"] == {"melody": "talkers"}
    assert load_tagger(training.path).description.talkers == ("ana", "bo")
    assert "left out of training" in training.report.read_text()


def test_held_out_accuracy_is_chance_on_random_labels(tmp_path, whisper):
    random = np.random.default_rng(99)

    def shuffled(units):
        return [Tier("x", [unit._replace(label=random.choice(["a", "b"])) for unit in units])]

    record(tmp_path / "in/long.wav", 100, 0, tiers=shuffled)
    run = earling.train(tmp_path / "in", tmp_path / "out", tiers=["x"], model=whisper)
    assert run.results.accuracy[0] < 0.65 and run.results.error_rate[0] > 0.25
    assert run.tables["units"].probability.mean() < 0.65


def test_a_few_points_in_one_long_recording_teach_it_to_find_the_rest(tmp_path, whisper):
    def few(units):
        middles = [((a + b) // 2, label) for a, b, label in units[::4]]
        return [Tier("Tön", [Interval(at, at, label) for at, label in middles], points=True)]

    record(tmp_path / "in/long.wav", 160, 0, tiers=few)
    earling.train(tmp_path / "in", tmp_path / "tagger", tiers=["Tön"], model=whisper, robust=True)
    units = record(tmp_path / "new.wav", 20, 1, tiers=None)
    earling.annotate(tmp_path / "new.wav", tmp_path / "out", tagger=tmp_path / "tagger")
    tier, _ = read_textgrid(tmp_path / "out/new.TextGrid")
    assert (tier.name, tier.points) == ("Tön", True)
    assert errors(units, (point.label for point in tier.intervals)) <= 5


def test_evaluation_warns_of_shared_talkers_and_counts_unknown_labels(training, tmp_path, capsys):
    record(tmp_path / "in/ana/x.wav", 10, 7)
    strange = lambda units: [Tier("melody", [u._replace(label="?") for u in units])]  # noqa: E731
    record(tmp_path / "in/dee/y.wav", 10, 8, tiers=strange)
    run = earling.evaluate(training.path, tmp_path / "in", tmp_path / "out")
    assert (
        "shared with training, so their scores flatter the tagger: ana\n" in capsys.readouterr().err
    )
    assert run.tables["talkers"].set_index("talker").accuracy.to_dict() == {"ana": 1, "dee": 0}
    assert run.settings["unknown_labels"] == ["?"]
    assert "shared with training" in run.report.read_text()


def test_annotating_a_folder_goes_on_past_bad_files(training, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    spoken = {
        "long": record(folder / "long.wav", 70, 11, tiers=None),
        "<b>wide": record(folder / "sub/<b>wide.flac", 36, 12, 48_000, tiers=None),
        "lossy": record(folder / "lossy.mp3", 36, 13, 44_100, tiers=None),
    }
    soundfile.write(folder / "silence.wav", np.zeros(32_000), 16_000)
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000)
    soundfile.write(folder / "blip.wav", np.zeros(100), 16_000)
    (folder / "broken.wav").write_text("not audio")
    before = contents(folder)
    arguments = ["annotate", folder, "--out", out, "--tagger", training.path]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0 and "broken.wav" in result.stderr and "too short" in result.stderr
    assert contents(folder) == before
    text = (out / "predictions.csv").read_text()
    assert (
        text.startswith("utterance,task,start,end,label,probability,speaker\n")
        and ",'=rise," in text
    )
    predicted = dict(list(earling.load_run(out).tables["predictions"].groupby("utterance")))
    assert predicted.keys() == spoken.keys()
    for name, units in spoken.items():
        assert errors(units, predicted[name].label) <= 0.25 * len(units)  # the encoder is random
    assert predicted["long"].end.iloc[-1] == pytest.approx(spoken["long"][-1].end / 1e6, abs=0.1)
    assert read_textgrid(out / "silence.TextGrid") == [Tier("melody", [])]
    assert (out / "sub/<b>wide.TextGrid").exists()
    page = (out / "report.html").read_text()
    assert "<b>wide" not in page and "data:audio/wav" in page
    shutil.rmtree(folder)
    assert "./../in/long.wav" in earling.write_report(out).read_text()


def test_annotating_the_units_of_a_tier_keeps_their_boundaries(training, tmp_path):
    marked = lambda units: [Tier("todo", [u._replace(label="x") for u in units])]  # noqa: E731
    units = record(tmp_path / "a.wav", 60, 3, tiers=marked)
    earling.annotate(tmp_path / "a.wav", tmp_path / "out", tagger=training.path, tier="todo")
    tiers = {tier.name: tier.intervals for tier in read_textgrid(tmp_path / "out/a.TextGrid")}
    assert [unit[:2] for unit in tiers["melody"]] == [unit[:2] for unit in units]
    assert errors(units, (unit.label for unit in tiers["melody"])) <= 2


def test_annotating_again_does_the_new_recordings_and_keeps_edits(training, tmp_path, monkeypatch):
    folder, out, seen = tmp_path / "in", tmp_path / "out", []
    for seed, name in enumerate("ab"):
        record(folder / f"{name}.wav", 8, seed)
    earling.annotate(folder, out, tagger=training.path)
    by_name = {tier.name: tier for tier in read_textgrid(out / "a.TextGrid")}
    assert by_name["melody_original"].intervals == read_textgrid(folder / "a.TextGrid")[0].intervals
    (out / "a.TextGrid").write_text("mine")
    record(folder / "c.wav", 8, 2)
    fresh = earling.annotate(folder, tmp_path / "fresh", tagger=training.path)

    def watched(tagger, encoder, corpus, *rest, **named):
        seen.extend(utterance.id for utterance in corpus.utterances)
        return annotation(tagger, encoder, corpus, *rest, **named)

    monkeypatch.setattr("earling.workflows.annotate.annotation", watched)
    for _ in range(2):
        run = earling.annotate(folder, out, tagger=training.path)
        assert seen == ["c"] and (out / "a.TextGrid").read_text() == "mine"
        assert run.settings == fresh.settings and run.tables.keys() == fresh.tables.keys()
        for name, table in fresh.tables.items():
            pd.testing.assert_frame_equal(run.tables[name], table, atol=1e-3)
    assert run.report.read_text().count("data:audio/wav") == 3


def test_an_audit_ranks_changed_labels_first_and_corrects_a_copy(tmp_path, whisper):
    wrong, others = (5, 50, 77, 120), dict(zip(CONTOURS, np.roll(list(CONTOURS), 1), strict=True))

    def changed(units):
        labels = (
            u._replace(label=others[u.label]) if n in wrong else u for n, u in enumerate(units)
        )
        return [Tier("melody", list(labels))]

    units = record(tmp_path / "in/long.wav", 150, 0, tiers=changed)
    before = contents(tmp_path / "in")
    run = earling.audit(tmp_path / "in", tmp_path / "out", tiers=["melody"], model=whisper)
    assert contents(tmp_path / "in") == before
    columns = list(pd.read_csv(run.path / "suspects.csv"))
    assert columns == [
        "utterance",
        "task",
        "start",
        "end",
        "label",
        "suggested",
        "score",
        "speaker",
    ]
    top = run.tables["suspects"].head(len(wrong)).sort_values("start")
    assert list(zip(top.start, top.suggested, strict=True)) == [
        (units[n].start / 1e6, units[n].label) for n in wrong
    ]
    corrected, marks = read_textgrid(run.path / "corrections/long.TextGrid")
    assert corrected.intervals == units and len(marks.intervals) == len(wrong)
    assert run.report.read_text().count("data:audio/wav") == len(run.tables["suspects"])


def test_nothing_of_the_users_is_overwritten(training, tmp_path, whisper):
    record(tmp_path / "a.wav", 12, 0)
    with pytest.raises(EarlingError, match="not a Run"):
        earling.annotate(tmp_path, tmp_path, tagger=training.path, overwrite=True)
    with pytest.raises(EarlingError, match="holds a tagger"):
        earling.evaluate(training.path, tmp_path, training.path, overwrite=True)
    out = earling.annotate(tmp_path / "a.wav", tmp_path / "out", tagger=training.path).path
    with pytest.raises(EarlingError, match=r"other settings \(format\).*--overwrite"):
        earling.annotate(tmp_path / "a.wav", out, tagger=training.path, format="csv")
    with pytest.raises(EarlingError, match="is input"):
        earling.audit(
            tmp_path, out, tiers=["melody"], alignments=out, model=whisper, overwrite=True
        )


@pytest.mark.parametrize(
    ("tiers", "count", "message"),
    [(["melodie"], 12, "Did you mean 'melody'"), (["melody"], 4, "Label more units")],
)
def test_unusable_tiers_are_refused(tmp_path, whisper, tiers, count, message):
    record(tmp_path / "in/a.wav", count, 0)
    with pytest.raises(EarlingError, match=message):
        earling.train(tmp_path / "in", tmp_path / "out", tiers=tiers, model=whisper)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def copied(training, tmp_path):
    return Path(shutil.copytree(training.path, tmp_path / "tagger"))


def edit(folder, change):
    description = json.loads((folder / "tagger.json").read_text())
    change(description)
    (folder / "tagger.json").write_text(json.dumps(description))


def test_an_unknown_format_is_refused(copied):
    edit(copied, lambda description: description.update(format=3))
    with pytest.raises(EarlingError, match="format version 3"):
        load_tagger(copied)


def test_a_changed_encoder_is_refused(copied, tmp_path):
    other = str(save_whisper(tmp_path / "encoder", seed=1))
    edit(copied, lambda description: description["encoder"].update(model=other))
    record(tmp_path / "a.wav", 3, 0)
    with pytest.raises(EarlingError, match="encoder has changed"):
        earling.annotate(tmp_path / "a.wav", tmp_path / "out", tagger=copied)


def test_weights_that_do_not_match_are_refused(copied):
    edit(copied, lambda description: description["tasks"]["melody"]["classes"].append("more"))
    with pytest.raises(EarlingError, match="does not match"):
        load_tagger(copied)


def test_a_pickle_in_place_of_weights_is_not_run(copied):
    class Trap:
        def __reduce__(self):
            return Path.touch, (copied / "ran",)

    (copied / "weights.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(EarlingError, match="damaged"):
        load_tagger(copied)
    assert not (copied / "ran").exists()


def test_python_gets_whole_posteriors_by_unit_and_by_frame(training, tmp_path):
    units = record(tmp_path / "a.wav", 60, 9)  # long enough to be cut into chunks
    by_unit = earling.posteriors(tmp_path, tagger=training.path, tier="melody")["melody"]
    by_frame = earling.posteriors(tmp_path, tagger=training.path, by="frame")["melody"]
    truth = np.array([label for *_, label in units])
    assert np.allclose(by_unit.sum(axis=1), 1, atol=1e-4)
    assert np.mean(by_unit.idxmax(axis=1) == truth) > 0.8
    times = by_frame.index.get_level_values("time")
    assert np.allclose(np.diff(times), 0.02)
    central = np.searchsorted(times, [(a + b) / 2e6 for a, b, _ in units])
    assert np.mean(by_frame.iloc[central].idxmax(axis=1) == truth) > 0.6


def test_train_can_finetune(training, tiny_model, tmp_path):
    corpus, settings = (
        training.settings["corpus"],
        {"updates": 40, "learning_rate": 2e-3, "speeds": [1], "batch_seconds": 12},
    )
    run = earling.train(
        corpus,
        tmp_path / "tagger",
        tiers=["melody"],
        model=tiny_model,
        layers=[1, 2],
        finetune=settings,
    )
    assert run.settings["left_out"] == {"melody": "talkers"}
    assert len(load_tagger(run.path).description.talkers) == 1
    again = earling.evaluate(run.path, corpus, tmp_path / "scores")
    first, second = (own.results.set_index("split").accuracy["test"] for own in (run, again))
    assert first == pytest.approx(second, abs=0.04) and first > 0.5
    assert run.results.error_rate.notna().all()
