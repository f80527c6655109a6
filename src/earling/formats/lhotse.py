"""lhotse's manifests of recordings, supervisions and cuts, as JSON lines, plain or gzipped."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from earling.core.segments import Interval, Tier
from earling.core.text import read_text
from earling.formats.entries import Entry
from earling.formats.kaldi import from_command
from earling.formats.lines import Lines, time

NAME = re.compile(r".*(recordings|supervisions|cuts).*\.jsonl?(\.gz)?", re.IGNORECASE)
SUFFIXES = (".json", ".jsonl", ".gz")
SLACK = 20_000  # ticks by which an alignment may overhang its supervision
_KEYS = {"sources", "recording_id", "supervisions", "tracks"}
_FORM = "a recording, a supervision or a cut as lhotse writes them"

Record = dict[str, Any]


def read_manifests(paths: Sequence[Path], encoding: str | None = None) -> list[Entry]:
    """The supervisions, or else the cuts, or else the bare recordings."""
    recordings: dict[str, Record] = {}
    supervised: list[tuple[Entry, Any]] = []
    cuts: list[Entry] = []
    bare: list[Entry] = []
    for path in paths:
        lines = _lines(path, encoding)
        with lines.expecting(path, _FORM):
            for record in _records(lines):
                if "sources" in record:
                    recordings[name := str(record["id"])] = _sources(record)
                    bare.append(_with_audio(Entry(path, "", name, name), recordings[name], None))
                elif "recording_id" in record:
                    supervised.append((_entry(path, record, 0), record.get("channel")))
                else:
                    cuts += _from_cut(path, record)
    entries = [_with_audio(e, recordings.get(e.recording), channel) for e, channel in supervised]
    return (entries if recordings else []) or cuts or entries or bare


def read_alignments(path: Path, encoding: str | None = None) -> dict[str, list[Tier]]:
    """By recording, with times from its start."""
    found: dict[str, dict[tuple[str, str], list[Interval]]] = {}
    lines = _lines(path, encoding)
    with lines.expecting(path, _FORM):
        for record in _records(lines):
            in_cut = "supervisions" in record
            offset = time(record["start"]) if in_cut else 0
            for supervision in record["supervisions"] if in_cut else [record]:
                for name, items in (supervision.get("alignment") or {}).items():
                    entry = _entry(path, supervision, offset)
                    tiers = found.setdefault(entry.recording, {})
                    tiers.setdefault((name, entry.speaker), []).extend(_items(items, entry, offset))
    return {
        recording: [Tier(name, sorted(own), speaker=who) for (name, who), own in tiers.items()]
        for recording, tiers in found.items()
    }


def _lines(path: Path, encoding: str | None) -> Lines:
    text = read_text(path, encoding)
    return Lines(text if ".jsonl" in path.name.lower() else text.replace("\n", " "))


def _records(lines: Lines) -> Iterator[Record]:
    """None, if the first shows that the file is another program's."""
    parsed = (json.loads(lines.line) for _ in lines)
    records = (record for own in parsed for record in (own if isinstance(own, list) else [own]))
    for number, record in enumerate(records):
        if not number and not (isinstance(record, dict) and _KEYS & record.keys()):
            return
        yield record


def _items(items: Sequence[Any], entry: Entry, offset: int) -> list[Interval]:
    """In a cut, times may count from its start or from the recording's. They fit one way."""
    rows = (list(item.values()) if isinstance(item, dict) else item for item in items)
    intervals = [
        Interval(time(start), time(start) + max(time(length), 0), str(label).strip())
        for label, start, length, *_ in rows
    ]
    end = max((interval.end for interval in intervals), default=0)
    shift = offset if end + offset <= (entry.end or 0) + SLACK else 0
    return [Interval(a + shift, b + shift, label) for a, b, label in intervals if label]


def _entry(path: Path, supervision: Record, offset: int) -> Entry:
    start = offset + time(supervision["start"])
    span = start, start + time(supervision["duration"])
    names = str(supervision["id"]), str(supervision["recording_id"])
    speaker, text = (str(supervision.get(key) or "") for key in ("speaker", "text"))
    return Entry(path, "", *names, *span, speaker, text=" ".join(text.split()))


def _from_cut(path: Path, cut: Record) -> list[Entry]:
    if "recording" not in cut:
        fault = "the cut is a mixture or has only features; list the recordings themselves"
        return [Entry(path, "", str(cut["id"]), fault=fault)]
    recording, offset = _sources(cut["recording"]), time(cut["start"])
    whole = {**cut, "start": 0, "recording_id": cut["recording"]["id"]}
    return [
        _with_audio(_entry(path, supervision, offset), recording, supervision.get("channel"))
        for supervision in cut.get("supervisions") or [whole]
    ]


def _sources(recording: Record) -> Record:
    """The file and the fault of each channel, and which of the file's channels it is."""
    changed = any(step["name"] != "Resample" for step in recording.get("transforms") or ())
    found: Record = {}
    for source in recording["sources"]:
        audio, fault, extracted = str(source["source"]), "", None
        if source["type"] == "command":
            audio, fault, extracted = from_command(audio)
        elif source["type"] != "file" or changed:
            audio, fault = "", "its audio is not a file as it is; save it, and list that file"
        for number, channel in enumerate(channels := source["channels"], 1):
            found[str(channel)] = audio, fault, number if len(channels) > 1 else extracted
    return found


def _with_audio(entry: Entry, channels: Record | None, channel: Any) -> Entry:
    if not channels:
        return entry._replace(fault="its recording is in no manifest; give the folder of both")
    wanted = channel if isinstance(channel, list) else [channel]
    own = [channels[str(name)] for name in wanted if str(name) in channels]
    audio, fault, number = own[0] if own else next(iter(channels.values()))
    alone = sum(file == audio for file, *_ in own) == 1 or len(channels) == 1
    return entry._replace(audio=audio, fault=fault, channel=number if alone else None)
