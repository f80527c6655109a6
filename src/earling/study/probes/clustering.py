"""Do frames of one class lie together? The score is from the full space; the map only shows it."""

import warnings

import numpy as np
from numpy.typing import NDArray

from earling.core.labels import Points
from earling.core.seeds import generator
from earling.study.probes.categorical import UnitFrames

FRAMES_OF_EACH_KIND = 750


def sample(frames: UnitFrames) -> UnitFrames:
    """So many central frames and so many others, the same ones for every condition."""
    random = generator(0, "clustering")
    kinds = (np.flatnonzero(frames.central), np.flatnonzero(~frames.central))
    kept = np.sort(np.concatenate([random.permutation(k)[:FRAMES_OF_EACH_KIND] for k in kinds]))
    rows = {
        name: slice(*np.searchsorted(kept, [own.start, own.stop]))
        for name, own in frames.points.rows.items()
    }
    return UnitFrames(
        Points(rows, frames.points.time[kept]), frames.label[kept], frames.central[kept]
    )


def _distances(features: NDArray[np.float32]) -> NDArray[np.float32]:
    from sklearn.metrics.pairwise import cosine_distances

    return np.asarray(cosine_distances(features - features.mean(axis=0)))


def silhouettes(features: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each frame, from -1 to 1: above 0 where its own class is nearer than any other."""
    from sklearn.metrics import silhouette_samples

    if not 1 < len(np.unique(labels)) < len(labels):
        return np.full(len(labels), np.nan)
    return np.asarray(silhouette_samples(_distances(features), labels, metric="precomputed"))


def umap_layout(features: NDArray[np.float32]) -> NDArray[np.float32]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of what a seed and given distances rule out
        from umap import UMAP

        layout = UMAP(metric="precomputed", n_epochs=200, init="random", random_state=0)
        return np.asarray(layout.fit_transform(_distances(features)))
