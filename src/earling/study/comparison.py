"""Studies beside each other: what differs between their Runs, and their paired differences."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from earling.learners.bootstrap import Estimate, bounds, mean_of_groups, over_seeds
from earling.runs import Run

# They choose what a study runs or keeps, and change no figure that two Runs share.
IRRELEVANT = {
    "title",
    "conditions",
    "tasks",
    "compare",
    "save",
    "probes",
    "environments",
    "sizes",
    "control_seeds",
    "cluster",
    "parts",
}
MOST_NAMED = 2  # settings in a Run's name
COLUMNS = ["run", "task", "condition", "difference", "low", "high", "pairs"]


def differing_settings(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each setting that differs, and a column for each Run."""
    flat = [dict(_flattened({"encoder": r.settings["encoder"], **r.settings})) for r in runs]
    for own, run in zip(flat, runs, strict=True):
        own["encoder.precision"] = run.provenance["encoder"]["precision"]
        if run.settings["learner"] != "finetuned":
            for key in [key for key in own if key.startswith("finetuning.")]:
                del own[key]
    keys = [key for key in flat[0] if all(key in own for own in flat)]
    differing = [key for key in keys if len({own[key] for own in flat}) > 1]
    differing.sort(key=lambda key: key == "seeds")  # last, as they say least about a Run
    return pd.DataFrame([[own[key] for own in flat] for key in differing], differing, dtype=str)


def run_names(runs: Sequence[Run]) -> list[str]:
    """By the settings that tell them apart, or else by their folders."""
    settings = differing_settings(runs).head(MOST_NAMED)
    by_settings = [
        ", ".join(_short(str(key), value) for key, value in settings[n].items()) for n in settings
    ]
    for names in (by_settings, [run.path.resolve().name for run in runs]):
        if len(set(names)) == len(runs):
            return names
    return [f"{number}. {run.path.resolve().name}" for number, run in enumerate(runs, 1)]


def paired_differences(runs: Mapping[str, Run]) -> pd.DataFrame:
    """Each Run's accuracy minus the first's. `pairs` is what was resampled for both at once.

    Where two Runs were not scored on the same speech, it is empty, and there is no interval. Nor
    is there one where an older Run kept no scores by utterance.
    """
    (_, first), *others = runs.items()
    rows = []
    for name, run in others:
        ours, theirs = _counts(run), _counts(first)
        for key in (key for key in theirs if key in ours):
            groups = [own[key].columns.unique("group") for own in (ours, theirs)]
            pooled = any("" in own for own in groups)
            same = _same_speech(run, first) and (pooled or groups[0].equals(groups[1]))
            value, *ends = bounds(_accuracy(ours[key]) - _accuracy(theirs[key]))
            ends = ends if same and not pooled else [np.nan, np.nan]
            rows.append((name, *key, value, *ends, run.provenance["resampled"] if same else ""))
    return pd.DataFrame(rows, columns=COLUMNS)


def _same_speech(first: Run, second: Run) -> bool:
    """Beyond their names: two corpora may both call their talkers s1, s2 and so on."""
    one, other = (
        r.tables["corpus"].set_index("split").loc[r.provenance["split"]] for r in (first, second)
    )
    return bool(np.isclose(one.seconds, other.seconds, rtol=0.02))


def _counts(run: Run) -> dict[tuple[str, str], pd.DataFrame]:
    """By task and condition: a row for each seed, and `correct` and `n` for each group."""
    table = run.tables.get("resampling")
    if table is None:  # an older Run has its talkers' means over seeds
        table = run.tables["talkers"]
        table = table[
            (table.split == run.provenance["split"]) & (table.learner == run.settings["learner"])
        ]
        by_talker = run.provenance["resampled"] == "talkers"
        table = table.assign(
            seed=0, group=table.talker if by_talker else "", correct=table.accuracy * table.n
        )
    return {
        key: own.pivot_table(["correct", "n"], "seed", "group", "sum")
        for key, own in table.groupby(["task", "condition"], sort=False)
    }


def _accuracy(counts: pd.DataFrame) -> Estimate:
    return over_seeds([mean_of_groups(seed.reshape(2, -1)) for seed in counts.to_numpy(float)])


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key in IRRELEVANT:
            continue
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, "default" if value is None else str(value)


def _short(key: str, value: str) -> str:
    if key in ("encoder.model", "learner", "source.corpus"):
        return PurePath(value).name or value
    return f"{key.rpartition('.')[2]} {PurePath(value).name if key.startswith('source') else value}"
