"""Kaldi data folders. A `wav.scp` entry that is a command is data, and is never run."""

import re
from pathlib import Path

from earling.core.text import read_text
from earling.formats.entries import Entry
from earling.formats.lines import Lines, time

RECORDINGS = "wav.scp"
# Commands that only decode one file, which can be read as it is. Any effect would change it.
_DECODING = re.compile(
    r"(?:\S*/)?(?:flac(?: -[cds]+| --(?:decode|stdout|silent))+|cat|sox(?: -t \w+)?) "
    r"(\"[^\"|]+\"|[^-\s|][^\s|]*)(?:(?: -[trbce] ?[\w-]+)+ -)?"
)


def read_data_folder(scp: Path, encoding: str | None = None) -> list[Entry]:
    """`segments`, `text` and `utt2spk` are each optional."""
    sources = _pairs(scp, encoding)
    texts, speakers = (_pairs(scp.with_name(name), encoding) for name in ("text", "utt2spk"))
    entries = []
    for name, recording, start, end in _segments(scp.with_name("segments"), sources, encoding):
        audio, fault = sources.get(recording, ""), ""
        if not audio:
            fault = f"{RECORDINGS} has no file for {recording}; add it"
        elif audio.endswith("|"):
            audio, fault = from_command(audio[:-1])
        speaker, text = speakers.get(name, ""), " ".join(texts.get(name, "").split())
        entries.append(Entry(scp, audio, name, recording, start, end, speaker, "", text, fault))
    return entries


def from_command(command: str) -> tuple[str, str]:
    """The file that a command would only decode, or else the reason that there is none."""
    if match := _DECODING.fullmatch(" ".join(command.split())):
        return match[1].strip("\"'"), ""
    return "", "its audio is a command, which is never run; save the audio and list that file"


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
) -> list[tuple[str, str, int, int | None]]:
    if not path.is_file():
        return [(name, name, 0, None) for name in sources]
    lines = Lines(read_text(path, encoding))
    with lines.expecting(path, "`utterance recording start end`, in seconds"):
        return [
            (name, recording, time(start), None if float(end) == -1 else time(end))
            for name, recording, start, end, *_ in lines
        ]
