"""A set of tokens as an experiment needs it: trimmed, equally loud, and in trial orders."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from earling.core import audio
from earling.core.frames import Floats
from earling.core.seeds import generator
from earling.core.storage import write_text, write_wav
from earling.core.time import to_ticks
from earling.runs import to_csv

LEVEL, HIGHEST_PEAK = 0.0632, 0.95  # the first is 70 dB, as Praat's Scale intensity sets it
FADE = 0.005  # seconds
TRIALS, TOKENS_PER_TRIAL = 24, 7
# Four habituation trials, two of each word. No word comes three times in a row, across blocks too.
BLOCKS = ((0, 1, 0, 1), (1, 0, 1, 0), (0, 1, 1, 0), (1, 0, 0, 1))
OBJECTS = "AB"


def audio_paths(cues: pd.DataFrame) -> list[Path]:
    return [
        Path(a, b.replace("\\", "/")) for a, b in zip(cues["folder"], cues["file"], strict=True)
    ]


def trimmed(cues: pd.DataFrame) -> tuple[list[Floats], int]:
    """Each row's word in mono, and their one sampling rate: the highest among the recordings."""
    paths = audio_paths(cues)
    rate = max(map(audio.sample_rate, set(paths)))
    spans = zip(paths, cues["word_start"], cues["word_end"], strict=True)
    return [audio.read(path, to_ticks(a), to_ticks(b), rate) for path, a, b in spans], rate


def file_names(tokens: pd.DataFrame) -> pd.Series:
    """Such as `anna_buk_1.wav`."""
    talker, word = (
        tokens[name].map(lambda text: "".join(filter(str.isalnum, text))[:30] or "x")
        for name in ("talker", "word")
    )
    stems = talker + "_" + word
    return stems + "_" + (stems.groupby(stems.str.casefold()).cumcount() + 1).astype(str) + ".wav"


def write_set(
    folder: Path, tokens: pd.DataFrame, sounds: Sequence[Floats], rate: int, seed: int
) -> None:
    """`tokens` has a `word` and a `talker` for each sound. Its other columns are listed too."""
    levelled = [_levelled(sound, rate) for sound in sounds]
    headroom = min(1, HIGHEST_PEAK / max(np.abs(sound).max() for sound in levelled))
    listed = tokens.assign(seconds=[round(len(sound) / rate, 3) for sound in sounds])
    listed.insert(0, "file", file_names(tokens))
    for name, sound in zip(listed["file"], levelled, strict=True):
        write_wav(folder / name, headroom * sound, rate)
    write_text(folder / "stimuli.csv", to_csv(listed))
    for number, order in enumerate(trial_orders(listed, seed), 1):
        write_text(folder / f"order{number}.csv", to_csv(order))


def _levelled(sound: Floats, rate: int) -> Floats:
    edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1]) / (FADE * rate)
    faded = (sound - sound.mean()) * np.sin(np.pi / 2 * edge.clip(max=1)) ** 2
    return np.asarray(faded * LEVEL / np.sqrt(np.mean(faded**2)))


def trial_orders(tokens: pd.DataFrame, seed: int) -> Iterator[pd.DataFrame]:
    """Four, which counterbalance the object of the test, and whether the switch comes first."""
    words = [rows for _, rows in tokens[["word", "talker", "file"]].groupby("word", sort=False)]
    for number, (tested, switch_first) in enumerate(itertools.product((0, 1), (False, True))):
        rng = generator(seed, f"trial order {number}")
        shown = [word for block in rng.choice(BLOCKS, TRIALS // 4).tolist() for word in block]
        tests = [("test", "same", tested, tested), ("test", "switch", tested, 1 - tested)]
        trials = [("habituation", "habituation", word, word) for word in shown]
        trials += tests[::-1] if switch_first else tests
        decks = [_dealt(rows.to_dict("records"), rng) for rows in words]
        yield pd.DataFrame(
            {"trial": trial, "phase": phase, "type": kind, "object": OBJECTS[seen]}
            | {"position": position, **token}
            for trial, (phase, kind, seen, said) in enumerate(trials, 1)
            for position, token in enumerate(next(decks[said]), 1)
        )


def _dealt(tokens: Sequence[dict], rng: np.random.Generator) -> Iterator[list[dict]]:
    """Each trial's tokens: the least played so far, with no repeat unless there are too few."""
    played = np.zeros(len(tokens))
    while True:
        places = np.resize(np.argsort(played + rng.random(len(tokens))), TOKENS_PER_TRIAL)
        np.add.at(played, places, 1)
        yield [tokens[place] for place in places.tolist()]
