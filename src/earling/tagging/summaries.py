"""What a teacher or an annotator looks at first: scores by speaker, errors, and doubtful units."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from earling.tagging.verdicts import FAILED, PASSED

LEAST_SURE = 100  # units of each task
OUTCOMES = ["right", "wrong", "unsure", "not_said"]


def summary_tables(
    tables: Mapping[str, pd.DataFrame],
    audio: Mapping[str, tuple[str, int]],
    learners: Iterable[str] = (),
    listed: int = 0,
) -> dict[str, pd.DataFrame]:
    """From an annotation's `predictions` and `syllables`, and each recording's file and channel."""
    found = {"least_sure": _with_audio(_least_sure(tables["predictions"]), audio)}
    if len(syllables := tables["syllables"].reset_index(drop=True)) or listed:
        found["speakers"] = speakers(syllables, learners, listed)
        found["confusions"] = _confusions(syllables)
        found["errors"] = _with_audio(errors(syllables), audio)
    return found


def in_order(table: pd.DataFrame, names: Sequence[str], by_time: bool = True) -> pd.DataFrame:
    """By utterance as `names` has them, then by time. A row with none follows the one before."""
    table = table.reset_index(drop=True)
    place = table.utterance.map({name: number for number, name in enumerate(names)})
    time = table.start.astype(float).groupby(table.utterance).ffill().fillna(-1)
    keys = pd.DataFrame({"place": place, "utterance": table.utterance, "time": time})
    return table.loc[keys.sort_values(list(keys)[: 2 + by_time], kind="stable").index]


def _least_sure(predictions: pd.DataFrame) -> pd.DataFrame:
    ranked = predictions.sort_values("probability", kind="stable")
    return ranked.groupby("task").head(LEAST_SURE)


def errors(syllables: pd.DataFrame) -> pd.DataFrame:
    """The syllables with a wrong tone, each with the times of the word that it is in."""
    said = syllables[syllables.start.notna()].astype({"start": float, "end": float})
    before = said.shift()
    parted = (said.word == "") | ~(said.start - before.end < 0.5)
    starts = parted | (said.word != before.word) | (said.utterance != before.utterance)
    words = said.groupby(starts.cumsum())
    spans = {"word_start": words.start.transform("min"), "word_end": words.end.transform("max")}
    columns = ["utterance", "speaker", "start", "end", "word", "syllable", "expected", "heard"]
    return said[[*columns, "verdict"]].assign(**spans)[said.verdict.isin(FAILED)]


def speakers(syllables: pd.DataFrame, names: Iterable[str] = (), listed: int = 0) -> pd.DataFrame:
    """`score` is the share right, of the tones that were judged either right or wrong.

    Each of `names` was to say a word list of `listed` syllables, and may have no verdict at all.
    """
    outcome = dict.fromkeys(PASSED, "right") | dict.fromkeys(FAILED, "wrong")
    outcomes = syllables.verdict.replace(outcome).str.replace(" ", "_")
    table = pd.crosstab(syllables.speaker.to_numpy(), outcomes.to_numpy())
    table = table.reindex(index=sorted({*names, *table.index}), columns=OUTCOMES, fill_value=0)
    table = table.assign(missing=(listed - table.sum(axis=1)).clip(lower=0))
    table.insert(0, "score", (table.right / (table.right + table.wrong)).round(4))
    return table.rename_axis(index="speaker", columns=None).reset_index()


def _confusions(syllables: pd.DataFrame) -> pd.DataFrame:
    """How often each speaker said each tone in the place of each, where the verdict is clear."""
    judged = syllables[syllables.verdict.isin([*PASSED, *FAILED])]
    return judged.groupby(["speaker", "expected", "heard"]).size().reset_index(name="n")


def _with_audio(table: pd.DataFrame, files: Mapping[str, tuple[str, int]]) -> pd.DataFrame:
    found = [files[name] for name in table.utterance]
    return table.assign(**pd.DataFrame(found, table.index, ["audio_file", "channel"]))
