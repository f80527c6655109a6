"""A study's scores as tidy tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from earling.core.frames import Grid
from earling.corpora.tasks import Labelled
from earling.learners.bootstrap import bounds
from earling.learners.scoring import Scorer
from earling.runs import skipped_table
from earling.study.conditions.apply import FIXED_WRONG_CLASSES
from earling.study.evaluation import TrialResult
from earling.study.evidence import Evidence
from earling.study.inputs import head_recipe
from earling.study.learners import LEARNERS
from earling.study.published import ACCURACY
from earling.study.settings import Study

Scorers = Mapping[tuple[str, str], Scorer]  # by task and split
KEY = ["task", "condition", "learner"]


def score_tables(
    study: Study,
    data: Labelled,
    results: Sequence[TrialResult],
    evidence: Evidence,
    scorers: Scorers,
) -> dict[str, pd.DataFrame]:
    learners = dict.fromkeys(result.trial.learner for result in results)
    failed = [(*result.trial, result.failure) for result in results if result.failure]
    failures = pd.DataFrame(failed, columns=[*KEY, "seed", "reason"])
    return ({"failures": failures} if failed else {}) | {
        "results": _results(data, results),
        "summary": _summary(data, evidence),
        "conditions": _conditions(study, data, evidence),
        "tasks": _tasks(data),
        "talkers": _talkers(data, evidence, scorers),
        "confusions": _confusions(evidence, scorers),
        "resampling": _resampling(evidence, scorers),
        "corpus": _corpus(data),
        "learners": pd.DataFrame(
            [(name, LEARNERS[name].description) for name in learners],
            columns=["learner", "description"],
        ),
        "skipped": skipped_table(data.corpus.skipped),
    }


def commonest_share(data: Labelled, task: str, split: str) -> float:
    """The accuracy of always giving the commonest class of the training speech."""
    commonest = np.bincount(data.truth(task, "train").label).argmax()
    return float(np.mean(data.truth(task, split).label == commonest))


def finetuning_table(results: Sequence[TrialResult]) -> pd.DataFrame:
    rows = [(*result.trial, *result.finetuning) for result in results if result.finetuning]
    return pd.DataFrame(rows, columns=[*KEY, "seed", "updates", "precision", "weights"])


def recipe_table(study: Study, results: Sequence[TrialResult], grid: Grid) -> pd.DataFrame:
    """What each head's settings came to, for its number of labels."""
    rows = []
    for result in results:
        task, _, learner, _ = result.trial
        if learner not in ("finetuned", "exemplar", "majority"):
            own = head_recipe(study, LEARNERS[learner].input, task, grid, result.labels)
            settings = own.input_dropout, own.learning_rate, own.batch, own.steps(result.labels)
            rows.append((*result.trial, " ".join(map(str, own.hidden)), *settings))
    settings_named = ["hidden", "dropout", "learning_rate", "batch", "updates"]
    return pd.DataFrame(rows, columns=[*KEY, "seed", *settings_named])


def _results(data: Labelled, results: Sequence[TrialResult]) -> pd.DataFrame:
    """A run that failed has no accuracy."""
    rows = []
    for result in results:
        for split in data.scored:
            truth = data.truth(result.trial.task, split).label
            accuracy = low = high = np.nan
            if not result.failure:
                accuracy = np.mean(result.predicted[split] == truth)
                _, low, high = bounds(result.measures[split])
            status = "failed" if result.failure else "ok"
            rows.append((*result.trial, split, accuracy, len(truth), low, high, status))
    return pd.DataFrame(
        rows, columns=[*KEY, "seed", "split", "accuracy", "n", "low", "high", "status"]
    )


def _summary(data: Labelled, evidence: Evidence) -> pd.DataFrame:
    """Means over seeds. `retained` is the share of the main learner's accuracy with all labels."""
    rows = []
    for key in evidence.groups:
        for split in data.scored:
            compared = (
                split == evidence.split and (key[0], "all", evidence.learner) in evidence.groups
            )
            retained = bounds(evidence.retained(*key)) if compared else (np.nan,) * 3
            paper = ACCURACY.get(key[:2], np.nan)
            rows.append((*key, split, *bounds(evidence.measure(split, *key)), *retained, paper))
    measures = ["accuracy", "low", "high", "retained", "retained_low", "retained_high", "paper"]
    return pd.DataFrame(rows, columns=[*KEY, "split", *measures])


def _conditions(study: Study, data: Labelled, evidence: Evidence) -> pd.DataFrame:
    """The realised rates. Past `limit`, a wrong label is commoner than the true one."""
    rows: dict[tuple[str, str, int], tuple[object, ...]] = {}
    for (task, condition, _), group in evidence.groups.items():
        truth, family = data.truth(task, "train"), study.condition(condition).family
        rivals = {"wrong": len(truth.classes) - 1, "wrong4": FIXED_WRONG_CLASSES}.get(
            family, np.nan
        )
        for result in group:
            rates = result.labels / len(truth), result.wrong_share, rivals / (rivals + 1)
            rows[task, condition, result.trial.seed] = (family, result.labels, *rates)
    columns = ["task", "condition", "seed", "family", "labels", "kept", "wrong", "limit"]
    return pd.DataFrame([(*key, *row) for key, row in rows.items()], columns=columns)


def _tasks(data: Labelled) -> pd.DataFrame:
    rows = []
    for task, whole in data.corpus.tiers.items():
        classes = len(whole.classes)
        for split in data.splits:
            size, share = len(data.truth(task, split)), commonest_share(data, task, split)
            rows.append((task, split, classes, size, 1 / classes, share))
    return pd.DataFrame(rows, columns=["task", "split", "classes", "n", "chance", "majority"])


def _talkers(data: Labelled, evidence: Evidence, scorers: Scorers) -> pd.DataFrame:
    rows, talkers = [], {key: scorer.by("speaker") for key, scorer in scorers.items()}
    for split in data.scored:
        for key, group in evidence.groups.items():
            predicted = np.array([result.predicted[split] for result in group])
            rows += [
                (*key, split, name, own.correct(predicted[:, own.places]).mean(), len(own.truth))
                for name, own in sorted(talkers[key[0], split].items())
            ]
    return pd.DataFrame(rows, columns=[*KEY, "split", "talker", "accuracy", "n"])


def _confusions(evidence: Evidence, scorers: Scorers) -> pd.DataFrame:
    """The main learner's, on the headline split. `share` is of the true class, over all seeds."""
    parts = []
    for key, group in evidence.groups.items():
        if key[2] == evidence.learner:
            predicted = np.array([result.predicted[evidence.split] for result in group])
            own = scorers[key[0], evidence.split].confusions(predicted)
            share = own.n / own.groupby("label").n.transform("sum")
            parts.append(own.assign(share=share, **dict(zip(KEY, key, strict=True))))
    table = pd.concat(parts, ignore_index=True).rename(columns={"label": "true", "n": "count"})
    return table[[*KEY, "true", "heard", "count", "share"]]


def _resampling(evidence: Evidence, scorers: Scorers) -> pd.DataFrame:
    """The main learner's counts for each talker or utterance that intervals resample."""
    parts = []
    for key, group in evidence.groups.items():
        for result in group if key[2] == evidence.learner else ():
            own = scorers[key[0], evidence.split]
            correct = own.correct(result.predicted[evidence.split])
            right, count = own.bootstrap.totals(correct, own.truth.centres).astype(int)
            columns = {"group": own.bootstrap.groups, "correct": right, "n": count}
            parts.append(pd.DataFrame(result.trial._asdict() | columns))
    return pd.concat(parts, ignore_index=True)


def _corpus(data: Labelled) -> pd.DataFrame:
    trained = set(data.splits["train"].speakers)
    rows = [
        (
            split,
            len({u.whole for u in own.utterances}),
            own.seconds,
            len(own.speakers),
            len(trained & {*own.speakers}),
        )
        for split, own in data.splits.items()
    ]
    return pd.DataFrame(
        rows, columns=["split", "utterances", "seconds", "talkers", "talkers_in_train"]
    )
