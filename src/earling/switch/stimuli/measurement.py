"""`cues.csv`: each token's cues, measured or given, and the rows that need a look."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from earling.acoustics.cues import CUES, DETAILS, cue_table, measure_clips
from earling.acoustics.recording import Measured
from earling.core.errors import EarlingError
from earling.core.time import to_seconds
from earling.switch.stimuli.patterns import SEVERAL
from earling.switch.stimuli.scales import SCALES
from earling.switch.stimuli.table import Stimuli, refuse

TRACKED, UNUSUAL_STEPS = ("f0", "f1", "f2", "f3", "duration_ms", "vot_ms"), 4
# A cue can show a wrong label if the words lie this many standard deviations from their midpoint.
CLEAR, SD_PER_MAD = 2, 1.48
WRONG_SIDE = -0.25  # on a scale from -1, the other word's usual place, to 1, the token's own word's


def measure(stimuli: Stimuli, stops: Sequence[str] | None, cache: Path) -> pd.DataFrame:
    """A value in the table overrides the measured one; an empty cell does not."""
    cells, rows = stimuli.table.cells, list(stimuli.clips)
    if strays := {w.casefold() for w in stops or ()} - {w.casefold() for w in stimuli.words}:
        raise EarlingError(f"--stops: there is no word {min(strays)!r}; name only words in use")
    measured = dict(zip(rows, measure_clips(list(stimuli.clips.values()), cache), strict=True))
    faults = {row: f"{cells['file'][row]}: {m.fault}" for row, m in measured.items() if m.fault}
    refuse(stimuli.table.path, faults)
    is_stop = _starts_with_stop(cells["word"], measured, stops)
    found = cue_table(list(measured.values()), list(cells["talker"][rows]), list(is_stop[rows]))
    found = found.set_axis(rows).reindex(cells.index)
    order = dict.fromkeys([*SCALES, *stimuli.given.columns, *DETAILS])
    values = stimuli.given.combine_first(found)[list(order)]
    named = cells.reindex(columns=["file", "word", "talker"], fill_value="")
    table = pd.concat([named, values], axis=1)
    flags = _flags(stimuli, table, measured, is_stop)
    return table.assign(flags=flags, row=cells.index).join(_places(stimuli))


def sources(cues: pd.DataFrame) -> pd.Series:
    """Each token's file, and its time if it is only a part of the file."""
    start = cues.get("start", pd.Series(np.nan, cues.index))
    return cues["file"] + start.map(" at {:.2f} s".format).where(start.notna(), "")


def _starts_with_stop(
    words: pd.Series, measured: Mapping[int, Measured], named: Sequence[str] | None
) -> pd.Series:
    """By default, a word does if most of its recordings have a release burst."""
    if named is not None:
        return words.str.casefold().isin([word.casefold() for word in named])
    vot = pd.Series({row: m.cues.get("vot_ms", np.nan) for row, m in measured.items()}, dtype=float)
    return words.map(vot.notna().groupby(words).mean()) > 0.5


def _places(stimuli: Stimuli) -> pd.DataFrame:
    """Where each token's audio is, so that `cues.csv` can serve as the table."""
    home, places = stimuli.table.path, {}
    for row, (path, start, end) in stimuli.clips.items():
        name = Path(stimuli.table.cells["file"][row].replace("\\", "/"))
        folder = home.parent if name.is_absolute() else path.absolute().parents[len(name.parts) - 1]
        span = to_seconds(start) if start or end else np.nan, to_seconds(end) if end else np.nan
        places[row] = (*span, str(folder.resolve()))
    table = pd.DataFrame.from_dict(places, "index", columns=["start", "end", "folder"])
    table = table.reindex(stimuli.table.cells.index).fillna({"folder": ""})
    return table.astype({"start": float, "end": float, "folder": str})


def _flags(
    stimuli: Stimuli, table: pd.DataFrame, measured: Mapping[int, Measured], is_stop: pd.Series
) -> list[str]:
    empty, odd = table.isna().to_dict("index"), _unusual(table).to_dict("index")
    swapped = _like_other_word(table)
    given = [cue for cue in stimuli.given if not (cue in SCALES and SCALES[cue].optional)]
    usual = (table[given].notna().groupby(table["word"]).transform("mean") >= 0.5).to_dict("index")
    first_word = {clip: table["word"][row] for row, clip in reversed(list(stimuli.clips.items()))}
    flags = []
    for row, word in zip(table.index, table["word"], strict=True):
        expected, found = [cue for cue in given if usual[row][cue]], []
        if row in measured:
            expected += [*CUES, "vot_ms"] if is_stop[row] else CUES
            found += measured[row].flags
            if (other := first_word[stimuli.clips[row]]) != word:
                found.append(f"the same audio is listed as {other}: check the file")
        if lacking := [cue for cue in dict.fromkeys(expected) if empty[row][cue]]:
            found.append(f"no value for {', '.join(lacking)}")
        if swapped[row]:
            found.append("sounds like the other word: check that the labels are not swapped")
        elif strange := [cue for cue in TRACKED if odd[row][cue]]:
            found.append(f"unusual {', '.join(strange)} for this word and talker: check the value")
        flags.append("; ".join(found))
    return flags


def _steps(table: pd.DataFrame, cues: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {cue: SCALES[cue].perceive(table[cue].to_numpy()) / SCALES[cue].step for cue in cues},
        table.index,
    )


def _like_other_word(table: pd.DataFrame) -> pd.Series:
    """Tokens on the wrong side of their talker's midpoint, on the cues that clearly differ."""
    word, talker = table["word"], table["talker"]
    if word.nunique() != 2 or len(table) < 2 * SEVERAL:
        return pd.Series(False, table.index)
    steps, first = _steps(table, (*TRACKED, "f0_slope")), word == word.iloc[0]
    one, other = (steps.where(own).groupby(talker).transform("median") for own in (first, ~first))
    placed = (steps - (one + other) / 2).mul(2 * first - 1, axis=0).dropna(axis=1, how="all")
    usual = placed.median()
    least = (CLEAR * SD_PER_MAD * (placed - usual).abs().median()).clip(lower=0.5)
    weights = placed.notna() * usual.where(usual.abs() >= least, 0)
    return (placed * weights).sum(axis=1) < WRONG_SIDE * (weights**2).sum(axis=1)


def _unusual(table: pd.DataFrame) -> pd.DataFrame:
    """Where a tracker may have slipped, by an octave or to the next formant."""
    steps = _steps(table, TRACKED)
    for name in ("word", "talker"):
        steps -= steps.groupby(table[name]).transform("median")
    # The median of two tokens lies halfway between them, which hides half of a slip.
    only_two = table.groupby("talker")["word"].transform("size") == 2
    return steps.abs().mul(1 + only_two, axis=0) > UNUSUAL_STEPS
