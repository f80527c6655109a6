"""Fine-tuning: Earling beside transformers, the same layers on the same utterances.

    python benchmarks/finetune.py CORPUS [--layers 0 12] [--seconds 200] [--avx2] [--large]

Each trains in a process of its own, with the convolutions frozen and no masks or dropout. One epoch
is timed, after an untimed update, or on a GPU an untimed epoch in which cuDNN makes its plans. The
labels are random, four a second. Earling's figure is given without, and with, the encoding that
fills its cache once for all epochs and conditions. A GPU is used where there is one; --large makes
Large with random weights, for it.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from encode import AVX2_ALONE, sample, timed

from earling.encoders.encoder import DEFAULT_MODEL

PEER = Path(__file__).with_name("finetune_peers.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--layers", type=int, nargs=2, help="default: all")
    parser.add_argument("--seconds", type=float, default=200)
    parser.add_argument("--batch-seconds", type=float, default=40)
    parser.add_argument("--avx2", action="store_true", help="act as a processor with AVX2 alone")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    os.environ.update(AVX2_ALONE if options.avx2 else {})
    sys.stdout.reconfigure(line_buffering=True)
    layers = options.layers or (0, 24 if options.large else 12)
    with tempfile.TemporaryDirectory() as folder:
        audio, model = (
            Path(folder, "audio"),
            Path(folder, "large") if options.large else DEFAULT_MODEL,
        )
        seconds = sample(options.corpus, options.seconds, audio)
        if options.large:
            timed(PEER, "large", model)
        print(f"Layers {layers[0]} to {layers[1]}, {seconds:.0f} s of speech:")
        speeds = {}
        for name in ("earling", "default", "best"):
            found = json.loads(timed(PEER, name, model, audio, *layers, options.batch_seconds)[1])
            speeds[name] = found["heard"] / found["seconds"]
            print(f"  {found['name']:<50}{speeds[name]:7.1f}x {found['bytes'] / 1e9:5.2f} GB")
            if "encoding" in found:
                cold = 1 / (1 / speeds[name] + found["encoding"] / seconds)
                print(f"  {'  in a first epoch, filling the cache':<50}{cold:7.1f}x")
        ours = speeds.pop("earling")
        best, default = ours / max(speeds.values()), ours / speeds["default"]
        print(f"Earling is {best:.2f}x the best, and {default:.2f}x the default")


if __name__ == "__main__":
    main()
