"""Train the Mandarin aligner and tone weights that ship in the package.

    python scripts/train_aligner.py ../shared/data/aishell-mini

A model is first trained on the clean speech. Its alignments then label distorted copies, so that
the final model has heard other vocal tracts, microphones, rooms and noises with sharp boundaries.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import augment
import numpy as np
import safetensors.numpy
import scipy.optimize
import scipy.special
from threadpoolctl import threadpool_limits

from earling.align import model, tones
from earling.align.arrays import Floats
from earling.align.features import FRAME_TICKS, analyse, normalised, typical_speech
from earling.align.graph import build_graph
from earling.align.sample import training_groups
from earling.align.text import Language
from earling.align.tiers import make_tiers
from earling.align.train import Batch, train, train_in_context
from earling.align.utterances import Take, best_paths, prepare
from earling.core.corpus import Utterance
from earling.core.parallel import thread_map
from earling.core.seeds import generator
from earling.corpora import read_corpus
from earling.mandarin.units import UNITS

CREDIT = (
    "Trained on recordings from AISHELL-1 (Bu, Du, Na, Wu & Zheng 2017; "
    "Beijing Shell Shell Technology; OpenSLR 33; Apache-2.0)."
)
COPIES = 4
SCHEDULE = (1, 2, 4, 8, 8)
LEAST_GAIN = 1400.0  # keeps the file under 2 MB


def distorted_batch(takes: Sequence[Take], clean: Batch, typical: Floats, seed: int) -> Batch:
    random, sounds, contexts = generator(seed, "distortion"), [], []
    edges = np.cumsum([len(sound.loud) for sound in clean.sounds])[:-1]
    for take, own in zip(takes, np.split(clean.contexts, edges), strict=True):
        sound = analyse(augment.distorted(take.samples, random))
        moments = (np.arange(len(sound.loud)) + 0.5) / len(sound.loud)
        sounds.append(sound)
        contexts.append(own[(moments * len(own)).astype(int)])
    return Batch(normalised(sounds, typical), [], np.concatenate(contexts))


def read_takes(utterances: Sequence[Utterance]) -> list[list[Take]]:
    language = Language.read(None)
    groups = training_groups(utterances, language)
    return list(thread_map(lambda group: [prepare(u, language) for u in group], groups))


def train_aligner(groups: Sequence[Sequence[Take]]) -> model.Aligner:
    typical = typical_speech([take.sound for takes in groups for take in takes])
    numbers = model.UnitNumbers(UNITS)
    clean = [
        Batch(
            normalised([t.sound for t in takes], typical),
            [build_graph(t.words, numbers) for t in takes],
        )
        for takes in groups
    ]
    first = train(clean, UNITS, typical)
    pairs = COPIES * list(zip(groups, clean, strict=True))
    batches = [replace(batch, graphs=[]) for batch in clean]
    batches += thread_map(lambda n: distorted_batch(*pairs[n], typical, n), range(len(pairs)))
    final = train_in_context(first, batches, schedule=SCHEDULE, least_gain=LEAST_GAIN)
    return replace(final, credit=CREDIT)


def tone_examples(
    aligner: model.Aligner, groups: Sequence[Sequence[Take]]
) -> tuple[np.ndarray, np.ndarray]:
    """Pitch cues, and surface tones from 0 to 4, of the syllables of words with one reading."""
    cues, labels = [], []
    for takes in groups:
        for take, (_, spoken) in zip(takes, best_paths(aligner, takes), strict=True):
            surface = {t.start: t.label for t in make_tiers(spoken, True)["surface_tones"]}
            for said in spoken:
                sure = all(v.cost >= tones.MOST_COST for v in said.word.variants[1:])
                for edges in said.edges if sure and not said.is_filler else ():
                    if (found := tones.pitch_cues(take.samples, edges)) is not None:
                        cues.append(found)
                        labels.append(int(surface[edges[0] * FRAME_TICKS]) - 1)
    return np.array(cues), np.array(labels)


def tone_weights(cues: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Logistic regression, with the five tones weighted alike: the dictionary gives the odds."""
    wanted, weight = np.eye(5)[labels], (len(labels) / 5 / np.bincount(labels))[labels, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = scipy.special.log_softmax(cues @ flat.reshape(-1, 5), axis=1)
        slope = cues.T @ (weight * (np.exp(logs) - wanted))
        return -(weight * wanted * logs).sum() + flat @ flat / 2, slope.ravel() + flat

    start = np.zeros(5 * cues.shape[1])
    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, default=model.MANDARIN.parent, help="a folder")
    arguments = parser.parse_args()
    with threadpool_limits(1, "blas"):
        groups = read_takes(read_corpus(arguments.corpus).utterances)
        aligner = train_aligner(groups)
        weights = tone_weights(*tone_examples(aligner, groups))
    model.save_aligner(aligner, arguments.out / model.MANDARIN.name)
    tone_file = safetensors.numpy.save({"weights": weights}, {"credit": CREDIT})
    (arguments.out / tones.WEIGHTS.name).write_bytes(tone_file)


if __name__ == "__main__":
    main()
