"""The built-in tagger's blends and thresholds, set on talkers that it has not learned from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from train_tagger_scores import posteriors

from earling.core.corpus import Corpus
from earling.core.frames import Floats
from earling.learners import calibration
from earling.learners.inference import blended
from earling.learners.tagger import CONTOUR, JUDGE, LABELLER, Blend, Tagger, VerdictRule
from earling.mandarin.units import TONES

# Of the contour. Native speech needs none in a label, but with some a label follows a wrong tone.
LABEL_WEIGHTS = {"tone": 0.25, "phone": 0}
VERDICT_WEIGHT = 1  # at which the fewest wrong tones pass on dev
PASSING, FAILING = 0.88, 0.035  # shares of each tone on dev, some of which are wrongly labelled
LEAST_THRESHOLDS = 0.1, 0.01  # or anything would pass for a neutral tone, whose labels are worst
Logits = dict[str, Floats]  # by network, beside the units' `label`


def logits(tagger: Tagger, corpus: Corpus, task: str) -> Logits:
    """For the corpus's units; or if it has none, for those found in each, which has one tone."""
    parts = defaultdict(list)
    for own in posteriors(tagger, corpus):
        if tier := corpus.tiers.get(task):
            rows = tier.rows[own.chunk.id]
            units, label = (task, tier.start[rows], tier.end[rows]), tier.label[rows]
        else:
            units = task, *own.segment(task)
            label = np.full(len(units[1]), TONES.index(own.chunk.text))
        parts["label"].append(label)
        parts[LABELLER].append(found := own.unit_logits(*units))
        parts[CONTOUR].append(own.contour_logits(*units) if task == "tone" else 0 * found)
        parts[JUDGE].append(own.unit_logits(*units, JUDGE) if task == "tone" else found)
    return {name: np.concatenate(own) for name, own in parts.items()}


def verdict_rule(tones: Logits) -> VerdictRule:
    both, label = (tones[JUDGE], tones[CONTOUR]), tones["label"]
    blend = calibration.blend(*both, label, weights=(VERDICT_WEIGHT,))
    chances = np.exp(blended(blend, *both))
    expected = {tone: chances[label == n, n] for n, tone in enumerate(TONES)}
    passes, fails = (
        {
            tone: max(least, round(float(np.quantile(own, share)), 2))
            for tone, own in expected.items()
        }
        for share, least in zip((1 - PASSING, FAILING), LEAST_THRESHOLDS, strict=True)
    )
    return VerdictRule(**vars(blend), passes_from=passes, fails_below=fails)


def calibrated(tagger: Tagger, dev: Corpus, syllables: Corpus) -> Tagger:
    def blend(own: Logits, weights: Sequence[float] = calibration.CONTOUR_WEIGHTS) -> Blend:
        return calibration.blend(own[LABELLER], own[CONTOUR], own["label"], weights)

    found = {task: logits(tagger, dev, task) for task in tagger.tasks}
    settings = {task: dict(blend(own, [LABEL_WEIGHTS[task]])) for task, own in found.items()}
    alone = blend(logits(tagger, syllables, "tone"))
    settings["tone"] |= {"alone": alone, "verdict": verdict_rule(found["tone"])}
    tasks = {name: task.model_copy(update=settings[name]) for name, task in tagger.tasks.items()}
    return replace(tagger, description=tagger.description.model_copy(update={"tasks": tasks}))
