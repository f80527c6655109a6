"""The learners, on frames that hold their class in a few noisy directions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from earling.core.corpus import Utterance
from earling.core.frames import Frames, Grid
from earling.core.labels import Labels, Points
from earling.learners import frame_table as table
from earling.learners import head
from earling.learners import loop as training
from earling.learners.compute import one_thread_each
from earling.learners.exemplar import Exemplars
from earling.learners.label_noise import estimate_noise
from earling.learners.ridge import Ridge
from earling.learners.robust import robust
from earling.learners.self_training import self_trained
from earling.learners.talker_normalisation import moments, normalise_talkers

GRID, CLASSES, UNITS, UNIT_FRAMES, WIDTH = Grid(320, 400), 5, 12, 5, 42
RECIPE = head.Recipe((-1, 0, 1), (64,), epochs=40, learning_rate=1e-2, input_dropout=0.1, shift=1)
CENTRES = GRID.centres(UNITS * UNIT_FRAMES)[UNIT_FRAMES // 2 :: UNIT_FRAMES]


def seeded(seed=0):
    return np.random.default_rng(seed)


def world(count=300, signal=2.5):
    random = seeded()
    truth = {f"u{n}": random.integers(CLASSES, size=UNITS) for n in range(count)}
    arrays = {}
    for name, labels in truth.items():
        frames = signal * np.eye(CLASSES, WIDTH)[labels].repeat(UNIT_FRAMES, axis=0)
        frames[UNIT_FRAMES // 2 :: UNIT_FRAMES, -1] = 4  # centres stand out
        arrays[name] = (frames + random.standard_normal(frames.shape)).astype(np.float16)
    utterances = [Utterance(u, u, Path(), 0, 1_210_000, f"s{n % 2}") for n, u in enumerate(truth)]
    return Frames(GRID, arrays), truth, utterances


FRAMES, TRUTH, UTTERANCES = world()
TRAINING, TEST = list(TRUTH)[:200], list(TRUTH)[200:]


def build(frames=FRAMES, smoothing=0):
    projection = table.Projection.fit([frames], TRAINING, WIDTH, smoothing)
    return table.FrameTable.build([frames], UTTERANCES, projection, 4, Path())


@pytest.fixture(scope="module")
def frames():
    with one_thread_each():
        yield build()


def shown(wrong=0.0, labelled=TRAINING, each=UNITS):
    points = Points.of({u: CENTRES[: each * (u in labelled)] for u in TRAINING})
    labels, random = np.concatenate([TRUTH[u][:each] for u in labelled]), seeded(1)
    moved = (labels + random.integers(1, CLASSES, len(labels))) % CLASSES
    labels = np.where(random.random(len(labels)) < wrong, moved, labels)
    return Labels(points.rows, points.time, labels, tuple("abcde"))


def accuracy(listener):
    posteriors = listener.posteriors(Points.of(dict.fromkeys(TEST, CENTRES)))
    return np.mean(posteriors.argmax(1) == np.concatenate([TRUTH[u] for u in TEST]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_frozen_head_learns_at_either_precision(frames, monkeypatch, dtype):
    monkeypatch.setattr(table, "working_type", lambda _: dtype)
    assert accuracy(head.frozen(replace(frames), shown(), RECIPE, seeded())) > 0.97


def test_context_never_crosses_into_another_utterance(frames):
    rows = frames.rows(Points.of({"u1": np.array([0, 10**9])}))
    before, after = frames.around(rows, torch.tensor([-4, 0, 4])).view(2, 3, -1)
    assert torch.equal(before[0], before[1])
    assert torch.equal(after[1], after[2])


def test_a_table_too_large_for_memory_holds_the_same_frames(frames, monkeypatch, tmp_path):
    monkeypatch.setattr(table, "MEMORY_BYTES", 0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "POOL_BYTES", 100_000)
    monkeypatch.setattr("earling.learners.table_file.MOST_RESIDENT", -(2**40))
    filed = build()
    assert filed.values.dtype == torch.int8
    torch.testing.assert_close(
        *(t.block("u7").float() for t in (filed, frames)), atol=0.08, rtol=0.01
    )
    rows = filed.rows(shown())
    order = filed.shuffled(rows, seeded())
    assert sorted(order) == list(range(len(rows)))
    assert len((rows[order[:100]] // table.STRETCH_ROWS).unique()) <= 5  # of 28
    assert accuracy(head.frozen(filed, shown(), RECIPE, seeded())) > 0.97
    assert not list(tmp_path.iterdir())


def test_talker_normalisation_undoes_a_talkers_shift_and_scale(monkeypatch):
    monkeypatch.setattr("earling.learners.talker_normalisation.PRIOR_FRAMES", 100)
    arrays = {u: FRAMES.arrays[u] * (1 + n % 2) + n % 2 for n, u in enumerate(TRUTH)}
    built = build(Frames(GRID, arrays))

    def gap():
        first, second = (built.values[built.all_rows(list(TRUTH)[n::2])].float() for n in (0, 1))
        return (first.mean(0) - second.mean(0)).norm(), (second.std(0) / first.std(0)).log().mean()

    before = gap()
    normalise_talkers(built, UTTERANCES, *moments(built, UTTERANCES[:200]))
    assert all(now < 0.5 * then for now, then in zip(gap(), before, strict=True))


def test_ridges_closed_form_is_leaving_each_example_out(frames, monkeypatch):
    monkeypatch.setattr("earling.learners.ridge.PENALTIES", (30.0,))
    monkeypatch.setattr(table, "working_type", lambda _: torch.float32)
    frames = replace(frames)
    rows, offsets = frames.rows(shown())[:60], torch.tensor([0])
    x, y = (
        frames.around(rows, offsets),
        torch.randn(60, 2, generator=torch.Generator().manual_seed(0)),
    )
    found = Ridge(frames, rows, offsets, y).left_out
    x, y = x - x.mean(0), y - y.mean(0)
    for n in (0, 31):
        rest = torch.arange(60) != n
        weights = torch.linalg.solve(
            x[rest].T @ x[rest] + 30 * torch.eye(WIDTH), x[rest].T @ y[rest]
        )
        torch.testing.assert_close(found[n], x[n] @ weights, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("wrong", [0, 0.3, 0.6, 0.95])
def test_the_noise_rate_is_found_from_the_shown_labels_alone(frames, wrong):
    labels = shown(wrong)
    targets = torch.from_numpy(labels.label)
    ridge = Ridge(
        frames, frames.rows(labels), torch.tensor(RECIPE.offsets), torch.eye(CLASSES)[targets]
    )
    noise, _ = estimate_noise(ridge.left_out, targets)
    assert 1 - float(noise.diagonal().mean()) == pytest.approx(wrong, abs=0.04)


def test_robust_beats_the_plain_head_under_noise_and_matches_it_without(frames):
    plain = accuracy(head.frozen(frames, shown(0.6), RECIPE, seeded()))
    for told in (None, 0.6):
        assert (
            accuracy(robust(frames, shown(0.6), RECIPE, seeded(), wrong_share=told)) > plain + 0.15
        )
    assert accuracy(robust(frames, shown(), RECIPE, seeded())) > 0.97


@pytest.mark.parametrize("wrong", [0.92, 1])
def test_robust_reads_labels_backwards_past_the_threshold(frames, wrong):
    assert accuracy(head.frozen(frames, shown(wrong), RECIPE, seeded())) < 0.15
    for told in (None, wrong):
        assert accuracy(robust(frames, shown(wrong), RECIPE, seeded(), wrong_share=told)) > 0.9


def test_noise_that_depends_on_the_class_is_found(frames):
    matrix = np.eye(CLASSES)
    matrix[0], matrix[3] = [0.6, 0.4, 0, 0, 0], [0, 0, 0.25, 0.5, 0.25]
    labels, random = shown(), seeded(2)
    given = torch.tensor([random.choice(CLASSES, p=matrix[own]) for own in labels.label])
    ridge = Ridge(
        frames, frames.rows(labels), torch.tensor(RECIPE.offsets), torch.eye(CLASSES)[given]
    )
    np.testing.assert_allclose(estimate_noise(ridge.left_out, given)[0], matrix, atol=0.12)


def test_self_training_gains_from_unlabelled_speech(frames):
    few = shown(labelled=TRAINING[:30], each=1)
    plain = accuracy(head.frozen(frames, few, RECIPE, seeded()))
    assert accuracy(self_trained(frames, few, RECIPE, seeded())) > plain + 0.05


def test_the_exemplar_learner_asks_many_neighbours_under_noise(frames):
    learner = Exemplars(frames, shown(0.6), RECIPE, seeded())
    assert learner.neighbours >= 30
    assert accuracy(learner) > 0.75


def test_training_matches_torchs_adamw_and_reports_divergence():
    ours, theirs = (torch.arange(4.0).requires_grad_() for _ in range(2))
    training.minimise(lambda _: (ours**4).sum(), [ours], training.Optimiser(5, lambda _: 0.1, 0.3))
    optimiser = torch.optim.AdamW([theirs], 0.1, weight_decay=0.3)
    for _ in range(5):
        optimiser.zero_grad()
        (theirs**4).sum().backward()
        optimiser.step()
    torch.testing.assert_close(ours, theirs)
    with pytest.raises(training.DivergedError):
        training.minimise(
            lambda _: (-ours.exp()).log().sum(), [ours], training.Optimiser(5, lambda _: 0.1)
        )


def test_the_three_stage_rate():
    rates = [training.three_stages(2)(done) for done in (0, 0.1, 0.5, 1)]
    assert rates == pytest.approx([0.02, 2, 2, 0.1])
