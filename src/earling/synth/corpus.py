"""A folder of Mandarin words in random order, by several voices, with transcripts and TextGrids."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from pypinyin.contrib.tone_convert import to_tone3
from pypinyin.phrases_dict import phrases_dict

from earling.core.progress import progress
from earling.core.seeds import generator
from earling.core.segments import Interval
from earling.core.storage import StrPath, write_text, write_wav
from earling.core.time import to_ticks
from earling.formats.textgrid import Tier, write_textgrid
from earling.mandarin import units
from earling.synth import espeak

VOICES = ("m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4")
PARTICLES = ("de5", "le5", "men5", "zi5", "zhe5", "ba5")  # the dictionary has few neutral tones
PARTICLE_RATE, PAUSE_RATE = 0.25, 0.1
SILENCE_SAMPLES = espeak.RATE // 4
NOISE_LEVEL = 1e-3  # no microphone gives digital silence


def synthesise_corpus(
    folder: StrPath, voices: Sequence[str] = VOICES, utterances: int = 40, seed: int = 0
) -> None:
    """Write `VOICE/NAME.wav`, with its pinyin in `.txt` and its exact timings in `.TextGrid`."""
    with progress("Synthesising speech", len(voices) * utterances) as advance:
        for voice in voices:
            Path(folder, voice).mkdir(parents=True, exist_ok=True)
            for number in range(1, utterances + 1):
                name = f"{voice}_{number:03d}"
                _write_utterance(Path(folder, voice, name), voice, generator(seed, "speech", name))
                advance(1)


def _write_utterance(stem: Path, voice: str, random: np.random.Generator) -> None:
    phones = None
    while phones is None:
        text = _sentence(random)
        speed, pitch, pitch_range = random.integers((150, 35, 60), (200, 65, 99)).tolist()
        samples, spoken = espeak.speak(text, voice, speed, pitch, pitch_range)
        phones = _phones(text.replace(",", "").split(), spoken)
    samples = np.pad(samples, SILENCE_SAMPLES) * 0.5
    samples += random.normal(0, NOISE_LEVEL, len(samples))
    write_wav(stem.with_suffix(".wav"), samples, espeak.RATE)
    write_text(stem.with_suffix(".txt"), text + "\n")
    tiers = [Tier("syllables", list(units.syllables(phones))), Tier("phones", phones)]
    write_textgrid(stem.with_suffix(".TextGrid"), tiers, to_ticks(len(samples) / espeak.RATE))


def _sentence(random: np.random.Generator) -> str:
    words, phrases = _words(), []
    for index in random.integers(len(words), size=random.integers(4, 8)):
        particle = f" {random.choice(PARTICLES)}" if random.random() < PARTICLE_RATE else ""
        phrases.append(words[index] + particle + ("," if random.random() < PAUSE_RATE else ""))
    return " ".join(phrases).rstrip(",")


@cache
def _words() -> list[str]:
    """Two-syllable words. A bare vowel is left out: eSpeak gives its zero initial no time."""
    spell = cache(lambda reading: to_tone3(reading, neutral_tone_with_five=True))
    words = {
        tuple(spell(readings[0]) for readings in phrase)
        for phrase in phrases_dict.values()
        if len(phrase) == 2
    }
    return sorted(
        " ".join(word)
        for word in words
        if all(s[0] not in "aeo" and units.split_syllable(s[:-1]) for s in word)
    )


def _phones(pinyin: Sequence[str], spoken: Sequence[espeak.Syllable]) -> list[Interval] | None:
    """None if eSpeak misread a syllable: it says a few, such as xiong, in English."""
    if len(pinyin) != len(spoken):
        return None
    phones = []
    for text, syllable in zip(pinyin, spoken, strict=True):
        parts = units.split_syllable(text[:-1])
        if not parts or len(syllable.sounds) < 2 or syllable.sounds[0][0].startswith("("):
            return None
        edges = syllable.start, syllable.sounds[1][1], syllable.end
        start, middle, end = (to_ticks((at + SILENCE_SAMPLES) / espeak.RATE) for at in edges)
        if not start < middle < end:
            return None
        phones += [Interval(start, middle, parts[0]), Interval(middle, end, parts[1] + text[-1])]
    return phones
