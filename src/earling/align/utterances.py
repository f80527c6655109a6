"""From utterances to their tiers, a few minutes of one speaker at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earling.align.arrays import Floats
from earling.align.decode import SURE_FIT, Path, adapted, decode
from earling.align.features import FRAME_TICKS, GRID, Sound, analyse, normalised
from earling.align.fit import MISFIT, UNTRANSCRIBED_FRAMES, Verdict, judge
from earling.align.graph import STATES_PER_PHONE, build_graph, fewest_frames
from earling.align.model import Aligner
from earling.align.sentences import LONG_FRAMES, Sentence, find_sentences, gaps
from earling.align.text import Language
from earling.align.tiers import Said, Tiers, make_tiers, spelt_tones, spoken_words
from earling.align.tones import with_spoken_tones
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.mandarin.words import Word

GROUP_SECONDS = 300
LONGEST_SECONDS = 2 * 3600
MOST_CHARACTERS_A_SECOND = 100  # beyond which a text is refused unread
LONGEST_CELL = 300  # characters of text in the table
FLAT_DB = 6  # steady noise varies this much


class Take(NamedTuple):
    """An utterance, or a sentence of one, that is ready to align."""

    samples: Floats
    sound: Sound
    words: list[Word]

    def part(self, sentence: Sentence) -> "Take":
        words, frames = sentence
        samples = self.samples[frames.start * GRID.hop : frames.stop * GRID.hop]
        return Take(samples, self.sound.part(frames), self.words[words])


class Row(NamedTuple):
    """A line of the table of fits. Times are ticks from the utterance's start."""

    start: int
    end: int
    text: str
    verdict: Verdict


class AlignedUtterance(NamedTuple):
    tiers: Tiers  # none if it is not aligned
    rows: list[Row]  # the first is for the whole utterance; a long one has more for its parts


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
    if max(STATES_PER_PHONE, fewest_frames(words)) > len(samples) // GRID.hop:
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
    return words


def align_group(
    group: Sequence[Utterance], language: Language, aligner: Aligner, least_fit: float
) -> list[AlignedUtterance]:
    outcomes, planned = {}, []
    for utterance in group:
        try:
            take = prepare(utterance, language)
            planned.append((utterance, take, sentences_of(take, aligner)))
        except UnusableError as error:
            outcomes[utterance.id] = AlignedUtterance(
                {}, [_whole(utterance, Verdict(False, str(error)))]
            )
    parts = [take.part(sentence) for _, take, sentences in planned for sentence in sentences]
    results = best_paths(aligner, parts)
    for utterance, take, sentences in planned:
        verdicts = []
        kept: list[Said] = []
        for (words, frames), (path, spoken) in zip(sentences, results, strict=False):
            verdicts.append(judge(path, spoken, least_fit))
            if verdicts[-1].aligned:
                kept += (said.shifted(words.start, frames.start) for said in spoken)
        rows = _rows(utterance, take, sentences, verdicts)
        kept = with_spoken_tones(kept, take.samples) if language.mandarin else kept
        tiers = make_tiers(kept, language.mandarin) if rows[0].verdict.aligned else {}
        if tiers and language.spelling and language.spelling.tonal:
            tiers["tones"] = spelt_tones(kept, language.spelling)
        outcomes[utterance.id] = AlignedUtterance(tiers, rows)
    return [outcomes[utterance.id] for utterance in group]


def sentences_of(take: Take, aligner: Aligner) -> list[Sentence]:
    if len(take.sound.loud) > LONG_FRAMES:
        return find_sentences(aligner, take.sound, take.words)
    return [Sentence(slice(0, len(take.words)), slice(0, len(take.sound.loud)))]


def best_paths(aligner: Aligner, takes: Sequence[Take]) -> Iterator[tuple[Path, list[Said]]]:
    """For takes of one speaker."""
    sounds = normalised([take.sound for take in takes], aligner.typical)
    graphs = [build_graph(take.words, aligner.numbers) for take in takes]
    features = adapted(aligner, [aligner.features(s.cepstra) for s in sounds], sounds, graphs)
    for take, graph, frames in zip(takes, graphs, features, strict=True):
        path = decode(aligner, graph, frames, take.sound.loud)
        if len(takes) > 1 and path.mean_fit < SURE_FIT:
            # It may be another voice or microphone than the rest of its folder.
            [frames] = adapted(aligner, [frames], [take.sound], [graph])
            path = decode(aligner, graph, frames, take.sound.loud)
        yield path, spoken_words(take.words, graph, path.states)


def _whole(utterance: Utterance, verdict: Verdict) -> Row:
    text = utterance.text or ""
    return Row(0, utterance.end - utterance.start, _shortened(text), verdict)


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"


def _rows(
    utterance: Utterance, take: Take, sentences: Sequence[Sentence], verdicts: Sequence[Verdict]
) -> list[Row]:
    """A long recording stands if most of its words are found. The rest are left unlabelled."""
    if len(take.sound.loud) <= LONG_FRAMES:
        return [_whole(utterance, verdicts[0])]
    pairs = list(zip(sentences, verdicts, strict=True))
    total = sum(not word.optional for word in take.words)
    found = sum(not w.optional for s, v in pairs if v.aligned for w in take.words[s.words])
    fits = [verdict.fit for verdict in verdicts if verdict.aligned]
    note = f"only {found} of its {total} words were found" if found < total else ""
    if not fits or 2 * found < total:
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
