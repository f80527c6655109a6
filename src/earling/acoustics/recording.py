"""One recording: its faults, and everything that can be measured without knowing its talker."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from earling.acoustics import formants, vot, vowel
from earling.core import audio
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND, to_seconds

SHORTEST, LONGEST = 0.06, 10  # seconds
SILENT_PEAK = 0.001  # 60 dB below full scale
CLIPPED_SHARE = 0.001


class Clip(NamedTuple):
    """A file, or the part of one from `start` to `end` ticks."""

    path: Path
    start: int = 0
    end: int | None = None


@dataclass
class Measured:
    fault: str = ""  # why it cannot be used at all, with the fix
    flags: list[str] = field(default_factory=list)
    cues: dict[str, float] = field(default_factory=dict)
    formants: list[list[float]] = field(default_factory=list)  # under each ceiling


def length_fault(clip: Clip) -> str:
    """What the file's header alone shows to be wrong."""
    try:
        whole = audio.duration(clip.path)
    except audio.AudioError as error:
        return error.reason
    if max(clip.start, (clip.end or 0) - TICKS_PER_SECOND // 100) >= whole:
        return f"it lasts only {to_seconds(whole):.2f} s; give start and end in seconds"
    seconds = to_seconds((clip.end or whole) - clip.start)
    if not SHORTEST <= seconds <= LONGEST:
        return (
            f"it lasts {seconds:.2f} s, and a word must last {SHORTEST} to {LONGEST} s; "
            "cut the word out, or give its start and end columns in seconds"
        )
    return ""


def measure_clip(clip: Clip) -> Measured:
    try:
        samples = audio.read(*clip).astype(np.float64)
    except audio.AudioError as error:
        return Measured(error.reason)
    samples -= samples.mean()
    if np.abs(samples).max() < SILENT_PEAK:
        return Measured("silent; record or export it again, or remove the row")
    rate, clipped = _rate_and_clipping(clip)
    flags = ["clipped: record it again with less gain"] if clipped else []
    found = vowel.find_vowel(samples)
    if found is None:
        return Measured(flags=[*flags, "no voiced vowel: check that it holds the word"])
    if rate < SAMPLE_RATE:
        flags.append(f"sampled at {rate} Hz: use 16000 Hz or more for formants")
    cues = {
        "f0": found.pitch(),
        "f0_slope": found.slope(),
        "duration_ms": 1000 * (found.end - found.start),
        "intensity_db": vowel.intensity(samples, found),
        "hnr_db": vowel.harmonicity(samples, found),
        "vot_ms": vot.voice_onset_time(samples, found),
        "vowel_start": to_seconds(clip.start) + found.start,
        "vowel_end": to_seconds(clip.start) + found.end,
    }
    analyses = formants.analyses(samples, found, rate / 2).tolist()
    return Measured("", flags, cues, analyses)


def _rate_and_clipping(clip: Clip) -> tuple[int, bool]:
    """From the samples as stored: mixing and resampling round off a flat top."""
    rate = soundfile.info(clip.path).samplerate
    stop = None if clip.end is None else clip.end * rate // TICKS_PER_SECOND
    first = clip.start * rate // TICKS_PER_SECOND
    size = np.abs(soundfile.read(clip.path, start=first, stop=stop, always_2d=True)[0])
    at_top = size >= size.max() * (1 - 1e-4)
    return rate, bool((at_top[1:] & at_top[:-1]).sum() > max(4, CLIPPED_SHARE * len(size)))
