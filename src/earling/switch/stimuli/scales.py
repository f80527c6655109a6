"""The perceptual scale of each cue. These values are fixed: no stimuli of the user's set them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from earling.switch.exposure import Floats


class Scale(NamedTuple):
    label: str
    perceive: Callable[[Floats], Floats]
    step: float  # between units, as perceived. Sounds so far apart share half of their activation
    spread: float  # the standard deviation of one word among the reference design's talkers
    possible: tuple[float, float] = (-1e9, 1e9)  # before `perceive`
    aliases: tuple[str, ...] = ()
    meaning: str = ""  # in everyday words
    # Most words lack some of the consonant and tone cues, so no one spread suits them. They join
    # the model only if they separate the words, twice as far as any cue that they may repeat.
    optional: bool = False
    repeats: str = ""

    def around(self, value: float, steps: float) -> Floats:
        """The values so many steps below and above one."""
        values = np.linspace(*self.possible, 10_001)
        perceived = self.perceive(np.array(value)) + self.step * np.array([-steps, steps])
        return np.interp(perceived, self.perceive(values), values)


def _semitones(hertz: Floats) -> Floats:
    return 12 * np.log2(hertz / 100)


def _bark(hertz: Floats) -> Floats:
    """Traunmüller's formula."""
    return 26.81 * hertz / (1960 + hertz) - 0.53


def _lag(milliseconds: Floats) -> Floats:
    """Linear near zero and logarithmic beyond, since longer intervals are told apart less well."""
    return np.arcsinh(milliseconds / 20)


def _length(milliseconds: Floats) -> Floats:
    """Of a sound that may be absent."""
    return np.arcsinh(milliseconds / 40)


def _formant(name: str, spread: float, meaning: str) -> Scale:
    return Scale(f"{name} (Hz)", _bark, 0.7, spread, (100, 8000), (f"{name} Hz",), meaning)


def _consonant(side: str, place: str) -> dict[str, Scale]:
    def length(sound: str, meaning: str) -> Scale:
        label = f"{side.title()} {sound} (ms)"
        return Scale(label, _length, 0.6, 0.5, (0, 10_000), (), f"{meaning} {place}", True)

    transition, edge = ("onset", "start") if side == "onset" else ("offset", "end")
    noise = _formant(f"{side.title()} noise", 1, f"the sharpness of the hiss or burst {place}")
    moving = _formant(f"F2 {transition}", 0.8, f"the tongue’s position at the vowel’s {edge}")
    return {
        f"f2_{transition}": moving._replace(optional=True, repeats="f2"),
        f"{side}_noise_ms": length("noise", "the length of the hiss or aspiration")._replace(
            repeats="vot_ms" if side == "onset" else ""
        ),
        f"{side}_noise_hz": noise._replace(optional=True, repeats="f2" if side == "onset" else ""),
        f"{side}_murmur_ms": length("murmur", "the length of the nasal or other voiced sound"),
    }


SCALES: Mapping[str, Scale] = {
    "f0": Scale(
        "F0 (Hz)", _semitones, 2, 5, (30, 2000), ("f0 Hz", "pitch", "pitch Hz"), "overall pitch"
    ),
    "f1": _formant("F1", 0.6, "the vowel’s height"),
    "f2": _formant("F2", 0.8, "the vowel’s backness"),
    "f3": _formant("F3", 0.7, "the third formant"),
    "duration_ms": Scale(
        *("Vowel duration (ms)", np.log2, 0.3, 0.3, (10, 10_000)),
        ("duration", "vowel duration", "vowel duration ms"),
        "the vowel’s length",
    ),
    "f0_slope": Scale(
        "F0 slope (semitones/s)", np.asarray, 10, 10, (-2000, 2000), (), "the rise or fall of pitch"
    ),
    "intensity_db": Scale(
        "Intensity (dB)", np.asarray, 3, 2, (-150, 150), ("intensity",), "loudness"
    ),
    "hnr_db": Scale(
        "Voice quality (HNR, dB)", np.asarray, 4, 4, (-50, 200), ("hnr",), "breathiness"
    ),
    "vot_ms": Scale("VOT (ms)", _lag, 0.3, 0.3, (-500, 500), ("vot",), "the stop’s voicing"),
    "f0_dip": Scale(
        "F0 dip (semitones)", np.asarray, 2, 1.5, (-50, 50), (), "the dip or peak of pitch", True
    ),
    **_consonant("onset", "before the vowel"),
    **_consonant("final", "after the vowel"),
}


def own_scale(name: str, step: float) -> Scale:
    """For a cue that Earling does not know. The reference's talkers vary on it by one step."""
    return Scale(name, np.asarray, step, step)
