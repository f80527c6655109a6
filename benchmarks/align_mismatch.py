"""The built-in aligner on transcripts that are right, and on ones that differ from the audio.

    python benchmarks/align_mismatch.py MANDARIN_MANY [--split dev] [--each 8]

Each change is made to up to `--each` recordings of every talker. What was said, and when, is taken
from the alignment of the unchanged recording, so only those that align whole are changed.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

from earling.align import fit
from earling.align.corpus import AlignmentJob
from earling.align.utterances import AlignedUtterance
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.segments import Interval
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND
from earling.corpora import read_corpus
from earling.synth.nonspeech import clip

Random = np.random.Generator
MUSIC = 4  # the number of a clip
EARLY = 150_000  # ticks


class Case(NamedTuple):
    words: Sequence[str]
    syllables: Sequence[Interval]  # that are in both the text and the audio
    samples: np.ndarray | None = None
    cut: bool = False  # through a syllable, which may be labelled or not


def cases(
    outcome: AlignedUtterance, samples: np.ndarray, other: Sequence[str], random: Random
) -> Iterator[tuple[str, Case]]:
    timed, said = outcome.tiers["words"], outcome.tiers["syllables"]
    words, inside = [word.label for word in timed], random.integers(1, len(timed))

    def at(ticks: float) -> int:
        return int(ticks * SAMPLE_RATE / TICKS_PER_SECOND)

    def later(by: int) -> list[Interval]:
        by = by * TICKS_PER_SECOND // SAMPLE_RATE
        return [Interval(a + by, b + by, label) for a, b, label in said if b + by > 0]

    place = random.choice([0, inside, len(words)])
    yield "unsaid clause", Case([*words[:place], ",", *other[:3], ",", *words[place:]], said)
    yield "unsaid word", Case([*words[:inside], other[-1], *words[inside:]], said)
    cut = said[0].start + random.uniform(0.4, 0.9) * (said[-1].end - said[0].start)
    yield "cut end", Case(words, [s for s in said if s.start < cut], samples[: at(cut)], True)
    cut = said[0].start + random.uniform(0.1, 0.6) * (said[-1].end - said[0].start)
    yield "cut start", Case(words, later(-at(cut)), samples[at(cut) :], True)
    first = 1 + (len(words[0]) < 2)
    rest = [s for s in said if s.start >= timed[first].start]
    yield "first word missing", Case(words[first:], rest)
    music = np.resize(clip(MUSIC, random), 6 * SAMPLE_RATE)
    music *= samples.std() / music.std() * 10 ** random.uniform(-0.3, 0.5)
    yield "music first", Case(words, later(len(music)), np.r_[music, samples])
    start, end = at(timed[0].start), at(timed[first - 1].end)
    yield "repeat", Case(words, said, np.r_[samples[:end], samples[:3200], samples[start:]])
    yield "another text", Case(other, [])


def scored(outcome: AlignedUtterance, case: Case) -> dict[str, bool]:
    truth = case.syllables
    found, note = outcome.tiers.get("syllables", []), outcome.rows[0].verdict.note
    return {
        "refused": not outcome.tiers,
        "invented": len(found) > len(truth),
        "lost": bool(found) and len(found) < len(truth) - case.cut,
        "early": bool(found and truth) and found[0].start < truth[0].start - EARLY,
        "noted": bool(found and note),
        "as repeat": "repeat of" in note or "false start" in note,
    }


def unchanged(outcomes: Mapping[Utterance, AlignedUtterance], corpus: Path) -> None:
    sources = pd.read_csv(corpus / "manifest.csv").groupby("speaker").source.first()
    rows = [
        (
            sources[u.speaker],
            u.speaker,
            not o.rows[0].verdict.note,
            bool(o.tiers),
            o.rows[0].verdict.fit,
        )
        for u, o in outcomes.items()
    ]
    table = pd.DataFrame(rows, columns=["source", "speaker", "whole", "aligned", "fit"])
    for name, own in (*table.groupby("source"), ("all", table)):
        print(
            f"{name}: {len(own)} recordings by {own.speaker.nunique()} talkers, "
            f"{own.aligned.mean():.1%} aligned, {own.whole.mean():.1%} whole with no note, "
            f"median fit {own.fit.median():.2f}"
        )


def calibration(job: AlignmentJob, utterances: Sequence[Utterance]) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "scripts"))
    from train_aligner import confidence_examples, read_takes

    cues, right = confidence_examples(job.aligner, read_takes(utterances))
    table = pd.DataFrame({"confidence": fit.confidence(cues), "right": right})
    bins = table.groupby(pd.cut(table.confidence, [0, 0.2, 0.5, 0.8, 0.95, 1]), observed=True)
    print(bins.mean().round(3).assign(words=bins.size()).to_string(index=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--each", type=int, default=8)
    options, random = parser.parse_args(), np.random.default_rng(0)
    utterances = read_corpus(options.corpus).of_split(options.split).utterances
    with tempfile.TemporaryDirectory() as work:
        job = replace(AlignmentJob.plan(utterances, None, None, False, work), built_in=False)
        outcomes = dict(job.outcomes(utterances))
        unchanged(outcomes, options.corpus)
        whole = [u for u, o in outcomes.items() if not o.rows[0].verdict.note and o.words[3:]]
        changed, truth = defaultdict(list), {}
        for talker in dict.fromkeys(u.speaker for u in whole):
            for u in [u for u in whole if u.speaker == talker][: options.each]:
                other = random.choice([o for o in whole if o.speaker != talker])
                words = [word.word for word in outcomes[other].words]
                for name, case in cases(outcomes[u], audio.read_utterance(u), words, random):
                    copy = replace(u, id=f"{name} {u.id}", text=" ".join(case.words))
                    if case.samples is not None:
                        file = Path(work, f"{len(truth)}.wav")
                        soundfile.write(file, case.samples, SAMPLE_RATE, "FLOAT")
                        copy = replace(copy, audio=file, end=audio.duration(file))
                    changed[name].append(copy)
                    truth[copy] = case._replace(samples=None)
        rows = {
            f"{name} ({len(own)})": pd.DataFrame(
                scored(o, truth[u]) for u, o in job.outcomes(own)
            ).mean()
            for name, own in changed.items()
        }
        print((100 * pd.DataFrame(rows).T).round(1).to_string())
        calibration(job, utterances)


if __name__ == "__main__":
    main()
