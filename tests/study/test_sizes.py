"""The amount of speech as a variable, and the verdicts that rest on it."""

import numpy as np
import pytest

import earling
from earling.core.errors import EarlingError
from earling.learners import head
from earling.study import inputs
from earling.study.evaluation import TrialResult
from earling.study.evidence import Evidence
from earling.study.settings import Trial, read_study
from earling.study.size_curve import Size, size_tables
from earling.study.verdicts import TOO_LITTLE, claim_tables

SPREAD = np.r_[0, np.linspace(-0.02, 0.02, 200)]


def size(minutes, accuracies, learner="frozen", spread=SPREAD):
    results = [
        TrialResult(
            Trial("tone", name, learner, 0),
            12 * minutes,
            0,
            measures={"test": value + spread * (name != "all")},
        )
        for name, value in accuracies.items()
    ]
    return Size(100, minutes, Evidence(results, learner, "test"), {"tone": 0.35})


@pytest.mark.parametrize(
    ("retained", "verdict", "minutes"),
    [
        ({80: 0.95}, "held", 80),
        ({80: 0.91}, "undecided", 80),
        ({80: 0.85}, TOO_LITTLE, 80),
        ({9000: 0.85}, "not held", 9000),
        ({5: 0.95, 20: 0.8, 80: 0.93, 320: 0.95}, "held", 80),
        ({20: 0.5, 80: 0.51}, TOO_LITTLE, 80),
        ({20: 0.89, 80: 0.91}, TOO_LITTLE, 80),
        ({20: 0.7, 80: 0.7}, TOO_LITTLE, 80),
        ({50: 0.3, 200: 0.7, 800: 0.7}, "not held", 800),
        ({400: 0.6, 799: 0.7, 800: 0.7}, TOO_LITTLE, 800),
        ({8: 0.8, 800: 0.7}, TOO_LITTLE, 800),
    ],
)
def test_a_verdict_needs_the_whole_interval_and_names_its_size(retained, verdict, minutes):
    sizes = [size(own, {"all": 1, "keep=1": share}) for own, share in retained.items()]
    (row,) = claim_tables(sizes)["claims"].itertuples()
    assert (row.verdict, row.minutes) == (verdict, minutes)


def test_a_curve_too_noisy_to_be_called_level_is_too_little_speech():
    accuracies = {"all": 1, "keep=1": 0.85}
    sizes = [size(200, accuracies, spread=-SPREAD), size(800, accuracies)]
    assert claim_tables(sizes)["claims"].verdict.tolist() == [TOO_LITTLE]


@pytest.mark.parametrize(("learner", "verdict"), [("frozen", "undecided"), ("finetuned", "held")])
def test_only_a_learner_that_sees_neighbours_decides_context_claims(learner, verdict):
    whole = size(80, {"both=random": 0.4, "apart:both=random": 0.8}, learner)
    assert claim_tables([whole])["claims"].verdict.tolist() == [verdict]


def test_a_size_at_which_nothing_is_learned_decides_nothing():
    idle, learned = {"all": 0.34, "keep=1": 0.34}, {"all": 0.9, "keep=1": 0.88}
    (row,) = claim_tables([size(200, idle), size(800, learned)])["claims"].itertuples()
    assert (row.verdict, row.minutes) == ("held", 800)
    assert claim_tables([size(200, idle)])["claims"].verdict.tolist() == ["undecided"]


def test_the_trend_carries_a_power_law_to_the_papers_number_of_labels():
    def law(minutes):
        return 1 / (1 + 2 * minutes**-0.3)

    sizes = [size(own, {"all": 0.9, "keep=1": 0.9 * law(own)}) for own in (10, 100, 1000)]
    trend = size_tables(sizes)["size_trend"].dropna(subset="paper").set_index("condition")
    row = trend.loc["keep=1"]
    assert (row.labels, row.paper) == (120_098, 0.9232)
    assert row.accuracy == pytest.approx(0.9 * law(120_098 / 12))
    assert row.retained == pytest.approx(row.accuracy / 0.9)
    assert row.low < row.accuracy < row.high


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("percents = [0]", "percents"),
        ('percents = [5]\nconditions = ["wrong=1"]', "not among"),
        ('percents = [5]\nconditions = ["minutes=1"]', "its own amount"),
        ('percents = [5]\nlearners = ["robust"]', "compare"),
        ('conditions = ["all"]', "add the amounts"),
    ],
)
def test_sizes_that_cannot_be_run_are_refused(write_study, tmp_path, table, message):
    with pytest.raises(EarlingError, match=message):
        read_study(write_study(tmp_path, 'conditions = ["all", "minutes=1"]', f"[sizes]\n{table}"))


def test_a_study_runs_at_nested_sizes_and_fits_nothing_to_the_rest(
    speech, write_study, tmp_path, monkeypatch
):
    fitted, build = [], inputs.build_inputs

    def spy(features, choice, training, *rest):
        heard = {u.id for u in features.corpus.utterances if u.split == "train"}
        assert heard == {u.id for u in training}
        fitted.append(heard)
        return build(features, choice, training, *rest)

    monkeypatch.setattr(inputs, "build_inputs", spy)
    monkeypatch.setattr(head, "FEWEST_STEPS", 40)
    top = 'tasks = ["tone"]\nconditions = ["all", "keep=1", "wrong=50%"]\nprobes = ["memorisation"]'
    sizes = '[sizes]\npercents = ["50%", 20, 100]\nconditions = ["wrong=50%"]'
    run = earling.run_study(
        write_study(tmp_path, top, sizes), speech, tmp_path / "run", alignments=speech
    )
    whole, small, middle = fitted
    assert small < middle < whole
    assert set(run.results.condition) == {"all", "keep=1", "wrong=50%"}
    curve = run.tables["size_curve"]
    assert curve.condition.tolist() == ["all"] * 3 + ["wrong=50%"] * 3
    assert curve.labels[:3].is_monotonic_increasing
    summary = run.tables["summary"].query("split == 'test'").set_index("condition")
    assert curve.accuracy.iloc[-1] == summary.accuracy["wrong=50%"]
    assert curve.percent[:3].tolist() == [20, 50, 100]
    assert "memorised" in " ".join(run.tables["claims"].claim)
    page = run.report.read_text("utf-8")
    assert "How much speech it takes" in page
    assert "commonest class" in page
    assert (run.path / "figures" / "sizes.svg").exists()
