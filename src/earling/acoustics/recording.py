"""One recording: its faults, and everything that can be measured without knowing its talker."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earling.acoustics import consonants, formants, vot, vowel
from earling.core import audio
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND, to_seconds

SHORTEST, LONGEST = 0.06, 10  # seconds
SILENT_PEAK = 0.001  # 60 dB below full scale
CLIPPED_SHARE = 0.001
MARGIN = 0.03  # seconds kept on each side of a word, for a start that is too faint to find
SHORTEST_MURMUR = 30  # ms
OFFSET = np.array([0.03, 0.02])  # seconds before the vowel's end: where a consonant's place shows
FORMANTS = (*formants.COLUMNS[:-1], "f2_offset", formants.COLUMNS[-1])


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
    formants: list[list[float]] = field(default_factory=list)  # `FORMANTS`, for each ceiling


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
    origin, length = to_seconds(clip.start), len(samples) / SAMPLE_RATE
    found = vowel.find_vowel(samples)
    if found is None:
        whole = {"word_start": origin, "word_end": origin + length}
        flags.append("no voiced vowel: check that it holds the word, and is not all creak")
        return Measured("", flags, whole)
    word = consonants.find_word(samples, found)
    if rate < SAMPLE_RATE:
        flags.append(f"sampled at {rate} Hz: use 16000 Hz or more for formants and fricatives")
    if not word.alone:
        flags.append("more than one word: only the loudest is used; mark each in a TextGrid")
    cues = {
        "f0": found.pitch(),
        "f0_slope": found.slope(),
        "f0_dip": found.dip(),
        "duration_ms": 1000 * (found.end - found.start),
        "intensity_db": vowel.intensity(samples, found),
        "hnr_db": vowel.harmonicity(samples, found),
        "vot_ms": _stop_lag(vot.voice_onset_time(samples, found), word),
        **word.cues,
        "vowel_start": origin + found.start,
        "vowel_end": origin + found.end,
        "word_start": origin + max(0, word.start - MARGIN),
        "word_end": origin + min(length, word.end + MARGIN),
    }
    return Measured("", flags, cues, _formants(samples, found, word, rate / 2).tolist())


def _stop_lag(lag: float, word: consonants.Word) -> float:
    """A long lag that is filled with voice, and has no aspiration, belongs to a nasal."""
    nasal = word.cues["onset_murmur_ms"] >= lag > SHORTEST_MURMUR
    return np.nan if nasal and not word.cues["onset_noise_ms"] else lag


def _formants(
    samples: vowel.Floats, voiced: vowel.Vowel, word: consonants.Word, nyquist: float
) -> vowel.Floats:
    """A nasal's place shows where its murmur meets the vowel, not where the voice starts."""
    start, end = word.oral
    if word.cues["onset_murmur_ms"] >= SHORTEST_MURMUR:
        voiced = replace(voiced, start=start)
    offset = formants.formants_at(samples, end - OFFSET, formants.CEILINGS, nyquist)[0][..., 1]
    return np.insert(formants.analyses(samples, voiced, nyquist), -1, offset.mean(axis=1), axis=1)


def _rate_and_clipping(clip: Clip) -> tuple[int, bool]:
    """From the samples as stored: mixing and resampling round off a flat top."""
    stored, rate = audio.read_stored(*clip)
    at_top = np.abs(stored) >= np.abs(stored).max() * (1 - 1e-4)
    return rate, bool((at_top[1:] & at_top[:-1]).sum() > max(4, CLIPPED_SHARE * len(stored)))
