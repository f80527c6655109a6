"""Where a transcript and its audio differ: text that was not said, and speech that has no text.

Most transcripts are right, and are simply followed. Where that fits badly, a second search may
pass over any syllables and any audio, and what it keeps is then aligned like a right transcript.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median, median_high
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earling.acoustics.tracks import PITCH_GRID, semitones
from earling.align.arrays import Floats
from earling.align.decode import SURE_FIT, WHOLE, Path, adapted, decode
from earling.align.detours import DetourSearch, Gap, Part, parts_of, without
from earling.align.features import GRID, Sound, analyse, locally_normalised, near, normalised
from earling.align.graph import Graph, build_graph
from earling.align.model import Aligner
from earling.align.tiers import Said, phone_count, spoken_words
from earling.mandarin.words import Word

DETOUR_SLACK = 0.08  # below the least fit, a stretch is better taken as other speech
SLOW_SLACK, UNADAPTED_SLACK = 0.4, 0.25
QUIET_SHARE = 0.005  # of the frames: beside music, few are silent
SUSPICIOUS = 50.0  # one that falls so far short in log likelihood may be worth a detour
HELD = 4.5  # and so may a phone that is so many times the median's length
SQUEEZED_EVIDENCE = 6.0
SLOW = 0.4  # of `running`
SLIP_SYLLABLES = 3
REPEAT_SYLLABLES = 8  # on each side
REPEAT_SHARE = 0.6  # of a gap's speech that they must cover, and of the other words' fit
QUIET_DB, VOWEL_DB = -12, -4  # from the talker's level; bystanders and hums are below it
# The rest are numbers of frames.
STUB_PHONE, USUAL_PHONE, SLOW_PHONE, LONGEST_PHONE = 4, 9, 18, 90
LEEWAY = 10  # by which a word may move when it is aligned again
EXTRA_SPEECH = 15  # fewer may belong to the word beside them
SYLLABLE_VOICING = range(5, 60)
REPEAT_VOWELS, EXTRA_VOWELS = 9, 21  # fewer get no note
LONG_EXTRA = 100  # so many may have upset the normalisation


class Take(NamedTuple):
    """An utterance, or a sentence of one, that is ready to align."""

    samples: Floats
    sound: Sound
    words: list[Word]

    def part(self, words: slice, frames: slice) -> "Take":
        samples = self.samples[frames.start * GRID.hop : frames.stop * GRID.hop]
        return Take(samples, self.sound.part(frames), self.words[words])


class Extra(NamedTuple):
    """Speech, or a sound like it, that the transcript does not have."""

    start: int
    stop: int
    first_word: int = 0  # it is another attempt at these words, if there are any
    stop_word: int = 0
    broken_off: bool = False  # within the last of them

    def shifted(self, words: int, frames: int) -> "Extra":
        by = words if self.stop_word else 0
        span = self.start + frames, self.stop + frames
        return Extra(*span, self.first_word + by, self.stop_word + by, self.broken_off)


class Match(NamedTuple):
    path: Path
    spoken: list[Said]
    extras: list[Extra]
    skipped: int = 0  # syllables
    listed: bool = False  # its words took whole bursts of sound

    @property
    def evidence(self) -> float:
        return float(self.path.fit.sum())


def matches(aligner: Aligner, takes: Sequence[Take], least_fit: float) -> Iterator[Match]:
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
        match = _checked(aligner, take, frames, graph, path, least_fit)
        yield without_stubs(_without_squeezed(aligner, take, frames, match, least_fit))


def without_stubs(match: Match) -> Match:
    """In slow speech, a syllable of a longer word that is as short as can be was not said."""
    paces = [[(own[-1] - own[0]) / (len(own) - 1) for own in said.edges] for said in match.spoken]
    if not paces or median_high(pace for own in paces for pace in own) < SLOW_PHONE:
        return match
    spoken, skipped = [], match.skipped
    for said, own in zip(match.spoken, paces, strict=True):
        stubs = tuple(at for at, pace in enumerate(own) if pace < STUB_PHONE)
        written = len(said.word.variants[0].syllables)
        if said.unsaid or not 0 < len(stubs) < len(own) == written:
            spoken.append(said)
            continue
        word = without(said.word._replace(variants=(said.variant,)), stubs)
        edges = [kept for at, kept in enumerate(said.edges) if at not in stubs]
        spoken.append(said._replace(word=word, variant=word.variants[0], edges=edges, unsaid=stubs))
        skipped += len(stubs)
    return match._replace(spoken=spoken, skipped=skipped)


def _checked(
    aligner: Aligner, take: Take, frames: Floats, graph: Graph, path: Path, least_fit: float
) -> Match:
    """The path that follows the whole text, unless it gives cause for a search with detours."""
    match = Match(path, spoken_words(take.words, graph, path.states), [])
    lengths = [b - a for said in match.spoken for edges in said.edges for a, b in pairwise(edges)]
    pace, detour_fit = median(lengths or [USUAL_PHONE]), least_fit - DETOUR_SLACK
    held = max(lengths, default=0) > min(LONGEST_PHONE, HELD * pace)
    if not (held or _is_suspicious(take, path, detour_fit, aligner.usual_margin)):
        return match
    # A word that is said on its own may hold its vowel, and the model knows no such vowels.
    running = min(1, USUAL_PHONE / pace) ** 2
    detour_fit -= SLOW_SLACK * (1 - running)
    search = DetourSearch(aligner, list(parts_of(take.words)), detour_fit, running)
    return _mended(search, take, frames, match)


def _without_squeezed(
    aligner: Aligner, take: Take, frames: Floats, match: Match, least_fit: float
) -> Match:
    """In a slowly read list, a skipped word hides at little cost in its neighbour's long vowel.

    So a word that is far shorter than the others stays only if the rest fit worse without it.
    """
    spoken = [said for said in match.spoken if not said.is_filler and not said.word.optional]
    lengths = [(said.stop - said.start) / phone_count([said]) for said in spoken]
    if not spoken or median_high(lengths) < SLOW_PHONE or 2 * min(lengths) > median_high(lengths):
        return match
    short, trials = spoken[int(np.argmin(lengths))], []
    for said in spoken:
        if said.stop + LEEWAY > short.start and said.start - LEEWAY < short.stop:
            words, word = list(take.words), take.words[said.number]
            words[said.number] = without(word, range(len(word.variants[0].syllables)))
            graph, less = build_graph(words, aligner.numbers), take._replace(words=words)
            path = decode(aligner, graph, frames, take.sound.loud)
            trial = _checked(aligner, less, frames, graph, path, least_fit)
            trials.append((trial._replace(skipped=trial.skipped + len(said.edges)), less))
    trial, less = max(trials, key=lambda pair: pair[0].evidence)
    if trial.evidence < match.evidence - SQUEEZED_EVIDENCE:
        return match
    return _without_squeezed(aligner, less, frames, trial, least_fit)


def _is_suspicious(take: Take, path: Path, detour_fit: float, margin: float) -> bool:
    short = margin * np.cumsum((detour_fit - path.fit) * path.known)
    worst_stretch = (short - np.minimum.accumulate(np.minimum(short, 0))).max()
    return (
        not path.complete
        or worst_stretch > SUSPICIOUS
        or _voiced(take, np.flatnonzero(path.speech & path.paused), VOWEL_DB) >= REPEAT_VOWELS
    )


def _mended(search: DetourSearch, take: Take, frames: Floats, plain: Match) -> Match:
    aligner, best = search.aligner, _kept(search, take, frames, plain)
    if best.spoken and (take.sound.decibels[~best.path.known] > QUIET_DB).sum() < LONG_EXTRA:
        return best
    # Music or another voice has set the level, the mean and the adaptation: take them anew.
    sound = analyse(take.samples, quiet_share=QUIET_SHARE)
    lenient = replace(search, detour_fit=search.detour_fit - UNADAPTED_SLACK)
    parts = lenient.run(aligner.features(locally_normalised(sound, aligner.typical)), sound.loud)[0]
    found = [said._replace(number=search.parts[said.number].number) for said in parts]
    if not (found := max(best.spoken, found, key=phone_count)):
        return plain if plain.path.mean_fit >= SURE_FIT else best
    again = _refitted(search, take, found)
    if again.spoken and again.path.mean_fit < SURE_FIT:
        again = _refitted(search, take, again.spoken)
    return max(best, again, key=lambda match: match.evidence)


def _refitted(search: DetourSearch, take: Take, found: Sequence[Said]) -> Match:
    """The search again, with features that are fitted to the stretch where words were found."""
    aligner, within = search.aligner, np.zeros(len(take.sound.loud), bool)
    for said, after in pairwise([*found, found[-1]]):
        within[said.start : (after if after.start < said.stop + LONG_EXTRA else said).stop] = True
    around = near(within, LEEWAY)
    sound = analyse(take.samples, around, QUIET_SHARE)
    [own] = normalised([sound._replace(loud=sound.loud & within)], aligner.typical)
    graph = build_graph(take.words[found[0].number : found[-1].number + 1], aligner.numbers)
    features = [aligner.features(own.cepstra)]
    [frames] = adapted(aligner, features, [sound], [graph], excluded=[~around])
    return _kept(search, take._replace(sound=sound), frames)


def _kept(search: DetourSearch, take: Take, frames: Floats, plain: Match | None = None) -> Match:
    """What the search finds, aligned without the rest."""
    found, loose = search.run(frames, take.sound.loud)
    if any(len(g.speech) >= 2 * EXTRA_SPEECH for g in list(search.gaps(found, loose.speech))[1:]):
        # A quick search commits itself to a false start, and pieces the word together from two.
        found, loose = replace(search, thorough=True).run(frames, take.sound.loud)
    unsaid: dict[int, tuple[int, ...]] = defaultdict(tuple)
    excluded, voiced = np.zeros(len(frames), bool), []
    for gap in search.gaps(found, loose.speech):
        if _is_slip(gap, take, search.parts) or _is_held(gap, search):
            continue
        for part in gap.skipped:
            unsaid[part.number] += tuple(part.syllables)
        excluded[gap.frames[LEEWAY:-LEEWAY]] = True
        if len(gap.speech) >= EXTRA_SPEECH:
            excluded[gap.speech[0] : gap.speech[-1] + 1] = True
            if (vowels := _voiced(take, gap.speech, VOWEL_DB)) >= REPEAT_VOWELS:
                voiced.append((gap, vowels))
    if plain and plain.path.complete and not (unsaid or voiced or excluded[plain.path.known].any()):
        return plain
    words = [without(word, unsaid[number]) for number, word in enumerate(take.words)]
    graph = build_graph(words, search.aligner.numbers)
    path = decode(search.aligner, graph, frames, take.sound.loud, WHOLE, excluded)
    spoken = [s._replace(unsaid=unsaid[s.number]) for s in spoken_words(words, graph, path.states)]
    named = ((_extra(search, gap, take, frames, path.mean_fit), vowels) for gap, vowels in voiced)
    extras = [extra for extra, vowels in named if extra.stop_word or vowels >= EXTRA_VOWELS]
    return Match(path, spoken, extras, sum(map(len, unsaid.values())))


def _is_held(gap: Gap, search: DetourSearch) -> bool:
    """In slow speech, a syllable's length of sound that touches a word is the rest of that word."""
    if search.running > SLOW or gap.skipped or not 0 < len(gap.speech) < SYLLABLE_VOICING.stop:
        return False
    after = gap.before >= 0 and gap.speech[0] < gap.frames.start + LEEWAY
    before = gap.after < len(search.parts) and gap.speech[-1] >= gap.frames.stop - LEEWAY
    return bool(after or before)


def _is_slip(gap: Gap, take: Take, parts: Sequence[Part]) -> bool:
    """A few syllables with about as much speech in their place were said, if not well.

    So was a little of a longer word in mid-sentence, of which fast speech may leave no trace.
    """
    syllables = (own for part in gap.skipped for own in part.word.variants[0].syllables)
    count = sum(max(1, len(phones) // 2) for phones in syllables)  # a lexicon does not divide words
    if not 0 < count <= SLIP_SYLLABLES:
        return False
    each = _voiced(take, gap.speech, QUIET_DB) // count
    reduced = 0 <= gap.before < gap.after < len(parts) and (
        parts[gap.before].number == parts[gap.after].number
        or (count == 1 and gap.skipped[0].divided)
    )
    return each < SYLLABLE_VOICING.stop and (reduced or each >= SYLLABLE_VOICING.start)


def _extra(search: DetourSearch, gap: Gap, take: Take, frames: Floats, usual_fit: float) -> Extra:
    """With the text beside it, if it is another attempt at that."""
    start, stop = int(gap.speech[0]), int(gap.speech[-1]) + 1
    if len(gap.speech) > REPEAT_SYLLABLES * SYLLABLE_VOICING.stop:
        return Extra(start, stop)
    first, parts = max(0, gap.before + 1 - REPEAT_SYLLABLES), search.parts
    nearby = replace(search, parts=parts[first : gap.after + REPEAT_SYLLABLES])
    span = slice(max(0, start - LEEWAY), stop + LEEWAY)  # weak consonants are not loud
    found, path = nearby.run(frames[span], take.sound.loud[span])
    numbers = [first + said.number for said in found]
    covered = sum(int(path.speech[said.start : said.stop].sum()) for said in found)
    if (
        {gap.before, gap.after}.isdisjoint(numbers)
        or covered < REPEAT_SHARE * len(gap.speech)
        or path.mean_fit < REPEAT_SHARE * usual_fit
    ):
        return Extra(start, stop)
    broken_off = any(part.syllables.start for part in parts[numbers[-1] + 1 : numbers[-1] + 2])
    return Extra(start, stop, parts[numbers[0]].number, parts[numbers[-1]].number + 1, broken_off)


def _voiced(take: Take, frames: NDArray[np.int64], least_db: float) -> int:
    """How many of the frames are this loud and have a pitch, as clicks and breaths do not."""
    frames = frames[take.sound.decibels[frames] > least_db]
    if len(frames) < SYLLABLE_VOICING.start:
        return 0
    pitch = semitones(take.samples[frames[0] * GRID.hop : (frames[-1] + 4) * GRID.hop])
    at = (frames - frames[0]) * GRID.hop // PITCH_GRID.hop
    return int(np.isfinite(pitch[at[at < len(pitch)]]).sum())
