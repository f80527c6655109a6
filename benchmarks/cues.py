"""Earling's cue measurements beside Praat's defaults, and the time that they take.

    python benchmarks/cues.py accuracy HILLENBRAND   # a folder with stimuli.csv and measured.csv
    python benchmarks/cues.py vot
    python benchmarks/cues.py speed HILLENBRAND

The settings were chosen on the odd-numbered talkers and on stops 0 to 89, so the others are scored.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile

import earling

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.acoustics import synthetic

CUES = ["f0", "f1", "f2", "f3"]
CHILD = 1.25  # women's recordings are played so much faster, which raises F0 and formants alike


def praat_defaults(file: Path, seconds: float) -> list[float]:
    sound = parselmouth.Sound(str(file))
    formant = sound.to_formant_burg()
    formants = [formant.get_value_at_time(number, seconds) for number in (1, 2, 3)]
    return [sound.to_pitch().get_value_at_time(seconds), *formants]


def measured(rows: pd.DataFrame, scratch: Path) -> pd.DataFrame:
    rows[["file", "word", "talker"]].to_csv(scratch / "table.csv", index=False)
    return earling.switch_measure(scratch / "table.csv", cache=scratch).set_axis(rows.index)


def accuracy(folder: Path, scratch: Path) -> None:
    truth = pd.read_csv(folder / "stimuli.csv").merge(pd.read_csv(folder / "measured.csv"))
    truth = truth[truth["talker"].str[1:].astype(int) % 2 == 0]
    truth = truth.assign(file=[folder.resolve() / file for file in truth["file"]], group="adults")
    children = truth[truth["talker"].str.startswith("w")].assign(group="sped-up women")
    for row, file in children["file"].items():
        samples, rate = soundfile.read(file)
        children.loc[row, "file"] = scratch / f"{file.stem}.wav"
        soundfile.write(scratch / f"{file.stem}.wav", samples, round(rate * CHILD))
    children[CUES] *= CHILD
    children["duration_ms"] /= CHILD
    children["talker"] += " sped up"
    truth = pd.concat([truth, children], ignore_index=True)
    # As in a study, each ceiling is fitted to two words only.
    pair = (truth["word"].rank(method="dense") - 1) // 2
    ours = measured(truth.assign(talker=truth["talker"] + pair.astype(str)), scratch)
    found = {"Earling": ours[CUES]}
    for name, share in (("Praat, mid-vowel", 0.5), ("Praat, at 30% of the vowel", 0.3)):
        times = ours["vowel_start"] + share * (ours["vowel_end"] - ours["vowel_start"])
        found[name] = pd.DataFrame(map(praat_defaults, truth["file"], times), columns=CUES)
    for group, rows in truth.groupby("group"):
        print(f"{group}, {len(rows)} recordings: median error / share off by over 15%")
        for name, values in found.items():
            errors = (values.loc[rows.index] / rows[CUES] - 1).abs().fillna(np.inf)
            errors = errors.where(rows[CUES].notna())
            cells = (
                f"{c} {errors[c].median():6.2%} /{(errors[c].dropna() > 0.15).mean():6.1%}"
                for c in CUES
            )
            print(f"  {name:27}", *cells, sep="  ")
        gap = (ours["duration_ms"] - rows["duration_ms"]).dropna()
        print(f"  duration: median error {gap.abs().median():.0f} ms, bias {gap.median():+.0f} ms")


def vot(scratch: Path) -> None:
    rows = []
    for seed in range(1000, 1300):
        samples, truth = synthetic.random_stop(seed)
        soundfile.write(scratch / f"{seed}.wav", samples, synthetic.RATE)
        kind = "prevoiced" if truth < 0 else "short lag" if truth < 35 else "long lag"
        rows.append(
            {"file": f"{seed}.wav", "word": "ba", "talker": seed, "vot": truth, "kind": kind}
        )
    table = pd.DataFrame(rows)
    errors = (measured(table, scratch)["vot_ms"] - table["vot"]).abs().fillna(np.inf)
    for kind, own in [("all", errors), *errors.groupby(table["kind"])]:
        print(
            f"{kind:10} {len(own)} stops: median error {own.median():.1f} ms, "
            f"{(own <= 5).mean():.0%} within 5 ms, {np.isinf(own).sum()} left empty"
        )


def speed(folder: Path, scratch: Path) -> None:
    table, pair = folder / "stimuli.csv", ("--words", "hid,head", "--out", scratch / "run")
    for label, cache, *arguments in (
        ("measure all, empty cache", "all", "measure", table, "--out", scratch / "cues.csv"),
        ("measure all, cached", "all", "measure", table, "--out", scratch / "cues.csv"),
        ("two words, empty cache", "two", "stimuli", table, *pair),
        ("two words, cached", "two", "stimuli", table, *pair),
    ):
        start = time.perf_counter()
        command = [sys.executable, "-m", "earling", "switch", *arguments, "--overwrite"]
        subprocess.run([*command, "--cache", scratch / cache], check=True, capture_output=True)
        print(f"{label:28}{time.perf_counter() - start:6.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        job = {"accuracy": accuracy, "vot": vot, "speed": speed}[sys.argv[1]]
        job(*map(Path, sys.argv[2:]), Path(temporary))
