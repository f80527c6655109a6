"""A lab's table of stimuli: the rows of two words, their recordings, and the cues of each."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from earling.acoustics import cues as acoustics
from earling.acoustics.recording import Clip, Measured, length_fault
from earling.acoustics.vot import starts_with_stop
from earling.core.errors import EarlingError
from earling.core.time import to_ticks
from earling.formats.tables import Table, header_key, read_table
from earling.switch.stimuli.patterns import VOICE
from earling.switch.stimuli.scales import SCALES, Scale, own_scale

REQUIRED = {"word": ("words", "item"), "talker": ("speaker", "subject", "participant")}
OPTIONAL = {
    "file": (
        "filename",
        "path",
        "file path",
        "audio",
        "audio file",
        "sound file",
        "wav",
        "recording",
    ),
    "start": ("start s", "start time"),
    "end": ("end s", "end time"),
    **{cue: scale.aliases for cue, scale in SCALES.items()},
}
TRACKED, UNUSUAL_STEPS = ("f0", "f1", "f2", "f3", "vot_ms"), 4
MOST_NAMED = 10  # rows in one message


@dataclass(frozen=True, eq=False)
class Stimuli:
    table: Table  # only the rows in use
    words: tuple[str, ...]
    clips: Mapping[int, Clip]  # by row number
    given: pd.DataFrame  # the cue values that the table itself holds
    scales: Mapping[str, Scale]  # of the cues that may become banks
    unused: list[str]  # the table's other columns


def read_stimuli(
    path: Path, words: Sequence[str] | None, cues: Sequence[str] = (), encoding: str | None = None
) -> Stimuli:
    """The rows of `words`, or all of them. Everything is checked but the samples themselves."""
    table = read_table(path, REQUIRED, OPTIONAL, encoding=encoding)
    cells = table.cells.assign(**{name: _one_spelling(table.cells[name]) for name in REQUIRED})
    found = _find_words(table, list(cells["word"].unique()), words)
    table = replace(table, cells=cells[cells["word"].isin(found) | (cells["word"] == "")])
    for name in REQUIRED:
        # A row with one cell is a note. One with more, and no word or talker, has lost it.
        lost = (table.cells[name] == "") & ((table.cells != "").sum(axis=1) > 1)
        refuse(
            path,
            dict.fromkeys(
                table.cells.index[lost], f"it has no {name}; fill it in, or remove the row"
            ),
        )
    table = replace(table, cells=table.cells[(table.cells[list(REQUIRED)] != "").all(axis=1)])
    scales = _choose_scales(table, cues)
    given = {cue: _values(table, cue, s) for cue, s in {**SCALES, **scales}.items() if cue in cells}
    unused = [name for name in cells.columns if name not in {*REQUIRED, *OPTIONAL, *scales}]
    values = pd.DataFrame(given, index=table.cells.index)
    return Stimuli(table, found, _clips(table, values), values, scales, unused)


def refuse(path: Path, problems: Mapping[int, str]) -> None:
    if problems:
        raise EarlingError(describe(path, problems))


def describe(path: Path, problems: Mapping[int, str]) -> str:
    lines = [f"{path}, row {row}: {problem}" for row, problem in problems.items()]
    more = [f"and {len(lines) - MOST_NAMED} more rows"] if len(lines) > MOST_NAMED else []
    return "\n".join(lines[:MOST_NAMED] + more)


def _one_spelling(names: pd.Series) -> pd.Series:
    return names.groupby(names.str.casefold()).transform("first")


def _find_words(table: Table, listed: list[str], words: Sequence[str] | None) -> tuple[str, ...]:
    known = {word.casefold(): word for word in listed if word}
    if not known:
        raise EarlingError(f"{table.path} has no rows under its header; list one for each token")
    if words is None:
        return tuple(known.values())
    for word in words:
        if word.casefold() not in known:
            close = difflib.get_close_matches(word.casefold(), known, 15, 0)
            raise EarlingError(
                f"No row of {table.path} has the word {word!r}. For --words, use two of: "
                + ", ".join(known[name] for name in close)
                + (", ..." if len(known) > len(close) else "")
            )
    return tuple(known[word.casefold()] for word in words)


def _choose_scales(table: Table, cues: Sequence[str]) -> Mapping[str, Scale]:
    """Each of `cues` is a known cue, or a column of the table with its step, as in `tilt=3`."""
    names = {
        header_key(name): name for name in table.cells.columns if name not in OPTIONAL | REQUIRED
    }
    names |= {header_key(alias): cue for cue, s in SCALES.items() for alias in (cue, *s.aliases)}
    chosen = {}
    for entry in cues:
        given, _, step = entry.partition("=")
        if (name := names.get(header_key(given))) is None:
            options = ", ".join(dict.fromkeys(names.values()))
            raise EarlingError(f"--cues: there is no cue {given!r}; use some of: {options}")
        size = float(pd.to_numeric(step, errors="coerce"))
        if name == VOICE:
            raise EarlingError(f"--cues: {VOICE} is the bank of who is talking; rename your column")
        if name in SCALES and step:
            raise EarlingError(f"--cues: {name} has a fixed scale; name it without '={step}'")
        if name not in SCALES and not 0 < size < np.inf:
            raise EarlingError(
                f"--cues: give the difference in {name} that a listener half confuses, "
                f"as in {name}=3"
            )
        chosen[name] = SCALES.get(name) or own_scale(name, size)
    return chosen or SCALES


def _values(table: Table, cue: str, scale: Scale) -> pd.Series:
    values, (least, most) = table.numbers(cue), scale.possible
    impossible = (values < least) | (values > most)
    if impossible.any():
        fix = f"is not a possible {scale.label}; use {least:g} to {most:g}, or leave it empty"
        table.fail(impossible.idxmax(), cue, fix)
    if cue == "vot_ms" and 0 < values.abs().max() < 1:
        table.fail(values.abs().idxmax(), cue, "looks like seconds; give milliseconds")
    return values


def _clips(table: Table, given: pd.DataFrame) -> dict[int, Clip]:
    blank = pd.Series(np.nan, table.cells.index)
    files = table.cells.get("file", blank.map(lambda _: ""))
    starts, ends = (table.numbers(n) if n in table.cells else blank for n in ("start", "end"))
    clips, problems = {}, {}
    for row, file, start, end in zip(table.cells.index, files, starts.fillna(0), ends, strict=True):
        if not file:
            if given.loc[row].isna().all() and (files != "").any():
                problems[row] = "it has neither a file nor any cue; give one, or remove the row"
            continue
        path = table.path.parent / file.replace("\\", "/")
        clips[row] = Clip(path, to_ticks(start), None if np.isnan(end) else to_ticks(end))
        if not path.is_file():
            problems[row] = f"there is no file {path}; give its path from the table's own folder"
        elif start < 0 or end <= start:
            problems[row] = "its start must be 0 or more, and before its end"
        elif fault := length_fault(clips[row]):
            problems[row] = f"{file}: {fault}"
    refuse(table.path, problems)
    if not clips and given.isna().to_numpy().all():
        raise EarlingError(
            f"{table.path} has no recordings and no cues. Add a file column, or columns such as "
            + ", ".join(SCALES)
        )
    return clips


def measure(stimuli: Stimuli, stops: Sequence[str] | None, cache: Path) -> pd.DataFrame:
    """`cues.csv`. A value in the table overrides the measured one; an empty cell does not."""
    cells, rows = stimuli.table.cells, list(stimuli.clips)
    is_stop = cells["word"].map(starts_with_stop)
    if stops is not None:
        if strays := {word.casefold() for word in stops} - {w.casefold() for w in stimuli.words}:
            raise EarlingError(f"--stops: there is no word {min(strays)!r}; name only words in use")
        is_stop = cells["word"].str.casefold().isin([word.casefold() for word in stops])
    measured = dict(
        zip(rows, acoustics.measure_clips(list(stimuli.clips.values()), cache), strict=True)
    )
    faults = {row: f"{cells['file'][row]}: {m.fault}" for row, m in measured.items() if m.fault}
    refuse(stimuli.table.path, faults)
    found = acoustics.cue_table(
        list(measured.values()), list(cells["talker"][rows]), list(is_stop[rows])
    )
    found = found.set_axis(rows).reindex(cells.index)
    order = dict.fromkeys([*SCALES, *stimuli.given.columns, *acoustics.DETAILS])
    values = stimuli.given.combine_first(found)[list(order)]
    named = cells.reindex(columns=["file", "word", "talker"], fill_value="")
    flags = _flags(stimuli, values, measured, is_stop)
    return pd.concat([named, values], axis=1).assign(flags=flags, row=cells.index)


def _flags(
    stimuli: Stimuli, values: pd.DataFrame, measured: Mapping[int, Measured], is_stop: pd.Series
) -> list[str]:
    empty, odd = (
        t.to_dict("index") for t in (values.isna(), _unusual(values, stimuli.table.cells))
    )
    flags = []
    for row in values.index:
        expected = [*stimuli.given.columns]
        if row in measured:
            expected += [*acoustics.CUES, *(acoustics.STOP_CUES if is_stop[row] else ())]
        lacking = [cue for cue in dict.fromkeys(expected) if empty[row][cue]]
        found = list(measured[row].flags) if row in measured else []
        if lacking:
            found.append(f"no value for {', '.join(lacking)}")
        if strange := [cue for cue in TRACKED if odd[row][cue]]:
            found.append(f"unusual {', '.join(strange)} for this word and talker: check the value")
        flags.append("; ".join(found))
    return flags


def _unusual(values: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Where a tracker may have slipped, by an octave or to the next formant."""
    steps = pd.DataFrame(
        {cue: SCALES[cue].perceive(values[cue].to_numpy()) / SCALES[cue].step for cue in TRACKED},
        values.index,
    )
    for name in REQUIRED:
        steps -= steps.groupby(cells[name]).transform("median")
    # The median of two tokens lies halfway between them, which hides half of a slip.
    only_two = cells.groupby("talker")["word"].transform("size") == 2
    return steps.abs().mul(1 + only_two, axis=0) > UNUSUAL_STEPS
