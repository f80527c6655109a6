"""Finding each recording's timed labels, in whichever format a folder holds them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.segments import Tier
from earling.corpora.files import File, name_key, named_file, recording_key, visible_files
from earling.corpora.machine_labels import UNCHECKED, split_mark
from earling.corpora.manifests import TABLES, if_that_table, is_lhotse
from earling.corpora.tiers import ROLES, role_of_file
from earling.corpora.transcripts import read_tiers
from earling.formats import ctm, htk, lhotse

# In order of preference, where a recording has labels in several.
_FORMATS = {
    **{".textgrid": "TextGrid", ".eaf": "ELAN", ".ctm": "CTM", ".mlf": "MLF"},
    **{".lab": "HTK", ".rec": "HTK", **dict.fromkeys(TABLES, "table")},
}
_UNNAMED_TIERS = ("CTM", "MLF", "HTK")


class SharedFileError(EarlingError):
    """A fault in a file of many recordings, which skipping one of them does not get round."""


class LabelFile(NamedTuple):
    """The tiers that one format has for an utterance."""

    file: Path
    tiers: Sequence[Tier]
    origin: int  # where their time starts in the recording
    unnamed: bool  # the names, if any, are only those of files


class _Source(NamedTuple):
    file: File
    tier: str  # what the file's name says that it holds
    read: Callable[[], list[Tier]]


Index = dict[str, list[_Source]]


class LabelFiles:
    """The labels below a folder, or in one file. Nothing is read before it is needed."""

    def __init__(self, corpus: Corpus, source: Path, encoding: str | None) -> None:
        self._source, self._root = source, corpus.root
        mark = source.parent / f"{source.stem}{UNCHECKED}.ctm"  # it holds one tier to a file
        given = [named_file(own.parent, (), own.name) for own in (source, mark) if own.is_file()]
        given = given if source.is_file() else []
        self._files: dict[str, list[File]] = {kind: [] for kind in (*_FORMATS.values(), "lhotse")}
        for file in given or visible_files(source):
            if kind := _format(file):
                self._files[kind].append(file)
            elif is_lhotse(file) or (given and file.suffix in lhotse.SUFFIXES):
                self._files["lhotse"].append(file)
        if not any(self._files.values()):
            raise EarlingError(
                f"{source} holds no TextGrid, ELAN, CTM, HTK, lhotse or CSV file of timed labels; "
                "--alignments names the folder that does"
            )
        paths = {str(u.audio) for u in corpus.utterances} | {s.file for s in corpus.skipped}
        self._stems = Counter(recording_key(Path(path).name) for path in paths)
        self._index = cache(lambda kind: _index(kind, self._files[kind], bool(given), encoding))

    def grids(self, utterance: Utterance) -> Iterator[LabelFile]:
        """At least one."""
        found = False
        for kind, files in self._files.items():
            if files and (grid := self._grid(kind, utterance)):
                found = True
                yield grid
        if not found:
            suffix = ".TextGrid" if self._files["TextGrid"] else " among its timed labels"
            raise EarlingError(f"{self._source} has no {utterance.recording}{suffix}")

    def _grid(self, kind: str, utterance: Utterance) -> LabelFile | None:
        stem = name_key(utterance.audio.stem)
        origins = {name_key(utterance.recording): 0}
        origins.setdefault(name_key(utterance.id), utterance.start)  # as Kaldi times a segment
        for key, origin in (*origins.items(), (stem, 0)):
            by_tier = defaultdict(list)
            for source in self._index(kind).get(key, ()):
                by_tier[source.tier].append(source)
            sure = key in origins or self._stems[stem] == 1
            chosen = [s for own in by_tier.values() for s in self._own(utterance, own, sure)]
            tiers = [replace(t, name=t.name or s.tier) for s in chosen for t in s.read()]
            if chosen and (tiers or kind not in _UNNAMED_TIERS):
                return LabelFile(chosen[0].file.path, tiers, origin, kind in _UNNAMED_TIERS)
        return None

    def _own(self, utterance: Utterance, sources: list[_Source], sure: bool) -> list[_Source]:
        if sure and len(sources) == 1:
            return sources
        # Stems clash, so the folders must agree too: another talker's labels would be wrong.
        folder, root = utterance.audio.parent, self._root
        own = (folder.relative_to(root) if folder.is_relative_to(root) else folder).parts[::-1]
        agreeing = []
        for source in sources:
            theirs = tuple(name for name in source.file.place[::-1] if name.lower() not in ROLES)
            nested = all(a == b for a, b in zip(own, theirs, strict=False))
            if own == theirs or (nested and utterance.speaker in theirs):
                agreeing.append(source)
        if len(rivals := agreeing or sources * sure) > 1:
            first, second = (source.file.path for source in rivals[:2])
            raise EarlingError(f"both {first} and {second} could hold its labels; keep one")
        return agreeing


def _format(file: File) -> str | None:
    bare = named_file(file.folder, (), file.stem) if file.suffix == ".gz" else file
    if bare.name == "ctm" or bare.suffix == ".ctm":  # Kaldi may give it no suffix, or gzip it
        return "CTM"
    return _FORMATS.get(file.suffix)


def _index(kind: str, files: Sequence[File], given: bool, encoding: str | None) -> Index:
    index: Index = defaultdict(list)
    if kind in ("TextGrid", "ELAN", "HTK"):
        # A recording's utterances come together, so only the last few files are kept.
        read = lru_cache(8)(_read_labels if kind == "HTK" else read_tiers)
        for file in files:
            tier = role_of_file(file.folder.name) if kind == "HTK" else ""
            index[recording_key(file.stem)].append(
                _Source(file, tier, partial(read, file, encoding))
            )
        return index
    supervisions = [file for file in files if kind == "lhotse" and "supervisions" in file.name]
    for file in supervisions or files:  # cuts repeat their supervisions
        for name, tiers in _read_shared(kind, file, given, encoding).items():
            *folders, last = name.split("/") if kind == "MLF" else [name]
            placed = file._replace(place=(*file.place, *(f for f in folders if f.strip("*."))))
            tier = _tier_name(file, last) if kind in _UNNAMED_TIERS else ""
            index[recording_key(last)].append(_Source(placed, tier, tiers.copy))
    return index


def _read_labels(file: File, encoding: str | None) -> list[Tier]:
    return htk.read_labels(file.path, encoding)


def _read_shared(
    kind: str, file: File, given: bool, encoding: str | None
) -> Mapping[str, list[Tier]]:
    try:
        if kind == "table":
            from earling.formats.manifest import read_label_table  # pandas is slow to load

            return (
                read_label_table(file.path, encoding)
                if given
                else if_that_table(partial(read_label_table, encoding=encoding), file.path) or {}
            )
        if kind == "MLF":
            return {
                n: own
                for n, own in htk.read_mlf(file.path, encoding).items()
                if isinstance(own, list)
            }
        return (ctm.read_ctm if kind == "CTM" else lhotse.read_alignments)(file.path, encoding)
    except (EarlingError, OSError) as error:
        raise SharedFileError(error) from error


def _tier_name(file: File, recording: str) -> str:
    """`melody.ctm` and `RECORDING.melody.ctm` hold the tier `melody`."""
    stem = f"{file.stem.removesuffix('.ctm')}.".removeprefix(f"{recording}.").strip(".")
    name, mark = split_mark(stem)
    return (role_of_file(name) or role_of_file(file.folder.name) or name) + mark
