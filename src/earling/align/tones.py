"""Readings that differ only in tone, such as 为 wei2 and wei4, are told apart by their pitch.

The HMM is given no pitch, so that tone labels come from the text wherever the text is enough.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from earling.acoustics.contours import Contour
from earling.acoustics.tracks import PITCH_GRID
from earling.align.arrays import Doubles, Floats
from earling.align.features import FRAME_TICKS, GRID
from earling.align.tiers import Said
from earling.mandarin.pinyin import tone_of, with_tone
from earling.mandarin.words import Variant

WEIGHTS = Path(__file__).with_name("tones.safetensors")
MOST_COST = 2.5  # pitch is too weak a witness to overrule longer odds
LEAST_VOICED = 4  # frames of pitch; with fewer, the contour would be its neighbours'
AROUND = 30  # frames on each side, which give the speaker's register


def pitch_cues(samples: Floats, edges: Sequence[int]) -> Floats | None:
    """The contours of a syllable's final and of what surrounds it. None if it has no voice."""
    first = max(0, edges[0] - AROUND)
    contour = Contour.of(samples[first * GRID.hop : (edges[-1] + AROUND) * GRID.hop])
    start = np.array([edges[1], edges[0] - AROUND // 2]) - first
    end = np.array([edges[-1], edges[-1] + AROUND // 2]) - first
    final = contour.semitones[
        start[0] * GRID.hop // PITCH_GRID.hop : end[0] * GRID.hop // PITCH_GRID.hop
    ]
    if np.isfinite(final).sum() < LEAST_VOICED:
        return None
    return np.r_[np.tanh(contour.shapes(start * FRAME_TICKS, end * FRAME_TICKS)).ravel(), 1]


@cache
def _weights() -> Doubles:
    """From cues to the log odds of surface tones 1 to 5, were all equally common."""
    return safetensors.numpy.load_file(WEIGHTS)["weights"]


def tone_chances(samples: Floats, edges: Sequence[int]) -> Doubles:
    """Of tones 1 to 5."""
    cues = pitch_cues(samples, edges)
    return np.asarray(softmax(np.zeros(5) if cues is None else cues @ _weights()))


def with_spoken_tones(spoken: Sequence[Said], samples: Floats) -> list[Said]:
    after = [tone_of(said.variant.syllables[0]) for said in spoken[1:]]
    return [_with_spoken_tone(*pair, samples) for pair in zip(spoken, [*after, ""], strict=False)]


def _with_spoken_tone(said: Said, next_tone: str, samples: Floats) -> Said:
    if len(said.word.variants) == 1 or said.is_filler:
        return said
    near = (v for v in said.word.variants if v.syllables and v.cost < said.variant.cost + MOST_COST)
    rivals = [v for v in near if v.syllables[0][1:] and _sounds(v) == _sounds(said.variant)]
    odds = np.array([-rival.cost for rival in rivals])
    for place, edges in enumerate(said.edges):
        tones = [tone_of(rival.syllables[place]) for rival in rivals]
        if len(set(tones)) > 1 and all(tones) and (cues := pitch_cues(samples, edges)) is not None:
            scores = cues @ _weights()
            following = [*map(tone_of, said.variant.syllables), next_tone][place + 1]
            if following == "3":  # a third tone may then sound as a second
                scores[2] = max(scores[1], scores[2])
            odds += scores[[int(tone) - 1 for tone in tones]]
    return said._replace(variant=rivals[odds.argmax()])


def _sounds(variant: Variant) -> list[tuple[str, ...]]:
    return [with_tone(syllable, "") for syllable in variant.syllables]
