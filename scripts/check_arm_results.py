"""The last step of check_arm.sh: it compares the results in two folders."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

LEAST_COSINE = 0.98


def main(here: Path, arm: Path) -> bool:
    names = sorted(file.name for file in (here / "features").glob("*.npy"))
    a, b = (
        np.concatenate([np.load(side / "features" / name) for name in names], dtype=np.float32)
        for side in (here, arm)
    )
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    print(f"Mean cosine to float32: {cosines.mean():.4f}, over {len(cosines)} frames")

    grids = list((here / "aligned").glob("*.TextGrid"))
    same = sum(grid.read_bytes() == (arm / "aligned" / grid.name).read_bytes() for grid in grids)
    print(f"align: {same} of {len(grids)} TextGrids are the same")

    ours, theirs = (pd.read_csv(side / "annotated/predictions.csv") for side in (here, arm))
    both = ours.merge(theirs, on=["utterance", "task", "start", "end", "label"])
    gap = (both.probability_x - both.probability_y).abs().max()
    print(
        f"annotate: {len(both)} of {len(ours)} labels are the same, probabilities within {gap:.3f}"
    )

    labels_agree = len(both) == len(ours) == len(theirs) > 0
    return cosines.mean() >= LEAST_COSINE and same == len(grids) > 0 and labels_agree


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
