"""Every learner, probe and claim, at toy size."""

import numpy as np
import pytest

import earling
from earling.encoders.features import corpus_features
from earling.learners import head
from earling.learners.tagger import load_tagger
from earling.learners.tagger_scores import answer, score_tables
from earling.study.learners import LEARNERS
from earling.workflows.loading import Source
from earling.workflows.tagger_tasks import load_tagger_tasks

CONDITIONS = """
probes = ["memorisation", "categorical", "clustering", "layers", "continua"]
conditions = ["all", "keep=1", "wrong=50%", "wrong=90%"]
"""
CONTEXT = """[tone]
conditions = ["both=random", "apart:both=random", "confuse=50%", "minutes=0.5", "run=2"]
"""


@pytest.fixture(scope="module")
def run(speech, write_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    others = "".join(f'{name} = ["keep=1"]\n' for name in LEARNERS if "finetuned" not in name)
    study = write_study(folder, CONDITIONS, f"{CONTEXT}[compare]\n{others}[save]\n{others}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(head, "FEWEST_STEPS", 60)
        patch.setattr("earling.learners.self_training.ROUND_STEPS", 20)
        patch.setattr("earling.study.probes.continua.MOST_ERROR", 3)  # these voices are rough
        return earling.run_study(study, speech, folder / "run", alignments=speech)


def test_every_learner_is_scored_on_the_same_labels(run):
    assert set(run.results.learner) == set(LEARNERS) - {"finetuned"}
    assert set(run.results[run.results.learner == "pitch"].task) == {"tone"}
    tones = run.results.query("task == 'tone' and split == 'test' and condition == 'keep=1'")
    accuracy = tones.set_index("learner").accuracy
    assert accuracy["pitch"] > accuracy["majority"] + 0.1


@pytest.mark.parametrize("learner", sorted(set(LEARNERS) - {"finetuned"}))
def test_every_learner_is_saved_as_a_tagger_that_scores_as_in_the_study(run, speech, learner):
    assert_scores_alike(run, learner, "keep=1", speech)


def assert_scores_alike(run, learner, condition, speech):
    (folder,) = (
        run.tables["taggers"].query("learner == @learner and condition == @condition").folder
    )
    tagger = load_tagger(run.path / folder)
    labelled = load_tagger_tasks(Source(speech, alignments=speech), tagger, split=True)
    features = corpus_features(labelled.corpus, tagger.encoder(), tagger.description.encoder.layers)
    again = score_tables(answer(tagger, labelled.tasks, features))["results"]
    own = run.results.query("learner == @learner and condition == @condition")
    both = own.merge(again, on=["task", "split"]).query("split == 'test'")
    assert len(both) == own.task.nunique()
    np.testing.assert_allclose(both.accuracy_x, both.accuracy_y, atol=0.03)


def test_a_study_stands_for_its_main_tagger(run, speech, tmp_path):
    scores = earling.evaluate(run.path, speech, tmp_path / "scores", alignments=speech)
    assert scores.settings["tone_form"] == run.provenance["tone_form"]
    assert "hold for these 3 voices only" in scores.report.read_text("utf-8")
    found = earling.annotate(speech / "m1", tmp_path / "tones", tagger=run.path, transcripts=False)
    assert set(found.results.task) == {"tone", "phone"}


def test_every_probe_has_a_table_and_a_figure(run):
    figures = {path.name for path in (run.path / "figures").iterdir()}
    names = "accuracy learners memorisation memorisation-growth frames boundary continua umap"
    names += " confusions layers"
    assert figures == {f"{name}.{kind}" for name in names.split() for kind in ("svg", "pdf")}
    assert run.report.read_text("utf-8").count("<svg") == len(names.split())
    assert set(run.tables["boundary"].learner) == {"frozen", "single-frame"}
    assert run.tables["layers"].layer.tolist() == [0, 1, 2] * 2
    recalled = run.tables["memorisation"].set_index(["task", "condition", "measure"]).value
    assert recalled["tone", "all", "shown"] == recalled["tone", "all", "true"]
    assert recalled["tone", "wrong=90%", "shown"] > recalled["tone", "wrong=90%", "true"]


def test_a_learner_of_pitch_finds_a_boundary_between_level_and_rising_tones(run):
    found = run.tables["continua"].set_index(["learner", "continuum", "measure"]).value.sort_index()
    assert 1 < found["pitch", "1 to 2", "boundary"].item() < 9
    assert found["pitch", "1 to 2", "slope"].item() > 0
    assert found["majority", "1 to 2"].isna().all()


def test_one_setting_switches_to_finetuning_with_its_probes(speech, write_study, tmp_path):
    top = 'tasks = ["phone"]\nconditions = ["wrong=50%"]\nprobes = ["memorisation", "categorical"]'
    study = write_study(
        tmp_path,
        top,
        "[finetuning]\nlayers = [2, 2]\nbatch_seconds = 1\nupdates = 16\nspeeds = [1]\n"
        '[save]\nfinetuned = ["wrong=50%"]\n[compare]\nfinetuned = ["wrong=50%"]',
    )
    run = earling.run_study(study, speech, tmp_path / "run", alignments=speech, learner="finetuned")
    for name in ("results", "memorisation", "memorisation_growth", "categorical", "boundary"):
        assert set(run.tables[name].learner) == {"finetuned"}
    assert_scores_alike(run, "finetuned", "wrong=50%", speech)
    assert "Layer 2 of 2 was fine-tuned" in run.report.read_text("utf-8")
