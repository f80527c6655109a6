"""The model against its closed form, and against a per-trial loop."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from earling.switch import banks, model, tasks
from earling.switch.design import Condition
from earling.switch.simulation import run_condition
from earling.switch.sweep import Sweep
from earling.switch.variants import BOTH_WORDS, built_in, conditions, merge, sweep_axes
from tests.switch import oracles

BASE = {
    "cues": {"vot": 10, "f0": 10, "voice": 10},
    "words": {"buk": {"vot": 3}, "puk": {"vot": 8}},
}
ONE = merge(BASE, {"talkers": {"usual": {"f0": 5, "voice": 2}}})
LEARNED = 1 - 0.99**120


def means(table, test="trained", learners=20_000):
    found = run_condition(Condition(**table), learners, 0).responses(test)
    return found.match.mean(), found.mismatch.mean()


@st.composite
def any_condition(draw):
    words = [f"w{n}" for n in range(draw(st.integers(2, 4)))]
    unit = st.integers(1, 6)
    table = {
        "cues": {"a": 6, "b": ["x", "y", "z"], "f0": 7},
        "words": {w: {"a": draw(unit), **draw(st.sampled_from([{}, {"b": "y"}]))} for w in words},
        "variability": {cue: draw(st.sampled_from([0, 0.9, 4, "random"])) for cue in ("a", "f0")},
        "learning": {
            "rate": draw(st.sampled_from([0.001, 0.05, 0.9, 1])),
            "equation": draw(st.sampled_from([1, 2])),
            "start": draw(st.sampled_from([0, 0.1])),
            "tuning": draw(st.sampled_from([0, 0.3, 2])),
        },
        "training": {
            "trials": draw(st.sampled_from([1, 17, 300])),
            "order": draw(
                st.sampled_from(["random", "shuffled", "alternating", ["w1", "w1", "w0"]])
            ),
            "repeats": draw(st.sampled_from([1, 7])),
            "talkers": draw(st.integers(1, 5)),
        },
        "tests": {"old": {}, "new": {"talker": "new", "words": ["w1"], "cues": {"a": 2}}},
    }
    return Condition(**table)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(any_condition(), st.integers(0, 2**63 - 1))
def test_every_learner_equals_the_per_trial_loop(condition, key):
    exposure, trials = banks.build(condition).exposure, condition.training.trials
    stops = [0, trials // 2, trials]
    regime = banks.regime(condition.learning, condition.training, list(condition.words), stops)
    fast = model.simulate(exposure, regime, 2, key)
    activations, weights = zip(
        *(oracles.one_learner(exposure, regime, key, n) for n in (0, 1)), strict=True
    )
    np.testing.assert_allclose(fast.activation, activations, atol=1e-11)
    np.testing.assert_allclose(fast.weights, np.mean(weights, axis=0), atol=1e-11)
    np.testing.assert_allclose(
        fast.evidence.sum(axis=2), fast.activation[:, -1].mean(0), atol=1e-11
    )


@pytest.mark.parametrize(("rate", "trials", "start"), [(0.01, 120, 0), (0.05, 30, 0.1)])
def test_mean_weights_follow_the_closed_form_of_equation_1(rate, trials, start):
    changes = {
        "variability": {"vot": 0.9, "f0": "random"},
        "learning": {"rate": rate, "start": start},
        "training": {"trials": trials, "shares": {"buk": 0.7, "puk": 0.3}},
    }
    found = run_condition(Condition(**merge(ONE, changes)), 40_000, 0).population.weights
    edges = np.r_[-np.inf, np.arange(1.5, 10), np.inf]
    together = [
        share * np.r_[np.diff(norm.cdf(edges, vot, 0.9)), np.full(10, 0.1), np.eye(10)[1]]
        for share, vot in ((0.7, 3), (0.3, 8))
    ]
    left = (1 - rate) ** trials
    np.testing.assert_allclose(
        found, np.array(together) * (1 - left) + left * start / 2, atol=0.001
    )


@pytest.mark.parametrize("talkers", [1, 3, 18])
def test_a_heard_voice_feeds_the_wrong_object_less_with_each_talker(talkers):
    shared = LEARNED * (1 / talkers + 0.1 * (1 - 1 / talkers))
    table = merge(
        BASE, {"training": {"talkers": talkers}, "tests": {"trained": {}, "new": {"talker": "new"}}}
    )
    assert means(table) == pytest.approx((shared + LEARNED / 2, shared), abs=0.003)
    assert means(table, "new")[1] == pytest.approx(LEARNED / 10, abs=0.004)


def test_named_talkers_shift_cues_and_can_be_held_back_for_the_test():
    changes = {
        "talkers": {"other": {"f0": 5, "voice": 9, "vot": "+1"}},
        "training": {"talkers": ["other"]},
        "tests": {"trained": {}, "named": {"talker": "usual"}, "new": {"talker": "new"}},
    }
    table = merge(ONE, changes)
    assert means(table, learners=5) == pytest.approx((1.5 * LEARNED, LEARNED))
    for test in ("named", "new"):  # only F0 is as it was in training
        assert means(table, test, 5) == pytest.approx((LEARNED / 2, LEARNED / 2))


def test_the_mismatch_is_the_strongest_rival_among_several_words():
    words = {
        "buk": {"vot": 3, "end": "k"},
        "lif": {"vot": 5, "end": "f"},
        "puk": {"vot": 8, "end": "k"},
    }
    table = {
        "cues": {"vot": 10, "end": ["k", "f"]},
        "words": words,
        "tests": {"t": {"words": ["buk"]}},
    }
    assert means(table, "t") == pytest.approx((2 * LEARNED / 3, LEARNED / 3), abs=0.002)


def test_a_learner_depends_on_its_seed_and_number_alone(monkeypatch):
    condition = Condition(**merge(ONE, {"variability": {"f0": 2}}))
    few = run_condition(condition, 10, 0).population.activation
    monkeypatch.setattr(model, "BATCH", 3)
    np.testing.assert_array_equal(run_condition(condition, 50, 0).population.activation[:10], few)
    assert len(np.unique(few[:, 0, 0, 0])) == 10
    assert not np.allclose(run_condition(condition, 10, 1).population.activation, few)


@pytest.mark.parametrize("number", range(4))
def test_sweep_settings_agree_with_an_independent_reading_of_appendix_b(number):
    design, rng = built_in("sweep"), np.random.default_rng(number)
    setting = {
        key: v[(number >> n % 2) % 2 * -1] for n, (key, v) in enumerate(sweep_axes(design).items())
    }
    setting |= {"training.trials": 30, "learning.rate": 0.05}
    axes = {key: [value] for key, value in setting.items()} | {"training.trials": [60, 30]}
    point = next(Sweep(conditions(design)["one-talker"], axes, 5000).run(0))
    assert point.setting == setting
    for many, found in ((False, point.design["trained"]), (True, point.reference[BOTH_WORDS])):
        slow = np.array([oracles.appendix_b_learner(rng, many, setting) for _ in range(150)])
        error = 4 * slow.std(axis=0) / np.sqrt(len(slow)) + 1e-9
        assert (np.abs(np.mean(found, axis=1) - slow.mean(axis=0)) < error).all()
        np.testing.assert_allclose(np.std(found, axis=1), slow.std(axis=0), rtol=0.3, atol=1e-9)


@pytest.mark.parametrize(
    ("match", "mismatch", "verdict", "share"),
    [
        (0.5, 0.1, "notices", 1),
        (1.0, 0.7, "misses", 0),  # both are accepted
        (0.1, 0.0, "misses", 0),  # neither is
        (0.2, 0.4, "misses", 0),
        (0.9, 0.4, "undecided", 0.25),
        (0.3, 0.0, "undecided", 0.5),
    ],
)
def test_an_outcome_that_depends_on_the_threshold_is_undecided(match, mismatch, verdict, share):
    found = tasks.Responses(np.array([match]), np.array([mismatch]))
    assert tasks.Bracket(0.1, 0.5).judge(found) == (verdict, pytest.approx(share))
    assert tasks.Bracket(0.3, 0.3).judge(found)[0] == "no threshold"
