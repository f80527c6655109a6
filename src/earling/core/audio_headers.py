"""Whether a header tells the truth about a recording's length. libsndfile takes its word."""

import os
import re
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

SLACK_BYTES = 512  # of padding or litter, too few to hold a speech sound
PCM = 1  # a WAV file's code for integer samples
TAG_BYTES = 1 << 20  # at the end of a file, in which its tags are sought
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LIST.{4}(INFO|adtl)|(id3|ID3) .{4}ID3", re.DOTALL)
_TRAILER = re.compile(_TAG.pattern + rb"|TAG|cue |smpl|bext|iXML|_PMX|JUNK", re.DOTALL)
_FLAC_BLOCKS = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << n for n in range(8)))


class Undecodable(Exception):
    """Its text is the cause and the fix."""


class Extent(NamedTuple):
    trusted: bool  # libsndfile reads all the audio and nothing else
    end: int | None = None  # the byte at which a WAV file's audio really ends
    length: tuple[int, int] | None = None  # frames and rate, where a plain header is right


def extent(path: Path) -> Extent:
    with path.open("rb") as raw:
        size, start = os.fstat(raw.fileno()).st_size, _after_id3(raw)
        magic = _bytes_at(raw, start, 12)
        if magic[:4] in (b"RIFF", b"RF64") and magic[8:] == b"WAVE":
            return _wav_extent(raw, start + 12, size)
        if magic[:4] == b"fLaC":
            packed = int.from_bytes(_bytes_at(raw, start + 18, 8))
            right, length = _flac_is_right(raw, start, size), (packed % (1 << 36), packed >> 44)
            return Extent(right, length=length if right else None)
        if magic[:4] == b"OggS":
            return Extent(_ogg_is_single(raw, size))
        if magic[:4] == b"NIST" and b"law,embedded-shorten" in raw.read(1024):
            raise Undecodable("it is mu-law compressed with shorten; convert it with sph2pipe")
        mpeg = start or magic[:1] == b"\xff"
        return Extent(not mpeg or _mp3_is_right(raw, start, size))


def _bytes_at(raw: BinaryIO, position: int, count: int) -> bytes:
    raw.seek(max(position, 0))
    return raw.read(count)


def _wav_extent(raw: BinaryIO, start: int, size: int) -> Extent:
    """A recorder that is cut off, or writes to a pipe, never puts the length right."""
    long_length, (codec, rate, frame_bytes) = None, (0, 0, 0)
    while True:
        head, start = _bytes_at(raw, start, 8), start + 8
        length = int.from_bytes(head[4:], "little")
        if len(head) < 8:
            return Extent(True)
        if head[:4] == b"data":
            break
        if head[:4] == b"fmt " and len(fields := _bytes_at(raw, start, 16)) == 16:
            codec, channels, rate, frame_bytes, bits = struct.unpack("<HHI4xHH", fields)
            frame_bytes *= 8 * frame_bytes == channels * bits
        if head[:4] == b"ds64":
            long_length = int.from_bytes(_bytes_at(raw, start + 8, 8), "little")
        start += length + length % 2
    length = length if long_length is None else long_length
    stated = start + length
    if length and 0 <= size - stated < SLACK_BYTES:
        plain = codec == PCM and frame_bytes
        return Extent(True, stated, (length // frame_bytes, rate) if plain else None)
    if stated <= size:
        if b"WAVEfmt " in _bytes_at(raw, stated, 17):
            raise Undecodable("it is several WAV files end to end; join them in an audio editor")
        if any(_only_tags(raw, at, size) for at in {stated, stated + length % 2}):
            return Extent(True, stated)
    tail = max(start, size - TAG_BYTES)
    found = (tail + tag.start() for tag in _TRAILER.finditer(_bytes_at(raw, tail, TAG_BYTES)))
    end = next((at for at in found if _only_tags(raw, at, size)), size)
    return Extent(end == size < stated, end)


def _only_tags(raw: BinaryIO, position: int, size: int) -> bool:
    """Whether the rest of a WAV file is chunks and tags, rather than samples."""
    first = position
    while position < size:
        head = _bytes_at(raw, position, 12)
        if _TAG.match(head) or (head[:3] == b"TAG" and size - position == 128):
            return True
        length = int.from_bytes(head[4:8], "little")
        if not _CHUNK_NAME.match(head) or position + 8 + length > size:
            return position > first and size - position < SLACK_BYTES
        position += 8 + length
        position += length % 2 and _bytes_at(raw, position, 1) == b"\0"  # some leave out the pad
    return True


def _after_id3(raw: BinaryIO) -> int:
    start = 0
    while (head := _bytes_at(raw, start, 10))[:3] == b"ID3":
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
    return start


def _flac_is_right(raw: BinaryIO, start: int, size: int) -> bool:
    """The last frame's own number and size must add up to the header's count."""
    info = _bytes_at(raw, start + 8, 18)
    block, longest = int.from_bytes(info[2:4]), int.from_bytes(info[7:10]) or 1 << 16
    last, rest = divmod(int.from_bytes(info[13:]) % (1 << 36) - 1, block or 1)
    if not 0 <= last < 0x10FFFF:
        return False
    tail = _bytes_at(raw, size - longest - SLACK_BYTES, longest + SLACK_BYTES)
    number, following = (chr(n).encode("utf-8", "surrogatepass") for n in (last, last + 1))
    final = False
    for sync in re.finditer(b"\xff\xf8", tail):
        head = tail[sync.end() : sync.end() + 8]
        if head[2:].startswith(number):
            code, after = head[0] >> 4, head[2 + len(number) :]
            samples = _FLAC_BLOCKS[code] or int.from_bytes(after[: code - 5]) + 1
            final = final or samples == rest + 1
        elif final and head[2:].startswith(following):
            return False
    return final


def _mp3_is_right(raw: BinaryIO, start: int, size: int) -> bool:
    """Only a Xing header counts the frames. A piped file lacks it, and a joined one outruns it."""
    xing = re.search(rb"(?:Xing|Info)\0{3}[\3\7\13\17].{4}(.{4})", _bytes_at(raw, start, 64), re.S)
    return bool(xing and 0 <= size - start - int.from_bytes(xing[1]) < SLACK_BYTES)


def _ogg_is_single(raw: BinaryIO, size: int) -> bool:
    """In joined files, the last page is of another stream than the first."""
    serial, tail = _bytes_at(raw, 14, 4), _bytes_at(raw, size - (1 << 16), 1 << 16)
    page = tail.rfind(b"OggS\0")
    return tail[page + 14 : page + 18] == serial
