"""Existing alignments as a corpus's tiers. Syllables and tones follow from toned phones."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.progress import progress
from earling.core.segments import Interval, Segments, Tier
from earling.core.storage import StrPath
from earling.core.time import to_seconds
from earling.corpora.files import name_key
from earling.corpora.label_files import LabelFile, LabelFiles, SharedFileError
from earling.corpora.machine_labels import CheckedLabels
from earling.corpora.tiers import speaker_and_role
from earling.corpora.tones import Tiers, with_tone_tiers
from earling.mandarin.characters import HAN

NOT_SPEECH = frozenset(
    {"sil", "sp", "<eps>", "spn", "<unk>", "<sil>", "[sil]", "<p:>", "nsn"}
    | {"silb", "sile", "!enter", "!exit", "sent-start", "sent-end", "<s>", "</s>"}  # HTK's ends
)
OVERRUN = 100_000  # ticks that a tier may pass the recording's end by, as codecs and aligners round
WORD_SHARE = 0.8  # of a tier's labels that are in the transcript, if it is one of words
MAUS_PHONES = "MAU"
_KALDI_POSITION = re.compile(r"_[BIES]$")


def read_each(
    corpus: Corpus,
    source: Path,
    read: Callable[[Utterance, Iterator[LabelFile]], Tiers],
    fault: str,
    encoding: str | None = None,
) -> tuple[dict[str, Tiers], dict[str, str]]:
    """By utterance, what `read` takes from its labels, or else the reason that there is nothing."""
    timed, found, reasons = LabelFiles(corpus, source, encoding), {}, {}
    with progress("Reading labels", len(corpus.utterances)) as advance:
        for utterance in corpus.utterances:
            try:
                found[utterance.id] = read(utterance, timed.grids(utterance))
            except SharedFileError:
                raise
            except (EarlingError, OSError) as error:
                reasons[utterance.id] = f"{fault}: {error}"
            advance(1)
    return found, reasons


def with_alignments(
    corpus: Corpus,
    source: StrPath,
    encoding: str | None = None,
    checked: CheckedLabels | None = None,
) -> Corpus:
    """The corpus with the tiers of a folder or a file of timed labels, less the unaligned."""
    spans = Counter(utterance.recording for utterance in corpus.utterances)

    def read(utterance: Utterance, grids: Iterator[LabelFile]) -> Tiers:
        alone = spans[utterance.recording] == 1 and utterance.start == 0
        to_the_end = (
            utterance.end + OVERRUN >= corpus.wholes.get(utterance.recording, utterance).end
        )
        grid = _with_phones(utterance, grids)
        if checked:
            grid = grid._replace(tiers=checked.throughout(utterance, grid.tiers))
        return _tiers_of(utterance, grid, alone and to_the_end)

    found, reasons = read_each(corpus, Path(source), read, "unaligned", encoding)
    return with_tones(corpus.skipping(reasons), found)


def with_tones(corpus: Corpus, found: Mapping[str, Tiers]) -> Corpus:
    """The corpus with its utterances' tiers, and the syllables and tones that follow from them."""
    held = {role for tiers in found.values() for role in tiers if tiers[role]}
    found = with_tone_tiers(found, {u.id: u.text or "" for u in corpus.utterances})
    roles = sorted({role for tiers in found.values() for role in tiers if tiers[role]})
    tiers = {
        role: Segments.from_intervals({name: t.get(role, []) for name, t in found.items()})
        for role in roles
    }
    return replace(corpus, tiers=tiers, derived=frozenset(tiers) - held)


def _with_phones(utterance: Utterance, grids: Iterator[LabelFile]) -> LabelFile:
    lacking = []
    for grid in grids:
        if grid.unnamed:
            grid = grid._replace(tiers=_with_roles(grid.tiers, utterance.text or ""))
        if any(speaker_and_role(t)[1] == "phones" and not t.points for t in grid.tiers):
            return grid
        lacking.append(grid)
    names = ", ".join(repr(tier.name) for tier in lacking[0].tiers)
    fix = (
        "name a file of phones `phones.ctm` or `phones.mlf`" if lacking[0].unnamed else "rename one"
    )
    raise EarlingError(f"{lacking[0].file} has no tier named 'phones', only {names}; {fix}")


def _with_roles(tiers: Sequence[Tier], text: str) -> list[Tier]:
    """Where no file is named for them, the one tier that is not of words is taken for phones."""
    words = set(re.findall(r"[\w']+", text.casefold()))

    def of_words(tier: Tier) -> bool:
        labels = [label for *_, name in tier.intervals if (label := _speech_label(name))]
        spelt = sum(x.casefold() in words or bool(re.search(f"[{HAN}]", x)) for x in labels)
        return spelt > WORD_SHARE * len(labels)

    tiers = [
        t if speaker_and_role(t)[1] or not of_words(t) else replace(t, name="words") for t in tiers
    ]
    roles = {tier.name: speaker_and_role(tier)[1] for tier in tiers}
    unknown = [name for name, role in roles.items() if not role]
    if "phones" in roles.values() or len(unknown) != 1:
        return tiers
    return [tier if roles[tier.name] else replace(tier, name="phones") for tier in tiers]


def _tiers_of(utterance: Utterance, grid: LabelFile, whole: bool) -> Tiers:
    named = [(*speaker_and_role(tier), tier) for tier in grid.tiers if not tier.points]
    own = name_key(utterance.speaker)
    if not whole and any(name_key(speaker) == own and role for speaker, role, _ in named):
        named = [entry for entry in named if name_key(entry[0]) in ("", own)]
    tiers: Tiers = {}
    seen = set()
    for speaker, role, tier in named:
        if role and (speaker, role) not in seen:
            seen.add((speaker, role))
            tiers.setdefault(role, []).extend(speech_within(utterance, tier, grid, whole))
    if not tiers.get("phones"):
        raise EarlingError(f"the phones tier of {grid.file} has no speech")
    return tiers


def speech_within(utterance: Utterance, tier: Tier, grid: LabelFile, whole: bool) -> list[Interval]:
    """With times from the utterance's start. If it is the `whole` recording, none may be later."""
    first, last = utterance.start - grid.origin, utterance.end - grid.origin
    speech = _speech(tier)
    if (whole or grid.origin) and speech and speech[-1][1] > last + OVERRUN:
        raise EarlingError(
            f"{grid.file} has speech until {to_seconds(speech[-1][1]):.2f} s, but the recording "
            f"ends at {to_seconds(last):.2f} s; is it another recording's?"
        )
    return [
        Interval(max(a, first) - first, min(b, last) - first, label)
        for a, b, label in speech
        if first <= (a + b) // 2 < last
    ]


def _speech(tier: Tier) -> Sequence[Interval]:
    """Only the tiers that aligners write have labels for silence: elsewhere `sp` may be Spanish."""
    role = speaker_and_role(tier)[1]
    named = (Interval(a, b, _speech_label(x, role == "phones")) for a, b, x in tier.intervals)
    speech = [interval for interval in named if interval.label]
    numbered = role.endswith("tones") and all(label.isdecimal() for *_, label in speech)
    aligners = numbered or role in ("words", "syllables", "phones") or tier.name == MAUS_PHONES
    return speech if aligners else tier.intervals


@cache
def _speech_label(label: str, of_phones: bool = True) -> str:
    """In any other tier, `type_B` and `type_E` are two labels."""
    name = _KALDI_POSITION.sub("", label) if of_phones else label
    return "" if name.lower() in NOT_SPEECH else name
