"""How much of a task one layer's frames give away to a linear reader."""

import numpy as np
from numpy.typing import NDArray

SHRINKAGE = 0.1


def linear_predictions(
    known: NDArray[np.floating], labels: NDArray[np.int64], unknown: NDArray[np.floating]
) -> NDArray[np.int64]:
    """Linear discriminant analysis with shrinkage: no training run, so layers compare fairly."""
    known, unknown = known.astype(np.float32), unknown.astype(np.float32)
    mean, spread = known.mean(axis=0), known.std(axis=0) + 1e-4
    known, unknown = (known - mean) / spread, (unknown - mean) / spread
    classes, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.array([known[places == n].mean(axis=0) for n in range(len(classes))])
    within = known - means[places]
    covariance = within.T @ within / len(within) + SHRINKAGE * np.eye(known.shape[1])
    weights = np.linalg.solve(covariance, means.T).astype(np.float32)
    scores = unknown @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(counts)
    return np.asarray(classes[scores.argmax(axis=1)])
