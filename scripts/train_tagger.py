"""Train the built-in Mandarin tagger, and measure it by leaving out each talker in turn.

    python scripts/train_tagger.py CORPUS SYLLABLES WORK [--test-syllables DIR] [--music DIR]

CORPUS is AISHELL-1 or a part of it. SYLLABLES are isolated ones, which set only how much the pitch
contour counts in a lone syllable: the `ogg` folder of Debian's gcin-voice, or files named like
ma3.mp3. WORK keeps the changed copies, and a tagger for each talker that is left out, so a second
run goes on where the first stopped. The other two are only scored; the music has no singing.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import train_tagger_copies as copies

from earling.core.corpus import Corpus
from earling.core.segments import Segments
from earling.corpora import read_corpus
from earling.corpora.tasks import Labelled, build_tasks
from earling.encoders.features import corpus_features
from earling.learners.calibration import blend
from earling.learners.inference import Posteriors, cached_posteriors
from earling.learners.tagger import DESCRIPTION, MANDARIN, Blend, Tagger, load_tagger, save_tagger
from earling.learners.tagger_scores import answer, score_tables
from earling.learners.tagger_training import TaggerTraining
from earling.tagging.annotation import annotation
from earling.workflows.loading import Source, load_recordings, with_labels
from earling.workflows.tagger_encoder import TAGGER_ENCODER, encoder_and_layers

ENCODER, LAYERS = encoder_and_layers(TAGGER_ENCODER, ())


def joined(first: Corpus, second: Corpus) -> Corpus:
    tiers = {
        name: Segments.from_intervals(
            {u.id: c.tiers[name].intervals(u.id) for c in (first, second) for u in c.utterances},
            tier.classes,
        )
        for name, tier in first.tiers.items()
    }
    return Corpus(first.root, first.utterances + second.utterances, tiers)


def trained(training: Labelled, folder: Path) -> Tagger:
    """Not yet calibrated."""
    if not (folder / DESCRIPTION).exists():
        plain = dict.fromkeys(training.tasks, Blend(temperature=1, contour_weight=1))
        save_tagger(TaggerTraining(training, ENCODER, LAYERS).tagger(plain), folder)
    return load_tagger(folder)


def without(training: Labelled, talker: str, work: Path) -> Tagger:
    others = training.where(lambda utterance: utterance.speaker != talker)
    return trained(others, work / f"without-{talker}")


def blends(clean: Labelled, taggers: dict[str, Tagger]) -> dict[str, Blend]:
    """From each talker's sentences, as judged by the tagger that never met that talker."""
    features, logits = corpus_features(clean.corpus, ENCODER, LAYERS), defaultdict(list)
    for utterance in clean.corpus.utterances:
        alone = replace(features, corpus=replace(features.corpus, utterances=(utterance,)))
        (posteriors,) = cached_posteriors(taggers[utterance.speaker], alone)
        for task, tier in clean.corpus.tiers.items():
            units = task, tier.start[tier.rows[utterance.id]], tier.end[tier.rows[utterance.id]]
            logits[task].append(
                [posteriors.labeller_logits(*units), posteriors.contour_logits(*units)]
            )
    return {
        task: blend(*np.concatenate(logits[task], axis=1), tier.label)
        for task, tier in clean.corpus.tiers.items()
    }


def changed_tasks(tagger: Tagger, changes: Mapping[str, Mapping[str, object]]) -> Tagger:
    tasks = {name: task.model_copy(update=changes.get(name)) for name, task in tagger.tasks.items()}
    return replace(tagger, description=tagger.description.model_copy(update={"tasks": tasks}))


def left_out_scores(trials: Labelled, taggers: dict[str, Tagger]) -> dict[str, pd.DataFrame]:
    found = []
    for talker, tagger in taggers.items():
        own = trials.where(lambda utterance, talker=talker: utterance.speaker == talker)
        found += answer(tagger, own.tasks, corpus_features(own.corpus, ENCODER, LAYERS))
    pooled = []
    for task in trials.tasks:
        parts = [part for part in found if part.task == task]
        pooled.append(
            parts[0]._replace(
                corpus=reduce(joined, (part.corpus for part in parts)),
                probabilities=np.concatenate([part.probabilities for part in parts]),
                edits={name: n for part in parts for name, n in part.edits.items()},
            )
        )
    return score_tables(pooled)


def syllables(tagger: Tagger, folder: Path) -> Iterator[tuple[str, str, Posteriors]]:
    """Each one's voice and tone. The neutral tone is left out."""
    corpus = read_corpus(folder)
    toned = [u for u in corpus.utterances if syllable_name(u.audio)[1] in "1234"]
    features = corpus_features(replace(corpus, utterances=toned), ENCODER, LAYERS)
    for posteriors in cached_posteriors(tagger, features):
        yield *syllable_name(posteriors.chunk.audio), posteriors


def lone_blend(tagger: Tagger, folder: Path) -> Blend:
    logits, label = [], []
    for _, tone, posteriors in syllables(tagger, folder):
        units = "tone", *posteriors.segment("tone")
        logits.append([posteriors.labeller_logits(*units), posteriors.contour_logits(*units)])
        label += [tagger.tasks["tone"].classes.index(tone)] * len(units[1])
    return blend(*np.concatenate(logits, axis=1), np.array(label))


def syllable_scores(tagger: Tagger, folder: Path) -> pd.DataFrame:
    """Right means one syllable found, with the right tone."""
    rows = []
    for voice, tone, posteriors in syllables(tagger, folder):
        found = posteriors.by_unit("tone", *posteriors.segment("tone")).argmax(1)
        rows.append((voice, tone, [tagger.tasks["tone"].classes[n] for n in found] == [tone]))
    scores = pd.DataFrame(rows, columns=["voice", "tone", "right"])
    by_voice = scores.groupby("voice").right.agg(["size", "mean"])
    return by_voice.join(scores.pivot_table("right", "voice", "tone")).round(3)


def syllable_name(file: Path) -> tuple[str, str]:
    """Its voice and tone, from VOICE/ma3.mp3 or from gcin-voice's ZHUYIN/VOICE.ogg."""
    if not file.stem.isdigit():
        return file.parent.name, file.stem[-1]
    mark = file.parent.name[-1]  # none for the first tone, and 1 for the neutral one
    return file.stem, "5" if mark == "1" else mark if mark.isdigit() else "1"


def false_alarms(tagger: Tagger, folder: Path) -> str:
    corpus = read_corpus(folder)
    found = annotation(tagger, ENCODER, corpus, {}).predictions.values()
    counts = {task: sum(len(own[task].start) for own in found) for task in tagger.tasks}
    return f"Units found in {corpus.seconds:.0f} s of music: {counts}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "syllables", "work", "--test-syllables", "--music"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    work, source = options.work, Source(options.corpus)
    aligned = build_tasks(with_labels(load_recordings(source), source))
    whole = tuple(replace(u, split="sentences") for u in aligned.corpus.utterances)
    corpus = replace(aligned.corpus, utterances=whole)
    changed = joined(
        copies.copies(corpus, whole, copies.other_voices, work / "voices"),
        copies.copies(corpus, whole, copies.said_alone, work / "alone"),
    )
    tried = copies.copies(
        corpus, copies.trial_utterances(corpus), copies.for_trial, work / "trials"
    )
    clean, training, trials = (
        replace(aligned, corpus=c) for c in (corpus, joined(corpus, changed), joined(corpus, tried))
    )
    taggers = {talker: without(training, talker, work) for talker in corpus.speakers}
    final = trained(training, work / "all")
    fitted = {task: vars(own) for task, own in blends(clean, taggers).items()}
    fitted["tone"] |= {"alone": lone_blend(final, options.syllables)}
    print(fitted)
    tables = left_out_scores(trials, {t: changed_tasks(own, fitted) for t, own in taggers.items()})
    print(tables["results"].round(4).to_string(index=False))
    print(tables["talkers"].query("split == 'sentences'").round(4).to_string(index=False))
    save_tagger(tagger := changed_tasks(final, fitted), MANDARIN)
    for folder in filter(None, (options.syllables, options.test_syllables)):
        print(syllable_scores(tagger, folder))
    if options.music:
        print(false_alarms(tagger, options.music))


if __name__ == "__main__":
    main()
