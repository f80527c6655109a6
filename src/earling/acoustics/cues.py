"""Many recordings to a table of cues: in parallel, cached, and with each talker's own ceiling."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth

from earling.acoustics import formants
from earling.acoustics.recording import FORMANTS, Clip, Measured, measure_clip
from earling.core.audio import decoding_key
from earling.core.parallel import thread_map
from earling.core.progress import progress
from earling.core.storage import check_room, digest, file_digest, source_digest, write_text

CUES = ("f0", "f1", "f2", "f3", "duration_ms", "f0_slope", "intensity_db", "hnr_db")
# A word may lack these, or have a length of 0 for them.
OTHER_CUES = (
    *("vot_ms", "f2_onset", "f0_dip", "onset_noise_ms", "onset_noise_hz", "onset_murmur_ms"),
    *("f2_offset", "final_noise_ms", "final_noise_hz", "final_murmur_ms"),
)
TIMES = ("vowel_start", "vowel_end", "word_start", "word_end")  # seconds into the file
DETAILS = ("ceiling", *TIMES)  # for checking a measurement in Praat
ENTRY_BYTES = 4096  # one block of a disk


def measure_clips(clips: Sequence[Clip], folder: Path) -> list[Measured]:
    """`folder` caches the results."""
    # The measuring code is part of the key, so that no change to it meets a stale result.
    method = digest(source_digest("acoustics/*.py"), parselmouth.__version__, decoding_key())
    content = cache(file_digest)
    files = [folder / f"{digest(method, content(c.path), c.start, c.end)}.json" for c in clips]
    found = {file: _recall(file) for file in files}
    missing = {file: clip for file, clip in zip(files, clips, strict=True) if not found[file]}
    if missing:
        check_room(folder, ENTRY_BYTES * len(missing), "The measurements")
    with progress("Measuring", len(missing)) as advance:
        results = thread_map(measure_clip, missing.values())
        for file, measured in zip(missing, results, strict=True):
            write_text(file, json.dumps(asdict(measured)))
            found[file] = measured
            advance(1)
    return [own for file in files if (own := found[file])]


def _recall(file: Path) -> Measured | None:
    try:
        return Measured(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def cue_table(
    measured: Sequence[Measured], talkers: Sequence[str], stops: Sequence[bool]
) -> pd.DataFrame:
    """A row for each recording. Those that `stops` marks have a VOT."""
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
                rows[number].update(zip(FORMANTS, analysis[best], strict=True))
                rows[number]["ceiling"] = formants.CEILINGS[best]
    table = pd.DataFrame(rows, columns=[*CUES, *OTHER_CUES, *DETAILS], dtype=float)
    table = table.round(dict.fromkeys(table.columns, 1) | dict.fromkeys(TIMES, 3))
    table.loc[~np.array(stops, bool), "vot_ms"] = np.nan
    return table
