"""Recognising what a user has given as a corpus."""

from collections.abc import Iterable
from pathlib import Path

from earling.core import audio
from earling.core.corpus import Corpus, Skipped, Utterance
from earling.core.errors import EarlingError
from earling.core.storage import StrPath
from earling.corpora import thchs
from earling.corpora.archives import unpacked
from earling.corpora.files import File, name_key, named_file, recording_key, visible_files
from earling.corpora.folder import OTHER_AUDIO, Reading, length, read_folder, transcribed
from earling.corpora.listed import read_listed
from earling.corpora.manifests import found_entries, given_entries
from earling.corpora.options import DEFAULTS, ReadOptions
from earling.corpora.transcripts import Transcripts
from earling.formats import archives


def read_corpus(source: StrPath, options: ReadOptions = DEFAULTS) -> Corpus:
    """A folder, a manifest, an archive or one recording. What cannot be used is in `skipped`."""
    path, encoding = Path(source), options.encoding
    if path.suffix.lower() in audio.SUFFIXES | OTHER_AUDIO and not path.is_dir():
        return _one_recording(path, encoding)
    if not path.is_file():
        root, files = path, visible_files(path)
    elif (given := _file(path)).name.lower().endswith(archives.SUFFIXES):
        root, files = path, [given]
    else:
        root, files = path.parent, visible_files(path.parent, strict=False)
        if not (entries := given_entries(given, files, encoding)):
            raise EarlingError(f"{path} lists no recording")
        return _gathered(
            root, read_listed(root, files, entries, all_of_them=False, encoding=encoding)
        )
    files += unpacked(files, options.cache)
    if entries := found_entries(files, encoding):
        return _gathered(
            root, read_listed(root, files, entries, all_of_them=True, encoding=encoding)
        )
    corpus = _gathered(root, read_folder(root, thchs.rearranged(files), encoding))
    if not corpus.utterances and not corpus.skipped:
        fix = "; unpack its archives first" * any(
            f.suffix in (".zip", ".rar", ".7z") for f in files
        )
        raise EarlingError(f"{root} holds no WAV, FLAC, MP3 or Ogg recording{fix}")
    return corpus


def _one_recording(path: Path, encoding: str | None) -> Corpus:
    """One recording, with the transcript that lies beside it."""
    whole, file = Utterance(path.stem, path.stem, path, 0, length(path), path.stem), _file(path)
    beside = (_file(other) for other in path.parent.iterdir())
    own = [other for other in beside if recording_key(other.stem) == name_key(file.stem)]
    return _gathered(path.parent, [transcribed(Transcripts(own, encoding), file, whole)])


def _file(path: Path) -> File:
    return named_file(path.parent, (), path.name)


def _gathered(root: Path, readings: Iterable[Reading]) -> Corpus:
    utterances: list[Utterance] = []
    skipped: list[Skipped] = []
    wholes = {}
    for whole, own, outside in readings:
        utterances += own
        skipped += outside
        if whole:
            wholes[whole.id] = whole
    return Corpus(root, tuple(utterances), {}, tuple(skipped), wholes)
