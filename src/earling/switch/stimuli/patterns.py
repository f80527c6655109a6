"""Tokens as patterns over banks of tuned units, and what Equation 1 learns from them.

Over random orders of trials, Equation 1 gives each object the mean pattern of its word, times
`GAIN`. That is exact, so any set of talkers is judged without simulating it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.switch.design import MOST_UNITS, Learning, Training
from earling.switch.exposure import Exposure, Floats, Integers, pack, tuning_curves
from earling.switch.stimuli.scales import Scale
from earling.switch.tasks import Bracket, Responses

LEARNING, TRAINING = Learning(), Training()  # the paper's
GAIN = (1 - (1 - LEARNING.rate) ** TRAINING.trials) / 2
TUNING = 0.6  # units: patterns one unit apart then overlap by half
VOICE, MOST_VOICES = "voice", 128  # further talkers share units, to bound the bank
MARGIN = 3  # units beyond the last token
TESTED_TALKERS = 18  # from whom infants learned buk and puk in Rost and McMurray (2009)
MOST_OVERLAP = 0.75  # of the words, on a cue that separates them
# Another vowel shifts the consonants' cues too, so beside one they must differ by more steps.
# It takes several tokens of each word to show that the vowels do differ.
VOWEL_CUES, STEPS_BESIDE_VOWEL, SEVERAL = ("f1", "f2"), 2.5, 4
LEAST_T = 3  # standard errors between the words, since many cues are tried
LEAST_AGREEMENT = 0.75  # the share of talkers whose two words differ on it in the same direction


class ReferenceBracket(Bracket):
    """The mismatch and the match of natural tokens from as many talkers as infants learned from.

    Talkers beyond that number lower both activations, and the paper takes endless talkers to be
    learned. So stimuli lose nothing for lying below the bracket, if the words stay as far apart.
    """

    def overlap(self, match: Floats | float, mismatch: Floats | float) -> Floats:
        return np.asarray(np.minimum(match, self.ceiling) - mismatch)

    def share(self, match: Floats | float, mismatch: Floats | float) -> Floats:
        return np.minimum(super().share(match, mismatch), 1)


@dataclass(frozen=True, eq=False)
class Tokens:
    patterns: Floats  # [token, unit]
    word: Integers  # 0 or 1
    talker: Integers  # indexes `talkers`, who all say both words
    talkers: Sequence[str]
    banks: Mapping[str, slice]
    typical: Mapping[str, float]  # what each cue gives the right object in the reference

    @cached_property
    def means(self) -> Floats:
        """Each talker's mean pattern for each word: `[talker, word, unit]`."""
        sums = np.zeros((len(self.talkers), 2, self.patterns.shape[1]))
        np.add.at(sums, (self.talker, self.word), self.patterns)
        counts = np.bincount(2 * self.talker + self.word)
        return np.asarray(sums / counts.reshape(-1, 2, 1))

    @property
    def bracket(self) -> Bracket:
        """In the reference, talkers vary on every cue by its scale's fixed spread, and one cue
        separates the words completely. Each cue takes its turn as that one."""
        cues = sum(self.typical.values())
        ceiling = cues + (VOICE in self.banks) * GAIN / TESTED_TALKERS
        return ReferenceBracket(ceiling - cues / len(self.typical), ceiling)

    def exposure(self) -> Exposure:
        """For simulating single learners, who are trained on every talker."""
        choices = [
            dict.fromkeys(np.flatnonzero((self.word == word) & (self.talker == talker)), 1.0)
            for word in (0, 1)
            for talker in range(len(self.talkers))
        ]
        sounds = pack(list(self.patterns), [0] * len(self.patterns), choices)
        says = np.tile(np.arange(len(choices)).reshape(2, -1, 1), (2, 1, 1))
        count = len(self.talkers)
        return Exposure(sounds, says, np.zeros(2, bool), count, count, self.patterns.shape[1])


def respond(trained: Floats, tested: Floats) -> Responses:
    """From the mean patterns of training and of the test, each `[..., word, unit]`."""
    match = np.einsum("...wu,...wu->...", trained, tested)
    mismatch = np.einsum("...wu,...wu->...", trained[..., ::-1, :], tested)
    return Responses(GAIN * match / 2, GAIN * mismatch / 2)


def paired(cues: pd.DataFrame, words: Sequence[str]) -> pd.DataFrame:
    """The rows of talkers who say both words."""
    kept = cues[cues.groupby("talker")["word"].transform("nunique") == 2]
    if kept.empty:
        raise EarlingError(
            f"No talker says both {words[0]} and {words[1]}; give both under one talker's name"
        )
    return kept.reset_index(drop=True)


def select_cues(
    cues: pd.DataFrame, words: Sequence[str], scales: Mapping[str, Scale], named: bool = False
) -> tuple[dict[str, Scale], list[str]]:
    """The model's cues, and those of them that separate the words.

    Half of each word's tokens must have a value: that a cue was not measured is no evidence.
    An optional cue that the user `named` stays whether it separates the words or not.
    """
    known = cues[list(scales)].notna().groupby(cues["word"]).mean().min()
    if not (usable := {cue: scale for cue, scale in scales.items() if known[cue] >= 0.5}):
        raise EarlingError(
            "No cue has values for half the tokens of both words. Check that the recordings hold "
            f"voiced speech, or give columns such as {', '.join(list(scales)[:3])}"
        )
    gaps = {cue: _separation(cues, words, cue, scale) for cue, scale in usable.items()}
    vowel = any(gaps.get(cue, 0) >= 1 for cue in VOWEL_CUES)
    least = STEPS_BESIDE_VOWEL if vowel and cues["word"].value_counts().min() >= SEVERAL else 1
    kept = {
        cue: scale
        for cue, scale in usable.items()
        if named or not scale.optional or gaps[cue] >= max(least, 2 * gaps.get(scale.repeats, 0))
    } or usable
    return kept, [cue for cue in kept if gaps[cue] >= 1]


def _separation(cues: pd.DataFrame, words: Sequence[str], cue: str, scale: Scale) -> float:
    """The steps between a talker's two words; 0 if talkers disagree, or together blur it."""
    steps = pd.Series(scale.perceive(cues[cue].to_numpy(float)) / scale.step, cues.index)
    first, second = (steps[cues["word"] == w].groupby(cues["talker"]).median() for w in words)
    gaps = (second - first).dropna()
    if gaps.empty or (gaps * gaps.median() > 0).mean() < LEAST_AGREEMENT:
        return 0
    if _within_noise(steps, cues["word"] == words[1], cues["talker"]):
        return 0
    mean = activate(cues, words, {cue: scale}, voice=False).means.mean(axis=0)
    match, mismatch = respond(mean, mean)
    return float(abs(gaps.median())) if mismatch < MOST_OVERLAP * match else 0


def _within_noise(steps: pd.Series, second: pd.Series, talker: pd.Series) -> bool:
    """By a regression on the word within talkers. A pair or two of tokens shows no noise."""
    known = pd.DataFrame({"steps": steps, "word": second.astype(float)}).dropna()
    y, x = (known - known.groupby(talker).transform("mean")).to_numpy().T
    freedom, gap = len(known) - talker[known.index].nunique() - 1, x @ y / (x @ x)
    noise = ((y - gap * x) ** 2).sum() / (x @ x)
    return bool(freedom >= 2 and gap**2 < LEAST_T**2 * noise / freedom)


def activate(
    cues: pd.DataFrame,
    words: Sequence[str],
    scales: Mapping[str, Scale],
    voice: bool,
    acuity: float = 1,
) -> Tokens:
    """`voice` adds the paper's bank of who is talking, for all that the cues leave out.

    `acuity` divides every step, to show how much rests on the steps' sizes.
    """
    word = (cues["word"] == words[1]).to_numpy().astype(np.int64)
    talker, talkers = pd.factorize(cues["talker"])
    parts, typical = {}, {}
    for cue, scale in scales.items():
        places = scale.perceive(cues[cue].to_numpy(float)) * acuity / scale.step
        if np.nanmax(places) - np.nanmin(places) > MOST_UNITS * acuity:
            raise EarlingError(f"{cue} spans over {MOST_UNITS} steps; check it, or widen its step")
        parts[cue] = _fill(bank(places), word, talker)
        # The mean overlap of two Gaussian patterns whose centres are themselves Gaussian. The
        # test token also overlaps itself fully, as one of those in training.
        others = TUNING / float(np.hypot(TUNING, scale.spread * acuity / scale.step))
        typical[cue] = GAIN * (others + (1 - others) / TESTED_TALKERS)
    if voice:
        parts[VOICE] = np.eye(min(len(talkers), MOST_VOICES))[talker % MOST_VOICES]
    edges = pairwise(accumulate((part.shape[1] for part in parts.values()), initial=0))
    banks = {cue: slice(*edge) for cue, edge in zip(parts, edges, strict=True)}
    return Tokens(np.hstack(list(parts.values())), word, talker, list(talkers), banks, typical)


def bank(places: Floats) -> Floats:
    """Patterns of length 1, so that a token overlaps itself as fully as the paper's one unit."""
    centres = places - np.floor(np.nanmin(places)) + MARGIN
    curves = tuning_curves(centres, int(np.nanmax(centres)) + MARGIN + 2, TUNING)
    return np.asarray(curves / np.linalg.norm(curves, axis=1, keepdims=True))


def _fill(patterns: Floats, word: Integers, talker: Integers) -> Floats:
    """An unmeasured token takes its word's mean pattern: the talker's own, if there is one."""
    table = pd.DataFrame(patterns)
    for groups in ([word, talker], [word]) if np.isnan(patterns).any() else ():
        table = table.fillna(table.groupby(groups).transform("mean"))
    return np.asarray(table.to_numpy())
