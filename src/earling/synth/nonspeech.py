"""Synthetic silence, noise and music. Every tagger learns that they hold no units."""

from pathlib import Path

import numpy as np
import scipy.signal
from numpy.typing import NDArray

from earling.core.corpus import Utterance
from earling.core.seeds import generator
from earling.core.storage import digest, write_wav
from earling.core.time import SAMPLE_RATE, to_ticks

Wave = NDArray[np.float64]
Random = np.random.Generator


def nonspeech(folder: Path, count: int) -> tuple[Utterance, ...]:
    """Writes clips of about three seconds, which are the same every time."""
    clips = []
    for number in range(count):
        name = f"nonspeech#{number}"
        samples = clip(number, generator(0, name))
        write_wav(file := folder / f"{digest(name)}.wav", samples, SAMPLE_RATE)
        end = to_ticks(len(samples) / SAMPLE_RATE)
        clips.append(Utterance(name, name, file, 0, end, ""))
    return tuple(clips)


def clip(number: int, random: Random) -> Wave:
    kinds = (_silence, _noise, _bursts, _glide, _music, _music, _music, _music)
    time = np.arange(int(random.uniform(0.5, 6) * SAMPLE_RATE)) / SAMPLE_RATE
    wave = kinds[number % len(kinds)](time, random)
    return np.asarray(wave * 10 ** random.uniform(-1.7, -0.1) / max(np.abs(wave).max(), 1))


def _silence(time: Wave, random: Random) -> Wave:
    return _noise(time, random) * random.choice([0, 0.01])


def _noise(time: Wave, random: Random) -> Wave:
    white = random.standard_normal(len(time))
    noise = scipy.signal.lfilter([1], [1, -random.uniform(-0.5, 0.995)], white)
    return np.asarray(noise / noise.std())


def _bursts(time: Wave, random: Random) -> Wave:
    """Knocks, or drums: at about the pace of syllables."""
    since = (time + random.random()) % random.uniform(0.12, 0.8)
    return _noise(time, random) * np.exp(-since * random.uniform(5, 60))


def _harmonics(phase: Wave, highest: float, random: Random) -> Wave:
    numbers = np.arange(1, min(int(random.integers(2, 25)), SAMPLE_RATE // 2 // highest + 1))
    weights = random.uniform(0.2, 1, len(numbers)) / numbers ** random.uniform(0.5, 2)
    return np.asarray(weights @ np.sin(2 * np.pi * numbers[:, None] * phase))


def _glide(time: Wave, random: Random) -> Wave:
    """A hum, a beep or a siren."""
    swing = random.choice([0, 0.3]) * np.sin(time * random.uniform(1, 15))
    hertz = np.exp(random.uniform(np.log(50), np.log(1200)) + swing)
    gate = np.sin(time * random.uniform(3, 15)) > random.choice([-2, 0])
    return _harmonics(np.cumsum(hertz) / SAMPLE_RATE, hertz.max(), random) * gate


def _music(time: Wave, random: Random) -> Wave:
    wave, beat = np.zeros(len(time)), random.uniform(0.12, 0.45)
    for _ in range(random.integers(1, 5)):
        length = beat * random.choice([1, 1, 2, 4])
        note, since = (time // length).astype(int), time % length
        notes = random.uniform(60, 500) * 2 ** (random.integers(0, 13, note[-1] + 1) / 12)
        hertz = notes[note] * (1 + random.choice([0, 0.015]) * np.sin(35 * time))
        swell = np.minimum(since / random.uniform(0.003, 0.08), (length - since) / 0.01).clip(0, 1)
        voice = _harmonics(np.cumsum(hertz) / SAMPLE_RATE, hertz.max(), random)
        wave += voice * swell * np.exp(-since * random.uniform(0, 3) ** 2)
    room = random.standard_normal(SAMPLE_RATE) * np.exp(-np.linspace(0, 8, SAMPLE_RATE)) / 30
    wave += random.choice([0, 0.3, 1]) * scipy.signal.fftconvolve(wave, room)[: len(wave)]
    return wave + random.choice([0, 0.5]) * _bursts(time, random)
