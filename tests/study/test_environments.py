from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earling import EarlingError
from earling.core.corpus import Utterance
from earling.core.segments import Interval, Segments
from earling.study.conditions import apply_condition, parse_condition
from earling.study.conditions.exposure import some_minutes, some_talkers, usual_budget

CONTEXT = [
    f"{side}={noise}" for side in ("front", "back", "both") for noise in ("random", "incorrect")
]
CONDITIONS = [
    *("all", "keep=1", "keep=90%", "wrong=1", "wrong=50%", "wrong=all-but-1", "wrong4=75%"),
    *("run=2", "run=3", "apart:both=random", "jitter=20ms", *CONTEXT),
]


def corpus(lengths, classes=5):
    random = np.random.default_rng(0)
    intervals = {
        f"u{n}": [
            Interval(i * 200_000, (i + 1) * 200_000, f"{random.integers(classes):02d}")
            for i in range(length)
        ]
        for n, length in enumerate(lengths)
    }
    truth = Segments.from_intervals(intervals, [f"{n:02d}" for n in range(classes)])
    return truth, [
        Utterance(u, u, Path(), 0, 3_000_000, f"s{n % 3}") for n, u in enumerate(intervals)
    ]


TONES, UTTERANCES = corpus([14] * 1500)
PHONES, _ = corpus([14] * 1500, classes=66)


def grid(name, truth=TONES, seed=0, **options):
    """The shown labels as utterances by places, with -1 for none."""
    shown = apply_condition(truth, UTTERANCES, parse_condition(name), seed, **options)
    labels = np.full(len(truth), -1)
    labels[shown.units] = shown.labels.label
    return labels.reshape(-1, 14), truth.label.reshape(-1, 14)


@pytest.mark.parametrize("share", [1, 10, 25, 75, 90, 100])
def test_realised_rates_are_unbiased(share):
    close = pytest.approx(share / 100, abs=0.003)
    kept, truth = grid(f"keep={share}%")
    assert (kept >= 0).mean() == close
    assert (kept == truth)[kept >= 0].all()
    for name, source in (("wrong", TONES), ("wrong4", PHONES)):
        shown, truth = grid(f"{name}={share}%", source)
        assert (shown >= 0).all()
        assert (shown != truth).mean() == close


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(2, 66), st.integers(0, 99))
def test_counts_are_exact_and_a_wrong_label_is_never_true(lengths, classes, seed):
    truth, utterances = corpus(lengths, classes)
    for name, shown_count, wrong_count in [
        ("keep=1", len(lengths), 0),
        ("run=3", sum(min(n, 3) for n in lengths), 0),
        ("wrong=1", len(truth), len(lengths)),
        ("wrong=all-but-1", len(truth), len(truth) - len(lengths)),
        ("wrong4=100%", len(truth), len(truth)),
        ("both=incorrect", sum(min(n, 3) for n in lengths), sum(min(n, 3) - 1 for n in lengths)),
    ]:
        shown = apply_condition(truth, utterances, parse_condition(name), seed)
        assert len(shown.labels) == shown_count
        assert (shown.labels.label != truth.label[shown.units]).sum() == wrong_count


@given(
    st.sampled_from(CONDITIONS), st.permutations(range(8)), st.integers(1, 8), st.integers(0, 99)
)
def test_order_and_subsets_change_nothing(name, order, size, seed):
    truth, utterances = corpus([9, 2, 14, 5, 7, 30, 3, 11])
    some = [utterances[n] for n in order[:size]]
    whole = apply_condition(truth, utterances, parse_condition(name), seed).labels
    part = apply_condition(
        truth.subset(u.id for u in some), some, parse_condition(name), seed
    ).labels
    for u in some:
        assert part.label[part.rows[u.id]].tolist() == whole.label[whole.rows[u.id]].tolist()
        assert part.time[part.rows[u.id]].tolist() == whole.time[whole.rows[u.id]].tolist()


def test_wrong_labels_are_uniform_and_seeds_differ():
    shown, truth = grid("wrong=100%")
    np.testing.assert_allclose(
        np.bincount(((shown - truth) % 5).ravel())[1:] / truth.size, 0.25, atol=0.01
    )
    assert (shown != grid("wrong=100%", seed=1)[0]).mean() > 0.7


def test_wrong4_draws_its_four_classes_once():
    used = [
        set(shown[shown != truth])
        for shown, truth in (grid(f"wrong4={n}", PHONES) for n in ("1", "90%"))
    ]
    assert len(used[0]) == 4
    assert used[0] == used[1]


def test_confusions_come_from_the_neighbours_given():
    shown, truth = grid("confuse=50%", confusable=[np.array([(n + 1) % 5]) for n in range(5)])
    assert np.bincount(((shown - truth) % 5).ravel()).tolist() == [10_500, 10_500]


@pytest.mark.parametrize("apart", ["", "apart:"])
@pytest.mark.parametrize(
    ("name", "errors"),
    [
        ("run=3", [0, 0, 0]),
        ("front=random", [0.8, 0]),
        ("back=incorrect", [0, 1]),
        ("both=random", [0.8, 0, 0.8]),
    ],
)
def test_context_conditions_and_their_controls(name, errors, apart):
    shown, truth = grid(apart + name)
    places = np.nonzero(shown >= 0)[1].reshape(-1, len(errors))
    assert (np.diff(places) > 1).all() if apart else (np.diff(places) == 1).all()
    assert (places.min(), places.max()) == (0, 13)
    rates = np.take_along_axis(shown != truth, places, axis=1).mean(axis=0)
    np.testing.assert_allclose(rates, errors, atol=0.03)


def test_jitter_moves_times_and_no_label():
    labels = apply_condition(TONES, UTTERANCES, parse_condition("jitter=40ms"), 0).labels
    assert (labels.label == TONES.label).all()
    assert (labels.time - TONES.centre).std() == pytest.approx(40_000, rel=0.03)


def test_any_number_of_talkers_share_the_same_budget():
    uneven = [
        replace(u, speaker=f"s{n}" if n < 40 else f"big{n % 3}") for n, u in enumerate(UTTERANCES)
    ]
    speakers = {u.id: u.speaker for u in uneven}
    assert usual_budget(UTTERANCES, 3) == 500
    for count in (1, 2, 3, 32):
        draws = [some_talkers(uneven, count, 64, seed, spare=True) for seed in range(6)]
        for training, spare in draws:
            assert (len(training), len({speakers[u] for u in training})) == (64, count)
            assert spare and not spare & training
            assert {speakers[u] for u in spare} <= {speakers[u] for u in training}
    assert len({speakers[min(some_talkers(uneven, 1, 64, s).training)] for s in range(9)}) > 1
    with pytest.raises(EarlingError, match="more than the 3"):
        some_talkers(UTTERANCES, 4, 64, 0)
    with pytest.raises(EarlingError, match="between 1 and 500"):
        some_talkers(UTTERANCES, 1, 501, 0)


def test_fewer_minutes_are_part_of_more():
    fewer, more = (some_minutes(UTTERANCES, minutes, 0).training for minutes in (5, 10))
    assert len(fewer) == 100 and fewer < more


def test_a_long_utterance_counts_as_one_however_it_is_cut():
    chunks = [replace(u, chunk_of=f"long{n // 3}") for n, u in enumerate(UTTERANCES)]
    labels = apply_condition(TONES, chunks, parse_condition("keep=1"), 0).labels
    assert np.array_equal(labels.utterance // 3, np.arange(500))
    assert len(set(labels.utterance % 3)) == 3


def test_a_users_environment_can_ask_for_the_names_of_the_classes():
    def without_02(labels, classes, random, names):
        return np.where(labels == names.index("02"), -1, labels)

    shown, truth = grid("all", custom=without_02)
    assert np.array_equal(shown < 0, truth == 2)


def test_a_users_environment_is_checked_and_cannot_change_the_truth():
    def first_only(labels, classes, random):
        labels[1:] = -1
        return labels

    shown, truth = grid("all", custom=first_only)
    assert (shown >= 0).sum() == 1500
    assert truth.min() == 0
    with pytest.raises(EarlingError, match="from 0 to 4"):
        grid("all", custom=lambda labels, classes, random: labels + 1)


@pytest.mark.parametrize(
    "name", ["keep", "keep=0.5", "keep=0", "wrong=101%", "kep=1", "run=0", "apart:keep=1"]
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match=repr(name)):
        parse_condition(name)


def test_case_and_spaces_do_not_matter():
    assert parse_condition(" Wrong = 50 % ").name == "wrong=50%"
