"""Changed copies of an aligned corpus, with their tiers moved to match, for train_tagger.py."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import augment
import numpy as np
import soundfile
import train_tagger_tones as tones

from earling.acoustics.tracks import PITCH_GRID, semitones
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.seeds import generator
from earling.core.segments import Interval, Segments
from earling.core.time import SAMPLE_RATE as RATE
from earling.core.time import TICKS_PER_SECOND, to_ticks
from earling.formats.textgrid import Tier, read_textgrid, write_textgrid

Random = np.random.Generator
SHORTEST_FINAL = 120_000  # ticks; a shorter one is too reduced to pass for a citation form


class Take(NamedTuple):
    samples: np.ndarray
    tiers: Mapping[str, Sequence[Interval]]
    source: Utterance | None = None

    def resampled(self, samples: np.ndarray) -> "Take":
        """With these samples, which are the old ones evenly stretched."""
        return self._moved(samples, lambda at: round(at * len(samples) / len(self.samples)))

    def cut(self, start: int, end: int) -> "Take":
        tiers = {n: [i for i in t if start <= i.start < end] for n, t in self.tiers.items()}
        samples = self.samples[start * RATE // TICKS_PER_SECOND : end * RATE // TICKS_PER_SECOND]
        return self._replace(tiers=tiers)._moved(samples, lambda at: at - start)

    def sentence(self, pitch: np.ndarray | None = None) -> tones.Sentence:
        """With this pitch track, or else its own."""
        onsets = np.array([phone.start for phone in self.tiers["phone"]])
        finals = [
            own._replace(start=max(own.start, onsets[np.searchsorted(onsets, own.end) - 1]))
            for own in self.tiers["tone"]
        ]
        return tones.Sentence(semitones(self.samples) if pitch is None else pitch, finals)

    def retoned(self, pitch: np.ndarray, given: Mapping[int, str]) -> "Take":
        """Resynthesised throughout, so that no seam shows which syllables were changed."""
        samples = augment.repitched(self.samples, PITCH_GRID.centres(len(pitch)) / 1e6, pitch)
        tier = [i._replace(label=given.get(n, i.label)) for n, i in enumerate(self.tiers["tone"])]
        return Take(samples, {**self.tiers, "tone": tier})

    def trimmed(self, random: Random) -> "Take":
        """Without most of the silence at each end."""
        lead, tail = (int(random.uniform(0, 0.6) ** 2 * TICKS_PER_SECOND) for _ in range(2))
        tier = self.tiers["tone"]
        return self.cut(max(0, tier[0].start - lead), tier[-1].end + tail)

    def _moved(self, samples: np.ndarray, move: Callable[[int], int]) -> "Take":
        end = to_ticks(len(samples) / RATE)
        tiers = {
            name: [Interval(move(a), min(move(b), end), label) for a, b, label in tier]
            for name, tier in self.tiers.items()
        }
        return self._replace(samples=samples, tiers=tiers)


Change = Callable[[Take, Random], Iterator[tuple[str, Take]]]


def read(corpus: Corpus, utterance: Utterance) -> Take:
    tiers = {name: tier.intervals(utterance.id) for name, tier in corpus.tiers.items()}
    return Take(audio.read_utterance(utterance), tiers, utterance)


def joined(takes: Sequence[Take], pauses: Sequence[float]) -> Take:
    """With a pause before each, and one at the end."""
    samples, tiers = np.zeros(0, np.float32), defaultdict(list)
    for take, pause in zip(takes, pauses, strict=False):
        samples = np.pad(samples, (0, int(pause * RATE)))
        shift = to_ticks(len(samples) / RATE)
        for name, tier in take.tiers.items():
            tiers[name] += [Interval(a + shift, b + shift, label) for a, b, label in tier]
        samples = np.concatenate([samples, take.samples])
    return Take(np.pad(samples, (0, int(pauses[-1] * RATE))), tiers)


def _recorded(take: Take, random: Random) -> Take:
    return take._replace(samples=augment.any_microphone(take.samples, random))


def _sped(take: Take, random: Random) -> Take:
    return take.resampled(augment.sped(take.samples, np.exp(random.uniform(-0.2, 0.22))))


def _sentence(take: Take, random: Random) -> Take:
    """Another voice and microphone."""
    if random.random() < 0.5:
        return _recorded(_sped(take, random), random)
    hertz = np.exp(random.uniform(np.log(85), np.log(340)))
    formants = (hertz / _median_hertz(take)) ** 0.22 * random.uniform(0.95, 1.05)
    spread, length = random.uniform(0.7, 1.3), np.exp(random.uniform(-0.3, 0.35))
    changed = augment.revoiced(take.samples, hertz, formants, spread, length)
    return _recorded(take.resampled(changed), random)


def _median_hertz(take: Take) -> float:
    return float(2 ** (np.nanmedian(semitones(take.samples)) / 12))


def _citations(take: Take, random: Random) -> Iterator[Take]:
    """The sentence's fuller syllables, in random order, each with a citation contour."""
    hertz = np.clip(_median_hertz(take) * np.exp(random.uniform(-0.3, 0.65)), 85, 350)
    half_range = random.uniform(2.5, 6)
    for index in random.permutation(len(take.tiers["tone"])):
        start, end, tone = take.tiers["tone"][index]
        syllable = take.cut(start, end)
        phones = syllable.tiers["phone"]
        if tone == "5" or len(phones) != 2 or phones[1].end - phones[1].start < SHORTEST_FINAL:
            continue
        if np.isfinite(semitones(syllable.samples)[phones[1].start // 20_000 :]).mean() < 0.7:
            continue  # overlap-add changes the pitch of voiced stretches only
        tone = tone if random.random() < 0.4 else str(random.integers(1, 5))
        contour = 12 * np.log2(hertz) + half_range * tones.drawn(tone, random, last=True)
        said, final = augment.cited(syllable.samples, phones[1].start / 1e6, tone, contour, random)
        middle, end = to_ticks(final), to_ticks(len(said) / RATE)
        parts = [Interval(0, middle, phones[0].label), Interval(middle, end, phones[1].label)]
        yield Take(said, {"tone": [Interval(0, end, tone)], "phone": parts})


def _word(take: Take, random: Random) -> Take:
    """The last few syllables as they were said: only they end as a word on its own does."""
    last = take.tiers["tone"][-random.integers(1, 4) :]
    word = take.cut(last[0].start, last[-1].end + 60_000)
    return word._replace(samples=augment.faded(word.samples))


def _alone(takes: Sequence[Take], random: Random) -> Take:
    pauses = random.uniform(0, 0.75, len(takes) + 1) ** 2 * (random.random() < 0.6)
    pauses[1:-1] += 0.15 * (len(takes) > 2)  # two make a word, and more a list
    take = joined(takes, pauses)
    faster = augment.sped(take.samples, np.exp(random.uniform(-0.15, 0.18)))
    return _recorded(take.resampled(faster), random)


def other_voices(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    yield "sentence", _sentence(take.trimmed(random), random)
    if random.random() < 0.5:
        yield "word", _alone([_word(take, random)], random)


def other_tones(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    take = take.trimmed(random)
    if len((sentence := take.sentence()).changeable()) > 2:
        take = take.retoned(*tones.swapped(sentence, random))
        yield "swapped", _recorded(_sped(take, random), random) if random.random() < 0.4 else take


def said_alone(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    citations, size = list(islice(_citations(take, random), 4)), random.choice([1, 1, 1, 2, 4])
    for first in range(0, len(citations), size):
        yield f"citation{first}", _alone(citations[first : first + size], random)


def wrong_contours(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    """Every third syllable is changed, to a wrong tone and to its own in turn.

    The tier `tone` stays as the text has it, and `given` holds the changed syllables.
    """
    take = take.trimmed(random)
    if len((sentence := take.sentence()).changeable()) < 4:
        return
    tier = take.tiers["tone"]
    for source in (tones.textbook, tones.average, tones.borrowed, tones.citation):
        places, turn = list(sentence.changeable())[random.integers(3) :: 3], random.integers(2)
        wanted = {
            place: tones.other_tone(tier[place].label, random)
            if (turn + n) % 2
            else tier[place].label
            for n, place in enumerate(places)
        }
        pitch, given = tones.retoned(sentence, wanted, source, random)
        changed = [tier[place]._replace(label=tone) for place, tone in given.items()]
        yield (
            source.__name__,
            Take(take.retoned(pitch, {}).samples, {**take.tiers, "given": changed}),
        )


def other_channels(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    """One change at a time."""
    yield "unchanged", (take := take.trimmed(random))
    usual = _median_hertz(take)
    for name, hertz in (("low-voice", 90), ("high-voice", 300)):
        yield name, take.resampled(augment.revoiced(take.samples, hertz, (hertz / usual) ** 0.22))
    for microphone in (augment.phone, augment.laptop, augment.mp3):
        yield microphone.__name__, take._replace(samples=microphone(take.samples, random))


def copies(
    corpus: Corpus,
    utterances: Sequence[Utterance],
    change: Change,
    folder: Path,
) -> Corpus:
    """Each copy's `split` names its change. Those that `folder` already holds are not remade."""
    made, tiers = [], defaultdict(dict)
    for source in utterances:
        home = folder / source.id
        if not (home / "done").exists():
            take = read(corpus, source)
            _write(home, change(take, generator(0, change.__name__, source.id)))
        for file in sorted(home.glob("*.wav")):
            name = f"{source.id}-{file.stem}"
            end = audio.duration(file)
            made.append(Utterance(name, name, file, 0, end, source.speaker, file.stem))
            for tier in read_textgrid(file.with_suffix(".TextGrid")):
                tiers[tier.name][name] = tier.intervals
    classes = {name: corpus.tiers.get(name, corpus.tiers["tone"]).classes for name in tiers}
    segments = {name: Segments.from_intervals(tiers[name], own) for name, own in classes.items()}
    return Corpus(folder, tuple(made), segments)


def _write(home: Path, takes: Iterator[tuple[str, Take]]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    for name, take in takes:
        file = home / f"{name}.wav"
        soundfile.write(file, take.samples / max(1, np.abs(take.samples).max()), RATE)
        tiers = [Tier(*tier) for tier in take.tiers.items()]
        write_textgrid(file.with_suffix(".TextGrid"), tiers, audio.duration(file) + 100)
    (home / "done").touch()
