"""The check against real infants, on made-up tables whose truth is known and on MetaLab's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import earling
from earling.switch import metalab
from earling.switch.metalab import check, pooling
from earling.switch.metalab.effects import read_effects

METALAB = "metalab/switchTask.csv"


def made_up(path, benefit):
    """MetaLab's layout, with dissimilar words easier by `benefit`."""
    coded = pd.read_csv(Path(metalab.__file__).with_name("codings.csv"), comment="#")
    effect = (
        0.1
        + benefit * (coded["differences"] > 1)
        + np.random.default_rng(0).normal(0, 0.2, len(coded))
    )
    pd.DataFrame(
        {
            "unique_row": coded["row"],
            "study_ID": coded["paper"],
            "short_cite": "Made up",
            "minimal_pairs": np.where(
                coded["differences"] > 1, "dissimilar sounding", "minimal pairs"
            ),
            "cues_present": "no cues",
            "word_typicality": "typical word",
            "n_1": 25,
            "t": 5 * effect,
            "d": effect,
            "x_1": "NA",
            "x_2": "NA",
            "mean_age_months": 14,
        }
    ).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("benefit", [0, 0.8])
def test_the_model_gives_sample_sizes_only_where_it_beats_the_mean(tmp_path, monkeypatch, benefit):
    monkeypatch.setattr(check, "LEARNERS", 300)
    run = earling.switch_metalab(made_up(tmp_path / "m.csv", benefit), tmp_path / "run")
    assert list(run.results["beats_mean"]) == [benefit > 0, False]
    from_model = run.tables["samples"].query("source == 'model'")
    assert list(from_model["effect"]) == pytest.approx([0.1, 0.9] if benefit else [], abs=0.15)
    assert ("it beats the mean." in run.report.read_text("utf-8").replace("say that it", "")) == (
        benefit > 0
    )


def test_a_paper_has_no_part_in_its_own_prediction(tmp_path):
    coded = read_effects(made_up(tmp_path / "m.csv", 0.5)).assign(
        share=lambda t: t["differences"] / 3
    )
    own = coded["paper"] == "Fikkert2010"
    moved = coded.assign(effect=coded["effect"] + 5 * own)
    before, after = (
        check._held_out(t).set_index("row").loc[coded["row"], ["predicted", "mean_of_others"]]
        for t in (coded, moved)
    )
    assert list(np.isclose(before, after).all(axis=1)) == list(own)


@pytest.mark.parametrize(
    ("effect", "needed"), [(0.2, 199), (0.5, 34), (0.8, 15), (0, np.nan), (-1, np.nan)]
)
def test_sample_sizes_are_those_of_the_standard_tables(effect, needed):
    assert pooling.infants_needed(effect) == pytest.approx(needed, nan_ok=True)


def test_pooling_equally_precise_papers_is_a_t_interval():
    effects = np.random.default_rng(0).normal(0.4, 0.5, 12)
    found = pooling.pool(pd.DataFrame({"effect": effects, "variance": 0.05, "paper": range(12)}))
    interval = stats.ttest_1samp(effects, 0).confidence_interval()
    spread = np.sqrt(effects.var(ddof=1) - 0.05)
    assert found == pytest.approx((effects.mean(), *interval, spread), abs=1e-3)


def test_effects_have_the_sign_of_known_results(shared_data):
    effects = read_effects(shared_data / METALAB).set_index("row")["effect"]
    assert len(effects) == 143
    assert effects[110] > 0.5 > effects[109]  # Rost and McMurray: many talkers, and one
    assert effects[116] > 1  # lif and neem


def test_the_packaged_figures_are_up_to_date(shared_data):
    tables, packaged = check.check_infants(shared_data / METALAB), check.fitted()
    pd.testing.assert_frame_equal(tables["samples"], packaged["samples"], atol=0.002, rtol=0.01)
    pd.testing.assert_frame_equal(tables["results"], packaged["checks"], atol=0.002)
