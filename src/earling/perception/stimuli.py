"""A folder or a table of stimuli: which rows can be played, and where each one's unit lies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from earling.acoustics.contours import Contour
from earling.acoustics.tracks import PITCH_GRID
from earling.acoustics.vowel import band, run_around
from earling.core import audio
from earling.core.corpus import Corpus, Skipped, Utterance, require_usable
from earling.core.errors import EarlingError
from earling.core.frames import Floats, Ticks
from earling.core.parallel import thread_map
from earling.core.time import SAMPLE_RATE, to_seconds, to_ticks
from earling.corpora.files import visible_files
from earling.formats.tables import Aliases, Table, header_key, read_table

Unit = Literal["sound", "onset", "vowel"]
Span = tuple[int, int]  # ticks

TABLE = "stimuli.csv"
FILE = {"file": ("filename", "path", "audio", "audio file", "sound file", "wav", "recording")}
TIMES = ("start", "end", "target_start", "target_end")
OPTIONAL = {
    **{name: (f"{name} s", f"{name} time") for name in TIMES},
    "talker": ("speaker",),
}
SHORTEST, LONGEST = 0.05, 30  # seconds
SILENT_PEAK = 0.001  # 60 dB below full scale
FAINT, SHORTEST_PAUSE = -45, 0.2  # decibels from full scale; a shorter noise may be a fricative
HOP, HOP_TICKS = SAMPLE_RATE // 200, to_ticks(0.005)
SOUND_DEPTH, VOWEL_DEPTH, ABOVE_NOISE = 35, 15, 10  # decibels
LONGEST_CLOSURE = 30  # hops of quiet that one sound may hold
SHORTEST_ONSET = to_ticks(0.06)  # a stop's unit begins in its closure


class Landmarks(NamedTuple):
    contour: Contour
    units: Mapping[Unit, Span]  # from the stimulus's start


@dataclass(frozen=True, eq=False)
class StimulusTable(Table):
    headers: Mapping[str, str]  # the user's own, for the columns that were renamed to ours


@dataclass(frozen=True, eq=False)
class Stimuli:
    table: StimulusTable  # the rows that can be played
    corpus: Corpus  # each distinct stimulus once; `skipped` has the other rows
    ids: pd.Series  # each row's stimulus
    landmarks: Mapping[str, Landmarks]
    targets: Mapping[int, Span]  # of the rows that give one, from the stimulus's start

    def units(self, unit: Unit) -> Ticks:
        """Each row's start and end: its target, or else that part of its sound."""
        rows = self.ids.items()
        return np.array([self.targets.get(n) or self.landmarks[id].units[unit] for n, id in rows])


def stimulus_table(
    path: Path, required: Aliases, optional: Aliases, encoding: str | None
) -> StimulusTable:
    """A folder stands for its `stimuli.csv`, or else for a table of its recordings."""
    path = path / TABLE if (path / TABLE).is_file() else path
    if not path.exists():
        raise EarlingError(f"There is no {path}. Name a folder of recordings, or a table.")
    if path.is_dir():
        files = (file for file in visible_files(path) if file.suffix in audio.SUFFIXES)
        folder, names = path, sorted(("/".join((*f.place, f.name)) for f in files), key=_natural)
    elif path.suffix.lower() in audio.SUFFIXES:
        folder, names = path.parent, [path.name]
    else:
        cells = read_table(path, {**FILE, **required}, encoding=encoding).cells
        headers, found = {header_key(name): name for name in cells if name not in required}, {}
        for name, aliases in {**OPTIONAL, **optional}.items():
            if keys := [key for key in map(header_key, (name, *aliases)) if key in headers]:
                found[name] = headers[keys[0]]
        return StimulusTable(path, cells.rename(columns={v: k for k, v in found.items()}), found)
    rows = pd.DataFrame({"file": names}, range(2, 2 + len(names)), dtype=str)
    return StimulusTable(folder / "recordings", rows, {})


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def read_stimuli(table: StimulusTable) -> Stimuli:
    """A row that cannot be played is skipped, with its number and the cause."""
    source = table.path if table.path.suffix else table.path.parent  # a folder has no real table
    if table.cells.empty:
        raise EarlingError(f"{source}: there are no stimuli. Add recordings, or rows.")
    times = dict(zip(table.cells.index, zip(*map(table.ticks, TIMES), strict=True), strict=True))
    keys = {
        row: (table.path.parent / file.replace("\\", "/"), times[row][0], times[row][1], talker)
        for row, file, talker in zip(times, table.texts("file"), table.texts("talker"), strict=True)
    }
    distinct = {key: str(row) for row, key in reversed(keys.items())}
    examined = dict(zip(distinct, thread_map(_examine, distinct.items()), strict=True))
    used, ids, targets, skipped = {}, {}, {}, []
    for (row, key), file in zip(keys.items(), table.texts("file"), strict=True):
        found, (first, last) = examined[key] if file else "it names no file", times[row][2:]
        if not isinstance(found, str) and (first, last) != (None, None):
            own = found[0]
            if (
                first is None
                or last is None
                or not own.start <= first <= last <= own.end + HOP_TICKS
            ):
                found = (
                    "target_start and target_end must lie in it, in seconds from the file's start"
                )
            else:
                targets[row] = first - own.start, last - own.start
        if isinstance(found, str):
            named = f"{file} (row {row})".lstrip() if source == table.path else file
            skipped.append(Skipped(f"row {row}", named, found))
        else:
            ids[row], used[found[0]] = found[0].id, found[1]
    corpus = require_usable(Corpus(source, tuple(used), skipped=tuple(skipped)))
    playable = replace(table, cells=table.cells.loc[list(ids)])
    return Stimuli(
        playable, corpus, pd.Series(ids), {u.id: own for u, own in used.items()}, targets
    )


def _examine(
    named: tuple[tuple[Path, int | None, int | None, str], str],
) -> tuple[Utterance, Landmarks] | str:
    (file, start, end, talker), name = named
    try:
        whole = audio.duration(file)
        first, last = start or 0, whole if end is None else min(end, whole)
        if first >= whole or (end or 0) > whole + 2 * HOP_TICKS:
            return f"it lasts only {to_seconds(whole):.2f} s; give start and end in seconds"
        if last <= first:
            return "its start must come before its end"
        if (seconds := to_seconds(last - first)) < SHORTEST:
            return f"too short: it lasts {seconds:.3f} s, and a stimulus takes {SHORTEST} s"
        if seconds > LONGEST:
            return f"too long: it lasts {seconds:.0f} s; give a start and end within {LONGEST} s"
        stimulus = Utterance(name, name, file, first, last, talker)
        samples = audio.read_utterance(stimulus)
    except audio.AudioError as error:
        return error.reason
    if np.abs(samples - samples.mean()).max() < SILENT_PEAK:
        return "silent; record or export it again"
    landmarks = find_landmarks(samples)
    if seconds >= SHORTEST_PAUSE and _is_background(samples, landmarks.contour):
        return "it holds only faint, steady noise; check its times, or record it again"
    return stimulus, landmarks


def _is_background(samples: Floats, contour: Contour) -> bool:
    if np.isfinite(contour.semitones).any():
        return False
    level = _level(samples)
    return bool(level.mean() < FAINT and level.max() < np.median(level) + ABOVE_NOISE)


def _level(samples: Floats) -> Floats:
    """Of each hop, in decibels from full scale, without a room's rumble."""
    count = len(samples) // HOP
    speech = band(samples - samples.mean(), 200, 20_000)[: count * HOP].reshape(count, HOP)
    power = np.convolve((speech**2).mean(axis=1), [0.25, 0.5, 0.25], "same")
    return np.asarray(10 * np.log10(power + 1e-10 * power.max()))


def find_landmarks(samples: Floats) -> Landmarks:
    """From the waveform alone, so that every learner is asked about the same stretch."""
    contour, level = Contour.of(samples), _level(samples)
    level, count = level - level.max(), len(level)
    # A stimulus with no silence around it has no noise to be above.
    noise = min(np.quantile(level, 0.1) + ABOVE_NOISE, -20)
    voiced = np.isfinite(contour.semitones)[
        PITCH_GRID.nearest(np.arange(count) * HOP_TICKS + HOP_TICKS // 2, len(contour.semitones))
    ]
    voiced |= not voiced.any()  # a whisper
    peak = int(np.where(voiced, level, -np.inf).argmax())
    nucleus = voiced & (level > level[peak] - VOWEL_DEPTH)
    sound = run_around(nucleus | (level > max(-SOUND_DEPTH, noise)), peak, LONGEST_CLOSURE)
    vowel = run_around(nucleus, peak, 8)
    start, end, release, fade = (
        HOP_TICKS * n for n in (sound[0], sound[1] + 1, vowel[0], vowel[1] + 1)
    )
    onset = max(min(start, release - SHORTEST_ONSET), 0), release
    return Landmarks(contour, {"sound": (start, end), "onset": onset, "vowel": (release, fade)})
