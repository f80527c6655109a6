"""Recordings of any format, rate and channel count, as mono samples."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.storage import digest
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND

SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff"})
DECODING_VERSION = 1  # raise it when a change gives other samples for the same file
BLOCK_SAMPLES = 1 << 20
MP3_LEAD_SAMPLES = 1 << 15  # MP3 frames lean on earlier ones, so the first after a seek are wrong


class AudioError(EarlingError):
    """A recording that cannot be used. `reason` leaves out the path, for lists of skipped files."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@cache
def decoding_key() -> str:
    """All but the file that decides the samples, for the keys of caches."""
    libraries = soundfile.__libsndfile_version__, version("av"), version("soxr")
    return digest(DECODING_VERSION, libraries)


def duration(path: Path) -> int:
    """A recording's length in ticks, from its header."""
    try:
        with _opened(path) as file:
            samples, rate = file.frames, file.samplerate
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error) from error
    if samples <= 0:
        raise AudioError(path, "empty: it holds no samples")
    return int(-(-samples * TICKS_PER_SECOND // rate))


def read(
    path: Path, start: int = 0, end: int | None = None, rate: int = SAMPLE_RATE
) -> NDArray[np.float32]:
    """The span from `start` to `end` ticks: the mean of the channels, resampled to `rate`."""
    try:
        with _opened(path) as file:
            first = min(start * file.samplerate // TICKS_PER_SECOND, file.frames)
            stop = file.frames if end is None else end * file.samplerate // TICKS_PER_SECOND
            samples = _mono(file, first, min(stop, file.frames), rate)
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error) from error
    if not len(samples):
        raise AudioError(path, "empty: it holds no samples")
    if not np.isfinite(samples).all():
        raise AudioError(path, "unreadable: some samples are not numbers; export it again")
    return samples


def read_utterance(utterance: Utterance) -> NDArray[np.float32]:
    return read(utterance.audio, utterance.start, utterance.end)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    # Given an MP3's path, libsndfile takes macOS's `._NAME` beside it for the file's header.
    unnamed = path.suffix.lower() == ".mp3" and path.with_name(f"._{path.name}").exists()
    with (
        path.open("rb") if unnamed else nullcontext(path) as source,
        soundfile.SoundFile(source) as file,
    ):
        yield file


def _mono(file: soundfile.SoundFile, first: int, stop: int, rate: int) -> NDArray[np.float32]:
    # In blocks, so that an hour of 48 kHz stereo costs only the memory of its result.
    resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
    blocks = [np.empty(0, np.float32)]
    for start in range(first, stop, BLOCK_SAMPLES):
        count = min(BLOCK_SAMPLES, stop - start)
        lead = min(start, MP3_LEAD_SAMPLES) if file.format == "MP3" else 0
        if file.tell() != start - lead:
            file.seek(start - lead)
        block = file.read(lead + count, dtype="float32", always_2d=True)[lead:]
        last = start + count == stop or len(block) < count
        mono = block[:, 0] if file.channels == 1 else block.mean(axis=1)
        blocks.append(resampler.resample_chunk(mono, last=last) if resampler else mono)
        if last:
            break
    return np.concatenate(blocks)


def _unreadable(path: Path, error: soundfile.LibsndfileError) -> AudioError:
    if not path.is_file():
        return AudioError(path, "unreadable: there is no such file")
    if not path.stat().st_size:
        return AudioError(path, "empty: the file has no bytes")
    cause = error.error_string.rstrip(".")
    return AudioError(path, f"unreadable ({cause}); save it again as WAV, FLAC, MP3 or Ogg")
