"""Finding each recording's text: in a file of its name, in a list, or in tiers of turns."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from earling.core import audio
from earling.core.corpus import Skipped, Utterance
from earling.core.segments import Tier
from earling.corpora.files import File, name_key, recording_key
from earling.corpora.tiers import speaker_and_role
from earling.formats import elan, textgrid, transcripts

_TIERED = (textgrid.SUFFIX, ".eaf")
_LIST = re.compile(r"(.*(trans|content).*|texts?|prompts?)\.txt|text|.*word.*\.mlf", re.IGNORECASE)
_TRANSLATION = re.compile("translat", re.IGNORECASE)
_COMMENT_TIER = re.compile(r"(note|comment|translation|gloss|gesture|ref)s?(@.*)?", re.IGNORECASE)
_TEXT_TIER = re.compile(
    r"(text|tx|utterance|utt|sentence|transcript(ion)?|ort|default|)s?", re.IGNORECASE
)

Parts = tuple[list[Utterance], list[Skipped]]


class Transcripts:
    """The files of a corpus that may hold text."""

    def __init__(self, files: Sequence[File], encoding: str | None) -> None:
        self._encoding = encoding
        self._stems = Counter(name_key(f.stem) for f in files if f.suffix in audio.SUFFIXES)
        self._named: dict[str, list[File]] = defaultdict(list)
        self._listed: dict[str, list[tuple[File, str]]] = defaultdict(list)
        lists = []
        for file in files:
            if file.suffix not in (*transcripts.SUFFIXES, *_TIERED, ".mlf", ""):
                continue
            if (key := recording_key(file.stem)) in self._stems:
                self._named[key].append(file)
            elif _LIST.fullmatch(file.name) and not _TRANSLATION.search(file.name):
                lists.append(file)
        for file in sorted(lists, key=lambda file: -len(file.place)):  # the nearest first
            for name, text in transcripts.read_transcript_list(file.path, encoding).items():
                key = recording_key(name.replace("\\", "/").rpartition("/")[2])
                self._listed[key].append((file, text))

    def utterances(self, whole: Utterance, file: File) -> Parts:
        key = name_key(file.stem)
        named, unique = self._named.get(key, ()), self._stems[key] == 1
        beside = [other for other in named if other.folder == file.folder]
        if text := _plain(beside, self._encoding):
            return [replace(whole, text=text)], []
        for source, text in self._listed.get(key, ()):
            if unique or file.place[: len(source.place)] == source.place:
                return [replace(whole, text=text)], []
        for suffix in _TIERED:
            if grid := next((other for other in beside if other.suffix == suffix), None):
                return _from_tiers(
                    whole, [t for t in read_tiers(grid, self._encoding) if not t.points]
                )
        # Vendors keep `wav` and `txt` apart. If names recur, the speaker's folder must agree.
        apart = [f for f in named if f not in beside and (unique or whole.speaker in f.place)]
        if len({other.folder for other in apart if other.suffix not in _TIERED}) == 1:
            return [replace(whole, text=_plain(apart, self._encoding))], []
        return [whole], []


def read_tiers(file: File, encoding: str | None = None) -> list[Tier]:
    if file.suffix == textgrid.SUFFIX:
        return textgrid.read_textgrid(file.path, encoding)
    return elan.read_elan(file.path)


def _plain(files: Sequence[File], encoding: str | None) -> str | None:
    ranked = (file for suffix in transcripts.SUFFIXES for file in files if file.suffix == suffix)
    return next(
        filter(None, (transcripts.read_transcript(file.path, encoding) for file in ranked)), None
    )


def _holds_turns(tier: Tier) -> bool:
    if speaker_and_role(tier)[1] or not tier.intervals or _COMMENT_TIER.fullmatch(tier.name):
        return False
    return not tier.dependent or tier.name.partition("@")[0] == "tx"  # under `ref`, as in Toolbox


def _from_tiers(whole: Utterance, tiers: Sequence[Tier]) -> Parts:
    """Tiers of utterances, one for each speaker; or those of a recording that is aligned."""
    roles = [speaker_and_role(tier)[1] for tier in tiers]
    spoken = list(filter(_holds_turns, tiers))
    if "phones" in roles or not spoken:
        words = (t.intervals for t, role in zip(tiers, roles, strict=True) if role == "words")
        text = " ".join(word.label for word in sorted(w for tier in words for w in tier))
        return [replace(whole, text=text or None)], []
    turns = sorted((turn, speaker_and_role(tier)[0]) for tier in spoken for turn in tier.intervals)
    utterances, skipped = [], []
    for number, ((start, end, text), speaker) in enumerate(turns, 1):
        name = f"{whole.id}@{number:04d}" if len(turns) > 1 else whole.id
        start, end = max(start, 0), min(end, whole.end)
        speaker = whole.speaker if _TEXT_TIER.fullmatch(speaker) else speaker
        if start < end:
            span = replace(whole, id=name, start=start, end=end)
            utterances.append(replace(span, speaker=speaker, text=" ".join(text.split())))
        else:
            skipped.append(Skipped(name, str(whole.audio), "its turn lies outside the recording"))
    return utterances, skipped
