import numpy as np
import pytest
from scipy.special import expit, fdtri

from earling.learners import psychometrics

STEPS = np.arange(1.0, 10)


@pytest.mark.parametrize(("boundary", "slope"), [(4.3, 1.5), (6.8, -0.7), (2.5, 4.0)])
def test_a_logistic_is_recovered(boundary, slope):
    curve = psychometrics.fit_curve(STEPS, expit(slope * (STEPS - boundary)))
    assert (curve.boundary.value, curve.slope.value) == pytest.approx((boundary, slope), abs=1e-3)
    assert curve.slope.low <= slope <= curve.slope.high


def test_a_clean_step_lies_between_its_two_stimuli_and_has_no_steepest_slope():
    curve = psychometrics.fit_curve(STEPS, STEPS > 4)
    assert 4 < curve.boundary.low < 4.2 < 4.8 < curve.boundary.high < 5
    assert curve.boundary.value == pytest.approx(4.5, abs=0.1)
    assert curve.slope.high == np.inf


@pytest.mark.parametrize("shares", [np.linspace(0.1, 0.45, 9), 0.9 - np.abs(STEPS - 5) / 5])
def test_a_curve_that_ends_on_the_side_where_it_began_has_no_boundary(shares):
    assert np.isnan(psychometrics.fit_curve(STEPS, shares)).all()


def test_intervals_from_scatter_cover_the_truth():
    noise = np.random.default_rng(0).normal(0, 0.04, (60, 9))
    fits = [psychometrics.fit_curve(STEPS, own) for own in expit(1.2 * (STEPS - 4.6)) + noise]
    assert np.mean([fit.boundary.low <= 4.6 <= fit.boundary.high for fit in fits]) >= 0.88
    assert np.mean([fit.boundary.high - fit.boundary.low for fit in fits]) < 0.6


def test_an_interval_ends_where_the_f_test_rejects():
    shares = expit(2 * (STEPS - 4.3)) + np.random.default_rng(1).normal(0, 0.01, 9)
    fit, boundaries = psychometrics.fit_curve(STEPS, shares), np.linspace(4, 5, 2001)[:, None]
    best, *ends = (
        ((shares - expit(s * (STEPS - boundaries))) ** 2).sum(1).min() for s in fit.slope
    )
    assert (np.array(ends) - best) / (best / 7) == pytest.approx(fdtri(1, 7, 0.95), rel=0.1)


def test_many_series_are_resampled():
    boundaries = np.random.default_rng(0).normal(5, 1, (16, 1))
    _, low, high = psychometrics.fit_curve(STEPS, expit(2 * (STEPS - boundaries))).boundary
    assert high - low == pytest.approx(2 * 1.96 * boundaries.std() / 4, rel=0.25)


def test_labels_predict_discrimination_only_across_the_boundary():
    posteriors = np.c_[STEPS < 5, STEPS >= 5]
    predicted = psychometrics.predicted_discrimination(posteriors)
    assert predicted.tolist() == [0.5, 0.5, 1, 1, 0.5, 0.5, 0.5]
    assert psychometrics.between_and_within(STEPS, predicted, 4.5) == (1, 0.5)
    assert psychometrics.two_step_distances(posteriors).tolist() == [0, 0, 0.5, 0.5, 0, 0, 0]


def test_cue_weights_do_not_depend_on_units():
    a, b = (own.ravel() for own in np.meshgrid(np.arange(5.0), np.arange(5.0)))
    coefficients, weights = psychometrics.cue_weights(np.c_[a, 100 * b], expit(1.5 * a - b / 2 - 2))
    assert [own.value for own in weights] == pytest.approx([0.75, 0.25], abs=0.01)
    assert coefficients[1].value == pytest.approx(-b.std() / 2, abs=0.01)
