"""A folder of recordings that no manifest describes, with or without transcripts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from earling.core import audio
from earling.core.corpus import Skipped, Utterance
from earling.core.errors import EarlingError
from earling.core.progress import progress
from earling.core.time import to_seconds
from earling.corpora.files import File, recording_ids
from earling.corpora.speakers import places
from earling.corpora.transcripts import Transcripts
from earling.formats.lines import LONGEST_SECONDS

OTHER_AUDIO = frozenset({".m4a", ".aac", ".wma", ".amr", ".mp4", ".mov", ".webm"})


class Reading(NamedTuple):
    """One recording: itself if it can be used, its utterances, and what is left out of it."""

    whole: Utterance | None
    utterances: Sequence[Utterance]
    skipped: Sequence[Skipped]


def read_folder(
    root: Path, files: Sequence[File], encoding: str | None = None
) -> Iterator[Reading]:
    for file in files:
        if file.suffix in OTHER_AUDIO:
            reason = f"{file.suffix} is not read; convert it to WAV or FLAC"
            yield left_out(file.stem, file.path, reason)
    recordings, texts = (
        [f for f in files if f.suffix in audio.SUFFIXES],
        Transcripts(files, encoding),
    )
    names = zip(recordings, recording_ids(recordings), places(root, recordings), strict=True)
    with progress("Listing recordings", len(recordings)) as advance:
        for file, name, place in names:
            yield reading(name, file, place, partial(transcribed, texts, file))
            advance(1)


def reading(
    name: str, file: File, place: tuple[str, str], divide: Callable[[Utterance], Reading]
) -> Reading:
    """What `divide` makes of the whole recording, or else why it is left out."""
    path = file.path
    try:
        return divide(Utterance(name, name, path, 0, length(path), *place))
    except audio.AudioError as error:
        return left_out(name, path, error.reason)
    except (EarlingError, OSError) as error:
        return left_out(name, path, f"unreadable transcript: {error}")


def transcribed(texts: Transcripts, file: File, whole: Utterance) -> Reading:
    return Reading(whole, *texts.utterances(whole, file))


def length(path: Path) -> int:
    """In ticks, if it is within the limit."""
    if _printable(str(path)) != str(path):
        raise audio.AudioError(path, "its name is not valid text; rename it, or unzip it again")
    if (seconds := to_seconds(ticks := audio.duration(path))) > LONGEST_SECONDS:
        hours = f"{seconds / 3600:,.1f} hours, and the limit is {LONGEST_SECONDS // 3600}"
        raise audio.AudioError(path, f"too long: it lasts {hours}; cut it, or save it again")
    return ticks


def left_out(name: str, path: Path, reason: str) -> Reading:
    return Reading(None, (), [Skipped(*map(_printable, (name, str(path), reason)))])


def _printable(text: str) -> str:
    """A name from an archive that was made under another encoding cannot even be printed."""
    return text.encode(errors="replace").decode()
