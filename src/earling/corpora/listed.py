"""The recordings and utterances that manifests list."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from earling.core import audio
from earling.core.corpus import Skipped, Utterance
from earling.core.progress import progress
from earling.core.time import to_seconds
from earling.corpora.files import File, recording_ids, safe_name
from earling.corpora.folder import Reading, left_out, reading, transcribed
from earling.corpora.manifests import Finder, manifest_split
from earling.corpora.speakers import named_split, places
from earling.corpora.transcripts import Transcripts
from earling.formats.entries import Entry

OVERRUN = 500_000  # ticks that a span may pass its recording's end by, as in Kaldi


class _Names:
    """Hands out ids that are safe and unique as file names."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = first = safe_name(wanted)
        while name.casefold() in self._counts:
            self._counts[first.casefold()] += 1
            name = f"{first}_{self._counts[first.casefold()]}"
        self._counts[name.casefold()] = 1
        return name


def read_listed(
    root: Path,
    files: Sequence[File],
    entries: Sequence[Entry],
    all_of_them: bool,
    encoding: str | None = None,
) -> Iterator[Reading]:
    """With `all_of_them`, a recording among `files` that no entry names is reported."""
    finder, split_of = Finder(files, entries), cache(lambda path: manifest_split(path, root))
    spans: dict[File, dict[tuple[int, int | None, str], Entry]] = defaultdict(dict)
    spellings: dict[str, str] = {}  # `BO` and `Bo` must not fall on both sides of a split
    # Kaldi's folders overlap, so an utterance counts once, and first where it has a split.
    for entry in sorted(entries, key=lambda entry: not split_of(entry.manifest)):
        file = None if (fault := _fault(entry)) else finder.find(entry)
        if file:
            speaker = spellings.setdefault(entry.speaker.casefold(), entry.speaker)
            split = named_split([entry.split]) or split_of(entry.manifest)
            entry = entry._replace(speaker=speaker, split=split)
            first = spans[file].setdefault((entry.start, entry.end, speaker), entry)
            if first is not entry and first.manifest == entry.manifest:
                fault = f"it lists the same stretch of {entry.audio} twice; the first is kept"
        elif not fault:
            fault = f"{entry.audio}, which it lists, is not there; correct the path"
        if fault:
            yield left_out(entry.id or entry.audio, entry.manifest, fault)
    for file in files if all_of_them else ():
        if file.suffix in audio.SUFFIXES and file not in spans:
            yield left_out(file.stem, file.path, f"{entries[0].manifest.name} does not list it")
    yield from _readings(
        root, files, {file: list(own.values()) for file, own in spans.items()}, encoding
    )


def _fault(entry: Entry) -> str:
    if entry.audio.lower().endswith((".raw", ".pcm")):
        return f"{entry.audio} has no header; save it as WAV"
    if entry.split and not named_split([entry.split]):
        return f"its split {entry.split!r} is not train, dev or test; rename it"
    return entry.fault


def _placed(heard: Sequence[File], files: Sequence[File]) -> list[File]:
    """Folders that all recordings outside the corpus share tell nothing, even one named test."""
    outside = set(heard).difference(files)
    shared = len(os.path.commonprefix([file.place for file in outside]))  # noqa: RUF071
    return [f._replace(place=f.place[shared:]) if f in outside else f for f in heard]


def _readings(
    root: Path, files: Sequence[File], spans: dict[File, list[Entry]], encoding: str | None
) -> Iterator[Reading]:
    recordings, names, heard = _Names(), _Names(), list(spans)
    placed = _placed(heard, files)
    texts = cache(lambda: Transcripts(files, encoding))

    def divide(file: File, whole: Utterance) -> Reading:
        found = _divided(whole, spans[file], names)
        if found.whole and found.utterances == [found.whole]:  # the manifest gave it no text
            return transcribed(texts(), file, found.whole)
        return found

    with progress("Listing recordings", len(heard)) as advance:
        for file, stem, place in zip(
            heard, recording_ids(placed), places(root, placed), strict=True
        ):
            first, *others = spans[file]
            name = recordings.take(first.recording or ("" if others else first.id) or stem)
            yield reading(name, file, place, partial(divide, file))
            advance(1)


def _divided(whole: Utterance, entries: Sequence[Entry], names: _Names) -> Reading:
    utterances, skipped = [], []
    for number, entry in enumerate(entries, 1):
        name = names.take(entry.id or whole.id + f"@{number:04d}" * (len(entries) > 1))
        last = whole.end if entry.end is None else entry.end
        start, end = max(entry.start, 0), min(last, whole.end)
        if start < end and last <= whole.end + OVERRUN:
            said = entry.speaker or whole.speaker, entry.split or whole.split, entry.text or None
            utterances.append(Utterance(name, whole.id, whole.audio, start, end, *said))
        else:
            span = f"{to_seconds(entry.start):g} to {to_seconds(last):g} s"
            reason = f"{span} is not within its {whole.seconds:.2f} s; mend {entry.manifest}"
            skipped.append(Skipped(name, str(whole.audio), reason))
    speakers, splits = {u.speaker for u in utterances}, {u.split for u in utterances}
    speaker = speakers.pop() if len(speakers) == 1 else whole.speaker
    split = "test" if "test" in splits else min(splits, default="")  # test is never trained on
    return Reading(replace(whole, speaker=speaker, split=split), utterances, skipped)
