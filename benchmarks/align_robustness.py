"""The aligner on what it was not trained on.

    python benchmarks/align_robustness.py talkers CORPUS REFERENCE [--talker NAME]
    python benchmarks/align_robustness.py scale CORPUS REFERENCE
    python benchmarks/align_robustness.py english HILLENBRAND

`talkers` aligns the recordings of a talker whom the built-in model has not met (S0913, unless
another is named) as they are, degraded, one by one, as one long file, and with wrong texts.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from align_common import Phones, align, centres_inside, parser_for, read_tier, run_part

from earling.align.corpus import aligned
from earling.align.model import MANDARIN
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.segments import Interval
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND
from earling.corpora import read_corpus

DEGRADED = 100  # recordings
VOWELS = {
    **{"had": "AE", "hod": "AA", "hawed": "AO", "head": "EH", "heard": "ER", "hayed": "EY"},
    **{"hid": "IH", "heed": "IY", "hoed": "OW", "hood": "UH", "hud": "AH", "whod": "UW"},
}


def noisy(decibels: float) -> Callable[[np.ndarray], np.ndarray]:
    random = np.random.default_rng(0)
    return lambda x: x + random.normal(0, x.std() * 10 ** (-decibels / 20), len(x))


# Each is a change to the samples, the rate and format that they are saved in, and a speed.
CONDITIONS = {
    "8 kHz": (lambda x: soxr.resample(x, SAMPLE_RATE, 8000), 8000, ".wav", 1),
    "44.1 kHz MP3": (lambda x: soxr.resample(x, SAMPLE_RATE, 44100), 44100, ".mp3", 1),
    "white noise, 10 dB": (noisy(10), SAMPLE_RATE, ".wav", 1),
    "clipped": (lambda x: np.clip(5 * x / np.abs(x).max(), -1, 1), SAMPLE_RATE, ".wav", 1),
    "25% higher and faster": (lambda x: x, 20000, ".wav", 1.25),
    "20% lower and slower": (lambda x: x, 12800, ".wav", 0.8),
}


def linked(utterances: Sequence[Utterance], folder: Path, copies: int = 1) -> Path:
    for copy in range(copies):
        for u in utterances:
            link = folder / f"{u.speaker}-{copy}" / f"{copy}-{u.audio.name}"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(u.audio.resolve())
            # Full stops at the end make each copy's text its own, so that the cache spares nothing.
            link.with_suffix(".txt").write_text(u.text + " ." * copy, encoding="utf-8")
    return folder


def joined(utterances: Sequence[Utterance], reference: Phones, folder: Path) -> Phones:
    """One recording with one transcript. Returns its reference."""
    folder.mkdir()
    parts = [audio.read_utterance(u) for u in utterances]
    soundfile.write(folder / "long.wav", np.concatenate(parts), SAMPLE_RATE)
    (folder / "long.txt").write_text("。".join(u.text for u in utterances), encoding="utf-8")
    offsets = np.cumsum([0, *map(len, parts)]) * TICKS_PER_SECOND // SAMPLE_RATE
    pairs = zip(utterances, offsets, strict=False)
    return {"long": [Interval(a + at, b + at, x) for u, at in pairs for a, b, x in reference[u.id]]}


def report(name: str, utterances: Sequence[Utterance], truth: Phones | None, work: Path) -> None:
    done = aligned(Corpus(work, tuple(utterances)), aligner=MANDARIN, cache=work)
    line = f"  {name}: {len(done.utterances)} of {len(utterances)} aligned"
    if truth:
        ours = {u.id: done.tiers["phones"].intervals(u.id) for u in done.utterances}
        line += f", {centres_inside(ours, {u.id: truth[u.id] for u in utterances}):.1%} of centres"
    print(line, flush=True)


def degraded(own: Sequence[Utterance], reference: Phones, work: Path) -> None:
    for name, (change, rate, suffix, speed) in CONDITIONS.items():
        copies, truth = [], {}
        for u in own:
            file = work / f"{name} {u.id}{suffix}"
            soundfile.write(file, change(audio.read_utterance(u)), rate)
            copies.append(replace(u, audio=file, end=audio.duration(file)))
            truth[u.id] = [Interval(a / speed, b / speed, x) for a, b, x in reference[u.id]]
        report(name, copies, truth, work)


def wrong_texts(own: Sequence[Utterance]) -> list[Utterance]:
    """Each recording with another's text of nearly the same length: the hardest kind to notice."""
    ordered = sorted(own, key=lambda u: len(u.text.replace(" ", "")))
    others = [*ordered[1:], ordered[-2]]
    return [replace(u, text=other.text) for u, other in zip(ordered, others, strict=True)]


def talkers(options: argparse.Namespace, root: Path) -> None:
    corpus, reference = read_corpus(options.corpus), read_tier(options.reference)
    for talker in options.talker or ["S0913"]:
        (work := root / talker).mkdir()
        own = [u for u in corpus.utterances if u.speaker == talker]
        print(talker)
        report("as they are", own, reference, work)
        report("each alone", [replace(u, speaker=u.id) for u in own], reference, work)
        report("wrong transcripts", wrong_texts(own), None, work)
        truth = joined(own, reference, work / "long")
        report("as one recording", read_corpus(work / "long").utterances, truth, work)
        degraded(own[:DEGRADED], reference, work)


def scale(options: argparse.Namespace, work: Path) -> None:
    utterances, reference = read_corpus(options.corpus).utterances, read_tier(options.reference)
    half_hour = np.searchsorted(np.cumsum([u.seconds for u in utterances]), 1800) + 1
    joined(utterances[:half_hour], reference, work / "one long recording")
    linked(utterances[:1], work / "one short recording")
    linked(utterances, work / "the corpus")
    linked(utterances, work / f"{options.copies} copies", options.copies)
    for name in (
        "one short recording",
        "one long recording",
        "the corpus",
        f"{options.copies} copies",
    ):
        minutes, usage = (
            read_corpus(work / name).seconds / 60,
            align(work / name, work / f"{name} out"),
        )
        print(
            f"{name}, {minutes:.1f} min: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB",
            flush=True,
        )


def english(options: argparse.Namespace, work: Path) -> None:
    """Vowel lengths from a 12-word lexicon and a flat start, against the authors' own."""
    stimuli = pd.read_csv(options.corpus / "stimuli.csv")
    measured = pd.read_csv(options.corpus / "measured.csv").set_index("file")["duration_ms"]
    lexicon = work / "lexicon.txt"
    lexicon.write_text("".join(f"{word}\tHH {vowel}1 D\n" for word, vowel in VOWELS.items()))
    files = [options.corpus / file for file in stimuli.file]
    utterances = [
        Utterance(row.file, row.file, file, 0, audio.duration(file), row.talker, text=row.word)
        for row, file in zip(stimuli.itertuples(), files, strict=True)
    ]
    done = aligned(Corpus(work, tuple(utterances)), lexicon=lexicon, cache=work)
    vowels = {u.id: done.tiers["phones"].intervals(u.id)[1] for u in done.utterances}
    lengths = pd.Series({name: (v.end - v.start) / 1000 for name, v in vowels.items()})
    print(
        f"{len(lengths)} of {len(utterances)} aligned; r = {lengths.corr(measured):.3f}, "
        f"mean error {(lengths - measured).abs().mean():.1f} ms"
    )


def main() -> None:
    parser = parser_for(__doc__, talkers, scale, english)
    parser.add_argument("--talker", action="append", help="for `talkers`")
    parser.add_argument("--copies", type=int, default=10)
    run_part(parser, {"english": ("corpus",)})


if __name__ == "__main__":
    main()
