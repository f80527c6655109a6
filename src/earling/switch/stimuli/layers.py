"""The same experiment on a speech encoder's features, layer by layer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from earling.acoustics.recording import Clip
from earling.core.audio import duration
from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.frames import Frames
from earling.core.seeds import generator
from earling.core.time import TICKS_PER_SECOND
from earling.switch.exposure import Floats
from earling.switch.stimuli.patterns import activate
from earling.switch.stimuli.prediction import by_talker_count
from earling.switch.stimuli.scales import own_scale

COMPONENTS = 8  # as many banks as a vowel has measured cues
FEWEST_TOKENS, MOST_TOKENS = 3 * COMPONENTS, 3000
EDGE = 0.05  # seconds


def check_tokens(cues: pd.DataFrame, clips: Mapping[int, Clip]) -> None:
    """`cues` are the rows in use, before they are measured."""
    if len(cues) > MOST_TOKENS:
        raise EarlingError(f"--layers takes at most {MOST_TOKENS} tokens; list fewer")
    if (
        len(cues) < FEWEST_TOKENS
        or cues["talker"].nunique() < 2
        or not cues["row"].isin(clips).all()
    ):
        raise EarlingError(
            f"--layers needs a recording in every row, and at least {FEWEST_TOKENS} of them by two "
            "or more talkers. Add recordings, or leave the option out."
        )


def as_corpus(cues: pd.DataFrame, clips: Mapping[int, Clip]) -> Corpus:
    """Each token on its own, as it is played to an infant. Its id is its row's number."""
    utterances = []
    for row, talker in zip(cues["row"], cues["talker"], strict=True):
        path, start, end = clips[row]
        utterances.append(Utterance(str(row), str(row), path, start, end or duration(path), talker))
    return Corpus(Path(), tuple(utterances))


def pooled(cues: pd.DataFrame, clips: Mapping[int, Clip], frames: Frames) -> Floats:
    """Each token's mean frame in each third of its vowel, which keeps a tone's contour.

    A token in which no vowel was found counts whole.
    """
    vectors = []
    for row, first, last in zip(cues["row"], cues["vowel_start"], cues["vowel_end"], strict=True):
        array = frames.arrays[str(row)]
        times = (frames.grid.centres(len(array)) + clips[row].start) / TICKS_PER_SECOND
        outside = (times < first - EDGE) | (times > last + EDGE)
        thirds = array[~outside].repeat(3, axis=0).reshape(3, -1, array.shape[1])
        vectors.append(thirds.mean(axis=1, dtype=np.float64).ravel())
    return np.array(vectors)


def by_layer(
    cues: pd.DataFrame, words: Sequence[str], features: Mapping[int, Floats], seed: int
) -> pd.DataFrame:
    """`by_talker_count` for each layer, whose `features` have a row for each token.

    There is no bank for the voice: whether a layer still holds it is the question.
    """
    # A learner can also pass by remembering its own tokens. Shuffled words show how far that goes.
    rng = generator(seed, "shuffled words")
    shuffled = cues.assign(
        word=cues.groupby("talker")["word"].transform(lambda w: rng.permutation(w.to_numpy()))
    )
    tables = []
    for layer, vectors in features.items():
        centred = vectors - vectors.mean(axis=0)
        scores = _components(centred)
        real, control = (_experiment(scores, rows, words, seed) for rows in (cues, shuffled))
        if len(cues) == 2 * cues["talker"].nunique():  # shuffling a lone pair only swaps it
            control.loc[control["talkers"] == 1, "share"] = np.nan
        explained = _explained(centred, cues)
        tables.append(real.assign(share_shuffled=control["share"], layer=layer, **explained))
    return pd.concat(tables, ignore_index=True)


def _components(centred: Floats) -> pd.DataFrame:
    """Principal components, from the tokens' products: tokens are fewer than features."""
    variances, directions = np.linalg.eigh(centred @ centred.T)
    scores = directions[:, -COMPONENTS:] * np.sqrt(variances[-COMPONENTS:].clip(0))
    return pd.DataFrame(scores[:, ::-1]).add_prefix("component ")


def _experiment(
    scores: pd.DataFrame, cues: pd.DataFrame, words: Sequence[str], seed: int
) -> pd.DataFrame:
    """Features have no perceptual scale, so a step is one standard deviation within a word."""
    spread = (scores - scores.groupby(cues["word"]).transform("mean")).std()
    if not (spread > np.maximum(scores.std() / 50, 1e-4)).all():
        raise EarlingError("--layers needs tokens that differ; the table repeats its recordings")
    scales = {name: own_scale(name, 1) for name in scores.columns}
    table = pd.concat([cues[["word", "talker"]], scores / spread], axis=1)
    return by_talker_count(activate(table, words, scales, voice=False), seed)


def _explained(centred: Floats, cues: pd.DataFrame) -> dict[str, float]:
    """The share of variance that the word explains, and then the talker, beyond chance."""
    left, freedom, shares = centred, len(cues) - 1, {}
    total = before = (centred**2).sum() / freedom
    for name in ("word", "talker"):
        left = left - pd.DataFrame(left).groupby(cues[name]).transform("mean").to_numpy()
        freedom -= cues[name].nunique() - 1
        after = (left**2).sum() / freedom
        shares[f"variance_{name}"], before = max(0.0, float((before - after) / total)), after
    return shares
