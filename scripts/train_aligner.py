"""Train the Mandarin aligner and the tone and confidence weights that ship in the package.

    python scripts/train_aligner.py ../shared/data/mandarin-many

A model is first trained on the clean speech. Its alignments then label distorted copies, so that
the final model has met other vocal tracts, microphones, rooms and noises with sharp boundaries.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import augment
import numpy as np
import safetensors.numpy
import scipy.optimize
import scipy.special
from threadpoolctl import threadpool_limits

from earling.align import fit, model, tones
from earling.align.arrays import Floats
from earling.align.features import FRAME_TICKS, analyse, normalised, typical_speech
from earling.align.graph import build_graph
from earling.align.mismatch import Take, matches
from earling.align.sample import GROUP_SECONDS
from earling.align.text import Language
from earling.align.tiers import make_tiers
from earling.align.train import Batch, train, train_in_context, usual_margin
from earling.align.utterances import prepare, speaker_groups
from earling.core.corpus import Corpus, Utterance, sample_of
from earling.core.parallel import thread_map
from earling.core.seeds import generator
from earling.corpora import read_corpus
from earling.mandarin.units import UNITS

CREDIT = (
    "Trained on recordings from AISHELL-1 (Bu, Du, Na, Wu & Zheng 2017; "
    "Beijing Shell Shell Technology; OpenSLR 33; Apache-2.0) "
    "and Mozilla Common Voice zh-CN (Ardila et al. 2020; CC0)."
)
COPIES = 2
TALKER_SECONDS = 450  # at most, so that a few voices do not outweigh the rest
WEIGHTS_SECONDS = 15  # of each talker
WRONG_SHARE = 0.1
SCHEDULE = (1, 2, 4, 8, 8)
LEAST_GAIN = 500.0  # keeps the file under 2 MB


def distorted_batch(takes: Sequence[Take], clean: Batch, typical: Floats, seed: int) -> Batch:
    random, sounds, contexts = generator(seed, "distortion"), [], []
    edges = np.cumsum([len(sound.loud) for sound in clean.sounds])[:-1]
    for take, own in zip(takes, np.split(clean.contexts, edges), strict=True):
        sound = analyse(augment.distorted(take.samples, random))
        moments = (np.arange(len(sound.loud)) + 0.5) / len(sound.loud)
        sounds.append(sound)
        contexts.append(own[(moments * len(own)).astype(int)])
    return Batch(normalised(sounds, typical), [], np.concatenate(contexts))


def training_utterances(corpus: Corpus, seconds: float = TALKER_SECONDS) -> list[Utterance]:
    usable = [u for u in corpus.utterances if u.split in ("train", "")]
    by_talker = ([u for u in usable if u.speaker == talker] for talker in corpus.speakers)
    return [u for own in by_talker for u in sample_of(own, seconds)]


def read_takes(utterances: Sequence[Utterance]) -> list[list[Take]]:
    language = Language.read(None)
    groups = speaker_groups(utterances, GROUP_SECONDS)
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
    return replace(final, usual_margin=usual_margin(final, batches[: len(clean)]), credit=CREDIT)


def tone_examples(
    aligner: model.Aligner, groups: Sequence[Sequence[Take]]
) -> tuple[np.ndarray, np.ndarray]:
    """Pitch cues, and surface tones from 0 to 4, of the syllables of words with one reading."""
    cues, labels = [], []
    for takes in groups:
        for take, (_, spoken, *_) in zip(
            takes, matches(aligner, takes, fit.LEAST_FIT), strict=True
        ):
            surface = {t.start: t.label for t in make_tiers(spoken, True)["surface_tones"]}
            for said in spoken:
                sure = all(v.cost >= tones.MOST_COST for v in said.word.variants[1:])
                for edges in said.edges if sure and not said.is_filler else ():
                    if (found := tones.pitch_cues(take.samples, edges)) is not None:
                        cues.append(found)
                        labels.append(int(surface[edges[0] * FRAME_TICKS]) - 1)
    return np.array(cues), np.array(labels)


def confidence_examples(
    aligner: model.Aligner, groups: Sequence[Sequence[Take]]
) -> tuple[np.ndarray, np.ndarray]:
    """Cues of the words that were aligned, and which were right, once one in ten is made wrong."""
    random, cues, right = generator(0, "wrong words"), [], []
    by_length = defaultdict(list)
    for word in (w for takes in groups for t in takes for w in t.words if w.pronounceable):
        by_length[len(word.variants[0].syllables)].append(word)

    def miswritten(take: Take) -> Take:
        words = list(take.words)
        for at in np.flatnonzero(random.random(len(words)) < WRONG_SHARE):
            if others := by_length[len(words[at].variants[0].syllables)]:
                words[at] = others[random.integers(len(others))]
        return take._replace(words=words)

    for takes in groups:
        changed = list(map(miswritten, takes))
        found = matches(aligner, changed, fit.LEAST_FIT)
        for take, other, match in zip(takes, changed, found, strict=True):
            for said, row in zip(match.spoken, fit.word_cues(match), strict=True):
                if not said.is_filler:
                    cues.append(row)
                    right.append(take.words[said.number].text == other.words[said.number].text)
    return np.array(cues), np.array(right, int)


def logistic_weights(cues: np.ndarray, labels: np.ndarray, balanced: bool) -> np.ndarray:
    """From cues, which end in a constant, to each class's log odds."""
    counts = np.bincount(labels)
    wanted = np.eye(len(counts))[labels]
    weight = (counts.mean() / counts)[labels, None] if balanced else 1

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = scipy.special.log_softmax(cues @ flat.reshape(-1, len(counts)), axis=1)
        slope = cues.T @ (weight * (np.exp(logs) - wanted))
        return -(weight * wanted * logs).sum() + flat @ flat / 2, slope.ravel() + flat

    start = np.zeros(len(counts) * cues.shape[1])
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B")
    return found.x.reshape(-1, len(counts))


def save_weights(aligner: model.Aligner, corpus: Corpus, folder: Path) -> None:
    """Confidence is calibrated on talkers that the aligner has not met, if there are any."""
    few = read_takes(training_utterances(corpus, WEIGHTS_SECONDS))
    # The five tones count alike, as the dictionary gives their odds.
    pitch = logistic_weights(*tone_examples(aligner, few), balanced=True)
    unmet = read_takes(corpus.of_split("dev").utterances) or few
    odds = logistic_weights(*confidence_examples(aligner, unmet), balanced=False)
    for file, weights in ((tones.WEIGHTS, pitch), (fit.WEIGHTS, odds[:, 1] - odds[:, 0])):
        data = safetensors.numpy.save({"weights": weights}, {"credit": CREDIT})
        (folder / file.name).write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, default=model.MANDARIN.parent, help="a folder")
    arguments = parser.parse_args()
    corpus, file = read_corpus(arguments.corpus), arguments.out / model.MANDARIN.name
    with threadpool_limits(1, "blas"):
        aligner = train_aligner(read_takes(training_utterances(corpus)))
        model.save_aligner(aligner, file, half=True)
        save_weights(model.load_aligner(file), corpus, arguments.out)


if __name__ == "__main__":
    main()
