from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest

import earling
from earling.perception.abx import Triplets
from earling.perception.abx_items import error_tables
from tests.perception.materials import slope_tagger, syllable, write


def slow_distance(x, y):
    x, y = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in (x, y))
    angles, best = np.arccos(np.clip(x @ y.T, -1, 1)) / np.pi, {(-1, -1): (0, 0)}
    for i, j in np.ndindex(angles.shape):
        cost, length = min(
            best[at] for at in ((i - 1, j - 1), (i, j - 1), (i - 1, j)) if at in best
        )
        best[i, j] = cost + angles[i, j], length + 1
    return best[i, j][0] / best[i, j][1]


def slow_abx(items, frames):
    """Every triplet in turn. Cells are averaged by talker, then by pair of labels."""
    distance = [[slow_distance(x, y) for y in frames] for x in frames]
    cells = defaultdict(list)
    for a, b, x in product(list(items.itertuples()), repeat=3):
        shared = a.context == b.context == x.context and a.talker == b.talker
        if shared and a.label == x.label != b.label and a.Index != x.Index:
            mode = "within" if x.talker == a.talker else "across"
            nearer = np.sign(distance[x.Index][a.Index] - distance[x.Index][b.Index])
            cells[mode, a.label, b.label, a.talker, a.context, x.talker].append((1 + nearer) / 2)
    means = pd.Series({cell: np.mean(own) for cell, own in cells.items()})
    for levels in (4, 3, 1):
        means = means.groupby(level=list(range(levels))).mean()
    return means.to_dict()


def scores(items, frames):
    triplets = Triplets.of(items)
    errors = triplets.errors([frames[row] for row in triplets.items.index])
    return error_tables({"t": triplets}, [(("t", "m", 0), errors)])["results"].set_index("mode")


def random_items(count, talkers):
    random = np.random.default_rng(0)
    sizes = {"label": 3, "talker": talkers, "context": 2}
    items = pd.DataFrame({name: random.integers(size, size=count) for name, size in sizes.items()})
    return items, [random.normal(0.3 * n, 1, (random.integers(1, 6), 4)) for n in items.label]


def test_errors_are_those_of_the_slow_twin():
    items, frames = random_items(36, 3)
    assert scores(items, frames).error.to_dict() == pytest.approx(slow_abx(items, frames))


def test_ties_are_chance_and_many_talkers_give_intervals():
    items, frames = random_items(400, 12)
    assert scores(items, [np.ones((1, 4))] * 400).error.tolist() == pytest.approx([0.5, 0.5])
    results = scores(items, frames)
    assert ((results.low < results.error) & (results.error < results.high)).all()


def test_a_table_is_scored_for_a_learner_and_its_encoder(tmp_path):
    rows = []
    for talker, word, take in product((120, 210), ("fall", "rise"), (1, 1.06)):
        hertz = take * talker * np.array([1, 1.4] if word == "rise" else [1.4, 1])
        rows.append((write(tmp_path / f"{len(rows)}.wav", syllable(*hertz)).name, word, talker))
    rows.append(("lost.wav", "fall", 120))
    pd.DataFrame(rows, columns=["file", "word", "speaker"]).to_csv(tmp_path / "t.csv", index=False)
    run = earling.abx(tmp_path / "t.csv", tmp_path / "run", models=[slope_tagger(tmp_path / "m")])
    assert run.results[["model", "mode", "error"]].values.tolist() == [
        [model, mode, 0] for model in ("pitch", "m") for mode in ("within", "across")
    ]
    assert run.tables["skipped"].file.tolist() == ["lost.wav (row 10)"]


def test_a_corpus_is_scored_at_every_layer(speech, tiny_model, tmp_path):
    options = {"models": [tiny_model], "alignments": speech, "minutes": 0.5, "context": "any"}
    results = earling.abx(speech, tmp_path / "run", **options).results
    assert set(results.task) == {"tone", "phone"} and set(results.layer) >= {0, 1, 2}
    assert results.query("task == 'phone'").error.between(0.01, 0.49).all()
