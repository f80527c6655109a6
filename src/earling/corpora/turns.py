"""Which tiers of a TextGrid, an ELAN file or subtitles hold the transcript, and whose it is."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.corpora.machine_labels import split_mark
from earling.corpora.options import AmbiguousError, ReadOptions
from earling.corpora.tiers import speaker_and_role
from earling.mandarin.characters import HAN

COVERED = 0.8  # of a tier's time within another's, if both are about the same speech
# Words in tiers' names. Of tiers that cover the same speech, the earliest kind is the transcript.
_KINDS = (
    "hanzi|characters?|chars?|汉字|漢字|ort|ortho|orthography|orthographic",
    "texts?|tx|utterances?|utts?|sentences?|transcripts?|transcriptions?|trans|speech|ipus?"
    "|phrases?|turns?|default|文本|句子",
    "pinyin|py|jyutping|romani[sz]ation|拼音",
    "ipa|phonetic|sampa",
)
_KIND = [re.compile(rf"(?<![^\W_])({words})(?![^\W_])", re.IGNORECASE) for words in _KINDS]
_NOT_SPEECH = re.compile(
    r"(?<![^\W_])(note|comment|remark|translation|gloss|glosse|gesture|gaze|ref|noise|event|ft"
    r"|备注|翻译|注释)s?(?![^\W_])",
    re.IGNORECASE,
)
_MARKS = re.compile(
    r"(vowel|consonant|stop|vot|burst|closure|voicing|creak|target|landmark|stress|accent|focus"
    r"|tobi|f0|item|token|元音|声母|韵母|声调)s?",
    re.IGNORECASE,
)
_WHO = re.compile(r"(speaker|talker)s?|who|说话人|說話人", re.IGNORECASE)
_NAME = re.compile(r".{1,4}|[\w-]{1,16}(?<=[ -~])|[A-Z]\S*( \S+){1,2}")

Turn = tuple[Interval, str]  # with its speaker, if the tier names one


def transcript(tiers: Sequence[Tier], path: Path, options: ReadOptions) -> list[Turn] | str:
    """The turns in order, or else the words of a recording that is aligned already."""
    tiers = [tier for tier in tiers if not tier.points]
    tiers, names = _apart_from_names(tiers)
    if options.text_tier:
        tiers = _named(tiers, options.text_tier, path)
        spoken = [tier for tier in tiers if speaker_and_role(tier)[1] != "words"]
    else:
        spoken = list(filter(_may_hold_turns, tiers))
        if any(speaker_and_role(tier)[1] == "phones" for tier in tiers):
            has_words = any(speaker_and_role(tier)[1] == "words" for tier in tiers)
            spoken = [] if has_words else [tier for tier in spoken if _kind(tier) < len(_KINDS)]
        if options.speakers != "tier":
            spoken = _once_each(spoken, path)
    if spoken:
        turns = ((turn, _speaker(tier)) for tier in spoken for turn in tier.intervals)
        return sorted((turn, _label_at(names, turn) or who) for turn, who in turns)
    words = (w for tier in tiers if speaker_and_role(tier)[1] == "words" for w in tier.intervals)
    return " ".join(word.label for word in sorted(words))


def _apart_from_names(tiers: Sequence[Tier]) -> tuple[list[Tier], Sequence[Interval]]:
    """Over another tier's turns, a tier `speaker` whose labels are short says whose they are."""
    for tier in tiers:
        short = all(_NAME.fullmatch(i.label) for i in tier.intervals)
        if _WHO.fullmatch(tier.name) and tier.intervals and short:
            others = [other for other in tiers if other is not tier]
            if any(_may_hold_turns(other) and _same_spans(tier, other) for other in others):
                return others, tier.intervals
    return list(tiers), ()


def _label_at(labels: Sequence[Interval], turn: Interval) -> str:
    centre = (turn.start + turn.end) // 2
    at = bisect_right(labels, centre, key=lambda label: label.end)
    return labels[at].label if at < len(labels) and labels[at].start <= centre else ""


def _named(tiers: Sequence[Tier], wanted: str, path: Path) -> list[Tier]:
    """`pinyin` also names `Anna - pinyin` and `pinyin@Bo`."""
    names = [name.strip().casefold() for name in (wanted, *wanted.split(",")) if name.strip()]
    part = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names))})(?![^\W_])")
    chosen = [tier for tier in tiers if tier.name.casefold() in names]
    if chosen := chosen or [tier for tier in tiers if part.search(tier.name.casefold())]:
        return chosen
    listed = ", ".join(repr(tier.name) for tier in tiers)
    raise EarlingError(f"{path} has no tier {wanted!r}, only {listed}; name one with --text-tier")


def _may_hold_turns(tier: Tier) -> bool:
    if speaker_and_role(tier)[1] or not tier.intervals or _NOT_SPEECH.search(tier.name):
        return False
    if split_mark(tier.name)[1]:
        return False
    return not tier.dependent or tier.name.partition("@")[0] == "tx"  # under `ref`, as in Toolbox


def _kind(tier: Tier) -> int:
    return next((rank for rank, kind in enumerate(_KIND) if kind.search(tier.name)), len(_KINDS))


def _speaker(tier: Tier) -> str:
    name = speaker_and_role(tier)[0]
    for kind in () if tier.speaker else _KIND:
        name = kind.sub("", name)
    return name.strip(" -_/@.()")


def _once_each(tiers: Sequence[Tier], path: Path) -> list[Tier]:
    """Without the tiers that write or annotate another tier's speech again."""
    repeats: set[int] = set()
    tiers = [tier for tier in tiers if not _annotates(tier, tiers)]
    ranked = sorted(tiers, key=lambda tier: (_kind(tier), not _in_characters(tier)))
    for (first, a), (second, b) in combinations(enumerate(ranked), 2):
        if {first, second} & repeats or not (_covers(a, b) or _covers(b, a)):
            continue
        both_named = all(t.speaker or (_kind(t) < len(_KINDS) and _speaker(t)) for t in (a, b))
        if both_named and _speaker(a) != _speaker(b):
            continue
        same_spans = _same_spans(a, b)
        by_script = same_spans and _in_characters(a) > _in_characters(b)
        if by_script or (_kind(a) < _kind(b) and _covers(a, b)):
            repeats.add(second)
        elif same_spans or not _replies(a, b):
            raise AmbiguousError(
                f"In {path}, the tiers {a.name!r} and {b.name!r} cover the same speech. "
                "Say how to read them:",
                {
                    **{
                        ("--text-tier", t.name): f"only {t.name!r} is the transcript"
                        for t in (a, b)
                    },
                    ("--speakers", "tier"): "each tier is a speaker, and they talk at once",
                },
            )
    return [tier for number, tier in enumerate(ranked) if number not in repeats]


def _annotates(tier: Tier, tiers: Sequence[Tier]) -> bool:
    """Within others' turns, by its name, or because they are in characters and it is not."""
    if _MARKS.fullmatch(tier.name):
        others = [other for other in tiers if not _MARKS.fullmatch(other.name)]
    elif _kind(tier) > 1 and not tier.speaker and not _in_characters(tier):
        others = list(filter(_in_characters, tiers))
    else:
        return False
    return _covers(Tier("", sorted(turn for other in others for turn in other.intervals)), tier)


def _in_characters(tier: Tier) -> bool:
    return 2 * sum(bool(re.search(f"[{HAN}]", i.label)) for i in tier.intervals) > len(
        tier.intervals
    )


def _replies(a: Tier, b: Tier) -> bool:
    """A listener's few words fall within the other's turns, but share no boundary with them."""
    edges = [{edge for i in tier.intervals for edge in i[:2]} for tier in (a, b)]
    return not edges[0] & edges[1] and min(len(a.intervals), len(b.intervals)) < 3


def _same_spans(a: Tier, b: Tier) -> bool:
    return _covers(a, b) and _covers(b, a)


def _covers(outer: Tier, inner: Tier) -> bool:
    ends, shared = [interval.end for interval in outer.intervals], 0
    for start, end, _ in inner.intervals:
        for index in range(bisect_right(ends, start), len(ends)):
            if (other := outer.intervals[index]).start >= end:
                break
            shared += min(end, other.end) - max(start, other.start)
    return shared >= COVERED * sum(end - start for start, end, _ in inner.intervals)
