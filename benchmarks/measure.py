"""`earling measure` beside new-fave and a plain Parselmouth script, and against marked stops.

    python benchmarks/measure.py formants HILLENBRAND FAVE_EXTRACT   # the path of that program
    python benchmarks/measure.py speed CORPUS ALIGNMENTS             # Mandarin, with TextGrids
    python benchmarks/measure.py vot VOT                             # AutoVOT's tutorial data
    python benchmarks/measure.py jumps RUN

Times are of whole processes. Each tool runs once beforehand, so that none is timed compiling.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from praatio import textgrid

import earling
from earling.acoustics.vowel import find_vowel
from earling.core import audio
from earling.core.time import SAMPLE_RATE
from earling.workflows.loading import Source, load_recordings

FORMANTS = ["f1", "f2", "f3"]
VOWELS = {"ae": "AE", "ah": "AA", "aw": "AO", "eh": "EH", "ei": "EY", "er": "ER"}
VOWELS |= {"ih": "IH", "iy": "IY", "oa": "OW", "oo": "UH", "uh": "AH", "uw": "UW"}
PLAIN = Path(__file__).with_name("measure_parselmouth.py")


def timed(*command: object) -> np.ndarray:
    """Seconds by the clock, and of the processors."""
    wall, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return np.array([time.perf_counter() - wall, sum(os.times()[2:4]) - used])


def ours(corpus: Path, alignments: Path, out: Path) -> np.ndarray:
    options = "--alignments", alignments, "--out", out, "--overwrite"
    return timed(sys.executable, "-m", "earling", "measure", corpus, *options)


def compare(peer: str, theirs: np.ndarray, own: np.ndarray) -> None:
    for name, (wall, used) in ((peer, theirs), ("Earling", own)):
        print(f"{name:12}{wall:7.1f} s, {used:7.1f} s of processor time")
    print("Earling is {:.1f} x as fast, and {:.1f} x in processor time".format(*theirs / own))


def join_words(source: Path, truth: pd.DataFrame, folder: Path) -> None:
    """A recording and a TextGrid for each talker, as new-fave needs. Both tools get the same."""
    folder.mkdir()
    for talker, rows in truth.groupby("talker"):
        sounds, words, phones = [audio.read(source / file) for file in rows.file], [], []
        edges = np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
        for row, sound, start, end in zip(
            rows.itertuples(), sounds, edges, edges[1:], strict=False
        ):
            vowel = find_vowel(sound.astype(float))
            inner = np.clip(start + np.array([vowel.start, vowel.end]), start + 0.01, end - 0.01)
            times, labels = [start, *inner, end], ["HH", VOWELS[row.file[-7:-5]] + "1", "D"]
            words.append((start, end, row.word))
            phones += zip(times, times[1:], labels, strict=False)
        grid = textgrid.Textgrid()
        grid.addTier(textgrid.IntervalTier("words", words))
        grid.addTier(textgrid.IntervalTier("phones", phones))
        grid.save(str(folder / f"{talker}.TextGrid"), "long_textgrid", True)
        soundfile.write(folder / f"{talker}.wav", np.concatenate(sounds), SAMPLE_RATE)
    names = truth.talker.unique()
    pd.DataFrame({"file": names + ".wav", "speaker": names}).to_csv(f"{folder}/a.csv", index=False)


def formants(source: Path, fave: Path, scratch: Path) -> None:
    """On every sixth talker, as new-fave is slow. The settings were chosen on the odd-numbered."""
    truth = pd.read_csv(source / "stimuli.csv").merge(pd.read_csv(source / "measured.csv"))
    truth = truth[truth.talker.str[1:].astype(int) % 6 == 0].sort_values("file", ignore_index=True)
    for name, rows in (("first", truth[:6]), ("all", truth)):
        join_words(source, rows, folder := scratch / name)
        own = ours(folder / "a.csv", folder, scratch / "run")
        shutil.rmtree(scratch / "fave", ignore_errors=True)
        (folder / "a.csv").unlink()
        theirs = timed(
            fave, "corpus", folder, "--destination", scratch / "fave", "--which", "points"
        )
    compare("new-fave", theirs, own)
    points = pd.concat(map(pd.read_csv, (scratch / "fave").glob("*_points.csv")))
    points = points.rename(columns=str.lower).rename(columns={"file_name": "speaker"})
    phones = pd.read_csv(scratch / "run" / "phones.csv").query("kind == 'vowel'")
    print(f"{len(truth)} vowels: median error / mean error / share off by over 15% or missing")
    for name, found in (("new-fave", points), ("Earling", phones)):
        found = truth[["talker", "word"]].merge(
            found.rename(columns={"speaker": "talker"}), how="left", validate="1:1"
        )
        errors = (found[FORMANTS].to_numpy() / truth[FORMANTS] - 1).abs()
        far = (~(errors <= 0.15))[truth[FORMANTS].notna()].mean()
        cells = (
            f"{f} {errors[f].median():.2%} / {errors[f].mean():.2%} / {far[f]:.1%}" for f in errors
        )
        print(f"{name:12}", *cells, sep="   ")


def speed(corpus: Path, alignments: Path, scratch: Path) -> None:
    """The script is given the files and the times at which Earling measured."""
    ours(corpus, alignments, scratch / "run")
    own, run = ours(corpus, alignments, scratch / "run"), earling.load_run(scratch / "run")
    files = {u.id: u.audio for u in load_recordings(Source(corpus)).utterances}
    points = run.tables["tracks"][["utterance", "start", "time"]]
    points.assign(file=points.utterance.map(files)).to_csv(scratch / "points.csv", index=False)
    theirs = timed(sys.executable, PLAIN, scratch / "points.csv", scratch / "plain.csv")
    compare("Parselmouth", theirs, own)
    for name, tracks in (
        ("Parselmouth", scratch / "plain.csv"),
        ("Earling", run.path / "tracks.csv"),
    ):
        print(f"{name:12}{describe_jumps(pd.read_csv(tracks))}")


def describe_jumps(tracks: pd.DataFrame) -> str:
    voiced, key = tracks.dropna(subset="f0_hz"), ["utterance", "start"]
    steps = voiced.assign(step=12 * np.log2(voiced.f0_hz)).groupby(key).step.diff().abs()
    jumps = voiced[steps > 9].groupby(key).ngroups / tracks.groupby(key).ngroups
    share = len(voiced) / len(tracks)
    return f"{jumps:.2%} of syllables jump by over 9 semitones; {share:.0%} of points have F0"


def jumps(run: Path, scratch: Path) -> None:
    print(describe_jumps(pd.read_csv(run / "tracks.csv")))


def vot(folder: Path, scratch: Path) -> None:
    """The marks are read only to score. Sentences 0 and 1 of every four set the method."""
    run = earling.measure(folder, scratch / "run", alignments=folder, speakers="name:2")
    stops, rows = run.tables["phones"].query("kind == 'stop'"), []
    for file in sorted(folder.glob("*.TextGrid")):
        start, end, _ = textgrid.openTextgrid(str(file), False).getTier("vot").entries[0]
        own = stops[stops.recording == file.stem]
        stop = own.loc[np.maximum(own.start - start, start - own.end).idxmin()]
        part = "settings" if int(file.stem.split("_")[2]) % 4 < 2 else "held out"
        rows.append((part, stop.label, stop.vot_ms, 1000 * (end - start)))
    table = pd.DataFrame(rows, columns=["part", "stop", "found", "marked"])
    # A mark has no sign: that of a prevoiced stop runs from its voicing to its burst.
    errors = (table.found.abs() - table.marked).abs().fillna(np.inf)
    for name, own in [("all", errors), *errors.groupby(table.part), *errors.groupby(table.stop)]:
        print(
            f"{name:10}{len(own):4} stops: {(own <= 10).mean():.0%} within 10 ms, "
            f"median error {own.median():.1f} ms, {np.isinf(own).sum()} left empty"
        )
    print(f"{(table.found < 0).sum()} were found prevoiced. Off by over 10 ms:")
    print(table[errors > 10].round().to_string(index=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        job = {job.__name__: job for job in (formants, speed, vot, jumps)}[sys.argv[1]]
        job(*map(Path, sys.argv[2:]), Path(temporary))
