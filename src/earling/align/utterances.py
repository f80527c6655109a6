"""From utterances to their tiers, a few minutes of one speaker at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from earling.align.decode import SURE_FIT
from earling.align.features import FRAME_TICKS, GRID, analyse, seconds
from earling.align.fit import (
    MISFIT,
    Verdict,
    describe_extra,
    judge,
    notes,
    unsaid_syllables,
    with_confidence,
)
from earling.align.graph import STATES_PER_PHONE, fewest_frames
from earling.align.high_voices import deepened
from earling.align.language import foreign_share
from earling.align.lists import match_list
from earling.align.mismatch import Extra, Match, Take, matches
from earling.align.model import Aligner
from earling.align.sentences import LONG_FRAMES, Sentence, find_sentences, gaps
from earling.align.text import Language
from earling.align.tiers import Said, Tiers, make_tiers, spelt_tones
from earling.align.tones import with_spoken_tones
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.time import to_seconds
from earling.mandarin.pinyin import spell
from earling.mandarin.words import Word

GROUP_SECONDS = 300
LONGEST_SECONDS = 2 * 3600
MOST_CHARACTERS_A_SECOND = 100  # beyond which a text is refused unread
LONGEST_CELL = 300  # characters of text in the table
MOST_UNSAID_FRAMES = 400  # by which the words, at their shortest, may outlast the audio
UNTRANSCRIBED_FRAMES = 40  # between sentences; fewer are a cough or a breath
NOT_SAID = "not said"
FLAT_DB = 6  # steady noise varies this much


class Row(NamedTuple):
    """A line of the table of fits. Times are ticks from the utterance's start."""

    start: int
    end: int
    text: str
    verdict: Verdict


class WordRow(NamedTuple):
    """A line of the table of words. Times are ticks from the utterance's start."""

    start: int | None
    end: int | None
    word: str
    status: str
    confidence: float
    unsaid: str  # its syllables that were not said, in pinyin
    note: str


class AlignedUtterance(NamedTuple):
    tiers: Tiers  # none if it is not aligned
    rows: list[Row]  # the first is for the whole utterance; a long one has more for its parts
    words: list[WordRow]

    @property
    def fit(self) -> float:
        return self.rows[0].verdict.fit if self.tiers else -np.inf


class UnusableError(EarlingError):
    """An utterance that cannot be aligned, whatever the model."""


def speaker_groups(utterances: Iterable[Utterance], seconds: float) -> list[list[Utterance]]:
    """Each speaker's utterances in order, in runs of about equal length and near `seconds`."""
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker].append(utterance)
    groups: list[list[Utterance]] = []
    for own in by_speaker.values():
        lengths = np.array([utterance.seconds for utterance in own])
        size = lengths.sum() / np.ceil(lengths.sum() / seconds)
        parts = defaultdict(list)
        for utterance, middle in zip(own, np.cumsum(lengths) - lengths / 2, strict=True):
            parts[middle // size].append(utterance)
        groups += parts.values()
    return groups


def prepare(utterance: Utterance, language: Language) -> Take:
    words = _words(utterance, language)
    try:
        samples = audio.read_utterance(utterance)
    except audio.AudioError as error:
        raise UnusableError(error.reason) from error
    if max(STATES_PER_PHONE, fewest_frames(words) - MOST_UNSAID_FRAMES) > len(samples) // GRID.hop:
        raise UnusableError(f"{MISFIT}: it is too long for {utterance.seconds:.2f} s")
    sound = analyse(samples)
    if sound.range_db < FLAT_DB:
        raise UnusableError("no speech: the recording is silence or a steady sound")
    return Take(samples, sound, words)


def _words(utterance: Utterance, language: Language) -> list[Word]:
    if not utterance.text:
        raise UnusableError("no transcript: put its text in a .txt or .lab file of the same name")
    if utterance.seconds > LONGEST_SECONDS:
        raise UnusableError(
            f"too long: the limit for one transcript is {LONGEST_SECONDS // 3600} hours; "
            "cut the recording, or mark its utterances in a TextGrid"
        )
    if len(utterance.text) > MOST_CHARACTERS_A_SECOND * (utterance.seconds + 1):
        raise UnusableError(f"{MISFIT}: it is too long for {utterance.seconds:.2f} s")
    words = language.words(utterance.text)
    if not any(word.pronounceable for word in words):
        fix = "for another language, pass --lexicon" if language.mandarin else "none is listed"
        fix += ". If that is not its text, pass --encoding"
        raise UnusableError(f"nothing pronounceable in {utterance.text[:40]!r}; {fix}")
    if language.mandarin and foreign_share(utterance.text, language) > 0.5:
        raise UnusableError(f"{utterance.text[:40]!r} is not Mandarin; pass --lexicon")
    return words


def align_group(
    group: Sequence[Utterance], language: Language, aligner: Aligner, least_fit: float
) -> list[AlignedUtterance]:
    takes, outcomes = {}, {}
    for utterance in group:
        try:
            takes[utterance] = prepare(utterance, language)
        except UnusableError as error:
            refusal = _whole(utterance, Verdict(False, str(error)))
            outcomes[utterance] = AlignedUtterance({}, [refusal], [])
    outcomes |= _aligned(takes, language, aligner, least_fit)
    if retakes := {
        utterance: Take(samples, analyse(samples), take.words)
        for utterance, take in takes.items()
        if outcomes[utterance].fit < SURE_FIT and (samples := deepened(take.samples)) is not None
    }:
        again = _aligned(retakes, language, aligner, least_fit)
        outcomes |= {
            utterance: own for utterance, own in again.items() if own.fit > outcomes[utterance].fit
        }
    return [outcomes[utterance] for utterance in group]


def _aligned(
    takes: Mapping[Utterance, Take], language: Language, aligner: Aligner, least_fit: float
) -> dict[Utterance, AlignedUtterance]:
    outcomes, planned = {}, []
    for utterance, take in takes.items():
        if language.mandarin and (listed := _as_list(take, aligner, least_fit)):
            outcomes[utterance] = _outcome(
                utterance, take, [_all(take)], [listed], language, least_fit
            )
        else:
            planned.append((utterance, take, sentences_of(take, aligner)))
    parts = [take.part(*sentence) for _, take, sentences in planned for sentence in sentences]
    results = map(with_confidence, matches(aligner, parts, least_fit))
    for utterance, take, sentences in planned:
        own = list(islice(results, len(sentences)))
        outcomes[utterance] = _outcome(utterance, take, sentences, own, language, least_fit)
    return outcomes


def _as_list(take: Take, aligner: Aligner, least_fit: float) -> Match | None:
    match = match_list(aligner, take)
    match = match and with_confidence(match)
    return match if match and judge(match, least_fit).aligned else None


def _outcome(
    utterance: Utterance,
    take: Take,
    sentences: Sequence[Sentence],
    found: Sequence[Match],
    language: Language,
    least_fit: float,
) -> AlignedUtterance:
    origin, verdicts = to_seconds(utterance.start), []
    kept: list[Said] = []
    extras: list[Extra] = []
    for (words, frames), match in zip(sentences, found, strict=True):
        verdict = judge(match, least_fit)
        if verdict.aligned:
            kept += (said.shifted(words.start, frames.start) for said in match.spoken)
            extras += (extra.shifted(words.start, frames.start) for extra in match.extras)
            own = notes(
                take.words[words], match.spoken, match.extras, origin + seconds(frames.start)
            )
            verdict = verdict._replace(note="; ".join(own))
        verdicts.append(verdict)
    rows = _rows(utterance, take, sentences, verdicts, kept)
    if not rows[0].verdict.aligned:
        return AlignedUtterance({}, rows, [])
    kept = with_spoken_tones(kept, take.samples) if language.mandarin else kept
    tiers = make_tiers(kept, language.mandarin)
    if language.spelling and language.spelling.tonal:
        tiers["tones"] = spelt_tones(kept, language.spelling)
    return AlignedUtterance(
        tiers, rows, list(_word_rows(take.words, kept, extras, origin, language))
    )


def _word_rows(
    words: Sequence[Word],
    spoken: Sequence[Said],
    extras: Sequence[Extra],
    origin: float,
    language: Language,
) -> Iterator[WordRow]:
    """Speech that the text lacks is noted on the word that it repeats, or else on the next."""
    found, unsaid = {said.number: said for said in spoken}, unsaid_syllables(words, spoken)
    remarks = defaultdict(list)
    for extra in extras:
        after = next((said for said in spoken if said.stop > extra.start), spoken[-1])
        number = extra.first_word if extra.stop_word else after.number
        remarks[number].append(describe_extra(extra, words, origin))
    for number in sorted(found.keys() | unsaid.keys()):
        word, said, missing = words[number], found.get(number), ""
        if number in unsaid and language.mandarin and word.pronounceable:
            missing = " ".join(spell(word.variants[0].syllables[at]) for at in unsaid[number])
        note = "; ".join(remarks.get(number, ()))
        if said:
            status = "partly said" if said.unsaid else "said"
            span = said.start * FRAME_TICKS, said.stop * FRAME_TICKS
            yield WordRow(*span, word.text, status, said.confidence, missing, note)
        else:
            yield WordRow(None, None, word.text, NOT_SAID, float("nan"), missing, note)


def sentences_of(take: Take, aligner: Aligner) -> list[Sentence]:
    if len(take.sound.loud) > LONG_FRAMES:
        return find_sentences(aligner, take.sound, take.words)
    return [_all(take)]


def _all(take: Take) -> Sentence:
    return Sentence(slice(0, len(take.words)), slice(0, len(take.sound.loud)))


def _whole(utterance: Utterance, verdict: Verdict) -> Row:
    text = utterance.text or ""
    return Row(0, utterance.end - utterance.start, _shortened(text), verdict)


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"


def _rows(
    utterance: Utterance,
    take: Take,
    sentences: Sequence[Sentence],
    verdicts: Sequence[Verdict],
    kept: Sequence[Said],
) -> list[Row]:
    """A long recording stands if most of its words, or of its speech, are matched."""
    if list(sentences) == [_all(take)]:
        return [_whole(utterance, verdicts[0])]
    pairs = list(zip(sentences, verdicts, strict=True))
    total = sum(not word.optional for word in take.words)
    found = sum(not take.words[said.number].optional for said in kept)
    fits = [verdict.fit for verdict in verdicts if verdict.aligned]
    note = f"only {found} of its {total} words were found" if found < total else ""
    speech = sum(take.sound.loud[s.frames].sum() for s, v in pairs if v.aligned)
    if not fits or (2 * found < total and 2 * speech < take.sound.loud.sum()):
        return [_whole(utterance, Verdict(False, f"{MISFIT}: {note}"))]
    whole = _whole(utterance, Verdict(True, note, round(float(np.mean(fits)), 3)))
    return [whole, *(_row(take, *pair) for pair in pairs), *_gaps(take, sentences)]


def _row(take: Take, sentence: Sentence, verdict: Verdict) -> Row:
    text = " ".join(word.text for word in take.words[sentence.words])
    start, end = sentence.frames.start * FRAME_TICKS, sentence.frames.stop * FRAME_TICKS
    return Row(start, end, _shortened(text), verdict)


def _gaps(take: Take, sentences: Sequence[Sentence]) -> Iterator[Row]:
    """Words that were not found, and sound that no words were found for."""
    for gap in gaps(sentences, len(take.words), len(take.sound.loud)):
        if not all(word.optional for word in take.words[gap.words]):
            yield _row(take, gap, Verdict(False, "these words were not found in the audio"))
        elif take.sound.loud[gap.frames].sum() >= UNTRANSCRIBED_FRAMES:
            yield _row(take, gap, Verdict(False, "speech or noise that is not transcribed"))
