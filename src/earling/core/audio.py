"""Recordings of any format, rate and channel count, as mono samples."""

import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earling.core.audio_decoding import Block, Shape, blocks_of, decoded, shape_of
from earling.core.audio_headers import Extent, Undecodable, extent
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import digest
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND

_VIDEO = "3g2 3gp asf avi dv flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
_SOUND = (
    "3ga aac ac3 aif aifc aiff amr ape au awb bwf caf dss flac m4a m4b mka mp2 mp3 nist oga ogg "
    "opus rf64 shn snd sph spx w64 wav wave weba wma wv wv1 wv2"
)
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEO.split())
SUFFIXES = VIDEO_SUFFIXES | {f".{name}" for name in _SOUND.split()}
DECODING_VERSION = 1  # raise it when a change gives other samples for the same file
BLOCK_SAMPLES = 1 << 20
LEAD_SAMPLES = 1 << 15  # lossy frames lean on earlier ones, so the first after a seek are wrong
LONG_MP3_SAMPLES = 1 << 22  # an MP3 has no index, so each seek starts from its beginning
UNKNOWN_LENGTH = 1 << 62  # libsndfile gives more frames than this for a length that it lacks
OPPOSED = -0.5  # the correlation below which two channels are in opposite phase
LOUDEST = 64  # 36 dB above full scale: floats beyond this are on the scale of integers

Reader = Callable[[int, int], Block]  # of the frames from one to another, as stored


class AudioError(EarlingError):
    """A recording that cannot be used. `reason` leaves out the path, for lists of skipped files."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


@dataclass(eq=False)
class _File:
    """What is known of a file, for as long as it is unchanged. All its spans are read alike."""

    path: Path
    extent: Extent
    shape: Shape | None = None
    scale: float | None = None
    opposed: list[bool] | None = None  # for each channel
    decoding: threading.Lock = field(default_factory=threading.Lock)


@cache
def decoding_key() -> str:
    """All but the file that decides the samples, for the keys of caches."""
    libraries = soundfile.__libsndfile_version__, version("av"), version("soxr")
    return digest(DECODING_VERSION, libraries)


def duration(path: Path) -> int:
    """A recording's length in ticks."""
    frames = rate = 0
    with suppress(OSError, Undecodable):  # opening a decoder takes twice as long as the header
        frames, rate = (path.is_file() and extent(path).length) or (0, 0)
    if not (frames and rate):
        with _opened(path) as (_, shape, _):
            frames, rate = shape.frames, shape.rate
    return int(-(-frames * TICKS_PER_SECOND // rate))


def sample_rate(path: Path) -> int:
    with _opened(path) as (_, shape, _):
        return shape.rate


def channel_count(path: Path) -> int:
    with _opened(path) as (_, shape, _):
        return shape.channels


def check_channel(path: Path, channel: int | None) -> None:
    if channel is not None and channel not in range(1, (count := channel_count(path)) + 1):
        own = "only channel 1" if count == 1 else f"channels 1 to {count}"
        raise AudioError(path, f"no channel {channel}: it has {own}")


def read(
    path: Path,
    start: int = 0,
    end: int | None = None,
    rate: int = SAMPLE_RATE,
    channel: int | None = None,
) -> NDArray[np.float32]:
    """The span from `start` to `end` ticks, at `rate`: one channel (from 1), or the mean of all."""
    check_channel(path, channel)
    with _opened(path) as (file, shape, reader):
        scale = _scale(file, shape, reader)
        opposed = _opposed(file, shape, reader) if channel is None else []
        # In blocks, so that an hour of 48 kHz stereo costs only the memory of its result.
        resampler = soxr.ResampleStream(shape.rate, rate, 1) if shape.rate != rate else None
        parts = [np.empty(0, np.float32)]
        for block in _blocks(reader, *_span(shape, start, end)):
            mono = _mean(block, opposed) if channel is None else block[:, channel - 1].copy()
            mono = mono if scale == 1 else mono / np.float32(scale)
            parts.append(resampler.resample_chunk(mono) if resampler else mono)
    if resampler:
        parts.append(resampler.resample_chunk(parts[0], last=True))
    samples = np.concatenate(parts)
    if not len(samples):
        raise AudioError(path, "empty: it holds no samples")
    if not np.isfinite(samples).all():
        raise AudioError(path, "unreadable: some samples are not numbers; export it again")
    return samples


def read_utterance(utterance: Utterance) -> NDArray[np.float32]:
    return read(utterance.audio, utterance.start, utterance.end, channel=utterance.channel)


def read_stored(path: Path, start: int = 0, end: int | None = None) -> tuple[Block, int]:
    """A span with a column for each channel, neither mixed nor resampled, and its rate."""
    with _opened(path) as (file, shape, reader):
        scale = np.float32(_scale(file, shape, reader))
        return reader(*_span(shape, start, end)) / scale, shape.rate


def _span(shape: Shape, start: int, end: int | None) -> tuple[int, int]:
    stop = shape.frames if end is None else min(end * shape.rate // TICKS_PER_SECOND, shape.frames)
    return min(start * shape.rate // TICKS_PER_SECOND, stop), stop


def _blocks(reader: Reader, first: int, stop: int) -> Iterator[Block]:
    for start in range(first, stop, BLOCK_SAMPLES):
        yield reader(start, min(start + BLOCK_SAMPLES, stop))


def _mean(block: Block, opposed: list[bool]) -> NDArray[np.float32]:
    total = block[:, 0]
    for column, inverted in zip(block.T[1:], opposed[1:], strict=True):
        total = total - column if inverted else total + column
    return total / np.float32(len(opposed)) if len(opposed) > 1 else total


def _scale(file: _File, shape: Shape, reader: Reader) -> float:
    """Full scale. Scripts often save 16-, 24- or 32-bit values as floats without dividing them."""
    if file.scale is None:
        blocks = _blocks(reader, 0, shape.frames if shape.floats else 0)
        peak = max((np.abs(b).max(initial=0, where=np.isfinite(b)) for b in blocks), default=0)
        limits = ((LOUDEST, 1), (2**17, 2**15), (2**24, 2**23))
        file.scale = next((scale for limit, scale in limits if peak <= limit), 2**31)
    return file.scale


def _opposed(file: _File, shape: Shape, reader: Reader) -> list[bool]:
    """The channels that would cancel the first, as with a miswired or balanced microphone."""
    if shape.channels == 1:
        return [False]
    if file.opposed is None:
        products = np.zeros((shape.channels, shape.channels))
        if shape.frames > BLOCK_SAMPLES:  # a sample is enough, unless it falls on silence
            step = max(1 << 16, shape.frames // 256)
            starts = range(0, shape.frames - 4096, step)
            products += sum(_products(reader(start, start + 4096)) for start in starts)
        if not products.any():
            products += sum(map(_products, _blocks(reader, 0, shape.frames)))
        levels = np.sqrt(products.diagonal())
        loudest = levels.argmax()
        opposed = products[loudest] < OPPOSED * levels[loudest] * levels
        file.opposed = (opposed != opposed[0]).tolist()
    return file.opposed


def _products(block: Block) -> NDArray[np.float32]:
    rows = np.array(block.T, order="C")
    with np.errstate(all="ignore"):  # what is not a number is refused with its own span
        rows -= rows.sum(axis=1, keepdims=True) / max(len(block), 1)
        products = np.einsum("it,jt->ij", rows, rows)
    return products if np.isfinite(products).all() else np.zeros_like(products)


_looking_up = threading.Lock()  # threads must share one record, or each would decode the file


@lru_cache(1 << 16)
def _known(path: Path, *state: int) -> _File:
    return _File(path, extent(path))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[_File, Shape, Reader]]:
    """By its contents, whatever its suffix. libsndfile reads what it can, as it seeks exactly."""
    try:
        with ExitStack() as stack:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise FileNotFoundError
            if not status.st_size:
                raise AudioError(path, "empty: the file has no bytes")
            state = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            with _looking_up:
                file = _known(path, *state)
            shape, reader = _through_libsndfile(file, stack) or _through_ffmpeg(file)
            if not shape.frames:
                raise AudioError(path, "empty: it holds no samples")
            last: dict[tuple[int, int], Block] = {}

            def remembering(first: int, stop: int) -> Block:
                """A short file is examined and then mixed, and need not be decoded for each."""
                if (first, stop) not in last:
                    last.clear()
                    last[first, stop] = reader(first, stop)
                return last[first, stop]

            yield file, shape, remembering
    except (FileNotFoundError, NotADirectoryError) as error:
        raise AudioError(path, "unreadable: there is no such file") from error
    except OSError as error:
        raise AudioError(path, f"unreadable ({error.strerror})") from error
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise AudioError(path, f"unreadable ({cause}); save it again as WAV or FLAC") from error
    except Undecodable as error:
        raise AudioError(path, f"unreadable ({error})") from error


def _through_libsndfile(file: _File, stack: ExitStack) -> tuple[Shape, Reader] | None:
    if not file.extent.trusted:
        return None
    # Given their paths, libsndfile believes these suffixes, or takes macOS's `._NAME` for a header.
    unnamed = file.path.suffix.lower() in (".mp3", ".au", ".snd")
    source = stack.enter_context(file.path.open("rb")) if unnamed else file.path
    try:
        sound = stack.enter_context(soundfile.SoundFile(source))
    except (soundfile.LibsndfileError, UnicodeError):
        return None
    wrapped = sound.format != "MP3" and sound.subtype.startswith("MPEG")  # its length is a guess
    if wrapped or not (0 < sound.frames < UNKNOWN_LENGTH and sound.seekable()):
        return None
    floats = sound.subtype in ("FLOAT", "DOUBLE")
    shape = Shape(sound.frames, sound.samplerate, sound.channels, floats)
    reader = partial(_read_frames, sound, LEAD_SAMPLES if sound.format in ("MP3", "OGG") else 0)
    if sound.format == "MP3" and shape.frames > LONG_MP3_SAMPLES:
        return shape, _copied(file, shape, partial(_blocks, reader, 0, shape.frames))
    return shape, reader


def _read_frames(sound: soundfile.SoundFile, lead: int, first: int, stop: int) -> Block:
    start = max(first - lead, 0)
    if sound.tell() != start:
        sound.seek(start)
    return sound.read(stop - start, dtype="float32", always_2d=True)[first - start :]


def _through_ffmpeg(file: _File) -> tuple[Shape, Reader]:
    end = file.extent.end
    with file.decoding:
        if file.shape is None:
            file.shape = shape_of(file.path, end)
            if file.shape.tracks > 1:
                notice(f"{file.path} has {file.shape.tracks} sound tracks; reading its main one")
            if gaps := file.shape.gaps / file.shape.rate:
                notice(f"{file.path} has no sound for {gaps:.2f} s; reading that as silence")
    return file.shape, _copied(file, file.shape, partial(blocks_of, file.path, end))


def _copied(file: _File, shape: Shape, blocks: Callable[[], Iterator[Block]]) -> Reader:
    return lambda first, stop: decoded(file, shape).read(first, stop, blocks)
