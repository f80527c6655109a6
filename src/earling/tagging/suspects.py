"""Labels that the audio contradicts, judged by heads that learned from the other labels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from earling.core.segments import Interval
from earling.core.time import to_ticks
from earling.corpora.tasks import Labelled
from earling.formats.textgrid import Tier
from earling.learners import folds
from earling.learners.label_noise import true_class_posteriors
from earling.learners.tagger_scores import unit_table
from earling.learners.tagger_training import TaggerTraining

COLUMNS = ["utterance", "task", "start", "end", "label", "suggested", "score"]
FOLDS = 5
LISTED_SCORE = 0.05  # a label that the sound favours is listed only from this score up
CORRECTED_SCORE = 0.5


def judge(training: TaggerTraining, seed: int) -> pd.DataFrame:
    """Every unit, with the probability that its label is wrong, and the likeliest other label."""
    corpus, tables = training.labelled.corpus, []
    plans = {task: folds.by_unit(tier, seed, FOLDS) for task, tier in corpus.tiers.items()}
    for task, logits in training.out_of_sample(plans).items():
        tier = corpus.tiers[task]
        from_sound, belief = true_class_posteriors(logits, tier.label)
        belief[np.arange(len(tier)), tier.label] = 0
        verdicts = {
            "suggested": np.array(tier.classes, object)[belief.argmax(1)],
            "score": belief.sum(1).clip(0, 1),
            "agrees": from_sound.argmax(1) == tier.label,
        }
        tables.append(unit_table(corpus, task).assign(**verdicts))
    return pd.concat(tables, ignore_index=True)


def tables(units: pd.DataFrame) -> dict[str, pd.DataFrame]:
    listed = units[~units.agrees | (units.score >= LISTED_SCORE)]
    counted = units.assign(suspect=units.index.isin(listed.index), changed=_changed(units))
    totals = {
        "n": ("score", "size"),
        "agreement": ("agrees", "mean"),
        "expected_wrong": ("score", "sum"),
        "suspects": ("suspect", "sum"),
        "corrections": ("changed", "sum"),
    }
    changes = units[_changed(units)].groupby(["task", "label", "suggested"]).size()
    ranked = listed.sort_values("score", ascending=False, kind="stable")
    talkers = counted.groupby(["task", "talker"], sort=False).agg(**totals).reset_index()
    return {
        "suspects": ranked[COLUMNS].assign(speaker=ranked.talker).round(8),
        "results": counted.groupby("task", sort=False).agg(**totals).reset_index(),
        "talkers": talkers.assign(speaker=talkers.talker),
        "changes": changes.sort_values(ascending=False, kind="stable").reset_index(name="n"),
    }


def _changed(units: pd.DataFrame) -> pd.Series:
    return units.score >= CORRECTED_SCORE


def corrections(units: pd.DataFrame, labelled: Labelled) -> Iterator[tuple[str, list[Tier]]]:
    """For each recording with a likely error: its tiers as corrected, and the changes alone."""
    units = units.assign(changed=_changed(units))
    affected = units[units.utterance.isin(units.utterance[units.changed])]
    for recording, own in affected.groupby("utterance", sort=False):
        lanes, alone = defaultdict(list), own.talker.nunique() == 1
        for unit in own.sort_values("start", kind="stable").itertuples():
            task = labelled.tasks[unit.task]
            name = task.tier if alone else f"{unit.talker} - {task.tier}"
            span = to_ticks(unit.start), to_ticks(unit.end)
            label = unit.suggested if unit.changed else unit.label
            lanes[name, task.points].append(Interval(*span, label))
            change = Interval(*span, f"{unit.label} → {unit.suggested} ({unit.score:.2f})")
            lanes[f"{name}_changes", task.points] += [change] * unit.changed
        yield recording, [Tier(name, tier, points) for (name, points), tier in lanes.items()]
