"""Changed copies of an aligned corpus, with their tiers moved to match, for train_tagger.py."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import augment
import numpy as np
import soundfile
import soxr

from earling.acoustics.tracks import semitones
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.seeds import generator
from earling.core.segments import Interval, Segments
from earling.core.time import SAMPLE_RATE as RATE
from earling.core.time import TICKS_PER_SECOND, to_ticks
from earling.formats.textgrid import Tier, read_textgrid, write_textgrid

Random = np.random.Generator
TRIAL_UTTERANCES = 20  # of each talker, under each condition
SHORTEST_FINAL = 120_000  # ticks; a shorter one is too reduced to pass for a citation form


class Take(NamedTuple):
    samples: np.ndarray
    tiers: Mapping[str, Sequence[Interval]]
    rate: int = RATE

    def resampled(self, samples: np.ndarray) -> "Take":
        """With these samples, which are the old ones evenly stretched."""
        return self._moved(samples, lambda at: round(at * len(samples) / len(self.samples)))

    def cut(self, start: int, end: int) -> "Take":
        tiers = {n: [i for i in t if start <= i.start < end] for n, t in self.tiers.items()}
        samples = self.samples[start * RATE // TICKS_PER_SECOND : end * RATE // TICKS_PER_SECOND]
        return self._replace(tiers=tiers)._moved(samples, lambda at: at - start)

    def _moved(self, samples: np.ndarray, move: Callable[[int], int]) -> "Take":
        end = to_ticks(len(samples) / RATE)
        tiers = {
            name: [Interval(move(a), min(move(b), end), label) for a, b, label in tier]
            for name, tier in self.tiers.items()
        }
        return Take(samples, tiers)


def _joined(takes: Sequence[Take], pauses: Sequence[float]) -> Take:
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


def _sentence(take: Take, random: Random) -> Take:
    """Another voice and microphone. AISHELL's long silences at each end are often cut."""
    tones = take.tiers["tone"]
    lead, tail = (int(random.uniform(0, 0.6) ** 2 * TICKS_PER_SECOND) for _ in range(2))
    take = take.cut(max(0, tones[0].start - lead), tones[-1].end + tail)
    if random.random() < 0.5:
        changed = augment.sped(take.samples, np.exp(random.uniform(-0.2, 0.22)))
    else:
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
    for index in random.permutation(len(take.tiers["tone"])):
        start, end, tone = take.tiers["tone"][index]
        syllable = take.cut(start, end)
        phones = syllable.tiers["phone"]
        if tone == "5" or len(phones) != 2 or phones[1].end - phones[1].start < SHORTEST_FINAL:
            continue
        if np.isfinite(semitones(syllable.samples)[phones[1].start // 20_000 :]).mean() < 0.7:
            continue  # overlap-add changes the pitch of voiced stretches only
        tone = tone if random.random() < 0.4 else str(random.integers(1, 5))
        said, final = augment.cited(syllable.samples, phones[1].start / 1e6, tone, hertz, random)
        middle, end = to_ticks(final), to_ticks(len(said) / RATE)
        parts = [Interval(0, middle, phones[0].label), Interval(middle, end, phones[1].label)]
        yield Take(said, {"tone": [Interval(0, end, tone)], "phone": parts})


def _word(take: Take, random: Random) -> Take:
    """The last few syllables as they were said: only they end as a word on its own does."""
    tones = take.tiers["tone"][-random.integers(1, 4) :]
    word = take.cut(tones[0].start, tones[-1].end + 60_000)
    return word._replace(samples=augment.faded(word.samples))


def _alone(takes: Sequence[Take], random: Random) -> Take:
    pauses = random.uniform(0, 0.75, len(takes) + 1) ** 2 * (random.random() < 0.6)
    pauses[1:-1] += 0.15
    take = _joined(takes, pauses)
    faster = augment.sped(take.samples, np.exp(random.uniform(-0.15, 0.18)))
    return _recorded(take.resampled(faster), random)


def other_voices(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    yield "sentence", _sentence(take, random)
    if random.random() < 0.5:
        yield "word", _alone([_word(take, random)], random)


def said_alone(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    citations = list(islice(_citations(take, random), 4))
    groups = [citations] if random.random() < 0.15 else [[one] for one in citations]
    for number, group in enumerate(filter(None, groups)):
        yield f"citation{number}", _alone(group, random)


def for_trial(take: Take, random: Random) -> Iterator[tuple[str, Take]]:
    """One change at a time."""
    yield "unchanged", take
    usual = _median_hertz(take)
    for name, hertz in (("low-voice", 90), ("high-voice", 300)):
        yield name, take.resampled(augment.revoiced(take.samples, hertz, (hertz / usual) ** 0.22))
    for microphone in (augment.phone, augment.laptop, augment.mp3):
        yield microphone.__name__, take._replace(samples=microphone(take.samples, random))
    yield "48-kHz", Take(soxr.resample(take.samples, RATE, 48_000), take.tiers, 48_000)


def trial_utterances(corpus: Corpus) -> list[Utterance]:
    by_talker = ([u for u in corpus.utterances if u.speaker == s] for s in corpus.speakers)
    return [u for own in by_talker for u in own[:: len(own) // TRIAL_UTTERANCES][:TRIAL_UTTERANCES]]


def copies(
    corpus: Corpus,
    utterances: Sequence[Utterance],
    change: Callable[[Take, Random], Iterator[tuple[str, Take]]],
    folder: Path,
) -> Corpus:
    """Each copy's `split` names its change. Those that `folder` already holds are not remade."""
    made, tiers = [], defaultdict(dict)
    for source in utterances:
        home = folder / source.id
        if not (home / "done").exists():
            own = {name: tier.intervals(source.id) for name, tier in corpus.tiers.items()}
            take = Take(audio.read_utterance(source), own)
            _write(home, change(take, generator(0, change.__name__, source.id)))
        for file in sorted(home.glob("*.wav")):
            name = f"{source.id}-{file.stem}"
            end = audio.duration(file)
            made.append(Utterance(name, name, file, 0, end, source.speaker, file.stem))
            for tier in read_textgrid(file.with_suffix(".TextGrid")):
                tiers[tier.name][name] = tier.intervals
    segments = {n: Segments.from_intervals(tiers[n], t.classes) for n, t in corpus.tiers.items()}
    return Corpus(folder, tuple(made), segments)


def _write(home: Path, takes: Iterator[tuple[str, Take]]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    for name, take in takes:
        file = home / f"{name}.wav"
        soundfile.write(file, take.samples / max(1, np.abs(take.samples).max()), take.rate)
        tiers = [Tier(*tier) for tier in take.tiers.items()]
        write_textgrid(file.with_suffix(".TextGrid"), tiers, audio.duration(file) + 100)
    (home / "done").touch()
