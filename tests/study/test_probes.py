from pathlib import Path

import numpy as np
import pytest

from earling.core.corpus import Utterance
from earling.core.frames import Frames, Grid
from earling.core.labels import Points
from earling.core.segments import Interval, Segments
from earling.learners.bootstrap import Bootstrap, bounds, over_seeds
from earling.learners.scoring import Scorer
from earling.study.probes import categorical, clustering
from earling.study.probes.layers import linear_predictions

GRID = Grid(320, 400)
random = np.random.default_rng(0)


def utterances(count, talkers=1):
    return [Utterance(f"u{n}", "", Path(), 0, 1, f"s{n % talkers}") for n in range(count)]


def points(count, each):
    return Points.of({f"u{n}": np.zeros(each, np.int64) for n in range(count)})


def width(estimate):
    found = bounds(estimate)
    return found.high - found.low


def test_repeating_each_utterances_frames_does_not_narrow_an_interval():
    values, resampler = random.random(100) < 0.5, Bootstrap(utterances(100))
    once = resampler.mean(values, points(100, 1))
    np.testing.assert_allclose(resampler.mean(values.repeat(30), points(100, 30)), once)
    assert once[0] == pytest.approx(values.mean())
    assert width(once) == pytest.approx(2 * 1.96 * 0.05, rel=0.15)


def test_talkers_are_resampled_where_there_are_enough():
    by_talker = (np.arange(200) % 10 < 5).astype(float)
    few, many = (Bootstrap(utterances(200, talkers)) for talkers in (2, 10))
    assert (few.unit, many.unit) == ("utterances", "talkers")
    assert width(many.mean(by_talker, points(200, 1))) > 3 * width(
        few.mean(by_talker, points(200, 1))
    )


def test_comparisons_are_paired_and_seeds_widen_them():
    values, resampler = random.random(50), Bootstrap(utterances(50))
    plain, better = (resampler.mean(v, points(50, 1)) for v in (values, values + 0.01))
    assert bounds(better - plain) == pytest.approx((0.01, 0.01, 0.01), abs=1e-5)
    seeds = over_seeds([plain, plain + 0.3, plain - 0.3])
    assert seeds[0] == pytest.approx(plain[0])
    assert width(seeds) > 2 * width(plain)


def test_one_utterance_gives_a_figure_and_no_interval():
    found = bounds(Bootstrap(utterances(1)).mean(np.array([1, 0]), points(1, 2)))
    assert found.value == 0.5
    assert np.isnan(found.low)


def heard(first_class):
    """Two 600 ms units at every phase of the frames, and the first one's probability by time."""
    edges = {f"u{n}": 700_000 + 1000 * n for n in range(20)}
    units = {
        u: [Interval(t - 600_000, t, "a"), Interval(t, t + 600_000, "b")] for u, t in edges.items()
    }
    firsts = {u: first_class(GRID.centres(70) - t) for u, t in edges.items()}
    posteriors = Frames(GRID, {u: np.stack([p, 1 - p], axis=1) for u, p in firsts.items()})
    return posteriors, Segments.from_intervals(units), Bootstrap(utterances(20))


@pytest.mark.parametrize(
    ("shape", "steepness", "overall"),
    [(lambda t: 1.0 * (t < 0), 3, 1), (lambda t: np.clip(0.5 - t / 600_000, 0, 1), 1, 0.875)],
)
def test_a_step_and_a_ramp_are_told_apart(shape, steepness, overall):
    curves, found = categorical.boundary_curve(*heard(shape))
    assert found[0] == pytest.approx(steepness, abs=0.05)
    np.testing.assert_allclose(curves[:, [0, -1]], [[1, 0], [0, 1]], atol=0.02)
    assert categorical.frame_probabilities(*heard(shape))["all"][0] == pytest.approx(
        overall, abs=0.01
    )


def test_a_unit_too_short_for_a_frame_keeps_its_central_one():
    units = [Interval(14_000, 24_000, "a"), Interval(24_000, 80_000, "b")]
    found = categorical.unit_frames(Segments.from_intervals({"u": units}), GRID)
    assert found.points.time.tolist() == [12_500, 32_500, 52_500, 72_500]
    assert (found.label.tolist(), found.central.tolist()) == (
        [0, 1, 1, 1],
        [True, False, True, False],
    )


def test_clusters_and_linear_readers_find_classes_only_where_there_are_some():
    labels, noise = np.arange(600) % 3, random.standard_normal((600, 8), np.float32)
    apart = noise + 6 * np.eye(3, 8, dtype=np.float32)[labels]
    assert clustering.silhouettes(apart, labels).mean() > 0.6
    assert abs(clustering.silhouettes(noise, labels).mean()) < 0.05
    for features, expected in ((apart, 1), (noise, 1 / 3)):
        predicted = linear_predictions(features[:300], labels[:300], features[300:])
        assert np.mean(predicted == labels[300:]) == pytest.approx(expected, abs=0.08)


def test_three_utterances_that_agree_do_not_give_a_narrow_interval():
    utterances = [Utterance(name, name, Path(), 0, 1, "anna") for name in "abc"]
    tier = Segments.from_intervals({name: [Interval(0, 1, "x")] * 20 for name in "abc"}, "xy")
    found = bounds(Scorer(utterances, tier).accuracy(np.tile(np.arange(20) < 4, 3)))
    assert found == pytest.approx((0.8, 0.7, 0.9), abs=0.02)
