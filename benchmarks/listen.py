"""The time that `earling listen` takes, and how well continua keep to their plans.

    python benchmarks/listen.py speed TAGGER CORPUS   # a tagger that a study saved, and any speech
    python benchmarks/listen.py pitch SYLLABLES       # files such as ma1.opus and ma2.opus
    python benchmarks/listen.py duration HILLENBRAND  # a folder with audio/m01eh.flac and so on
    python benchmarks/listen.py vot SYLLABLES MARKED  # and recordings with the tiers vot and phones

Pitch is measured again by Praat, with its default settings. The other cues are measured as
`earling measure` does.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile

from earling import EarlingError
from earling.acoustics import continuum_timing as timing
from earling.acoustics.continuum import CHECKED, Step, find_voicing
from earling.core import audio
from earling.formats.textgrid import read_textgrid
from earling.learners.tagger import load_tagger, save_tagger
from earling.runs import Run, save_run
from earling.workflows.continuum import MAKERS, Recording

STIMULI, LEARNERS, STEPS, RATE = 1000, 10, 5, 16_000


def speed(tagger: str, corpus: str) -> None:
    """Ten learners with the tagger's encoder and projection, as in a study, and their own heads."""
    one, random = load_tagger(tagger), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = Path(scratch), [f"learner-{n}" for n in range(LEARNERS)]
        save_run(Run("study", {}, {"taggers": pd.DataFrame({"folder": names})}), folder / "study")
        for name in names:
            heads = {
                k: w * random.normal(1, 0.1, w.shape) for k, w in one.weights.items() if "." in k
            }
            save_tagger(replace(one, weights=one.weights | heads), folder / "study" / name)
        files = (file for file in sorted(Path(corpus).rglob("*")) if file.suffix in audio.SUFFIXES)
        seconds = (
            samples[at : at + RATE]
            for samples in map(audio.read, files)
            for at in range(RATE // 2, len(samples) - 3 * RATE // 2, RATE)
        )
        rows = [(f"{n}.wav", n // 10, n % 10) for n in range(STIMULI)]
        for row, samples in zip(rows, seconds, strict=False):
            soundfile.write(folder / row[0], samples, RATE)
        pd.DataFrame(rows, columns=["file", "series", "step"]).to_csv(folder / "t.csv", index=False)
        paths = folder / "study", folder / "t.csv", "--out", folder / "run"
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "earling", "listen", *paths],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{STIMULI} stimuli, {LEARNERS} learners: {wall:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of processor time, {used.ru_maxrss / 1e6:.1f} GB"
    )


def recording(file: Path, start: int = 0, end: int | None = None) -> Recording:
    return Recording(file, audio.read(file, start, end), RATE)


def summarise(
    name: str, cue: str, pairs: Iterable, allowed: float, again: Callable | None = None
) -> None:
    """`again` measures the distances from the plan in another way than Earling's own check."""
    outcomes, errors = Counter(), []
    for a, b in pairs:
        try:
            carrier, steps = MAKERS[cue](a, b, STEPS)
        except EarlingError:
            outcomes["refused"] += 1
            continue
        outcomes["made" if (met := not any(s.error > allowed for s in steps)) else "missed"] += 1
        for step in steps if met else ():
            errors.extend(again(carrier, step) if again else [step.error])
    sizes = np.abs(errors)[np.isfinite(errors)]
    print(
        f"{name}: {dict(outcomes)}. Of {len(sizes)} measurements, {np.mean(sizes <= allowed):.1%} "
        f"are within {allowed}, with a median of {np.median(sizes):.2f}"
    )


def pitch(folder: str) -> None:
    def by_praat(carrier: Recording, step: Step) -> np.ndarray:
        track = parselmouth.Sound(step.samples.astype(float), RATE).to_pitch()
        times = find_voicing(carrier.samples).times[CHECKED]
        return 12 * np.log2([track.get_value_at_time(time) for time in times]) - step.planned

    firsts = sorted(Path(folder).glob("*1.*"))[::9]
    for tones in ("12", "14", "23", "34"):
        files = ([file.with_stem(file.stem[:-1] + tone) for tone in tones] for file in firsts)
        pairs = (map(recording, own) for own in files if all(file.exists() for file in own))
        summarise(f"Tones {tones[0]} to {tones[1]}", "pitch", pairs, 0.3, by_praat)


def duration(folder: str) -> None:
    def by_vowel(_: Recording, step: Step) -> np.ndarray:
        vowel = timing.vowel_of(step.samples, RATE)
        return 1000 * (vowel.end - vowel.start) - step.planned

    heads = sorted(Path(folder, "audio").glob("*eh.*"))[::3]
    pairs = [[recording(file.with_stem(file.stem[:3] + v)) for v in ("eh", "ae")] for file in heads]
    summarise("Head to had, in samples", "duration", pairs, 3)
    summarise("Head to had, with the vowel found again", "duration", pairs, 3, by_vowel)


def vot(syllables: str, marked: str) -> None:
    aspirated = {"b": "p", "d": "t", "g": "k"}
    plain = sorted(Path(syllables).glob("[bdg]*[1-4].*"))[::3]
    files = [(file, file.with_name(aspirated[file.name[0]] + file.name[1:])) for file in plain]
    summarise("Mandarin", "vot", (map(recording, own) for own in files if own[1].exists()), 3)
    stops = []
    for grid in sorted(Path(marked).glob("*.TextGrid")):
        mark = next(tier for tier in read_textgrid(grid) if tier.name == "vot").intervals[0]
        word = recording(grid.with_suffix(".flac"), max(mark.start - 40_000, 0), mark.end + 200_000)
        stops.append((mark.end - mark.start, word._replace(path=Path("unmarked"))))
    words = [word for _, word in sorted(stops, key=lambda stop: stop[0])]
    summarise("English, cut from sentences", "vot", zip(words[:40], words[-40:], strict=True), 3)


if __name__ == "__main__":
    {"speed": speed, "pitch": pitch, "duration": duration, "vot": vot}[sys.argv[1]](*sys.argv[2:])
