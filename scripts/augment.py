"""Other voices, rooms, microphones and citation forms, for training the aligner and the tagger."""

import io

import numpy as np
import parselmouth
import scipy.signal
import soundfile
import soxr
from parselmouth.praat import call

from earling.acoustics.resynthesis import resynthesise
from earling.core.time import SAMPLE_RATE as RATE

Random = np.random.Generator
CITATION_LOUDNESS = {
    "1": (1, 1, 1, 0.9, 0.6),
    "2": (1, 0.8, 0.9, 1, 0.6),
    "3": (1, 0.8, 0.4, 0.45, 0.3),
    "4": (1, 1, 0.8, 0.4, 0.15),
}
PITCH_RANGE = (65, 500)
MOST_STRETCH = 2.9  # in one pass of Praat
PASS_BANDS = ((300, 3400), (50, 3800), (150, 5500))


def sped(samples: np.ndarray, factor: float) -> np.ndarray:
    """As a tape played faster: pitch and formants rise together."""
    return soxr.resample(samples, RATE * factor, RATE)


def revoiced(
    samples: np.ndarray, hertz: float, formants: float, spread: float = 1, length: float = 1
) -> np.ndarray:
    sound = parselmouth.Sound(samples.astype(np.float64), RATE)
    changed = call(sound, "Change gender", *PITCH_RANGE, formants, hertz, spread, length)
    return changed.values[0].astype(np.float32)


def repitched(samples: np.ndarray, seconds: np.ndarray, semitones: np.ndarray) -> np.ndarray:
    voiced = np.isfinite(semitones)
    pitch = zip(seconds[voiced], np.maximum(2 ** (semitones[voiced] / 12), 55), strict=True)
    return resynthesise(samples, pitch, pitch_range=PITCH_RANGE)


def cited(
    samples: np.ndarray, final: float, tone: str, semitones: np.ndarray, random: Random
) -> tuple[np.ndarray, float]:
    """A syllable, whose final starts at `final` seconds, as if said alone with this contour."""
    end = len(samples) / RATE
    falls = semitones[-1] < semitones.min() + 1 and tone in "34"
    wanted = random.uniform(0.14, 0.45) if falls else np.exp(random.uniform(-1.7, 0.05))
    onset, stretch = random.uniform(1, 1.4), np.clip(wanted / (end - final), 1, 6)
    if stretch > MOST_STRETCH:
        lengths = (final, 1), (final + 0.001, 2.5)
        samples = resynthesise(np.pad(samples, (0, 800)), None, lengths, pitch_range=PITCH_RANGE)
        end, stretch = final + 2.5 * (end - final), stretch / 2.5
    pitch = zip(
        np.linspace(final, end, len(semitones)), np.maximum(2 ** (semitones / 12), 55), strict=True
    )
    lengths = (final, onset), (final + 0.001, stretch)
    said = resynthesise(np.pad(samples, (0, 800)), pitch, lengths, pitch_range=PITCH_RANGE)
    final, end = final * onset, final * onset + (end - final) * stretch
    said = said[: int(end * RATE)]
    loudness = np.array(CITATION_LOUDNESS[tone]) ** random.uniform(-0.5, 1.3 + (tone == "3"))
    said *= np.interp(np.arange(len(said)) / RATE, np.linspace(final, end, 5), loudness)
    if random.random() < 0.3:  # trimmed too closely, as in many word lists
        return faded(said[: int((end - (end - final) * random.uniform(0, 0.15)) * RATE)]), final
    return faded(said, random.uniform(0.02, 0.08)), final


def faded(samples: np.ndarray, out: float = 0.02) -> np.ndarray:
    at = np.arange(len(samples)) / RATE
    return (samples * np.minimum(1, np.minimum(at / 0.008, at[::-1] / out))).astype(np.float32)


def _filtered(samples: np.ndarray, low: float, high: float, order: int) -> np.ndarray:
    sections = scipy.signal.butter(order, (low, high), "bandpass", fs=RATE, output="sos")
    return scipy.signal.sosfilt(sections, samples).astype(np.float32)


def noisy(samples: np.ndarray, decibels: float, random: Random) -> np.ndarray:
    """With noise of a random colour, this far below the signal."""
    white = random.standard_normal(len(samples))
    noise = scipy.signal.lfilter([1], [1, -random.uniform(0, 0.98)], white)
    return (samples + noise * samples.std() / noise.std() / 10 ** (decibels / 20)).astype("f")


def phone(samples: np.ndarray, random: Random) -> np.ndarray:
    """The telephone's band, 8 kHz and 8-bit mu-law: the fundamental is mostly gone."""
    narrow = soxr.resample(_filtered(noisy(samples, 30, random), 300, 3400, 4), RATE, 8000)
    return _coded(narrow, 8000, format="WAV", subtype="ULAW")


def in_room(samples: np.ndarray, random: Random) -> np.ndarray:
    at = np.arange(RATE // 2) / RATE
    echo = random.standard_normal(len(at)) * 10 ** (-3 * at / random.uniform(0.2, 0.6))
    echo *= 10 ** (-random.uniform(3, 12) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    return scipy.signal.fftconvolve(samples, echo.astype(np.float32))[: len(samples)]


def coloured(samples: np.ndarray, random: Random) -> np.ndarray:
    """Through a microphone whose response is uneven by a few decibels."""
    places = np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), 8))  # even in mels
    taps = scipy.signal.firwin2(65, places / places[-1], 10 ** (random.normal(0, 4, 8) / 20))
    return np.convolve(samples, taps.astype(np.float32), "same")


def laptop(samples: np.ndarray, random: Random) -> np.ndarray:
    """A thin microphone at arm's length, with a room and a fan."""
    wet = in_room(samples, random)
    thin = _filtered(wet, random.uniform(100, 300), random.uniform(5000, 7800), 2)
    return noisy(thin, random.uniform(15, 30), random)


def mp3(samples: np.ndarray, random: Random) -> np.ndarray:
    """At 44.1 kHz and about 40 kbit/s."""
    wide = soxr.resample(samples, RATE, 44_100)
    return _coded(wide, 44_100, format="MP3", compression_level=0.97, bitrate_mode="CONSTANT")


def _coded(samples: np.ndarray, rate: int, **codec: object) -> np.ndarray:
    file, scale = io.BytesIO(), 0.7 / np.abs(samples).max()
    soundfile.write(file, samples * scale, rate, **codec)
    file.seek(0)
    decoded = soundfile.read(file, dtype="float32")[0]
    # An MP3 frame this small has no room to state the codec's delay, so it is measured.
    late = np.argmax(scipy.signal.correlate(decoded, samples)[len(samples) - 1 :][:3000])
    return soxr.resample(decoded[late : late + len(samples)] / scale, rate, RATE)


def any_microphone(samples: np.ndarray, random: Random) -> np.ndarray:
    microphone = random.choice(4, p=(0.35, 0.2, 0.3, 0.15))
    if microphone:
        samples = (phone, laptop, mp3)[microphone - 1](samples, random)
    elif random.random() < 0.6:
        samples = noisy(samples, random.uniform(10, 45), random)
    return samples * 10 ** random.uniform(-1.5, 0) / np.abs(samples).max()


def distorted(samples: np.ndarray, random: Random) -> np.ndarray:
    """Another vocal tract, room, noise and microphone. No codec, so that it is quick."""
    samples = sped(samples, np.exp(random.uniform(*np.log((0.78, 1.35)))))
    if random.random() < 0.3:
        samples = in_room(samples, random)
    if random.random() < 0.6:
        samples = noisy(samples, random.uniform(3, 35), random)
    if random.random() < 0.3:
        samples = _filtered(samples, *PASS_BANDS[random.integers(len(PASS_BANDS))], 8)
    return coloured(samples, random)
