"""Tables of utterances, and tables of timed labels."""

import math
import re
from collections import defaultdict
from pathlib import Path

from earling.core.segments import Interval, Tier
from earling.core.text import FROM_CELL
from earling.formats.entries import Entry
from earling.formats.tables import ColumnsError, RowError, Table, header_key, read_table

_FILE = {
    "file": (
        *("path", "audio", "wav", "filename", "file_path", "audio_file", "audio_path"),
        *("audio_filepath", "wav_path", "wav_file", "wav_filename", "sound_file"),
        *("文件", "文件名", "音频", "音频文件", "路径", "檔名", "檔案", "音檔"),
    )
}
_TEXT = {"text": ("transcript", "transcription", "sentence")}
_SPEAKER = {"speaker": ("talker", "speaker_id", "spk", "spk_id", "client_id")}
_SPAN = {
    "start": ("start_time", "start_s", "start_sec", "begin", "onset", "onset_s", "tmin", "xmin"),
    "end": ("end_time", "end_s", "end_sec", "stop", "tmax", "xmax"),
}
_OPTIONAL = {
    "id": ("utterance", "utterance_id", "utt_id"),
    "split": (),
    "duration": ("duration_s",),
    "offset": ("offset_s",),
    "channel": (),
    **{f"{name}_ms": () for name in ("start", "end", "duration")},
}
# These count where the usual column is missing, as a table may well have both.
_OTHER_SPEAKERS = (
    *("participant", "participantid", "subject", "subjectid", "talkerid", "speakername"),
    *("说话人", "說話人", "发音人", "發音人", "被试"),
)
_OTHER_TEXTS = (
    *("hanzi", "characters", "文本", "汉字", "漢字", "句子", "转写", "内容", "pinyin", "拼音"),
)
_OTHER_SPLITS = ("set", "subset", "partition", "dataset", "usage", "traintest")
_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "None", "-", "?"})  # Na is a name
_CHANNELS = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}


def read_manifest(path: Path, needs_text: bool = True, encoding: str | None = None) -> list[Entry]:
    required = _FILE | _TEXT if needs_text else _FILE
    table = read_table(path, required, _TEXT | _SPEAKER | _SPAN | _OPTIONAL, encoding=encoding)
    if needs_text:
        _check_not_output(table)
    files, (starts, ends) = table.texts("file"), _spans(table)
    columns = (_column(table, "id"), *_speakers_and_splits(table), _texts(table))
    last = dict.fromkeys(files, -1)
    for file, start in zip(files, starts or (), strict=False):
        last[file] = max(last[file], -1 if start is None else start)
    entries = []
    for row, file, start, end, channel, name, speaker, split, text in zip(
        table.cells.index, files, starts or [0] * len(files), ends, _channels(table), *columns,
        strict=True,
    ):  # fmt: skip
        fault = "" if file else f"row {row} names no file"
        # With no times at all, a recording's only row stands for the whole of it.
        if start is None and (end is not None or last[file] >= 0):
            fault = f"row {row} has no start; write one, which is 0 for the recording's beginning"
        elif end is None and start is not None and start < last[file]:
            fault = f"row {row} has no end, though a later utterance follows; write one"
        said = speaker, split, " ".join(text.split())
        entries.append(Entry(path, file, name, "", start or 0, end, *said, fault, channel))
    return entries


def read_speaker_table(path: Path, encoding: str | None = None) -> list[Entry]:
    """What a table, which may be about anything else too, says of whole recordings."""
    table = read_table(path, _FILE, _SPEAKER | {"split": ()}, encoding=encoding)
    _check_not_output(table)
    rows = zip(table.texts("file"), *_speakers_and_splits(table), _texts(table), strict=True)
    return [
        Entry(path, file, speaker=who, split=split, text=text) for file, who, split, text in rows
    ]


def _check_not_output(table: Table) -> None:
    if "worst_word" in table.cells:
        raise ColumnsError(f"{table.path} is the aligner's table of fits")


def _texts(table: Table) -> list[str]:
    return _column(table, "text", *_OTHER_TEXTS)


def _column(table: Table, *names: str) -> list[str]:
    """The first of these columns that is there."""
    keys = {header_key(name): name for name in table.cells}
    name = next((keys[name] for name in names if name in keys), names[0])
    return ["" if cell in _MISSING else cell for cell in table.texts(name)]


def _speakers_and_splits(table: Table) -> tuple[list[str], list[str]]:
    splits = _column(table, "split")
    for name in _OTHER_SPLITS:
        if not any(splits) and any("test" in cell.lower() for cell in _column(table, name)):
            splits = _column(table, name)
    if not any(splits):
        flags = _column(table, "istest", "test", "heldout")
        splits = [
            "test" * (flag.lower() in ("1", "true", "yes", "y", "x", "test")) for flag in flags
        ]
        splits = splits if len({flag.lower() for flag in flags} - {""}) <= 2 else [""] * len(flags)
    speakers = _column(table, "speaker", *_OTHER_SPEAKERS)
    named = list(filter(None, speakers))
    # Merged cells leave each name on its first row alone.
    if 1 < len(set(named)) == len(named) <= len(speakers) / 2 and speakers[0]:
        raise RowError(
            f"{table.path}, row {table.cells.index[speakers.index('')]}: it has no speaker, as "
            "each is named only once. Unmerge the cells, and fill the column down"
        )
    return speakers, splits


def _channels(table: Table) -> list[int | None]:
    """A column that has a 0 counts from 0. One that names no channel is about something else."""
    cells = [re.sub(r"^ch(annel)?\W*|\.0$", "", cell.lower()) for cell in _column(table, "channel")]
    shift = "0" in cells
    found = [int(c) + shift if re.fullmatch("[0-9]{1,2}", c) else _CHANNELS.get(c) for c in cells]
    for row, cell, channel in zip(table.cells.index, cells, found, strict=True):
        if not channel and cell not in ("", "both", "mono", "stereo", "all") and any(found):
            table.fail(row, "channel", "is no channel; write its number, from 1")
    return found


def _spans(table: Table) -> tuple[list[int | None] | None, list[int | None]]:
    """`offset` is the start beside a duration, as in NeMo, and the end beside an onset."""

    def times(name: str) -> list[int | None] | None:
        if name in table.cells:
            return table.ticks(name)
        if (column := f"{name}_ms") not in table.cells:
            return None
        return [None if math.isnan(ms) else round(ms * 1000) for ms in table.numbers(column)]

    starts, ends = times("start"), times("end")
    if starts is None and ends is None:
        starts = times("offset") if {"duration", "duration_ms"} & set(table.cells) else None
    elif ends is None:
        ends = times("offset")
    if starts is None or ends is not None:
        return starts, ends or [None] * len(table.cells)
    if (lengths := times("duration")) is None:
        raise RowError(f"{table.path} has a start column; add one named end or duration")
    pairs = zip(starts, lengths, strict=True)
    return starts, [None if length is None else (start or 0) + length for start, length in pairs]


def read_label_table(path: Path, encoding: str | None = None) -> dict[str, list[Tier]]:
    """By recording, from a table of `utterance,speaker,tier,start,end,label`."""
    required = {"utterance": ("recording",), "tier": (), **_SPAN, "label": ()}
    table = read_table(path, required, _SPEAKER, encoding=encoding)
    names = ("utterance", "tier", "speaker", "label")
    columns = ([re.sub(*FROM_CELL, cell) for cell in table.texts(name)] for name in names)
    spellings: dict[str, str] = {}  # `Phones` in one row is not a second tier
    found: dict[str, dict[tuple[str, str], list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for row, start, end, recording, tier, speaker, label in zip(
        table.cells.index, table.ticks("start"), table.ticks("end"), *columns, strict=True
    ):
        if label and (start is None or end is None or end < start):
            table.fail(row, "label", "needs a start, and an end that is no earlier")
        elif label:
            tier = spellings.setdefault(tier.casefold(), tier)
            found[recording][tier, speaker].append(Interval(start or 0, end or 0, label))
    return {
        recording: [Tier(name, sorted(own), speaker=who) for (name, who), own in tiers.items()]
        for recording, tiers in found.items()
    }
