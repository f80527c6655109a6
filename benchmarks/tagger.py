"""`earling annotate` as a whole process, with an empty cache: its speed and its memory.

    python benchmarks/tagger.py CORPUS [--minutes 15] [--long 60]

It runs on one sentence and on a folder of them, each with and without transcripts, and on those
sentences joined into one recording of --long minutes, and into one a sixth as long.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import soundfile
from scale import measure

from earling.core import audio
from earling.core.corpus import Utterance
from earling.corpora import read_corpus


def folder_of(utterances: Sequence[Utterance], seconds: float, folder: Path) -> Path:
    folder.mkdir()
    for utterance in utterances:
        if seconds > 0:
            shutil.copy(utterance.audio, folder)
            (folder / f"{utterance.id}.txt").write_text(utterance.text or "", encoding="utf-8")
            seconds -= utterance.seconds
    return folder


def one_recording(utterances: Sequence[Utterance], seconds: float, folder: Path) -> Path:
    folder.mkdir()
    with soundfile.SoundFile(folder / "long.wav", "w", 16_000, 1) as file:
        for utterance in cycle(utterances):
            if file.frames >= seconds * 16_000:
                break
            file.write(audio.read_utterance(utterance))
    return folder


def annotate(name: str, folder: Path, *options: str) -> None:
    seconds = read_corpus(folder).seconds
    with tempfile.TemporaryDirectory() as work:
        places = "--out", f"{work}/out", "--cache", f"{work}/cache"
        measure(name, seconds, "annotate", folder, *places, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--long", type=float, default=60)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    utterances = read_corpus(options.corpus).utterances
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        one = folder_of(utterances, 1, work / "one")
        annotate("first use, which may compile", one)
        many = folder_of(utterances, 60 * options.minutes, work / "many")
        for name, source in (("one sentence", one), ("a folder", many)):
            annotate(f"{name}, transcribed", source)
            annotate(f"{name}, untranscribed", source, "--no-transcripts")
        for minutes in filter(None, {options.long / 6, options.long}):
            annotate("one recording", one_recording(utterances, 60 * minutes, work / str(minutes)))


if __name__ == "__main__":
    main()
