"""Tables of utterances, and tables of timed labels."""

import re
from collections import defaultdict
from pathlib import Path

from earling.core.segments import Interval, Tier
from earling.core.text import FROM_CELL
from earling.formats.entries import Entry
from earling.formats.tables import ColumnsError, RowError, Table, read_table

_FILE = {
    "file": (
        *("path", "audio", "wav", "filename", "file_path", "audio_file", "audio_path"),
        *("audio_filepath", "wav_path", "wav_file", "wav_filename"),
    )
}
_TEXT = {"text": ("transcript", "transcription", "sentence")}
_SPEAKER = {"speaker": ("talker", "speaker_id", "spk", "spk_id", "client_id")}
_SPAN = {
    "start": ("start_time", "start_s", "begin", "onset", "tmin", "xmin"),
    "end": ("end_time", "end_s", "stop", "tmax", "xmax"),
}
_OPTIONAL = {
    "id": ("utterance", "utterance_id", "utt_id"),
    "split": (),
    "duration": ("duration_s",),
}


def read_manifest(path: Path, needs_text: bool, encoding: str | None = None) -> list[Entry]:
    required = _FILE | _TEXT if needs_text else _FILE
    table = read_table(path, required, _TEXT | _SPEAKER | _SPAN | _OPTIONAL, encoding=encoding)
    if needs_text and "worst_word" in table.cells:
        raise ColumnsError(f"{path} is the aligner's table of fits")
    columns = (table.texts(name) for name in ("file", "id", "speaker", "split", "text"))
    return [
        Entry(
            *(path, file, name, "", start or 0, end, speaker, split, " ".join(text.split())),
            fault="" if file else f"row {row} names no file",
        )
        for row, start, end, file, name, speaker, split, text in zip(
            table.cells.index, table.ticks("start"), _ends(table), *columns, strict=True
        )
    ]


def _ends(table: Table) -> list[int | None]:
    if "end" in table.cells or "start" not in table.cells:
        return table.ticks("end")
    if "duration" not in table.cells:
        raise RowError(f"{table.path} has a start column; add one named end or duration")
    pairs = zip(table.ticks("start"), table.ticks("duration"), strict=True)
    return [None if length is None else (start or 0) + length for start, length in pairs]


def read_label_table(path: Path, encoding: str | None = None) -> dict[str, list[Tier]]:
    """By recording, from a table of `utterance,speaker,tier,start,end,label`."""
    required = {"utterance": ("recording",), "tier": (), **_SPAN, "label": ()}
    table = read_table(path, required, _SPEAKER, encoding=encoding)
    names = ("utterance", "tier", "speaker", "label")
    columns = ([re.sub(*FROM_CELL, cell) for cell in table.texts(name)] for name in names)
    found: dict[str, dict[tuple[str, str], list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for row, start, end, recording, tier, speaker, label in zip(
        table.cells.index, table.ticks("start"), table.ticks("end"), *columns, strict=True
    ):
        if label and (start is None or end is None or end < start):
            table.fail(row, "label", "needs a start, and an end that is no earlier")
        elif label:
            found[recording][tier, speaker].append(Interval(start or 0, end or 0, label))
    return {
        recording: [Tier(name, sorted(own), speaker=who) for (name, who), own in tiers.items()]
        for recording, tiers in found.items()
    }
