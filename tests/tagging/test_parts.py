from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from earling.acoustics.contours import Contour
from earling.core.corpus import Corpus, Utterance
from earling.core.segments import Interval, Segments
from earling.corpora import chunks, named_tiers, read_corpus
from earling.corpora.tasks import build_tasks
from earling.encoders.encoder import Encoder
from earling.learners import calibration, folds, segmentation
from earling.learners.inference import blended, cached_posteriors, log_softmax
from earling.learners.scoring import edit_distance
from earling.learners.tagger import Blend
from earling.learners.tagger_training import TaggerTraining
from tests.tagging.models import record

LABELS = st.lists(st.integers(0, 2), max_size=7)


@given(LABELS, LABELS)
def test_edit_distance_matches_its_definition(a, b):
    @cache
    def slow(i, j):
        if not (i and j):
            return i + j
        return min(
            slow(i - 1, j) + 1, slow(i, j - 1) + 1, slow(i - 1, j - 1) + (a[i - 1] != b[j - 1])
        )

    assert edit_distance(np.array(a), np.array(b)) == slow(len(a), len(b))


@pytest.mark.parametrize("seed", range(6))
def test_the_best_path_is_the_best_of_all_paths(seed):
    scores = np.random.default_rng(seed).normal(0, 5, (1 + seed, 4)).astype(np.float32)

    def total(path):
        moves = sum(segmentation._MOVES[move] for move in pairwise((0, *path, 0)))
        return moves + scores[range(len(path)), path].sum()

    best = max(product(range(4), repeat=len(scores)), key=total)
    assert tuple(segmentation.best_path(scores, segmentation._MOVES)) == best


def test_units_come_back_from_their_states_even_when_they_touch():
    first, stop = np.array([0, 9, 12, 30]), np.array([9, 12, 20, 40])
    states = segmentation.states(np.arange(40) * 20 + 10, first * 20, stop * 20)
    found = segmentation.units(np.log(np.eye(4)[states] + 1e-6))
    np.testing.assert_array_equal(found, [first, stop])


def test_sound_between_few_labels_is_not_taken_for_silence():
    times, power = np.arange(200) * 20_000, np.r_[np.full(50, 1e-7), np.ones(150)]
    sparse = segmentation.unaccounted(times, times[[100]], times[[110]], power)
    assert sparse[50:100].all() and not sparse[:50].any() and not sparse[100:110].any()
    assert not segmentation.unaccounted(times, times[50:190:10], times[58::10][:14], power).any()


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 4)).astype(np.float32)
    label = (logits + random.gumbel(size=logits.shape)).argmax(1)
    blend = calibration.blend(3 * logits, 5 * random.permutation(logits), label)
    fitted = blend.temperature
    assert blend.contour_weight == 0 and fitted == pytest.approx(3, rel=0.08)
    right = logits.argmax(1) == label
    before, after = (np.exp(log_softmax(3 * logits / t)).max(1) for t in (1, fitted))
    assert calibration.calibration_error(after, right) < 0.03
    assert calibration.calibration_error(before, right) > 0.15


def test_the_contour_counts_for_as_much_as_it_knows():
    frames, contour, chance = np.random.default_rng(0).gumbel(size=(3, 5000, 4)).astype("f")
    label = (2 * frames + contour + chance).argmax(1)
    blend = calibration.blend(frames, contour, label)
    assert (blend.contour_weight, blend.temperature) == pytest.approx((0.5, 0.5), abs=0.05)


def test_a_unit_is_alone_if_no_voice_adjoins_it():
    pitch = np.full(100, np.nan, "f")
    pitch[5:20] = pitch[50:80] = 90
    starts = np.array([100_000, 1_000_000, 1_300_000])
    assert Contour(pitch, np.zeros(100)).alone(starts, starts + 300_000).tolist() == [1, 0, 0]


@pytest.mark.parametrize("hertz", [90, 380])
def test_a_contour_has_one_shape_in_any_voice_and_through_octave_errors(hertz):
    pitch = hertz * 2 ** (np.linspace(0, 6, 9600) / 12)
    rising = Contour.of(np.sin(2 * np.pi * np.cumsum(pitch) / 16_000).astype("f"))
    halved = rising._replace(semitones=rising.semitones - 12 * (np.arange(29) > 22))
    for contour in (rising, halved):
        (shape,) = 3 * contour.shapes(np.array([100_000]), np.array([500_000]))[:, :12]
        np.testing.assert_allclose(shape - shape[0], np.linspace(0, 4.8, 12), atol=0.3)


def test_a_few_right_answers_do_not_make_it_certain():
    logits = np.eye(2, dtype=np.float32)[[0, 1] * 5] * 5
    blend = calibration.blend(logits, logits, logits.argmax(1))
    sure = np.exp(blended(blend, logits, logits)).max()
    assert 0.9 < sure < 0.98


@pytest.mark.parametrize(
    ("talkers", "counts", "kind"),
    [
        ("aabb", (5, 5, 5, 5), "talkers"),
        ("aaab", (9, 9, 9, 2), "recordings"),
        ("a", (12,), "units"),
    ],
)
def test_the_strictest_fair_folds_are_chosen(tmp_path, talkers, counts, kind):
    utterances = [Utterance(str(n), str(n), tmp_path, 0, 1, t) for n, t in enumerate(talkers)]
    tier = Segments.from_intervals(
        {str(n): [Interval(0, 1, "x")] * c for n, c in enumerate(counts)}
    )
    chosen, dealt = folds.strictest(Corpus(tmp_path, tuple(utterances)), tier, 0)
    assert chosen == kind and len(set(dealt)) > 1
    assert kind == "units" or all(len(set(dealt[rows])) == 1 for rows in tier.rows.values())


def test_a_long_recording_is_cut_between_units_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_TICKS", 11_000_000)
    units = record(tmp_path / "long.wav", 120, 0)
    corpus = named_tiers.with_tiers(read_corpus(tmp_path, whole=True), ["melody"])
    parts, samples = zip(*chunks.read_chunks(corpus.utterances[0]), strict=True)
    assert len(parts) > 3 and max(part.seconds for part in parts) <= 15
    np.testing.assert_array_equal(np.concatenate(samples), soundfile.read(tmp_path / "long.wav")[0])
    assert not any(a < part.start < b for part in parts for a, b, _ in units)
    tier = chunks.in_chunks(corpus).tiers["melody"]
    back = [
        (a + p.start, b + p.start, label) for p in parts for a, b, label in tier.intervals(p.id)
    ]
    assert back == units


def test_the_numpy_networks_are_the_ones_that_torch_trained(tmp_path, whisper):
    record(tmp_path / "a.wav", 20, 0)
    corpus = named_tiers.with_tiers(read_corpus(tmp_path, whole=True), ["melody"])
    training = TaggerTraining(build_tasks(corpus, named=True), Encoder(whisper), [1, 2])
    tier, every = corpus.tiers["melody"], np.ones(20, bool)
    head = training._labeller("melody", every, "all")
    logits = head.logits(head.table.rows(training._reading_points("melody"))).reshape(20, 3, 3)
    contour = training._contour("melody", every, "all").logits(torch.arange(20))
    expected = (logits.mean(1) + contour / 2).numpy()
    tagger = training.tagger({"melody": Blend(temperature=1, contour_weight=0.5)})
    (posteriors,) = cached_posteriors(tagger, training.features)
    actual = np.log(posteriors.by_unit("melody", tier.start, tier.end))
    np.testing.assert_allclose(actual, log_softmax(expected), atol=0.02 * np.abs(actual).max())
