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
from earling.corpora.options import ReadOptions
from earling.corpora.split_names import PRECEDENCE, foremost, named_split
from earling.corpora.transcripts import Transcripts
from earling.formats.entries import Entry

OVERRUN = 500_000  # ticks that a span may pass its recording's end by, as in Kaldi
UNLISTED = "does not list it, or only in a row that is skipped"

Source = tuple[File, str]  # with the recording's id, where each channel of the file has its own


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
    options: ReadOptions,
    whole: bool,
    all_of_them: bool,
) -> Iterator[Reading]:
    """With `all_of_them`, a recording among `files` that no entry names is reported."""
    finder, split_of = Finder(files, entries), cache(lambda path: manifest_split(path, root))
    spans: dict[Source, dict[tuple[object, ...], Entry]] = defaultdict(dict)
    for entry in entries:
        file = None if (fault := _fault(entry)) else finder.find(entry)
        if file:
            entry = entry._replace(split=named_split([entry.split]) or split_of(entry.manifest))
            own = spans[file, entry.recording if entry.channel else ""]
            key = entry.start, entry.end, entry.channel, entry.speaker.casefold()
            # Kaldi's folders overlap, so an utterance counts once, and as test if any says so.
            first = own.setdefault(key, entry)
            own[key] = min(first, entry, key=lambda entry: PRECEDENCE.index(entry.split))
            if first is not entry and first.manifest == entry.manifest:
                fault = f"it lists the same stretch of {entry.audio} twice; one is kept"
        elif not fault:
            fault = f"{entry.audio}, which it lists, is not there; correct the path"
        if fault:
            yield left_out(entry.id or entry.audio, entry.manifest, fault)
    listed = {file for file, _ in spans}
    for file in files if all_of_them else ():
        if file.suffix in audio.SUFFIXES and file not in listed:
            yield left_out(file.stem, file.path, f"{entries[0].manifest.name} {UNLISTED}")
    yield from _readings(files, {k: list(own.values()) for k, own in spans.items()}, options, whole)


def _fault(entry: Entry) -> str:
    if entry.audio.lower().endswith((".raw", ".pcm")):
        return f"{entry.audio} has no header; save it as WAV"
    if entry.split and not named_split([entry.split]):
        return f"its split {entry.split!r} is not train, dev or test; rename it"
    return entry.fault


def _placed(listed: Sequence[File], files: Sequence[File]) -> list[File]:
    """Folders that all recordings outside the corpus share tell nothing, even one named test."""
    outside = set(listed).difference(files)
    shared = len(os.path.commonprefix([file.place for file in outside]))  # noqa: RUF071
    return [f._replace(place=f.place[shared:]) if f in outside else f for f in listed]


def _readings(
    files: Sequence[File], spans: dict[Source, list[Entry]], options: ReadOptions, optional: bool
) -> Iterator[Reading]:
    recordings, names = _Names(), _Names()
    placed = _placed([file for file, _ in spans], files)
    texts = cache(lambda: Transcripts(files, options))

    def divide(file: File, entries: list[Entry], whole: Utterance) -> Reading:
        found = _divided(whole, entries, names)
        if found.whole and found.utterances == [found.whole]:  # the manifest gave it no text
            return transcribed(texts(), file, optional, found.whole)
        return found

    with progress("Listing recordings", len(spans)) as advance:
        for ((file, _), entries), place, stem in zip(
            spans.items(), placed, recording_ids(placed), strict=True
        ):
            first, *others = entries
            name = recordings.take(first.recording or ("" if others else first.id) or stem)
            channel = max(entry.channel or options.channel or 0 for entry in entries)
            yield reading(name, place, channel, partial(divide, file, entries))
            advance(1)


def _divided(whole: Utterance, entries: Sequence[Entry], names: _Names) -> Reading:
    utterances, skipped = [], []
    for number, entry in enumerate(entries, 1):
        name = names.take(entry.id or whole.id + f"@{number:04d}" * (len(entries) > 1))
        last = whole.end if entry.end is None else entry.end
        start, end = max(entry.start, 0), min(last, whole.end)
        if start < end and last <= whole.end + OVERRUN:
            said = entry.speaker, entry.split, entry.text or None, entry.channel
            utterances.append(Utterance(name, whole.id, whole.audio, start, end, *said))
        else:
            span = f"{to_seconds(entry.start):g} to {to_seconds(last):g} s"
            reason = f"{span} is not within its {whole.seconds:.2f} s; mend {entry.manifest}"
            skipped.append(Skipped(name, str(whole.audio), reason))
    speakers, channels = {u.speaker for u in utterances}, {u.channel for u in utterances}
    whole = replace(
        whole,
        speaker=speakers.pop() if len(speakers) == 1 else "",
        split=foremost(utterance.split for utterance in utterances),
        channel=channels.pop() if len(channels) == 1 else None,
    )
    return Reading(whole, utterances, skipped)
