"""The probes' findings as tidy tables."""

import numpy as np
import pandas as pd

from earling.core import audio
from earling.core.corpus import sample_of
from earling.core.progress import notice, progress
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.learners.bootstrap import bounds
from earling.study.evaluation import Evaluator
from earling.study.evidence import Evidence
from earling.study.probes.categorical import POSITIONS
from earling.study.probes.clustering import umap_layout
from earling.study.probes.layers import linear_predictions
from earling.study.tables import KEY

MEASURES = {
    "memorisation": ("shown", "true"),
    "categorical": ("central", "other", "all", "steepness"),
    "clusters": ("silhouette central", "silhouette other"),
}
LAYER_SECONDS = {"train": 900, "scored": 300}


def probe_tables(
    data: Labelled, evidence: Evidence, evaluator: Evaluator
) -> dict[str, pd.DataFrame]:
    tables = {name: _measures(evidence, measures) for name, measures in MEASURES.items()}
    tables |= {
        "memorisation_growth": _growth(evidence),
        "boundary": _boundary(evidence),
        "umap": _maps(data, evidence, evaluator),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _measures(evidence: Evidence, names: tuple[str, ...]) -> pd.DataFrame:
    rows = [
        (*key, name.removeprefix("silhouette "), *bounds(evidence.measure(name, *key)))
        for key, group in evidence.groups.items()
        for name in names
        if name in group[0].measures
    ]
    return pd.DataFrame(rows, columns=[*KEY, "measure", "value", "low", "high"])


def _growth(evidence: Evidence) -> pd.DataFrame:
    rows = [
        (*key, *point)
        for key, group in evidence.groups.items()
        for point in np.mean([result.growth for result in group], axis=0)
    ]
    return pd.DataFrame(rows, columns=[*KEY, "done", "shown", "true"])


def _boundary(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for key, group in evidence.groups.items():
        if curves := [result.boundary for result in group if result.boundary is not None]:
            rows += [
                (*key, *point) for point in zip(POSITIONS, *np.mean(curves, axis=0), strict=True)
            ]
    return pd.DataFrame(rows, columns=[*KEY, "position", "first", "second"])


def _maps(data: Labelled, evidence: Evidence, evaluator: Evaluator) -> pd.DataFrame:
    """For the task with the fewest classes, as sixty colours cannot be told apart."""
    task = min(data.tasks, key=lambda task: len(data.truth(task, "train").classes))
    rows = []
    for key, (first, *_) in evidence.groups.items():
        if key[0] == task and first.hidden is not None and len(first.hidden) > 2:
            notice(f"Mapping the frames of {key[1]}")
            frames, names = evaluator.clustered(task), data.truth(task, "train").classes
            places = zip(frames.label, frames.central, umap_layout(first.hidden), strict=True)
            rows += [(*key, names[label], central, *xy.round(3)) for label, central, xy in places]
    return pd.DataFrame(rows, columns=[*KEY, "label", "central", "x", "y"])


def layer_table(data: Labelled, encoder: Encoder, evaluator: Evaluator) -> pd.DataFrame:
    """A linear reader of each layer's central frames, on a sample. No layer goes to the cache."""
    split = data.scored[-1]
    known, unknown = (
        sample_of(data.splits[name].utterances, seconds)
        for name, seconds in zip(("train", split), LAYER_SECONDS.values(), strict=True)
    )
    layers, frames = range(encoder.depth + 1), {}
    waveforms = ((u.id, audio.read_utterance(u)) for u in (*known, *unknown))
    with progress("Reading every layer", len(known) + len(unknown)) as advance:
        for name, states in encoder.encode(waveforms, layers):
            for task, truth in data.corpus.tiers.items():
                centres = truth.subset([name]).centre
                central = encoder.grid.nearest(centres, len(states[0]))
                frames[task, name] = np.stack([states[layer][central] for layer in layers])
            advance(1)
    rows = []
    for task, truth in data.corpus.tiers.items():
        train, test = (truth.subset(u.id for u in own) for own in (known, unknown))
        for layer in layers:
            x, y = (np.concatenate([frames[task, u][layer] for u in t.rows]) for t in (train, test))
            correct = linear_predictions(x, train.label, y) == test.label
            rows.append((task, layer, *bounds(evaluator.bootstrap.mean(correct, test.centres))))
    return pd.DataFrame(rows, columns=["task", "layer", "accuracy", "low", "high"])
