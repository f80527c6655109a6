"""Each command's time and peak memory, on a corpus and on ten times as much.

    python benchmarks/scale.py CORPUS [--times 1 10] [--model openai/whisper-tiny --layer 4]

The copies have other talker names and another gain, so no cache takes one for another. The default
encoder is a small one: the encoder's cost is fixed for each second of speech, and a large one would
hide the growth of everything else. `run` and `audit` find the features that `encode` cached.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import soundfile

from earling.core import audio
from earling.core.corpus import Utterance
from earling.corpora import read_corpus

STUDY = 'conditions = ["all", "wrong=50%"]\n[encoder]\nmodel = "{model}"\nlayers = [{layer}]\n'


def measure(name: str, seconds: float, *arguments: object) -> None:
    """Run `earling` as a process, on so many seconds of speech, and print what it took."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "earling", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    taken, memory = time.perf_counter() - started, usage.ru_maxrss / 1024
    if status:
        sys.exit(f"{name} failed")
    print(f"{name:<32}{seconds:6.0f} s in {taken:5.1f} s {seconds / taken:6.1f}x {memory:6.0f} MB")


def write_copies(utterances: Sequence[Utterance], times: int, folder: Path) -> Path:
    for utterance in utterances:
        samples = audio.read_utterance(utterance)
        for copy in range(times):
            home = folder / (utterance.split or "train") / f"{utterance.speaker}-{copy}"
            home.mkdir(parents=True, exist_ok=True)
            soundfile.write(home / f"{utterance.id}-{copy}.wav", samples * 0.98**copy, 16_000)
            (home / f"{utterance.id}-{copy}.txt").write_text(utterance.text or "", "utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--layer", type=int, default=4)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    source, encoder = read_corpus(options.corpus), ("--model", options.model)
    encoder += "--layer", options.layer
    with tempfile.TemporaryDirectory() as folder:
        study, tagger, work = (Path(folder, name) for name in ("study.toml", "tagger", "work"))
        study.write_text(STUDY.format(model=options.model, layer=options.layer))
        os.environ["EARLING_CACHE"] = str(work / "cache")
        few = source.utterances[:: -(-len(source.utterances) // 100)]
        labelled, seconds = write_copies(few, 1, work / "few"), sum(u.seconds for u in few)
        measure("train, for annotate", seconds, "train", labelled, *encoder, "--out", tagger)
        for times in options.times:
            shutil.rmtree(work)
            corpus = write_copies(source.utterances, times, work / "corpus")
            aligned = "--alignments", work / "align"
            for name, *arguments in (
                ("inspect", corpus),
                ("align", corpus),
                ("encode", corpus, *encoder),
                ("run", study, "--corpus", corpus, *aligned),
                ("annotate", corpus, "--tagger", tagger, "--no-transcripts"),
                ("audit", corpus, *encoder, *aligned, "--tier", "tones"),
            ):
                out = () if name == "inspect" else ("--out", work / name)
                measure(f"{name}, {times}x", times * source.seconds, name, *arguments, *out)


if __name__ == "__main__":
    main()
