"""The talkers probe: accuracy against the number of training talkers, for both papers' learners."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from earling.corpora.tasks import Labelled
from earling.learners.bootstrap import Estimate, bounds, over_seeds
from earling.study.conditions.exposure import Exposure
from earling.study.conditions.labelling import Labelling
from earling.study.evaluation import TRAINED_TALKERS, Evaluator
from earling.study.evidence import Evidence
from earling.study.probes import hebbian
from earling.study.settings import Study, Trial

NEW_TALKERS = "new talkers"
KEY = ["task", "learner", "scored_on", "talkers"]
Draws = dict[tuple[int, int], Exposure]  # by the number of talkers, and the seed
Score = tuple[tuple[str, str, str, int], int, Estimate, float]  # key, seed, accuracy, mismatch


def talker_tables(
    study: Study, data: Labelled, labelling: Labelling, evaluator: Evaluator, evidence: Evidence
) -> dict[str, pd.DataFrame]:
    draws = {
        (count, seed): exposure
        for count in study.talker_counts
        for seed in study.seeds
        if (exposure := labelling.exposure(Trial("", f"talkers={count}", "", seed)))
    }
    scores = list(_of_study(study, evidence))
    if "tone" in data.tasks:
        scores += _of_hebbian(data, draws, evaluator, evidence.split)
    scores.sort(key=lambda score: (list(data.tasks).index(score[0][0]), score[0][1:]))
    by_key = defaultdict(list)
    by_curve: dict[tuple[str, ...], dict[int, Estimate]] = defaultdict(dict)
    for key, _, accuracy, mismatch in scores:
        by_key[key].append((accuracy, mismatch))
    curve = []
    for key, own in by_key.items():
        accuracies, mismatches = zip(*own, strict=True)
        by_curve[key[:3]][key[3]] = mean = over_seeds(accuracies, str(key[3]))
        curve.append((*key, *bounds(mean), np.mean(mismatches)))
    effects = [
        (*key, min(own), max(own), *bounds(own[max(own)] - own[min(own)]))
        for key, own in by_curve.items()
    ]
    speakers = {u.whole: u.speaker for u in data.corpus.utterances}
    used = [
        (*draw, speakers[name], name, use)
        for draw, exposure in draws.items()
        for use, names in (("trained on", exposure.training), ("scored", exposure.spare))
        for name in sorted(names)
    ]
    return {
        "talker_curve": pd.DataFrame(curve, columns=[*KEY, "accuracy", "low", "high", "mismatch"]),
        "talker_effects": pd.DataFrame(
            effects, columns=[*KEY[:3], "fewest", "most", "difference", "low", "high"]
        ),
        "talker_draws": pd.DataFrame(
            [(*key, seed, accuracy[0]) for key, seed, accuracy, _ in scores],
            columns=[*KEY, "seed", "accuracy"],
        ),
        "talker_utterances": pd.DataFrame(
            used, columns=["talkers", "seed", "speaker", "utterance", "use"]
        ),
    }


def _of_study(study: Study, evidence: Evidence) -> Iterator[Score]:
    for (task, name, learner), results in evidence.groups.items():
        if (condition := study.condition(name)).family == "talkers":
            for result in results:
                for on, measure in ((NEW_TALKERS, evidence.split), (TRAINED_TALKERS,) * 2):
                    if measure in result.measures:
                        key = task, learner, on, int(condition.value)
                        yield key, result.trial.seed, result.measures[measure], np.nan


def _of_hebbian(data: Labelled, draws: Draws, evaluator: Evaluator, split: str) -> Iterator[Score]:
    used = {name for own in draws.values() for name in own.training | own.spare}
    corpus = data.corpus.where(lambda u: u.split == split or u.whole in used)
    tones = corpus.tiers["tone"]
    cues = hebbian.patterns(corpus.utterances, tones)
    talker = np.unique([u.speaker for u in corpus.utterances], return_inverse=True)[1]
    talker = talker[tones.centres.utterance]
    for (count, seed), exposure in draws.items():
        trained = tones.places(u.id for u in corpus.utterances if u.whole in exposure.training)
        voices = np.unique(talker[trained])  # the paper's bank for who is talking
        new, spare = evaluator.scorers["tone", split], evaluator.spare_scorer("tone", exposure)
        for on, scorer in ((NEW_TALKERS, new), (TRAINED_TALKERS, spare)):
            if scorer:
                tested = tones.places(scorer.truth.rows)
                x, y = (np.c_[cues[own], talker[own, None] == voices] for own in (trained, tested))
                found = hebbian.respond(
                    x, tones.label[trained], y, tones.label[tested], len(tones.classes)
                )
                key = "tone", "hebbian", on, count
                yield key, seed, scorer.accuracy(found.predicted), float(found.mismatch.mean())
