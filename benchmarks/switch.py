"""The Switch model beside two NumPy versions, and the commands from start to finish.

python benchmarks/switch.py
python benchmarks/switch.py stimuli HILLENBRAND   # a prediction from 200 recordings
python benchmarks/switch.py contrasts SYLLABLES   # a folder of files such as ma1.opus
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import earling
from earling.switch.simulation import run_condition
from earling.switch.stimuli.scales import SCALES
from earling.switch.variants import built_in, changed, conditions

TRIALS, RATE = 120, 0.01
VOT = np.array([2, 7])
MANY_TALKERS = conditions(built_in("variability"))["many-talkers"]


def per_trial(learners: int, equation: int) -> float:
    """One learner at a time. Like the other two, it returns the mean match, as a check."""
    rng, matches = np.random.default_rng(0), []
    for _ in range(learners):
        weights = np.zeros((2, 30))
        words, voices = rng.integers(2, size=TRIALS), rng.integers(10, size=(TRIALS + 1, 2))
        for word, (f0, voice) in zip(words, voices, strict=False):
            active, seen = np.zeros(30), np.zeros((2, 1))
            active[[VOT[word], 10 + f0, 20 + voice]] = seen[word] = 1
            weights += RATE * (
                seen * active - weights if equation == 1 else active * (seen - weights)
            )
        matches.append(weights[0, [VOT[0], 10 + voices[-1, 0], 20 + voices[-1, 1]]].sum())
    return float(np.mean(matches))


def vectorised(learners: int, equation: int, batch: int = 1000) -> float:
    """All learners of a batch at once. It fits the CPU's cache, and touches only active units."""
    rng, row, matches = np.random.default_rng(0), np.arange(batch)[:, None], []

    def units(words: np.ndarray) -> np.ndarray:
        return np.column_stack([VOT[words], rng.integers(10, size=(batch, 2)) + np.array([10, 20])])

    for _ in range(learners // batch):
        weights = np.zeros((batch, 2, 30))
        for words in rng.integers(2, size=(TRIALS, batch)):
            active = units(words)
            if equation == 1:
                weights *= 1 - RATE
            else:
                weights[row, :, active] *= 1 - RATE
            weights[row, words[:, None], active] += RATE
        matches.append(weights[row, 0, units(np.zeros(batch, int))].sum(axis=1))
    return float(np.mean(matches))


def ours(learners: int, equation: int) -> float:
    condition = changed(MANY_TALKERS.model_dump(), {"learning.equation": equation})
    return float(run_condition(condition, learners, 0).responses("trained").match.mean())


def rate(model: Callable[[int, int], float], learners: int, equation: int) -> float:
    best = np.inf
    for _ in range(3):
        start = time.perf_counter()
        match = model(learners, equation)
        best = min(best, time.perf_counter() - start)
    print(f"  {model.__name__:11}{learners / best:12,.0f} learners/s   match {match:.2f}")
    return learners / best


def command(label: str, *arguments: str | Path, **environment: str) -> None:
    start = time.perf_counter()
    line = [sys.executable, "-m", "earling", *arguments]
    child = subprocess.Popen(line, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    print(f"{label:48}{time.perf_counter() - start:6.1f} s", end="")
    print(f"{usage.ru_utime + usage.ru_stime:6.1f} s of processor{usage.ru_maxrss / 1024:7.0f} MB")


def main() -> None:
    ours(1, 1)
    for equation in (1, 2):
        print(f"Equation {equation}")
        loop, arrays = rate(per_trial, 200, equation), rate(vectorised, 20_000, equation)
        fast = rate(ours, 200_000, equation)
        print(f"  {fast / loop:.0f}x the loop, {fast / arrays:.1f}x the vectorised version")
    with tempfile.TemporaryDirectory() as folder:
        out = ("--out", Path(folder, "run"), "--overwrite")
        command("replicate, first ever run", "switch", "replicate", *out, NUMBA_CACHE_DIR=folder)
        command("replicate", "switch", "replicate", *out)
        command("run starter", "switch", "run", "starter", *out)
        command("run sweep", "switch", "run", "sweep", *out)
        million = ("--learners", "1000000")
        command(
            "run mispronunciation, a million learners",
            "switch",
            "run",
            "mispronunciation",
            *out,
            *million,
        )


def stimuli(folder: str) -> None:
    """The corpus has 93 talkers, so seven more say two other words under these names."""
    rows = pd.read_csv(Path(folder, "stimuli.csv")).assign(folder=Path(folder).resolve())
    more = rows[rows["word"].isin(["hayed", "hud"])].head(14)
    more = more.assign(
        word=more["word"].map({"hayed": "hid", "hud": "head"}), talker=more["talker"] + "x"
    )
    with tempfile.TemporaryDirectory() as scratch:
        pd.concat([rows, more]).to_csv(table := Path(scratch, "table.csv"))
        line = ("switch", "stimuli", table, "--words", "hid,head", "--out", Path(scratch, "run"))
        for label, cache in (
            ("to compile the kernels", "a"),
            ("empty cache", "b"),
            ("cached", "b"),
        ):
            command(
                f"200 recordings, {label}", *line, "--overwrite", "--cache", Path(scratch, cache)
            )


def contrasts(folder: str) -> None:
    """How often a contrast's own cue differs by a step, in the direction that phonetics gives."""
    with tempfile.TemporaryDirectory() as cache:
        cues = earling.switch_measure(folder, cache=cache).set_index("word")
    for low, high, cue in (
        ("^sh", "s", "onset_noise_hz"),
        ("^b", "f", "onset_noise_ms"),
        ("^b", "p", "onset_noise_ms"),
        ("^d", "n", "onset_murmur_ms"),
        (r"(?<=[ai])(?=\d)", "n", "final_murmur_ms"),
        *((f"{a}$", b, "f0_slope") for a, b in ("12", "41", "42")),
        *((f"{a}$", "3", "f0_dip") for a in "124"),
    ):
        pairs = [(word, re.sub(low, high, word)) for word in cues.index]
        pairs = [(a, b) for a, b in pairs if a != b and b in cues.index]
        steps = pd.Series(SCALES[cue].perceive(cues[cue]) / SCALES[cue].step, cues.index)
        gaps = np.array([steps[b] - steps[a] for a, b in pairs])
        print(
            f"{pairs[0][0]:>6} {pairs[0][1]:6} {cue:16} {len(pairs):4} pairs: "
            f"{np.mean(gaps >= 1):.0%} a step or more, {np.mean(gaps <= -1):.0%} the wrong way"
        )


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or ["model"]
    {"model": main, "stimuli": stimuli, "contrasts": contrasts}[job](*arguments)
