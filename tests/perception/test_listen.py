import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import earling
from earling.cli import app
from earling.encoders.encoder import Encoder
from earling.perception.responses import load_learners
from earling.perception.stimuli import find_landmarks
from earling.runs import Run, save_run
from tests.perception.materials import random_tagger, slope_tagger, syllable, write

GLIDES = np.linspace(-6, 6, 7)  # semitones


@pytest.fixture(autouse=True)
def no_figure_files(monkeypatch):
    monkeypatch.setattr("earling.workflows.report.export", lambda *_: None)


@pytest.fixture
def table(tmp_path):
    for step, glide in enumerate(GLIDES, 1):
        write(tmp_path / f"s/{step}.wav", syllable(*(180 * 2 ** (glide * np.array([-1, 1]) / 24))))
    return pd.DataFrame({"file": [f"s/{step}.wav" for step in range(1, 8)], "step": range(1, 8)})


def listen(model, table, folder, **options):
    table.to_csv(folder / "table.csv", index=False)
    return earling.listen(model, folder / "table.csv", folder / "run", overwrite=True, **options)


def test_every_learner_of_a_study_gets_a_curve_beside_peoples(tmp_path, table):
    for name, bias in (("fair", 0), ("deaf", -50)):
        slope_tagger(tmp_path / "saved" / name, bias)
    saved = pd.DataFrame({"folder": ["../saved/fair", "../saved/deaf"]})
    save_run(Run("study", {}, {"taggers": saved}), tmp_path / "study")
    table["Human"] = ["0%", "5%", "10%", "30%", "70%", "90%", "100%"]
    run = listen(tmp_path / "study", table.assign(note="<b>=1"), tmp_path)
    responses, fits = run.tables["responses"], run.tables["boundaries"].set_index("model")
    assert list(responses) == [
        "file",
        "step",
        "Human",
        "note",
        "model",
        "task",
        "label",
        "probability",
    ]
    np.testing.assert_allclose(responses.groupby(["file", "model"]).probability.sum(), 1, atol=1e-5)
    assert fits.boundary[["fair", "people"]].tolist() == pytest.approx([4, 4.5], abs=0.15)
    assert np.isnan(fits.boundary["deaf"]) and "never crosses" in fits.note["deaf"]
    assert fits.predicted_between["fair"] > fits.predicted_within["fair"]
    agreement = run.tables["agreement"].set_index("model")
    assert agreement.correlation["fair"] > 0.9 and agreement.same_choice["deaf"] == pytest.approx(
        4 / 7
    )
    assert run.report.read_text().count("data:audio/wav") == 7


def test_bad_rows_are_named_and_the_rest_go_on(tmp_path, table):
    write(tmp_path / "s/2.wav", np.zeros(8000))
    write(tmp_path / "s/3.wav", syllable(200, 200)[2000:2100])
    (tmp_path / "s/7.wav").write_text("not audio")
    write(tmp_path / "s/1.wav", np.random.default_rng(0).normal(0, 0.002, 8000))
    table.to_csv(tmp_path / "t.csv", index=False)
    paths = slope_tagger(tmp_path / "m"), tmp_path / "t.csv", "--out", tmp_path / "run"
    result = CliRunner().invoke(app, ["listen", *map(str, paths)])
    assert result.exit_code == 0
    for line in ("2.wav (row 3): silent", "3.wav (row 4): too short", "7.wav (row 8): unreadable"):
        assert line in result.output
    assert "1.wav (row 2): it holds only faint, steady noise" in result.output
    pairs = earling.load_run(tmp_path / "run").tables["discrimination"].dropna()
    assert pairs[["step_a", "step_b"]].values.tolist() == [[4, 6]]


def test_a_result_depends_on_other_stimuli_only_through_a_named_talker(
    tmp_path, table, tiny_model, monkeypatch
):
    models = [random_tagger(tmp_path / f"m{n}", tiny_model, n, n) for n in (1, 2)]
    encode, encoded = Encoder.encode, []

    def counting(self, waveforms, layers):
        encoded.extend(waveforms := list(waveforms))
        return encode(self, waveforms, layers)

    monkeypatch.setattr(Encoder, "encode", counting)

    def first(rows):
        responses = listen(models, rows, tmp_path).tables["responses"]
        return responses[responses.file == "s/1.wav"].probability.to_numpy()[:4]

    files = table[["file"]]
    together = first(pd.concat([files, files])[::-1].sort_values("file"))
    assert len(encoded) == 7
    alone = first(files[:1])
    np.testing.assert_allclose(np.unique(together), np.unique(alone[:2]), atol=1e-5)
    named = first(files.assign(talker=[*"aaabbbb"]))
    np.testing.assert_allclose(named, first(files[:3].assign(talker="a")), atol=1e-5)
    assert np.abs(named - alone).max() > 1e-4


def test_spans_and_targets_pick_out_parts_of_a_file(tmp_path):
    write(tmp_path / "both.wav", np.r_[syllable(220, 150), syllable(150, 220)])
    rows = pd.DataFrame(
        [
            (0, 0.5, None, None),
            (0.5, 1, None, None),
            (0, 1, 0.1, 0.4),
            (0, 1, 0.6, 0.9),
            (0, 9, 0, 1),
        ],
        columns=["start", "end", "target_start", "target_end"],
    ).assign(file="both.wav", label="mine")
    run = listen(slope_tagger(tmp_path / "m"), rows, tmp_path)
    assert run.results.label.tolist() == ["fall", "rise", "fall", "rise"]
    assert set(run.results.stimulus_label) == {"mine"}
    assert "lasts only 1.00 s" in run.tables["skipped"].reason.item()


def test_two_cue_columns_are_weighed_for_learners_and_for_peoples_trials(tmp_path):
    rows = []
    for glide in (-4, -1, 1, 4):
        for hertz in (130, 170, 220):
            file = f"{glide}-{hertz}.wav"
            write(tmp_path / file, syllable(hertz, hertz * 2 ** (glide / 12)))
            said = ["rise" if hertz > limit else "fall" for limit in (100, 150, 200, 250)]
            rows += [(file, glide, hertz, person, label) for person, label in enumerate(said)]
    table = pd.DataFrame(rows, columns=["file", "glide", "height", "participant", "response"])
    weights = listen(slope_tagger(tmp_path / "m"), table, tmp_path).tables["cue_weights"]
    weights = weights.set_index(["model", "cue"]).weight
    assert weights["m", "glide"] > 0.9 and weights["people", "height"] > 0.9


@pytest.mark.parametrize(
    ("two", "four", "missing"), [("2", "4", "99"), ("2.0", "4.0", ""), ("2", "4", "timeout")]
)
def test_peoples_answers_are_read_as_they_are_saved(tmp_path, table, two, four, missing):
    model = slope_tagger(tmp_path / "m", classes=("2", "4"))
    trials = pd.concat([table.assign(response=[two] * 3 + [four] * 3 + [missing])] * 2)
    people = listen(model, trials, tmp_path).tables["identification"].query("model == 'people'")
    assert people.share.round(9).tolist() == [0, 0, 0, 1, 1, 1]


def test_peoples_answers_are_never_given_labels_by_guesswork(tmp_path, table):
    model = slope_tagger(tmp_path / "m", classes=("2", "4", "1"))
    with pytest.raises(earling.EarlingError, match="Name them with --labels"):
        listen(model, table.assign(people=np.linspace(0, 1, 7)), tmp_path)
    with pytest.raises(earling.EarlingError, match=r"are 1, 2\. Write each answer as its label"):
        listen(model, table.assign(people=[*"1112222"]), tmp_path, labels=[2, 4])
    assert "learners favour" in listen(model, table, tmp_path).report.read_text("utf-8")


def test_learners_of_two_studies_are_named_by_their_study(tmp_path):
    for study in "ab":
        save_run(Run("study", {}, {"taggers": pd.DataFrame({"folder": ["all"]})}), tmp_path / study)
        slope_tagger(tmp_path / study / "all")
    assert list(load_learners([tmp_path / "a", tmp_path / "b"], ["all"])) == ["a/all", "b/all"]


def test_two_steps_have_no_boundary(tmp_path, table):
    run = listen(slope_tagger(tmp_path / "m"), table[::6], tmp_path)
    assert run.tables["boundaries"].note.item() == "no boundary: a curve takes 3 steps"


def test_a_folder_is_played_in_the_order_of_its_numbers(tmp_path):
    for number in (10, 2):
        write(tmp_path / f"s/a{number}.wav", syllable(150, 200))
    run = earling.listen(model := slope_tagger(tmp_path / "m"), tmp_path / "s", tmp_path / "run")
    assert run.results.file.tolist() == ["a2.wav", "a10.wav"]
    with pytest.raises(earling.EarlingError, match="There are tone: fall rise"):
        earling.listen(model, tmp_path / "s", tmp_path / "other", labels=["1", "2"])


def test_the_unit_is_the_sound_wherever_it_lies():
    units = find_landmarks(syllable(150, 200, silence=(0.9, 0.1))).units
    assert units["sound"] == pytest.approx((900_000, 1_200_000), abs=12_000)
    assert units["onset"][1] == units["vowel"][0] == pytest.approx(900_000, abs=25_000)
