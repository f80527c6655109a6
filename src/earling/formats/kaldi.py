"""Kaldi data folders. A `wav.scp` entry that is a command is data, and is never run."""

import re
from collections import Counter
from pathlib import Path

from earling.core.text import read_text
from earling.formats.entries import Entry
from earling.formats.lines import Lines, time

RECORDINGS = "wav.scp"
# Commands that only decode one file, which can be read as it is. Any effect would change it.
_DECODING = re.compile(
    r"(?:\S*/)?(?:flac(?: -[cds]+| --(?:decode|stdout|silent))+|cat|sox(?: -t \w+)?"
    r"|sph2pipe(?: -f \w+| -p| -c ([12]))*) "
    r"(\"[^\"|]+\"|[^-\s|][^\s|]*)(?:(?: -[trbce] ?[\w-]+)+ -(?: remix ([1-9]))?)?"
)
_SIDES = {"A": 1, "B": 2, "1": 1, "2": 2}


def read_data_folder(scp: Path, encoding: str | None = None) -> list[Entry]:
    """`segments`, `text`, `utt2spk` and `reco2file_and_channel` are each optional."""
    sources = _pairs(scp, encoding)
    texts, speakers, sides = (
        _pairs(scp.with_name(name), encoding)
        for name in ("text", "utt2spk", "reco2file_and_channel")
    )
    uses, entries = Counter(sources.values()), []
    for name, recording, start, end, channel in _segments(
        scp.with_name("segments"), sources, encoding
    ):
        audio, fault = sources.get(recording, ""), ""
        if not audio:
            fault = f"{RECORDINGS} has no file for {recording}; add it"
        elif audio.endswith("|"):
            audio, fault, extracted = from_command(audio[:-1])
            channel = extracted or channel
        elif uses[audio] > 1:  # a file of one side's own has only that side's channel
            channel = channel or _SIDES.get(sides.get(recording, "")[-1:])
        said = speakers.get(name, ""), "", " ".join(texts.get(name, "").split())
        entries.append(Entry(scp, audio, name, recording, start, end, *said, fault, channel))
    return entries


def from_command(command: str) -> tuple[str, str, int | None]:
    """The file that a command would only decode, or the reason for none, and any channel."""
    if match := _DECODING.fullmatch(" ".join(command.split())):
        return match[2].strip("\"'"), "", int(match[1] or match[3] or 0) or None
    return "", "its audio is a command, which is never run; save the audio and list that file", None


def _pairs(path: Path, encoding: str | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    lines = Lines(read_text(path, encoding) if path.is_file() else "")
    with lines.expecting(path, "the only line with its id"):
        for name, *_ in lines:
            value = lines.line[len(name) :].strip()
            if pairs.setdefault(name, value) != value:
                raise ValueError(name)
    return pairs


def _segments(
    path: Path, sources: dict[str, str], encoding: str | None
) -> list[tuple[str, str, int, int | None, int | None]]:
    """A fifth field is the channel, which Kaldi counts from 0."""
    if not path.is_file():
        return [(name, name, 0, None, None) for name in sources]
    lines = Lines(read_text(path, encoding))
    with lines.expecting(path, "`utterance recording start end`, in seconds"):
        return [
            (name, recording, time(start), None if float(end) == -1 else time(end), _channel(rest))
            for name, recording, start, end, *rest in lines
        ]


def _channel(fields: list[str]) -> int | None:
    if fields and fields[0].isdecimal():
        return int(fields[0]) + 1
    return _SIDES.get(fields[0]) if fields else None
