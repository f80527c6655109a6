"""Train the built-in Mandarin tagger. train_tagger_scores.py measures it.

    python scripts/train_tagger.py CORPUS SYLLABLES WORK [--alignments DIR]

CORPUS has a train split, and a dev split on which the blends and the verdict's thresholds are set.
SYLLABLES are isolated ones, named like ma3.mp3, which set only how much the pitch contour counts
in a lone syllable. WORK keeps the changed copies, so a second run does not make them again.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import train_tagger_contours as contours
import train_tagger_copies as copies
import train_tagger_data as data
from train_tagger_scores import posteriors, syllables

from earling.acoustics.contours import Contour
from earling.core.corpus import Corpus
from earling.core.frames import Floats
from earling.corpora.tasks import Labelled
from earling.learners import calibration
from earling.learners.inference import blended
from earling.learners.tagger import (
    CONTOUR,
    LABELLER,
    MANDARIN,
    Blend,
    Tagger,
    VerdictRule,
    save_tagger,
)
from earling.learners.tagger_training import RECIPES, TaggerTraining
from earling.mandarin.units import TONES
from earling.workflows.loading import Source, load_tasks
from earling.workflows.tagger_encoder import TAGGER_ENCODER, encoder_and_layers

RECIPE = replace(RECIPES[LABELLER], epochs=6, input_dropout=0.5)  # as there is so much more speech
VERDICT_WEIGHT = (
    2  # of the contour; on dev, less lets more wrong contours pass, and more gains nothing
)
PASSING, FAILING = 0.875, 0.04  # shares of each tone on dev, some of which are wrongly labelled
LEAST_THRESHOLDS = 0.1, 0.01  # or anything would pass for a neutral tone, whose labels are worst


class Logits(NamedTuple):
    labeller: Floats
    contour: Floats
    label: np.ndarray


def on_frames(training: Labelled) -> Tagger:
    """The labellers and segmenters, not yet calibrated."""
    encoder, layers = encoder_and_layers(TAGGER_ENCODER, ())
    plain = dict.fromkeys(training.tasks, Blend(temperature=1))
    return TaggerTraining(training, encoder, layers, recipe=RECIPE).tagger(plain)


def changed(tagger: Tagger, task: str, **settings: object) -> Tagger:
    tasks = tagger.tasks | {task: tagger.tasks[task].model_copy(update=settings)}
    return replace(tagger, description=tagger.description.model_copy(update={"tasks": tasks}))


def with_contour_network(tagger: Tagger, arrays: list[Floats]) -> Tagger:
    weights = tagger.weights | {f"tone.{CONTOUR}.{n}": array for n, array in enumerate(arrays)}
    return changed(replace(tagger, weights=weights), "tone", in_context=True, contour_weight=1)


def sentence_logits(tagger: Tagger, corpus: Corpus) -> dict[str, Logits]:
    parts = {task: [] for task in corpus.tiers}
    for own in posteriors(tagger, corpus):
        for task, tier in corpus.tiers.items():
            units = task, tier.start[rows := tier.rows[own.chunk.id]], tier.end[rows]
            logits = own.labeller_logits(*units)
            contour = own.contour_logits(*units) if task == "tone" else 0 * logits
            parts[task].append((logits, contour, tier.label[rows]))
    return {
        task: Logits(*map(np.concatenate, zip(*own, strict=True))) for task, own in parts.items()
    }


def lone_logits(tagger: Tagger, corpus: Corpus) -> Logits:
    parts = []
    for own in posteriors(tagger, corpus):
        units = "tone", *own.segment("tone")
        label = np.full(len(units[1]), int(own.chunk.text) - 1)
        parts.append((own.labeller_logits(*units), own.contour_logits(*units), label))
    return Logits(*map(np.concatenate, zip(*parts, strict=True)))


def verdict_rule(tones: Logits) -> VerdictRule:
    blend = calibration.blend(*tones, weights=(VERDICT_WEIGHT,))
    chances = np.exp(blended(blend, tones.labeller, tones.contour))
    expected = {tone: chances[tones.label == n, n] for n, tone in enumerate(TONES)}
    passes, fails = (
        {
            tone: max(least, round(float(np.quantile(own, share)), 2))
            for tone, own in expected.items()
        }
        for share, least in zip((1 - PASSING, FAILING), LEAST_THRESHOLDS, strict=True)
    )
    return VerdictRule(**vars(blend), passes_from=passes, fails_below=fails)


def calibrated(tagger: Tagger, dev: dict[str, Logits], lone: Logits) -> Tagger:
    for task, logits in dev.items():
        tagger = changed(tagger, task, **vars(calibration.blend(*logits)))
    return changed(
        tagger, "tone", alone=calibration.blend(*lone), verdict=verdict_rule(dev["tone"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "syllables", "work", "--alignments"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    labelled = load_tasks(Source(options.corpus, alignments=options.alignments))
    natural = labelled.splits["train"]
    encoded = {utterance.id for utterance in data.capped(natural.utterances, data.ENCODED)}
    made = [
        copies.copies(natural, chosen, change, options.work / change.__name__)
        for change, chosen in data.to_copy(natural, encoded).items()
    ]
    speech = data.joined(natural.where(lambda utterance: utterance.id in encoded), *made)
    tracks = {u.id: Contour.read(u) for corpus in (natural, *made) for u in corpus.utterances}
    network = contours.network(*contours.table(contours.examples(natural, made, tracks)))
    tagger = with_contour_network(on_frames(replace(labelled, corpus=speech)), network)
    dev = sentence_logits(tagger, labelled.splits["dev"])
    save_tagger(
        calibrated(tagger, dev, lone_logits(tagger, syllables(options.syllables))), MANDARIN
    )


if __name__ == "__main__":
    main()
