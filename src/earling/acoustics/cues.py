"""Many recordings to a table of cues: in parallel, cached, and with each talker's own ceiling."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import parselmouth

from earling.acoustics import formants
from earling.acoustics.recording import Clip, Measured, measure_clip
from earling.core.parallel import core_count
from earling.core.progress import progress
from earling.core.storage import check_room, digest, file_digest, write_text

CUES = ("f0", "f1", "f2", "f3", "duration_ms", "f0_slope", "intensity_db", "hnr_db")
STOP_CUES = ("vot_ms", "f2_onset")
DETAILS = ("ceiling", "vowel_start", "vowel_end")  # for checking a measurement in Praat
MEASURING_MODULES = ("pitch", "recording", "vowel", "formants", "vot")
ENTRY_BYTES = 4096  # one block of a disk
CLIPS_PER_PROCESS = 100  # fewer are measured sooner than a process starts


def measure_clips(clips: Sequence[Clip], folder: Path) -> list[Measured]:
    """Praat holds the GIL, so the work goes to processes. `folder` caches the results."""
    # The measuring code is part of the key, so that no change to it meets a stale result.
    code = [file_digest(Path(__file__).with_name(f"{name}.py")) for name in MEASURING_MODULES]
    method, content = digest(code, parselmouth.__version__), cache(file_digest)
    files = [folder / f"{digest(method, content(c.path), c.start, c.end)}.json" for c in clips]
    found = {file: _recall(file) for file in files}
    missing = {file: clip for file, clip in zip(files, clips, strict=True) if not found[file]}
    if missing:
        check_room(folder, ENTRY_BYTES * len(missing), "The measurements")
    workers = max(1, min(core_count(), len(missing) // CLIPS_PER_PROCESS))
    jobs = map(joblib.delayed(measure_clip), missing.values())
    with progress("Measuring", len(missing)) as advance:
        results = joblib.Parallel(workers, return_as="generator", batch_size=8)(jobs)
        for file, measured in zip(missing, results, strict=True):
            write_text(file, json.dumps(asdict(measured)))
            found[file] = measured
            advance(1)
    return [measured for file in files if (measured := found[file])]


def _recall(file: Path) -> Measured | None:
    try:
        return Measured(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def cue_table(
    measured: Sequence[Measured], talkers: Sequence[str], stops: Sequence[bool]
) -> pd.DataFrame:
    """A row for each recording. Those that `stops` marks have `STOP_CUES` too."""
    rows = [dict(recording.cues) for recording in measured]
    voiced: dict[str, list[int]] = {}
    for number, (recording, talker) in enumerate(zip(measured, talkers, strict=True)):
        if recording.formants:
            voiced.setdefault(talker, []).append(number)
    for numbers in voiced.values():
        analyses = [np.array(measured[number].formants) for number in numbers]
        best = formants.fit_ceiling(analyses, float(np.median([rows[n]["f0"] for n in numbers])))
        if best is not None:
            for number, analysis in zip(numbers, analyses, strict=True):
                rows[number].update(zip(formants.COLUMNS, analysis[best], strict=True))
                rows[number]["ceiling"] = formants.CEILINGS[best]
    table = pd.DataFrame(rows, columns=[*CUES, *STOP_CUES, *DETAILS], dtype=float)
    table = table.round(dict.fromkeys(table.columns, 1) | {"vowel_start": 3, "vowel_end": 3})
    table.loc[~np.array(stops, bool), list(STOP_CUES)] = np.nan
    return table
