"""A folder of recordings that no manifest describes, with or without transcripts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from earling.core import audio
from earling.core.corpus import Skipped, Utterance
from earling.core.errors import EarlingError
from earling.core.progress import progress
from earling.core.time import to_seconds
from earling.corpora.files import File, recording_ids
from earling.corpora.options import AmbiguousError, ReadOptions
from earling.corpora.transcripts import Transcripts
from earling.formats.lines import LONGEST_SECONDS

_SOUND_SUFFIXES = audio.SUFFIXES - audio.VIDEO_SUFFIXES


class Reading(NamedTuple):
    """One recording: itself if it can be used, its utterances, and what is left out of it.

    Speakers and splits are empty unless a manifest or a tier names them.
    """

    whole: Utterance | None
    utterances: Sequence[Utterance]
    skipped: Sequence[Skipped]
    file: File | None = None


def read_folder(files: Sequence[File], options: ReadOptions, whole: bool) -> Iterator[Reading]:
    """A video that lies beside its own sound file, as in ELAN's projects, is left out."""
    sounds = {(f.folder, f.stem): f for f in files if f.suffix in _SOUND_SUFFIXES}
    videos = {f for f in files if f.suffix in audio.VIDEO_SUFFIXES and (f.folder, f.stem) in sounds}
    for file in sorted(videos):
        reason = f"{sounds[file.folder, file.stem].name} is read in place of this video"
        yield left_out(file.stem, file.path, reason)
    files = [file for file in files if file not in videos] if videos else files
    recordings = [file for file in files if file.suffix in audio.SUFFIXES]
    texts = Transcripts(files, options)
    with progress("Listing recordings", len(recordings)) as advance:
        for file, name in zip(recordings, recording_ids(recordings), strict=True):
            yield reading(name, file, options.channel, partial(transcribed, texts, file, whole))
            advance(1)


def reading(
    name: str, file: File, channel: int | None, divide: Callable[[Utterance], Reading]
) -> Reading:
    """What `divide` makes of the whole recording, or else why it is left out."""
    path = file.path
    try:
        whole = Utterance(name, name, path, 0, length(path), "")
        if channel:
            audio.check_channel(path, channel)
        return divide(whole)._replace(file=file)
    except audio.AudioError as error:
        return left_out(name, path, error.reason)
    except AmbiguousError:
        raise
    except (EarlingError, OSError) as error:
        return left_out(name, path, f"unreadable transcript: {error}")


def transcribed(texts: Transcripts, file: File, optional: bool, whole: Utterance) -> Reading:
    """A command that needs no transcript takes it as evidence of the speaker, if it can."""
    try:
        utterances, skipped = texts.utterances(whole, file)
    except (EarlingError, OSError):
        if optional:
            return Reading(whole, [whole], [])
        raise
    if not optional:
        return Reading(whole, utterances, skipped)
    return Reading(whole, [replace(whole, text=" ".join(u.text or "" for u in utterances))], [])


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
