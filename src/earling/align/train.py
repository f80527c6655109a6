"""Training from a flat start: phones alone, then in context, with features fitted to speakers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from earling.align import transforms, tying
from earling.align.arrays import Doubles, Flags, Floats, Indices
from earling.align.features import DIMENSION, Sound, delta_projection, near, spliced
from earling.align.gaussians import Mixtures, moments
from earling.align.graph import MIDDLE, PAUSE, SPEECH, STATES_PER_PHONE, Graph
from earling.align.model import Aligner
from earling.align.search import best_path
from earling.core.parallel import thread_map

Result = TypeVar("Result")

FLAT_START_FRAMES = 200_000
# The Gaussians in a mixture, pass by pass.
STEADY_SCHEDULE = (1,) * 10
PHONE_SCHEDULE = (1, 1, 2, 2, 4)
CONTEXT_SCHEDULE = (1, 2, 4, 8)
PAUSE_FACTOR, SPEECH_FACTOR = 3, 12  # these two hold far more kinds of sound than a state does
BEAM = 300.0
PASSES = len(STEADY_SCHEDULE + PHONE_SCHEDULE + CONTEXT_SCHEDULE)


@dataclass
class Batch:
    """A few minutes of one speaker, with the state of training. Frames are end to end."""

    sounds: Sequence[Sound]
    graphs: Sequence[Graph]  # none if `contexts` are given and are to stay
    contexts: Indices = field(default_factory=lambda: np.empty((0, 3), np.int32))
    frames: Floats = field(default_factory=lambda: np.empty((0, DIMENSION), np.float32))

    @property
    def length(self) -> int:
        return sum(len(sound.cepstra) for sound in self.sounds)

    def spliced(self) -> Floats:
        return np.concatenate([spliced(sound.cepstra) for sound in self.sounds])

    def project(self, projection: Floats) -> None:
        self.frames = self.spliced() @ projection

    def restart(self, projection: Floats) -> None:
        """New features, with each phone's frames shared evenly among its states."""
        self.project(projection)
        unit, position = self.contexts[:, 0], self.contexts[:, 1]
        starts = np.flatnonzero(
            (np.diff(unit, prepend=-1) != 0) | (np.diff(position, prepend=0) < 0)
        )
        lengths = np.diff(starts, append=len(unit))
        elapsed = np.arange(len(unit)) - np.repeat(starts, lengths)
        position[:] = STATES_PER_PHONE * elapsed // np.repeat(lengths, lengths)

    def realign(self, aligner: Aligner) -> None:
        edges = np.cumsum([len(sound.cepstra) for sound in self.sounds])[:-1]
        packed = aligner.mixtures.packed
        parts = zip(np.split(self.frames, edges), np.split(self.contexts, edges), strict=True)
        for graph, (frames, contexts) in zip(self.graphs, parts, strict=False):
            owners = aligner.mixtures_of(graph.context)
            contexts[:] = graph.context[best_path(graph, owners, packed, frames, BEAM)]

    def speech_sample(self, aligner: Aligner, most: int) -> tuple[Floats, Indices]:
        """Evenly spaced frames of known phones, and their Gaussians."""
        rows = transforms.spaced(np.flatnonzero(self.contexts[:, 0] > SPEECH), most)
        frames = self.frames[rows]
        return frames, aligner.mixtures.score(frames, aligner.mixtures_of(self.contexts[rows]))[1]

    def adapt(self, aligner: Aligner) -> None:
        self.project(aligner.projection)
        sample = self.speech_sample(aligner, transforms.MOST_FRAMES)
        transform = transforms.speaker_transform(aligner.mixtures, aligner.speaker_prior, *sample)
        self.frames = transforms.apply(transform, self.frames)


def train(
    batches: Sequence[Batch],
    units: Sequence[str],
    typical: Floats,
    advance: Callable[[float], None] = lambda _: None,
) -> Aligner:
    """`advance` is called with 1 after each of `PASSES`. The batches end up aligned."""
    _each(batches, _start_flat)
    step = -(-sum(batch.length for batch in batches) // FLAT_START_FRAMES)
    few = batches[::step]
    # With three states and slopes from the start, all boundaries can drift together at no cost.
    # So phones are first taken as steady sounds, which can only part where the spectrum changes.
    for states, projection, schedule in (
        (1, delta_projection(orders=1), STEADY_SCHEDULE),
        (STATES_PER_PHONE, delta_projection(orders=3), PHONE_SCHEDULE),
    ):
        _each(batches, partial(Batch.restart, projection=projection))
        table = tying.untied(len(units) + SPEECH + 1, states)
        aligner = Aligner(tuple(units), typical, projection, table, _single(few, table))
        for size in schedule:
            aligner = _grown(aligner, few, size)
            _each(few, partial(Batch.realign, aligner=aligner))
            advance(1)
    _each(batches, partial(Batch.realign, aligner=aligner))
    return train_in_context(aligner, batches, advance)


def train_in_context(
    aligner: Aligner,
    batches: Sequence[Batch],
    advance: Callable[[float], None] = lambda _: None,
    schedule: Sequence[int] = CONTEXT_SCHEDULE,
    least_gain: float = tying.LEAST_GAIN,
) -> Aligner:
    """New features, tying and mixtures from the batches' present alignments."""
    aligner = _with_learned_features(aligner, batches)
    _each(batches, lambda batch: batch.adapt(aligner))
    table = tying.tie(_context_moments(batches, aligner.tying.shape), least_gain)
    aligner = replace(aligner, tying=table, mixtures=_single(batches, table))
    for number, most in enumerate(schedule):
        aligner = _grown(_grown(aligner, batches, most), batches, most)
        if number % 2:
            _each(batches, partial(Batch.realign, aligner=aligner))
        advance(1)
    return replace(aligner, usual_margin=usual_margin(aligner, batches))


def usual_margin(aligner: Aligner, batches: Sequence[Batch]) -> float:
    return max(float(np.concatenate(_each(batches, partial(_margins, aligner=aligner))).mean()), 1)


def _margins(batch: Batch, aligner: Aligner) -> Floats:
    frames, gaussians = batch.speech_sample(aligner, 1000)
    score = partial(aligner.mixtures.score, frames)
    return score(aligner.mixtures.owner[gaussians])[0] - np.maximum(
        score(SPEECH)[0], score(PAUSE)[0]
    )


def _start_flat(batch: Batch) -> None:
    pairs = zip(batch.graphs, batch.sounds, strict=True)
    batch.contexts = np.concatenate([_shared_evenly(graph, sound.loud) for graph, sound in pairs])


def _shared_evenly(graph: Graph, loud: Flags) -> Indices:
    """The first guess: long quiet stretches are pauses, and the phones share what is left."""
    phones = graph.context[graph.context[:, 1] == MIDDLE, 0][graph.places[:, 1] == 0]
    # Closures and weak consonants are quiet too, but lie within 100 ms of something loud.
    speech = np.flatnonzero(~near(~near(loud, 10), 8))
    states = np.arange(len(speech)) * STATES_PER_PHONE * len(phones) // max(1, len(speech))
    contexts = np.zeros((len(loud), 3), np.int32)
    contexts[speech, 0], contexts[speech, 1] = phones[states // 3], states % 3
    return contexts


def _context_moments(batches: Sequence[Batch], shape: tuple[int, ...]) -> Doubles:
    def gather(batch: Batch) -> tuple[NDArray[np.int64], Doubles]:
        cells = np.ravel_multi_index(tuple(batch.contexts.T), shape)
        seen, classes = np.unique(cells, return_inverse=True)
        return seen, moments(batch.frames, classes.astype(np.int32), len(seen))

    totals = np.zeros((np.prod(shape), 1 + 2 * DIMENSION))
    for seen, found in thread_map(gather, batches):
        totals[seen] += found
    return totals.reshape(*shape, -1)


def _single(batches: Sequence[Batch], table: Indices) -> Mixtures:
    """One Gaussian for each mixture."""
    count = int(table.max()) + 1

    def gather(batch: Batch) -> Doubles:
        return moments(batch.frames, table[tuple(batch.contexts.T)], count)

    totals = _total(batches, gather)
    totals[SPEECH] = totals[SPEECH:].sum(axis=0)
    return Mixtures.fitted(np.arange(count, dtype=np.int32), totals)


def _grown(aligner: Aligner, batches: Sequence[Batch], size: int) -> Aligner:
    """Splits towards `size` Gaussians in each mixture, and fits them to the frames they win."""
    most = np.full(aligner.tying.max() + 1, size)
    most[PAUSE], most[SPEECH] = PAUSE_FACTOR * size, SPEECH_FACTOR * size
    mixtures = aligner.mixtures.split(most)

    def gather(batch: Batch) -> Doubles:
        owners = aligner.mixtures_of(batch.contexts)
        winners = np.where(owners == SPEECH, -1, mixtures.score(batch.frames, owners)[1])
        speech = batch.frames[np.flatnonzero(owners > SPEECH)[::4]]
        return moments(batch.frames, winners, len(mixtures)) + moments(
            speech, mixtures.score(speech, SPEECH)[1], len(mixtures)
        )

    return replace(aligner, mixtures=Mixtures.fitted(mixtures.owner, _total(batches, gather)))


def _with_learned_features(aligner: Aligner, batches: Sequence[Batch]) -> Aligner:
    """The projection that tells the states apart, turned to suit diagonal Gaussians."""
    count = int(aligner.tying.max()) + 1

    def gather(batch: Batch) -> Doubles:
        rows = np.flatnonzero(batch.contexts[:, 0] > SPEECH)
        wide, owners = batch.spliced()[rows], aligner.mixtures_of(batch.contexts[rows])
        totals = moments(wide, owners, count)[:, : 1 + wide.shape[1]]
        return np.vstack([totals, np.pad(wide.T @ wide, ((0, 0), (1, 0)))])

    totals = _total(batches, gather)
    projection = transforms.discriminant_projection(totals[:count], totals[count:, 1:])
    _each(batches, lambda batch: batch.project(projection))
    aligner = replace(aligner, mixtures=_single(batches, aligner.tying))
    most = 15 * transforms.MOST_FRAMES // len(batches) + 1
    samples = zip(*(batch.speech_sample(aligner, most) for batch in batches), strict=True)
    turn = transforms.decorrelation(aligner.mixtures, *map(np.concatenate, samples))
    _each(batches, lambda batch: batch.project(projection @ turn))
    return replace(aligner, projection=projection @ turn, mixtures=_single(batches, aligner.tying))


def _each(batches: Iterable[Batch], work: Callable[..., Result]) -> list[Result]:
    return list(thread_map(work, batches))


def _total(batches: Iterable[Batch], gather: Callable[[Batch], Doubles]) -> Doubles:
    return np.asarray(sum(thread_map(gather, batches)))
