"""The figures on the built-in tagger's card, for it or for another Mandarin tagger.

    python scripts/train_tagger_scores.py CORPUS WORK [SYLLABLES ...] [--split dev] [--tagger DIR]

SYLLABLES are folders of isolated ones: the `ogg` folder of Debian's gcin-voice, or files named
like ma3.mp3. The music that --music names has no singing.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import train_tagger_copies as copies
import train_tagger_data as data
from train_tagger_splices import Splicer
from train_tagger_tones import FULL_TONES

from earling.core.corpus import Corpus
from earling.corpora import read_corpus
from earling.corpora.tasks import Labelled
from earling.encoders.features import corpus_features
from earling.learners.inference import Posteriors, cached_posteriors
from earling.learners.tagger import Tagger, load_tagger
from earling.learners.tagger_scores import answer, score_tables
from earling.tagging.annotation import annotation, given_units
from earling.tagging.verdicts import FAILED, PASSED, judge, other_syllables
from earling.workflows.loading import Source, load_tasks


def posteriors(tagger: Tagger, corpus: Corpus) -> Iterator[Posteriors]:
    layers = tagger.description.encoder.layers
    return cached_posteriors(tagger, corpus_features(corpus, tagger.encoder(), layers))


def label_scores(tagger: Tagger, labelled: Labelled) -> pd.DataFrame:
    """By split, with the boundaries given and without."""
    features = corpus_features(labelled.corpus, tagger.encoder(), tagger.description.encoder.layers)
    return score_tables(answer(tagger, labelled.tasks, features))["results"]


def verdicts(tagger: Tagger, corpus: Corpus) -> pd.DataFrame:
    """Of each syllable; or where the tier `given` marks the resynthesised ones, of those."""
    rows, model = [], tagger.tasks["tone"]
    for own in posteriors(tagger, corpus):
        chunk, tier = own.chunk, corpus.tiers["tone"].subset([own.chunk.id])
        units, changed = tier.intervals(chunk.id), corpus.tiers.get("given")
        given = changed and {unit.start: unit.label for unit in changed.intervals(chunk.id)}
        found = {
            task: given_units(tagger.tasks[task], own, task, corpus.tiers[task].subset([chunk.id]))
            for task in tagger.tasks
        }
        listed = [unit.label for unit in units]
        judged = judge(model, found["tone"], listed, other_syllables(tagger, found))
        for (start, _, tone), (*_, verdict, _) in zip(units, judged, strict=True):
            if changed is None:
                rows.append(("untouched", "", data.group(chunk), verdict))
            elif start in given:
                kind = "control" if given[start] == tone else "wrong"
                rows.append((kind, chunk.split, data.group(chunk), verdict))
    table = pd.DataFrame(rows, columns=["syllable", "contour", "group", "verdict"])
    return table.assign(passed=table.verdict.isin(PASSED), failed=table.verdict.isin(FAILED))


def verdict_scores(judged: pd.DataFrame) -> pd.DataFrame:
    groups = pd.concat([judged, judged.assign(group="all")]).groupby([*judged.columns[:3]])
    return groups.agg(n=("passed", "size"), passed=("passed", "mean"), failed=("failed", "mean"))


def syllables(folder: Path) -> Corpus:
    """With each one's tone as its text. The neutral tone is left out."""
    corpus = read_corpus(folder)
    named = [replace(u, **_voice_and_tone(u.audio)) for u in corpus.utterances]
    return replace(corpus, utterances=tuple(u for u in named if u.text in "1234"))


def _voice_and_tone(file: Path) -> dict[str, str]:
    """From VOICE/ma3.mp3, or from gcin-voice's ZHUYIN/VOICE.ogg."""
    if not file.stem.isdigit():
        return {"speaker": file.parent.name, "text": file.stem[-1]}
    mark = file.parent.name[-1]  # none for the first tone, and 1 for the neutral one
    return {"speaker": file.stem, "text": "5" if mark == "1" else mark if mark.isdigit() else "1"}


def syllable_scores(tagger: Tagger, corpus: Corpus) -> pd.DataFrame:
    """Right means one syllable found, with the right tone; `unranged` is with no other file.

    `passes` is the verdict if the text has that tone, and `wrong_passes` if it has another.
    """
    rows, model = [], tagger.tasks["tone"]
    least = np.array([model.verdict.passes_from[tone] for tone in FULL_TONES])
    apart = replace(corpus, utterances=[replace(u, speaker=u.id) for u in corpus.utterances])
    for own, alone in zip(posteriors(tagger, corpus), posteriors(tagger, apart), strict=True):
        tone, units = model.classes.index(own.chunk.text), own.segment("tone")
        found = (one.by_unit("tone", *one.segment("tone")).argmax(1) for one in (own, alone))
        right = [labels.tolist() == [tone] for labels in found]
        passed = (own.evidence("tone", model.verdict, *units)[:, :4] >= least).any(axis=0)
        judged = passed[tone], np.delete(passed, tone).mean()
        rows.append((own.chunk.speaker, own.chunk.text, *right, *judged))
    measures = ["right", "unranged", "passes", "wrong_passes"]
    scores = pd.DataFrame(rows, columns=["voice", "tone", *measures])
    voices = scores.groupby("voice")
    by_voice = voices[measures].mean().assign(n=voices.size())
    return by_voice.join(scores.pivot_table("right", "voice", "tone"))


def false_alarms(tagger: Tagger, folder: Path) -> str:
    corpus = read_corpus(folder)
    found = annotation(tagger, tagger.encoder(), corpus, {}).predictions.values()
    counts = {task: sum(len(own[task].start) for own in found) for task in tagger.tasks}
    return f"Units found in {corpus.seconds:.0f} s of music: {counts}"


def show(table: pd.DataFrame) -> None:
    print(table.round(4).to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "work", "--alignments", "--music"):
        parser.add_argument(name, type=Path)
    parser.add_argument("syllables", type=Path, nargs="*")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--tagger", default="mandarin")
    options = parser.parse_args()
    tagger, source = (
        load_tagger(options.tagger),
        Source(options.corpus, alignments=options.alignments),
    )
    labelled = load_tasks(source).where(lambda utterance: utterance.split == options.split)
    corpus = labelled.corpus
    for split in (data.group, lambda _: "all"):
        grouped = replace(
            corpus, utterances=[replace(u, split=split(u)) for u in corpus.utterances]
        )
        show(label_scores(tagger, replace(labelled, corpus=grouped)))
    changed = (
        data.copied(corpus, copies.wrong_contours, data.CONTOURS_TRIED, options.work),
        data.copied(corpus, Splicer(corpus).wrong_syllables, data.CONTOURS_TRIED, options.work),
    )
    show(verdict_scores(pd.concat([verdicts(tagger, own) for own in (corpus, *changed)])))
    channels = data.copied(corpus, copies.other_channels, data.CHANNELS_TRIED, options.work)
    show(label_scores(tagger, replace(labelled, corpus=channels)))
    for folder in options.syllables:
        show(syllable_scores(tagger, syllables(folder)))
    if options.music:
        print(false_alarms(tagger, options.music))


if __name__ == "__main__":
    main()
