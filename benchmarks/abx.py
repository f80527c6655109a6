"""Earling's ABX beside fastabx: the same items and frames, their error rates and their times.

    python benchmarks/abx.py CORPUS ALIGNMENTS PYTHON

PYTHON is an interpreter that has fastabx, which needs Python 3.12 or later. Neither program
subsamples: both get the items that Earling keeps. The corpus must have at most seven talkers.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

LAYER, MINUTES = 6, 20
# A task, and whether its triplets share a context.
CASES = (("phone", True), ("tone", True), ("tone", False), ("phone", False))


def timed(work: Callable[[], Iterable[float]]) -> list[float]:
    """A quick job is run twice, as its first run may be spent compiling or warming up."""
    for _ in range(2):
        wall, processor = time.perf_counter(), time.process_time()
        found = [*work(), time.perf_counter() - wall, time.process_time() - processor]
        if found[-1] > 20:
            break
    return found


def with_fastabx(file: str) -> None:
    import polars
    import torch
    from fastabx import Dataset, Score, Task
    from fastabx.accessor import InMemoryAccessor

    saved = dict(np.load(file))
    labels = polars.DataFrame({name: saved[name] for name in ("label", "talker", "context")})
    spans = dict(
        enumerate(zip(saved["edges"][:-1].tolist(), saved["edges"][1:].tolist(), strict=True))
    )

    def both() -> list[float]:
        frames = torch.from_numpy(saved["frames"]).float()
        data = Dataset(labels, InMemoryAccessor(spans, frames, torch.device("cpu")))
        within = Task(data, on="label", by=["context", "talker"])
        across = Task(data, on="label", by=["context"], across=["talker"])
        scores = (Score(task, "angular", progress=False) for task in (within, across))
        return [score.collapse(levels=["context", "talker"]) for score in scores]

    print(json.dumps(timed(both)))


def main(corpus: str, alignments: str, python: str) -> None:
    from earling.encoders.encoder import Encoder
    from earling.encoders.features import corpus_features
    from earling.perception.abx import Triplets
    from earling.perception.abx_items import corpus_items, error_tables, item_frames, sample_talkers
    from earling.workflows.loading import Source, load_tasks

    speech = sample_talkers(load_tasks(Source(corpus, alignments=alignments)), 60 * MINUTES).corpus
    layer = corpus_features(speech, Encoder(), [LAYER]).layers[LAYER]
    print("task, context: items | program: error within, error across, seconds, processor seconds")
    for task, in_context in CASES:
        items = Triplets.of(corpus_items(speech, task, in_context)).items.reset_index(drop=True)
        frames = item_frames(items, layer.grid, layer.arrays.__getitem__)

        def both(items: Any = items, frames: Any = frames) -> Iterable[float]:
            triplets = Triplets.of(items)
            errors = triplets.errors([frames[row] for row in triplets.items.index])
            return error_tables({"": triplets}, [(("", "", LAYER), errors)])["results"].error

        ours = timed(both)
        with tempfile.TemporaryDirectory() as scratch:
            edges = np.cumsum([0, *map(len, frames)])
            labels = {name: items[name].to_numpy(str) for name in ("label", "talker", "context")}
            np.savez(
                file := Path(scratch, "items.npz"), frames=np.vstack(frames), edges=edges, **labels
            )
            theirs = json.loads(subprocess.check_output([python, __file__, file]))
        print(f"{task}, {'within' if in_context else 'any'}: {len(items):,}")
        for name, run in (("Earling", ours), ("fastabx", theirs)):
            print("  {}: {:.6f} {:.6f} {:.2f} {:.2f}".format(name, *run))
        print(f"  Earling is {theirs[2] / ours[2]:.1f} x faster ({theirs[3] / ours[3]:.1f} x CPU)")


if __name__ == "__main__":
    with_fastabx(sys.argv[1]) if len(sys.argv) == 2 else main(*sys.argv[1:])
