"""What libsndfile lacks or misjudges, decoded from start to end by FFmpeg's libraries."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.core.audio_headers import Undecodable
from earling.core.storage import check_room, writing

Block = NDArray[np.float32]  # a row for each instant, a column for each channel

# Only formats that hold their own audio: a playlist would open other files, or the network.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,"
    "mxf,nistsphere,ogg,shn,w64,wav,wv"
)
GAP_SECONDS = 0.1  # a smaller step in the timestamps is rounding or jitter
KEPT_FILES, KEPT_BYTES, IN_MEMORY_BYTES = 64, 16 << 30, 1 << 20
CONVERT = "save it again as WAV or FLAC"


class Shape(NamedTuple):
    frames: int
    rate: int
    channels: int
    floats: bool  # stored as floating-point numbers, which may be on any scale
    tracks: int = 1
    gaps: int = 0  # the frames of silence that stand for what the file leaves out


def shape_of(path: Path, end: int | None) -> Shape:
    """By decoding it all, as no header can be relied on to the sample."""
    shape, frames, gaps = Shape(0, 1, 1, False), 0, 0
    for shape, frame in _decode(path, end):
        frames += shape.frames
        gaps += shape.frames if frame is None else 0
    return shape._replace(frames=frames, gaps=gaps)


def blocks_of(path: Path, end: int | None) -> Iterator[Block]:
    for shape, frame in _decode(path, end):
        if frame is None:
            for done in range(0, shape.frames, shape.rate):
                yield np.zeros((min(shape.rate, shape.frames - done), shape.channels), np.float32)
        else:
            samples = np.frombuffer(frame.planes[0], np.float32, shape.frames * shape.channels)
            yield samples.reshape(-1, shape.channels)


def _decode(path: Path, end: int | None) -> Iterator[tuple[Shape, Any]]:
    """Frames of interleaved floats, and None for each silence that the file leaves out."""
    import av

    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none", "ignore_length": "1"}
    if end is None:
        del options["ignore_length"]
    try:
        with (
            path.open("rb") as raw,
            av.open(raw, "r", container_options=options, metadata_errors="ignore") as container,
        ):
            stream = container.streams.best("audio")
            if stream is None or stream.codec_context is None:
                raise Undecodable(f"it has no sound track that can be decoded; {CONVERT}")
            yield from _uniform(container, stream, _frames(container, stream, end))
    except (av.FFmpegError, OSError) as error:
        cause = error.strerror if isinstance(error, PermissionError) else None
        raise Undecodable(cause or f"it is damaged, or is not audio; {CONVERT}") from error


def _frames(container: Any, stream: Any, end: int | None) -> Iterator[Any]:
    """A stream may be cut off at either end. Damage in between would shift all later times."""
    import av

    kind, codec = container.format.name, stream.codec_context
    seconds, failure, expected = 0.0, None, None
    for packet in container.demux(stream):
        if end is not None and packet.size and packet.pos + packet.size > end:
            if packet.pos >= end:
                continue
            packet = av.Packet(bytes(packet)[: end - packet.pos])
        try:
            frames = codec.decode(packet)
        except av.FFmpegError as error:
            if not codec.name.startswith("amr"):
                failure = error
                continue
            # Phones code each 20 ms of a pause as comfort noise, which FFmpeg does not decode.
            pause = np.zeros((1, codec.sample_rate // 50), np.float32)
            frames = [av.AudioFrame.from_ndarray(pause, "fltp", "mono")]
            frames[0].sample_rate = codec.sample_rate
        for frame in frames:
            lost = failure and seconds and kind != "mp3"  # between joined MP3s lie their tags
            if lost or (kind == "flac" and expected not in (None, frame.pts)):
                raise Undecodable(f"it is damaged at {seconds:.1f} s; {CONVERT}") from failure
            seconds, failure = seconds + frame.samples / frame.sample_rate, None
            expected = None if frame.pts is None else frame.pts + frame.samples
            yield frame
    if not seconds and failure:
        raise failure


def _uniform(container: Any, stream: Any, frames: Iterable[Any]) -> Iterator[tuple[Shape, Any]]:
    """At the first frame's rate and channels, and on the clock that a player would show."""
    import av

    timed = container.format.name.startswith(("mov", "matroska"))
    tick = float(stream.time_base)
    clock = due = max(container.start_time or 0, 0) / av.time_base
    floats, tracks = stream.codec_context.name.startswith("pcm_f"), len(container.streams.audio)
    layout, rate, channels = None, 0, 0
    for _, alike in groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        first = next(alike)
        if layout is None:
            layout, rate, channels = first.layout, first.sample_rate, first.layout.nb_channels
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain([first], alike, [None]):
            if frame is not None:
                time = frame.pts * tick if timed and frame.pts is not None else clock
                gap = time - max(clock, due)  # a jump, not the slow drift of a recorder's clock
                if gap > GAP_SECONDS:
                    yield Shape(round(gap * rate), rate, channels, floats, tracks), None
                    clock += gap
                seconds = frame.samples / frame.sample_rate
                clock, due, frame.pts = clock + seconds, time + seconds, None
            for part in resampler.resample(frame):
                yield Shape(part.samples, rate, channels, floats, tracks), part


class Decoded:
    """A recording's samples in a temporary file, where any span is exact and quick to reach."""

    def __init__(self, shape: Shape) -> None:
        self.size, self._channels = 4 * shape.frames * shape.channels, shape.channels
        self._lock = threading.Lock()
        self._file: Any = None

    def read(self, first: int, stop: int, blocks: Callable[[], Iterable[Block]]) -> Block:
        """The first call copies `blocks()`."""
        row = 4 * self._channels
        with self._lock:
            self._file = self._file or self._fill(blocks())
            self._file.seek(first * row)
            data = self._file.read((stop - first) * row)
        return np.frombuffer(data, np.float32).reshape(-1, self._channels)

    def _fill(self, blocks: Iterable[Block]) -> Any:
        folder = Path(tempfile.gettempdir())
        if self.size > IN_MEMORY_BYTES:
            advice = "Make room, set TMPDIR to another folder, or convert the audio to FLAC."
            check_room(folder, self.size, "A decoded recording", advice)
        file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, file.close)
        with writing(folder):
            for block in blocks:
                file.write(block.tobytes())
        return file


_kept: dict[Hashable, Decoded] = {}
_keeping = threading.Lock()


def decoded(key: Hashable, shape: Shape) -> Decoded:
    """The latest are kept, so that the many spans of a long recording cost one decoding."""
    with _keeping:
        if key in _kept:
            _kept[key] = _kept.pop(key)
            return _kept[key]
        room = min(KEPT_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
        _kept[key] = Decoded(shape)
        while len(_kept) > 1 and (
            len(_kept) > KEPT_FILES or sum(own.size for own in _kept.values()) > room
        ):
            del _kept[next(iter(_kept))]
        return _kept[key]
