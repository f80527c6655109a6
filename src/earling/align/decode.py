"""One speaker's recordings aligned with a trained model, after fitting it to their voice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earling.align import transforms
from earling.align.arrays import Flags, Floats, Indices
from earling.align.features import Sound, near
from earling.align.graph import PAUSE, SPEECH, Graph
from earling.align.model import Aligner
from earling.align.search import best_path

UNTRANSCRIBED_COST = 5.0  # for each frame of speech that a pause takes in
EXCLUSION = 30.0  # for each frame
NOISE_FRAMES = 30
LEAST_NOISE_VARIANCE = 0.01  # digital silence has none
SURE_FIT = 0.55  # a mean that wrong transcripts do not reach
MOST_ROUNDS = 4
LEAST_PROGRESS = 0.1


class Search(NamedTuple):
    beam: float
    filler_cost: float  # for each frame
    to_end: bool  # the frames hold the whole text
    overstay: float = 0.0  # see `best_path`


WHOLE = Search(180.0, 1.0, True)  # the cost keeps a filler from eating its neighbours
OPEN = Search(250.0, 1.0, False)
LOOSE = Search(600.0, 0.0, False)  # a detour must be a better match than wrong words are


class Path(NamedTuple):
    """The best way through a graph. The arrays have an entry for each frame."""

    states: Indices
    gaussians: Indices
    known: Flags  # it is in a phone, and not a pause or a filler
    fit: Floats  # log likelihood over that of silence or of any speech, in `usual_margin`s
    untranscribed: Flags  # speech where the transcript has none
    paused: Flags
    speech: Flags  # loud, and more like speech than like silence
    complete: bool  # there were frames enough for all the words

    @property
    def mean_fit(self) -> float:
        return float(self.fit[self.known].mean()) if self.known.any() else -np.inf


def decode(
    aligner: Aligner,
    graph: Graph,
    frames: Floats,
    loud: Flags,
    search: Search = WHOLE,
    excluded: Flags | None = None,
) -> Path:
    """No phone takes an `excluded` frame, if it can be helped."""
    mixtures, owners = aligner.mixtures, aligner.mixtures_of(graph.context)
    silence = np.maximum(mixtures.score(frames, PAUSE)[0], _noise_scores(frames, loud))
    speech = mixtures.score(frames, SPEECH)[0]
    stray, filler = speech - UNTRANSCRIBED_COST, speech - search.filler_cost
    # A filler or a detour may hold silence too, though a pause must win where either would do.
    quiet = silence - (0 if search.overstay else 1)
    given = np.column_stack([np.maximum(silence, stray), np.maximum(quiet, filler)])
    if excluded is not None:
        given[excluded] += EXCLUSION
    complete = len(frames) >= graph.shortest
    to_end = search.to_end and complete
    states = best_path(
        graph, owners, mixtures.packed, frames, search.beam, given, to_end, search.overstay
    )
    owners = owners[states]
    scores, gaussians = mixtures.score(frames, np.maximum(owners, SPEECH + 1))
    fit = np.where(owners > SPEECH, scores - np.maximum(speech, silence), 0) / aligner.usual_margin
    untranscribed = (owners == PAUSE) & loud & (stray > silence)
    return Path(
        states,
        gaussians,
        owners > SPEECH,
        fit,
        untranscribed,
        owners == PAUSE,
        loud & (speech > silence),
        complete,
    )


def _noise_scores(frames: Floats, loud: Flags) -> Floats:
    """Scores under this recording's own background, which no model can have heard."""
    far = ~near(loud, 15)
    if far.sum() < NOISE_FRAMES:
        return np.full(len(frames), -np.inf, np.float32)
    precision = 1 / (frames[far].var(axis=0) + LEAST_NOISE_VARIANCE)
    distance = np.square(frames - frames[far].mean(axis=0)) @ precision
    return (np.log(precision / 2).sum() - distance) / 2


def adapted(
    aligner: Aligner,
    features: Sequence[Floats],
    sounds: Sequence[Sound],
    graphs: Sequence[Graph],
    search: Search = WHOLE,
    excluded: Sequence[Flags] = (),
) -> list[Floats]:
    """One voice's features, mapped to suit the model. A strange voice takes several rounds."""
    if not sounds:
        return []
    speech = sum(int(sound.loud.sum()) for sound in sounds)
    sample = range(0, len(sounds), max(1, speech // transforms.MOST_FRAMES))
    transform, reached = transforms.IDENTITY, -np.inf
    raw = np.concatenate([features[i] for i in sample])
    for _ in range(MOST_ROUNDS):
        paths = [
            decode(
                aligner,
                graphs[i],
                transforms.apply(transform, features[i]),
                sounds[i].loud,
                search,
                *excluded[i : i + 1],
            )
            for i in sample
        ]
        gaussians = np.concatenate([path.gaussians for path in paths])
        known = np.flatnonzero(np.concatenate([path.known for path in paths]))
        if not len(known):
            break
        rows = transforms.spaced(known, transforms.MOST_FRAMES)
        transform = transforms.speaker_transform(
            aligner.mixtures, aligner.speaker_prior, raw[rows], gaussians[rows]
        )
        fit = float(np.concatenate([path.fit for path in paths])[known].mean())
        if fit >= SURE_FIT or fit < reached + LEAST_PROGRESS:
            break
        reached = fit
    return [transforms.apply(transform, frames) for frames in features]
