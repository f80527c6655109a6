"""Encoding all 12 layers, as a whole process: Earling beside transformers and ONNX Runtime.

    python benchmarks/encode.py CORPUS [--minutes 15] [--avx2]

Every peer gets unpadded utterances. A short trial finds each one's best precision and use of the
cores among those that keep a cosine of 0.98, and the best then run beside Earling on the whole
sample. Exporting to ONNX is not timed. Earling starts with an empty feature cache.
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

import numpy as np

from earling.core.storage import digest
from earling.corpora import read_corpus
from earling.encoders.encoder import DEFAULT_MODEL

LAYER, LEAST_COSINE, TRIAL_SECONDS = 12, 0.98, 45
PEER = Path(__file__).with_name("encode_peers.py")
PEERS = {
    "transformers": ("float32", "bfloat16", "int8"),
    "onnxruntime": ("float32", "int8", "int8-by-channel"),
}
# ONNX Runtime has no such switch, so it is left out of a run with --avx2.
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def sample(corpus: Path, seconds: float, folder: Path) -> float:
    folder.mkdir()
    total = 0.0
    for utterance in sorted(read_corpus(corpus).utterances, key=lambda u: digest(u.id)):
        if total < seconds:
            shutil.copy(utterance.audio, folder)
            total += utterance.seconds
    return total


def timed(*command: object) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def earling(audio: Path, out: Path) -> float:
    options = ("--layer", LAYER, "--out", out, "--cache", f"{out}-cache")
    return timed("-m", "earling", "encode", audio, *options)[0]


def cosine(out: Path, reference: Path) -> float:
    """The mean over frames, of the utterances that the reference has."""
    files = sorted(reference.glob("*.npy"))
    a, b = (np.concatenate([np.load(f / file.name) for file in files]) for f in (out, reference))
    return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).mean())


def worth_trying(precisions: Sequence[str]) -> list[str]:
    """Without instructions for it, bfloat16 is ten times slower than float32."""
    from earling.learners.compute import working_type  # torch must load after --avx2 is applied

    return [p for p in precisions if p != "bfloat16" or p in str(working_type())]


def best_settings(peer: str, work: Path, seconds: float) -> tuple[str, str]:
    speeds = {}
    for precision in worth_trying(PEERS[peer]):
        out = work / f"{peer}-{precision}"
        _, printed = timed(PEER, peer, precision, "threads,workers", work / "trial", out, work)
        likeness = cosine(out, work / "transformers-float32")
        for sharing, loop in (line.split() for line in printed.splitlines()):
            speed = seconds / float(loop)
            print(
                f"  {peer} {precision}, {sharing}: {speed:.1f}x once loaded, cosine {likeness:.4f}"
            )
            if likeness >= LEAST_COSINE:
                speeds[precision, sharing] = speed
    return max(speeds, key=speeds.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--avx2", action="store_true", help="act as a processor with AVX2 alone")
    options = parser.parse_args()
    os.environ.update(AVX2_ALONE if options.avx2 else {})
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        trial = sample(options.corpus, TRIAL_SECONDS, work / "trial")
        seconds = sample(options.corpus, 60 * options.minutes, work / "audio")
        peers = ["transformers"] if options.avx2 else list(PEERS)
        if "onnxruntime" in peers:
            timed(PEER, "export", work)
        earling(work / "trial", work / "compiled")  # numba compiles once for each install
        print(f"Trial on {trial:.0f} s:")
        best = {peer: best_settings(peer, work, trial) for peer in peers}
        times = {"earling": earling(work / "audio", work / "earling")}
        for peer, settings in best.items():
            times[peer] = timed(PEER, peer, *settings, work / "audio", work / peer, work)[0]
        print(f"Whole process, {DEFAULT_MODEL} layer {LAYER}, {seconds:.0f} s of speech:")
        for name, taken in times.items():
            likeness = cosine(work / name, work / "transformers-float32")
            label = " ".join((name, *best.get(name, ())))
            print(f"  {label:<40}{taken:6.1f} s {seconds / taken:6.1f}x  cosine {likeness:.4f}")
        ratio = min(times[peer] for peer in peers) / times["earling"]
        print(f"Earling is {ratio:.2f}x the faster peer")


if __name__ == "__main__":
    main()
