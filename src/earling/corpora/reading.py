"""Recognising what a user has given as a corpus."""

from dataclasses import replace
from pathlib import Path

from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.storage import StrPath
from earling.corpora import thchs
from earling.corpora.archives import unpacked
from earling.corpora.attribution import attributed
from earling.corpora.files import File, name_key, named_file, visible_files
from earling.corpora.folder import left_out, length, read_folder, transcribed
from earling.corpora.listed import UNLISTED, read_listed
from earling.corpora.manifests import described_recordings, found_entries, given_entries
from earling.corpora.options import DEFAULTS, ReadOptions
from earling.corpora.transcripts import Transcripts
from earling.formats import archives

HEADERLESS = (".raw", ".pcm")


def read_corpus(source: StrPath, options: ReadOptions = DEFAULTS, whole: bool = False) -> Corpus:
    """A folder, a manifest, an archive or one recording. What cannot be used is in `skipped`.

    With `whole`, each recording is one utterance with no text, and no tier is taken for turns.
    """
    corpus = _read(Path(source), options, whole)
    if whole:
        names = dict.fromkeys(utterance.recording for utterance in corpus.utterances)
        return replace(corpus, utterances=tuple(corpus.wholes[name] for name in names))
    return corpus


def _read(path: Path, options: ReadOptions, whole: bool) -> Corpus:
    if path.suffix.lower() in audio.SUFFIXES and not path.is_dir():
        return _one_recording(path, options, whole)
    root, entries = path, []
    if not path.is_file():
        files = visible_files(path)
    elif path.name.lower().endswith(archives.SUFFIXES):
        files = [_file(path)]
    else:
        root, files = path.parent, visible_files(path.parent, strict=False)
        if not (entries := given_entries(_file(path), files, options.encoding)):
            raise EarlingError(f"{path} lists no recording")
    if not (given := bool(entries)):
        files += unpacked(files, options.cache)
        entries = found_entries(files, options.encoding)
    if entries:
        readings = list(read_listed(root, files, entries, options, whole, not given))
        beside = any(e.manifest.parent == root for e in entries[:1])
        if given or beside or any(r.whole for r in readings) or not _has_audio(files):
            manifests = {entry.manifest for entry in entries}
            source = manifests.pop().name if len(manifests) == 1 else "the manifests"
            return attributed(root, readings, options, source.replace("wav.scp", "Kaldi's files"))
    # Manifests of which nothing is here, such as another corpus's, do not hide what is.
    readings = [r for r in readings if UNLISTED not in r.skipped[0].reason] if entries else []
    readings += read_folder(thchs.rearranged(files), options, whole)
    fault = "it has no header; save it as WAV"
    readings += (left_out(f.stem, f.path, fault) for f in files if f.suffix in HEADERLESS)
    if not readings:
        fix = "; unpack its archives first" * any(
            f.suffix in (".zip", ".rar", ".7z") for f in files
        )
        raise EarlingError(f"{root} holds no audio or video recording{fix}")
    return attributed(root, readings, options, table=described_recordings(files, options.encoding))


def _one_recording(path: Path, options: ReadOptions, optional: bool) -> Corpus:
    """One recording, with the transcript that lies beside it."""
    whole, file = Utterance(path.stem, path.stem, path, 0, length(path), ""), _file(path)
    beside = (_file(other) for other in path.parent.iterdir())
    own = [other for other in beside if name_key(other.name).startswith(f"{name_key(path.stem)}.")]
    found = transcribed(Transcripts(own, options), file, optional, whole)._replace(file=file)
    return replace(attributed(path, [found], options), root=path.parent)


def _has_audio(files: list[File]) -> bool:
    return any(file.suffix in audio.SUFFIXES for file in files)


def _file(path: Path) -> File:
    return named_file(path.parent, (), path.name)
