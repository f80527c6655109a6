"""Design files, from the command line to the report."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import earling
from earling.cli import app
from earling.report import render
from earling.switch.variants import built_in_names

STORED = Path(__file__).parent / "runs"
DESIGN = """\
learners = 300
[cues]
vot = 10
coda = ["k", "m"]
f0 = 10
[words]
buk = { vot = 3, coda = "k" }
puk = { vot = 8, coda = "k" }
"""


def run(tmp_path, text):
    (tmp_path / "design.toml").write_text(text, encoding="utf-8")
    return earling.switch_run(tmp_path / "design.toml", tmp_path / "run")


@pytest.fixture(scope="module")
def replication(tmp_path_factory):
    return earling.switch_replicate(
        tmp_path_factory.mktemp("paper"), learners=1000, sweep_learners=20
    )


def test_the_replication_gives_the_expectations_of_the_model(replication):
    results = replication.results.set_index(["simulation", "measure"])
    assert list(replication.results) == ["simulation", "measure", "mean", "low", "high", "paper"]
    assert results.index.is_unique
    assert ((results["low"] <= results["mean"]) & (results["mean"] <= results["high"])).all()
    # Each bank that is sure to be heard with an object gives it this much.
    bank = (1 - 0.99**120) / 2
    banks = {
        "many-talkers": (1.2, 0.2),
        "one-talker": (3, 2),
        "f0-jitter": (2.271, 1.271),
        "vot-jitter": (2.421, 2),
        "new-voice": (1, 0),
        "lively-talker": (2.3, 1.3),
        "appendix-many-talkers": (3.2, 2.2),
        "appendix-one-talker": (5, 4),
        "lif-neem": (5, 2),
        "mispronunciation": (4, 2),
    }
    for name, expected in banks.items():
        found = results.loc[name].loc[["match", "mismatch"], "mean"]
        assert list(found / bank) == pytest.approx(expected, abs=0.04), name
    assert results.loc[("mispronunciation", "match:duke"), "paper"] == 1.15
    assert results.loc[("threshold", "ceiling"), "paper"] == 0.41


def test_the_replication_says_what_does_not_replicate(replication):
    verdicts = replication.tables["verdicts"].set_index("simulation")
    different = verdicts.index[verdicts["numbers"] == "does not follow"]
    assert list(different) == ["appendix-one-talker", "sweep: pattern-holds"]
    assert list(verdicts.index[verdicts["claim"] != verdicts["ours"]]) == [
        "new-voice",
        "lively-talker",
    ]
    assert "8 of the 10 published results" in replication.report.read_text(encoding="utf-8")


def test_the_sweep_has_every_setting_and_each_parameter(replication):
    sweep, parameters = replication.tables["sweep"], replication.tables["parameters"]
    keys = list(parameters["parameter"].unique())
    assert (len(keys), len(sweep), len(sweep.drop_duplicates(keys))) == (8, 1600, 1600)
    classes = sweep[["pattern-holds", "words-not-learned", "threshold-fails"]]
    assert classes.sum(axis=1).to_numpy() == pytest.approx(1)
    second = parameters.set_index(["parameter", "value"]).loc[("learning.equation", "2")]
    assert second["pattern-holds"] == pytest.approx(
        sweep.loc[sweep["learning.equation"] == 2, "pattern-holds"].mean()
    )


@pytest.mark.parametrize(
    "name", [name for name in built_in_names() if name not in ("sweep", "variability")]
)
def test_a_printed_design_runs(tmp_path, name):
    (tmp_path / "mine.toml").write_text(CliRunner().invoke(app, ["switch", "design", name]).output)
    arguments = [str(tmp_path / "mine.toml"), "--out", str(tmp_path / "run"), "--learners", "50"]
    result = CliRunner().invoke(app, ["switch", "run", *arguments])
    assert str(tmp_path / "run" / "report.html") in result.output
    assert {"match", "mismatch"} <= set(pd.read_csv(tmp_path / "run" / "results.csv")["measure"])


def test_the_report_gives_the_verdict_and_its_cues_and_keeps_text_as_text(tmp_path):
    more = '[conditions."<b>$x^$"]\n[conditions.many]\nvariability.f0 = "random"\n'
    made = run(
        tmp_path,
        DESIGN
        + "[training]\ntrials = 120\n"
        + more.replace("[conditions.many]", '[conditions."=many"]'),
    )
    outcomes = made.tables["outcomes"]
    assert dict(zip(outcomes["simulation"], outcomes["verdict"], strict=True)) == {
        "<b>$x^$": "undecided",  # one steady cue more than the reference is just inside the bracket
        "=many": "notices",
    }
    roles = made.tables["evidence"].groupby("simulation", sort=False)["role"].agg(list)
    assert list(roles) == [
        ["separates", "bound to both", "bound to both"],
        ["separates", "bound to both", "weak"],
    ]
    page = made.report.read_text(encoding="utf-8")
    assert "told apart by <i>vot</i>" in page
    assert "The model notices the switch" in page
    assert "<b>$x" not in page


def test_the_starter_answers_its_title_and_a_new_voice_is_set_apart(tmp_path):
    text = earling.switch_design().replace("# new-voice =", "new-voice =")
    answer, rest = run(tmp_path, text).report.read_text("utf-8").split("Do not choose a design")
    assert "<b>In the model, 18 talkers are enough, and 8 fall short.</b>" in answer
    assert "new-voice" not in answer
    assert "one-talker, test new-voice (untested)" in rest


def test_a_sweep_judges_each_setting_by_its_own_threshold(tmp_path):
    sweep = '[sweep]\ntraining.talkers = [1, 30]\n"training.trials" = [120, 30]\n'
    table = (
        run(tmp_path, DESIGN + sweep)
        .tables["sweep"]
        .set_index(["training.talkers", "training.trials"])
    )
    assert table.loc[("1", "30"), "mismatch"] == pytest.approx(1 - 0.99**30)
    assert table.loc[("1", "30"), "ceiling"] == pytest.approx(1.05 * (1 - 0.99**30), abs=0.005)
    assert table.loc[("30", "120"), "share"] > 0.9 > 0.2 > table.loc[("1", "120"), "share"]


def test_a_fixed_reference_keeps_its_threshold_when_training_is_cut_short(tmp_path):
    sweep = "[reference]\ntrials = 120\n[sweep]\ntraining.trials = [10, 120]\n"
    table = run(tmp_path, DESIGN + sweep).tables["sweep"]
    assert table["ceiling"].nunique() == 1
    assert table["match"][0] < table["floor"][0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learners", "lerners", "unknown key 'lerners' .did you mean 'learners'"),
        ("= 300", "= 0", "learners: .* greater than or equal to 1, not 0"),
        ("= 300", "= true", "learners: .* valid integer, not True"),
        (
            "vot = 3",
            "vot = 11",
            "words.buk.vot: there is no unit 11; use a whole number from 1 to 10",
        ),
        ("vot = 3", "vot = 0", "words.buk.vot: there is no unit 0"),
        ("vot = 3", "vot = 2.5", "words.buk.vot: there is no unit 2.5"),
        ("vot = 3", "vto = 3", "words.buk: there is no cue 'vto'; use one of: vot, coda, f0"),
        (
            '3, coda = "k"',
            '3, coda = "t"',
            "words.buk.coda: there is no unit 't'; use one of: k, m",
        ),
        ("puk =", "# ", "words: .* at least 2 items"),
        ("f0 = 10", "f0 = 1", "cues.f0.count: .* greater than or equal to 2, not 1"),
        ("[words]", "[words", "not valid TOML"),
        ("", "[learning]\nrate = 2", "learning.rate: .* less than or equal to 1, not 2"),
        ("", "[learning]\nrate = nan", "learning.rate: .* not nan"),
        ("", "[learning]\nequation = 3", "learning.equation: .* less than or equal to 2"),
        ("", "[variability]\nf0 = -1", "variability.f0.*: .* 0, not -1"),
        ("", "[variability]\ncoda = 1", "variability.coda: named units have no order"),
        ("", '[training]\norder = ["buk", "x"]', "training.order: there is no word 'x'"),
        ("", "[training]\nshares = { buk = 0.7 }", "training.shares: .* buk = 0.5, puk = 0.5"),
        ("", "[talkers]\nann = {}", "talkers.ann: no word sets f0"),
        ("", "[talkers]\nann = { f0 = 1, vot = 2 }", 'talkers.ann.vot: .* "\\+1"'),
        ("", "[talkers]\nann = { f0 = 1 }\n[training]\ntalkers = 2", "training.talkers: only 1"),
        ("", '[talkers]\nann = { f0 = 1 }\n[tests.t]\ntalker = "new"', "tests.t.talker: every"),
        ("", '[tests.t]\nwords = ["duk"]', "tests.t.words: there is no word 'duk'"),
        ("", "[conditions.a]\nlearning.rat = 1", "(?s)conditions.a.*did you mean 'rate'"),
        ("", "[sweep]\nlearning.rate = 0.1", "sweep.learning.rate: list different values"),
        ("", "[sweep]\nlearning.rate = [0.1, 5]", "learning.rate: .* not 5"),
        ("", "[sweep]\ntraining.trial = [1]", "did you mean 'trials'"),
        ("= 300", "= 9000000\ntraining.trials = 99999", "learners: .* use at most 166,668"),
    ],
)
def test_bad_input_names_the_key_and_a_value_that_works(tmp_path, old, new, message):
    with pytest.raises(earling.EarlingError, match=message):
        run(tmp_path, DESIGN.replace(old, new, 1) if old else DESIGN + new)
    assert not (tmp_path / "run").exists()


def test_an_earlier_run_is_kept(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(earling.EarlingError, match="--overwrite"):
        earling.switch_replicate(tmp_path)


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_stored_runs_still_open(folder):
    stored = earling.load_run(folder)
    assert stored.kind == folder.name
    assert render([stored]).count("<svg") >= 1
