"""Finding each recording's text: in a file of its name, in a list, or in tiers of turns."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from earling.core import audio
from earling.core.corpus import Skipped, Utterance
from earling.core.segments import Tier
from earling.corpora.files import File, name_key, recording_key
from earling.corpora.options import AmbiguousError, ReadOptions
from earling.corpora.turns import transcript
from earling.formats import elan, subtitles, textgrid, transcripts

_TIERED = (textgrid.SUFFIX, ".eaf", *subtitles.FORMATS)
_LIST = re.compile(
    r"(.*(trans|content|文本|转写).*|texts?|prompts?|sentences|script)\.txt|text|.*word.*\.mlf",
    re.IGNORECASE,
)
_KIND_OF_FILE = re.compile(
    r"(?<![a-z])(txt|text|lab|label|trans[a-z]*|prompt|subtitle|srt|vtt|annotation"
    r"|wave?|flac|mp3|audio|sound|speech|video|clip|recording)s?(?![a-z])",
    re.IGNORECASE,
)
_CHANNEL = re.compile(r"(left|l|ch(?:annel)?[\W_]*1)|(right|r|ch(?:annel)?[\W_]*2)", re.IGNORECASE)
_TRANSLATION = re.compile("translat", re.IGNORECASE)

Parts = tuple[list[Utterance], list[Skipped]]


class Transcripts:
    """The files of a corpus that may hold text."""

    def __init__(self, files: Sequence[File], options: ReadOptions) -> None:
        self._options, self._encoding = options, options.encoding
        self._stems = Counter(name_key(f.stem) for f in files if f.suffix in audio.SUFFIXES)
        self._named: dict[str, list[File]] = defaultdict(list)
        self._listed: dict[str, list[tuple[File, list[str], str]]] = defaultdict(list)
        lists = []
        for file in files:
            if file.suffix not in (*transcripts.SUFFIXES, *_TIERED, ".mlf", ""):
                continue
            key = recording_key(file.stem)
            if key not in self._stems and file.suffix in subtitles.FORMATS:  # as in talk.zh.srt
                key = recording_key(file.stem.rpartition(".")[0])
            if key in self._stems:
                self._named[key].append(file)
            elif is_transcript_list(file):
                lists.append(file)
        for file in sorted(lists, key=lambda file: -len(file.place)):  # the nearest first
            for name, text in transcripts.read_transcript_list(file.path, self._encoding).items():
                *folders, last = name.rstrip(":：.、").replace("\\", "/").split("/")
                folders = [folder for folder in folders if folder.strip("*.")]
                self._listed[recording_key(last)].append((file, folders, text))

    def utterances(self, whole: Utterance, file: File) -> Parts:
        key = name_key(file.stem)
        named, unique = self._named.get(key, ()), self._stems[key] == 1
        beside = [other for other in named if other.folder == file.folder]
        if self._options.text_tier and (parts := self._timed(whole, beside)):
            return parts
        if text := _plain(beside, self._encoding):
            return [replace(whole, text=text)], []
        for source, folders, text in self._listed.get(key, ()):
            below = file.place[: len(source.place)] == source.place
            if unique or (below and (not folders or file.folder.name == folders[-1])):
                return [replace(whole, text=text)], []
        if parts := self._timed(whole, beside):
            return parts
        # Vendors keep `wav` and `txt` apart. If names recur, all other folders must agree.
        apart = [f for f in named if f not in beside and f.suffix not in _TIERED[:2]]
        apart = [f for f in apart if unique or _mirrors(f.place, file.place)]
        if len({other.folder for other in apart}) == 1:
            if text := _plain(apart, self._encoding):
                return [replace(whole, text=text)], []
            return self._timed(whole, apart) or ([whole], [])
        return [whole], []

    def _timed(self, whole: Utterance, files: Sequence[File]) -> Parts | None:
        ranked = (own for s in _TIERED if (own := [file for file in files if file.suffix == s]))
        if not (own := next(ranked, [])):
            return None
        options, file = self._options, own[0]
        if file.suffix in subtitles.FORMATS:
            file = _language(own, options.text_tier)
        tiers = read_tiers(file, self._encoding)
        if file.suffix in subtitles.FORMATS and all(t.name != options.text_tier for t in tiers):
            options = replace(options, text_tier=None)
        turns = transcript(tiers, file.path, options)
        if isinstance(turns, str):
            return [replace(whole, text=turns or None)], []
        utterances, skipped = [], []
        channels = {} if options.channel else _channels({who for _, who in turns}, whole)
        for number, ((start, end, text), speaker) in enumerate(turns, 1):
            name = f"{whole.id}@{number:04d}" if len(turns) > 1 else whole.id
            span = replace(whole, id=name, start=max(start, 0), end=min(end, whole.end))
            if span.start < span.end:
                said = " ".join(text.split())
                span = replace(span, channel=channels.get(speaker, whole.channel))
                utterances.append(replace(span, speaker=speaker or whole.speaker, text=said))
            else:
                skipped.append(
                    Skipped(name, str(whole.audio), "its turn lies outside the recording")
                )
        return utterances, skipped


def is_transcript_list(file: File) -> bool:
    return bool(_LIST.fullmatch(file.name)) and not _TRANSLATION.search(file.name)


def read_tiers(file: File, encoding: str | None = None) -> list[Tier]:
    if file.suffix == textgrid.SUFFIX:
        return textgrid.read_textgrid(file.path, encoding)
    if file.suffix in subtitles.FORMATS:
        return subtitles.read_subtitles(file.path, encoding)
    return elan.read_elan(file.path)


def _channels(speakers: set[str], whole: Utterance) -> dict[str, int | None]:
    """Tiers named Left and Right go with the two channels of a stereo recording."""
    named = {name: match.lastindex for name in speakers if (match := _CHANNEL.fullmatch(name))}
    return named if set(named.values()) == {1, 2} and audio.channel_count(whole.audio) == 2 else {}


def _plain(files: Sequence[File], encoding: str | None) -> str | None:
    ranked = (file for suffix in transcripts.SUFFIXES for file in files if file.suffix == suffix)
    return next(
        filter(None, (transcripts.read_transcript(file.path, encoding) for file in ranked)), None
    )


def _mirrors(texts: tuple[str, ...], sounds: tuple[str, ...]) -> bool:
    """`txt/anna` mirrors `wav/anna` and `anna`, but `wav/bo` does not: that is Bo's own."""
    theirs, own = ([name for name in p if not _KIND_OF_FILE.search(name)] for p in (texts, sounds))
    return theirs == own


def _language(files: Sequence[File], wanted: str | None) -> File:
    """Of subtitles in several languages, all but one are translations."""
    codes = {file.stem.rpartition(".")[2]: file for file in files}
    if len(codes) == 1 or wanted in codes:
        return codes.get(wanted or "", files[0])
    raise AmbiguousError(
        f"{files[0].path} is one of several subtitles for its recording. Say which is spoken:",
        {("--text-tier", code): file.name for code, file in codes.items()},
    )
