"""`earling run quick` from an empty cache, on a corpus and on many hours of altered copies of it.

    python benchmarks/hours.py CORPUS [--hours 0 50] [--work DIR] [--model NAME --layers 2 3 4]

0 hours is the corpus as it is. Otherwise its training speech is copied at other speeds, under new
talker names, and its dev and test speech is kept once. The copies take 115 MB for each hour.
A small --model shows sooner how everything but the encoder grows.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import soundfile
import soxr
from scale import measure

from earling import study_text
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.parallel import thread_map
from earling.corpora import read_corpus
from earling.encoders.encoder import DEFAULT_MODEL


def write_hours(corpus: Corpus, hours: float, folder: Path) -> float:
    """Returns the seconds that were written."""
    scored = sum(u.seconds for u in corpus.utterances if u.split in ("dev", "test"))
    times = (3600 * hours - scored) / (corpus.seconds - scored)

    def write(job: tuple[int, Utterance]) -> float:
        number, utterance = job
        samples, seconds = audio.read_utterance(utterance), 0.0
        copies = int((number + 1) * times) - int(number * times)
        for copy in range(1 if utterance.split in ("dev", "test") else copies):
            sped = soxr.resample(
                samples, 16_000 * (1 + 0.02 * ((copy + 1) // 2) * (-1) ** copy), 16_000
            )
            home = folder / (utterance.split or "train") / f"{utterance.speaker}-{copy}"
            home.mkdir(parents=True, exist_ok=True)
            soundfile.write(home / f"{utterance.id}-{copy}.wav", sped.clip(-1, 1), 16_000)
            (home / f"{utterance.id}-{copy}.txt").write_text(utterance.text or "", "utf-8")
            seconds += len(sped) / 16_000
        return seconds

    return sum(thread_map(write, enumerate(corpus.utterances)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[0, 50])
    parser.add_argument("--work", type=Path, help="a folder with room for the copies and the cache")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--layers", type=int, nargs="+", default=[4, 5, 6])
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    source = read_corpus(options.corpus)
    for hours in options.hours:
        with tempfile.TemporaryDirectory(dir=options.work) as folder:
            copies, cache, out = (Path(folder, name) for name in ("corpus", "cache", "run"))
            seconds = write_hours(source, hours, copies) if hours else source.seconds
            encoder = f'[encoder]\nmodel = "{options.model}"\nlayers = {options.layers}\n'
            (study := Path(folder, "quick.toml")).write_text(study_text("quick") + encoder)
            where = "--corpus", copies if hours else options.corpus, "--cache", cache, "--out", out
            measure(f"quick, {seconds / 3600:.1f} hours", seconds, "run", study, *where)
            size = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())
            print(f"  cache: {size / 1e9:.2f} GB, or {size / 1e9 / seconds * 3600:.3f} GB an hour")


if __name__ == "__main__":
    main()
