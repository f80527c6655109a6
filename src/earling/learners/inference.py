"""A tagger's posteriors for speech, a chunk at a time. In NumPy, as importing torch is slow."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from earling.acoustics.contours import Contour
from earling.acoustics.tracks import HOP_TICKS, MEL_WINDOW
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.frames import Floats, Grid, Ticks
from earling.core.labels import slices
from earling.core.storage import StrPath
from earling.corpora.chunks import in_chunks, read_chunks
from earling.encoders.arithmetic import FASTEST, Arithmetic
from earling.encoders.encoder import FrameSource, States
from earling.encoders.features import Features, corpus_features
from earling.learners import segmentation
from earling.learners.convolution import in_context
from earling.learners.phonotactics import in_sequence
from earling.learners.tagger import (
    CONTEXT,
    CONTOUR,
    CONTOUR_PERCENTS,
    FOLLOWS,
    JUDGE,
    LABELLER,
    SEGMENTER,
    TALKER_MOMENTS,
    Blend,
    Tagger,
)

LEAST_PRESENCE = 0.8  # the mean probability of being in a unit, over one that is found
NO_PRESENCE = 0.1  # the same, under which a unit that is given gets no verdict
LEAST_VOICE = 0.15  # the share of the syllables' time that has a pitch, unless they are whispered


def reading_times(start: Ticks, end: Ticks, percents: Sequence[int]) -> Ticks:
    return start[:, None] + (end - start)[:, None] * np.array(percents) // 100


def log_lengths(start: Ticks, end: Ticks) -> Floats:
    return np.asarray(2 * np.log((end - start).clip(HOP_TICKS) / 250_000), np.float32)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def blended(blend: Blend, logits: Floats, contour_logits: Floats) -> Floats:
    """Log probabilities."""
    together = logits + blend.contour_weight * contour_logits
    return log_softmax(np.asarray(together / blend.temperature, np.float32))


class Posteriors:
    """A tagger's networks on one chunk. Times are ticks from the chunk's start."""

    def __init__(
        self,
        tagger: Tagger,
        chunk: Utterance,
        grid: Grid,
        frames: Floats,
        contour: Contour | None = None,
    ) -> None:
        self.chunk, self._contour = chunk, contour
        self._tagger, self._grid, self._frames = tagger, grid, frames
        if tagger.description.in_context:
            self._frames = in_context(tagger.layers(CONTEXT), self._cues, frames)
        self._latest: tuple[object, Floats] = None, frames
        self._pitch_frames: dict[str, Floats] = {}

    @cached_property
    def contour(self) -> Contour:
        return self._contour or Contour.read(self.chunk)

    @cached_property
    def _cues(self) -> Floats:
        return self.contour.by_frame(self.times)

    @property
    def times(self) -> Ticks:
        return self._grid.centres(len(self._frames))

    def by_frame(self, task: str) -> Floats:
        """At each of `times`, from the labeller alone: a pitch contour belongs to a whole unit."""
        logits = self._on_frames(task, LABELLER, np.arange(len(self._frames)))
        return np.exp(blended(self._tagger.tasks[task], logits, 0 * logits))

    def by_unit(self, task: str, start: Ticks, end: Ticks) -> Floats:
        model, logits = self._tagger.tasks[task], self.unit_logits(task, start, end)
        contour = self.contour_logits(task, start, end) if model.uses_contours else 0 * logits
        scores = blended(model, logits, contour)
        if model.alone:
            alone = self.contour.alone(start, end)
            scores[alone] = blended(model.alone, logits[alone], contour[alone])
        if model.in_sequence:
            follows = self._tagger.weights[f"{task}.{FOLLOWS}"]
            return in_sequence(np.exp(scores), end[:-1] == start[1:], follows)
        return np.exp(scores)

    def evidence(self, task: str, rule: Blend, start: Ticks, end: Ticks) -> Floats:
        """The posteriors on which verdicts rest. NaN for what is no speech, or is whispered."""
        logits = self.unit_logits(task, start, end, JUDGE), self.contour_logits(task, start, end)
        found, edges = np.exp(blended(rule, *logits)), np.searchsorted(self.times, [start, end])
        found[_presence(self._states(task), *edges) < NO_PRESENCE] = np.nan
        whispered = len(self.contour.voiced_pitch) * HOP_TICKS < LEAST_VOICE * (end - start).sum()
        return found * np.float32(np.nan) if whispered else found

    def segment(self, task: str) -> tuple[Ticks, Ticks]:
        """The start and end of each unit that it finds."""
        count = len(self._frames)
        scores = self._states(task)
        first, stop = segmentation.units(scores)
        sure = _presence(scores, first, stop) >= LEAST_PRESENCE
        centres = self._grid.centres(count + 1)
        edges = np.maximum(centres - (centres[1] - centres[0]) // 2, 0)
        return edges[first[sure]], edges[stop[sure]]

    def unit_logits(self, task: str, start: Ticks, end: Ticks, network: str = LABELLER) -> Floats:
        times = reading_times(start, end, self._tagger.tasks[task].reading)
        rows = self._grid.nearest(times, len(self._frames))
        logits = self._on_frames(task, network, rows.ravel())
        return np.asarray(logits.reshape(*rows.shape, logits.shape[1]).mean(axis=1))

    def contour_logits(self, task: str, start: Ticks, end: Ticks) -> Floats:
        arrays = self._tagger.layers(task, CONTOUR)
        if not self._tagger.tasks[task].in_context:
            return _forward(arrays, self.contour.shapes(start, end))
        if task not in self._pitch_frames:
            self._pitch_frames[task] = in_context(self._tagger.layers(task, CONTEXT), self._cues)
        frames = self._pitch_frames[task]
        rows = self._grid.nearest(reading_times(start, end, CONTOUR_PERCENTS), len(frames))
        along = frames[rows].reshape(len(rows), arrays[0].shape[1] - 1)
        return _forward(arrays, np.c_[along, log_lengths(start, end)])

    def representation(self, task: str, times: Ticks) -> Floats:
        """The labeller's last hidden layer, or its input if it has none, at each time."""
        rows = self._grid.nearest(times, len(self._frames))
        return self._hidden(task, LABELLER, rows.ravel()).reshape(*rows.shape, -1)

    def _states(self, task: str) -> Floats:
        return log_softmax(self._on_frames(task, SEGMENTER, np.arange(len(self._frames))))

    def _hidden(self, task: str, network: str, rows: NDArray[np.int64]) -> Floats:
        """The latest is kept, as a unit's label and its representation are asked for in turn."""
        if self._latest[0] != (key := (task, network, rows.tobytes())):
            arrays, offsets = self._tagger.layers(task, network), self._tagger.tasks[task].offsets
            x = _around(self._frames, rows, offsets).reshape(-1, arrays[0].shape[1])
            self._latest = key, np.maximum(_forward(arrays[:-2], x), 0) if arrays[:-2] else x
        return self._latest[1]

    def _on_frames(self, task: str, network: str, rows: NDArray[np.int64]) -> Floats:
        model, arrays = self._tagger.tasks[task], self._tagger.layers(task, network)
        x = self._hidden(task, network, rows)
        if network == LABELLER and model.neighbours:
            from earling.learners.exemplar import stored_votes  # imports torch

            return np.log(stored_votes(arrays, x, model.neighbours, len(model.classes)) + 1e-9)
        return _forward(arrays[-2:], x)


def cached_posteriors(
    tagger: Tagger, features: Features, cache: StrPath | None = None
) -> Iterator[Posteriors]:
    """For each chunk of a corpus that is encoded already."""
    normalised, layers = None, tagger.description.encoder.layers
    if tagger.description.normalises_talkers and features.corpus.utterances:
        from earling.learners.inputs import normalised_frames  # imports torch

        normalised = normalised_frames(tagger, features, cache)
    ranges = tagger.pitch_ranges(features.corpus.utterances)
    for chunk in features.corpus.utterances:
        frames = (
            normalised[chunk.id]
            if normalised
            else _projected(tagger, [features.layers[n].arrays[chunk.id] for n in layers])
        )
        contour = Contour.read(chunk).among(ranges, chunk) if ranges else None
        yield Posteriors(tagger, chunk, features.encoder.grid, frames, contour)


def corpus_posteriors(
    tagger: Tagger,
    encoder: FrameSource,
    corpus: Corpus,
    reasons: dict[str, str],
    cache: StrPath | None = None,
    others: Sequence[Utterance] = (),
) -> Iterator[Posteriors]:
    """For each chunk, in order. `reasons` gets why an utterance could not be read.

    The `others` get no posteriors, but count toward their talkers' pitch ranges.
    Nothing is cached, unless the tagger needs all of a talker's speech before it labels any.
    """
    layers = tagger.description.encoder.layers
    if tagger.description.normalises_talkers:
        chunks = in_chunks(Corpus(corpus.root, corpus.utterances))
        features, whole = (
            corpus_features(chunks, encoder, layers, cache),
            {u.id: u.whole for u in chunks.utterances},
        )
        reasons |= {whole.get(s.utterance, s.utterance): s.reason for s in features.corpus.skipped}
        yield from cached_posteriors(tagger, features, cache)
        return
    waiting: dict[str, tuple[Utterance, Contour]] = {}
    talkers = set(corpus.speakers)
    ranges = tagger.pitch_ranges([*corpus.utterances, *(u for u in others if u.speaker in talkers)])

    def waveforms() -> Iterator[tuple[str, Floats]]:
        for utterance in corpus.utterances:
            try:
                for chunk, samples in read_chunks(utterance):
                    if len(samples) < MEL_WINDOW or not encoder.grid.count(len(samples)):
                        raise audio.AudioError(chunk.audio, "too short: one frame takes 25 ms")
                    waiting[chunk.id] = chunk, Contour.of(samples).among(ranges, chunk)
                    yield chunk.id, samples
            except audio.AudioError as error:
                reasons[utterance.id] = error.reason

    # The encoder has every core, so the small products here must not start threads of their own.
    with threadpool_limits(1, "blas"):
        for name, states in encoder.encode(waveforms(), layers):
            (chunk, contour), frames = waiting.pop(name), [states[layer] for layer in layers]
            yield Posteriors(tagger, chunk, encoder.grid, _projected(tagger, frames), contour)


def by_encoder(
    taggers: Mapping[str, Tagger], arithmetic: Arithmetic = FASTEST
) -> list[tuple[FrameSource, list[int], list[str]]]:
    """Each distinct encoder, the layers that are read from it, and the names of its taggers."""
    groups = defaultdict(list)
    for name, tagger in taggers.items():
        own = tagger.description.encoder
        groups[
            own.model, own.revision, own.normalise, own.kind, own.kind == "finetuned" and name
        ].append(name)
    return [
        (
            taggers[names[0]].encoder(arithmetic),
            sorted({layer for name in names for layer in taggers[name].description.encoder.layers}),
            names,
        )
        for names in groups.values()
    ]


def shared_frames(
    taggers: Mapping[str, Tagger],
    chunks: Sequence[Utterance],
    waveform: Callable[[Utterance], Floats],
    arithmetic: Arithmetic = FASTEST,
) -> Iterator[tuple[str, Utterance, Grid, Floats]]:
    """Each tagger's name and frames for each chunk. Taggers share all the work that they can.

    Only chunks with a `speaker` are normalised, by all of that speaker's among these.
    """
    ordered = {chunk.id: chunk for chunk in sorted(chunks, key=lambda chunk: chunk.speaker)}
    for encoder, layers, names in by_encoder(taggers, arithmetic):
        alike = defaultdict(list)
        for name in names:
            alike[_input_key(taggers[name])].append(name)
        encoded = encoder.encode(((key, waveform(own)) for key, own in ordered.items()), layers)
        with threadpool_limits(1, "blas"):
            # A chunk with no speaker is a group of its own.
            for _, group in groupby(encoded, lambda pair: ordered[pair[0]].speaker or (pair[0],)):
                states = {ordered[key]: own for key, own in group}
                for sharing in alike.values():
                    for chunk, frames in _frames(taggers[sharing[0]], states, encoder.grid):
                        yield from ((name, chunk, encoder.grid, frames) for name in sharing)


def _input_key(tagger: Tagger) -> tuple[object, ...]:
    own, names = tagger.description, ("mean", "projection", *TALKER_MOMENTS)
    weights = (tagger.weights[name].tobytes() for name in names if name in tagger.weights)
    return own.encoder.layers, own.smoothing, own.normalises_talkers, *weights


def _frames(
    tagger: Tagger, states: Mapping[Utterance, States], grid: Grid
) -> Iterator[tuple[Utterance, Floats]]:
    """Of one speaker's chunks."""
    layers = tagger.description.encoder.layers
    frames = {c.id: _projected(tagger, [own[n] for n in layers]) for c, own in states.items()}
    if tagger.description.normalises_talkers and next(iter(states)).speaker:
        import torch

        from earling.learners.frame_table import FrameTable
        from earling.learners.talker_normalisation import normalise_talkers

        rows = slices({name: len(own) for name, own in frames.items()})
        spans = {name: (own.start, own.stop - own.start) for name, own in rows.items()}
        table = FrameTable(grid, torch.from_numpy(np.concatenate([*frames.values()])), spans, 0)
        usual = (torch.from_numpy(tagger.weights[name]) for name in TALKER_MOMENTS)
        normalise_talkers(table, list(states), *usual)
        frames = {name: table.block(name).numpy() for name in frames}
    return zip(states, frames.values(), strict=True)


def _projected(tagger: Tagger, layers: Sequence[NDArray[np.floating]]) -> Floats:
    centred = np.concatenate(layers, axis=1, dtype=np.float32) - tagger.weights["mean"]
    reach, frames = tagger.description.smoothing, centred @ tagger.weights["projection"]
    return np.asarray(_around(frames, np.arange(len(frames)), range(-reach, reach + 1)).mean(1))


def _presence(states: Floats, first: NDArray[np.int64], stop: NDArray[np.int64]) -> Floats:
    inside = np.r_[0, np.cumsum(1 - np.exp(states[:, segmentation.OUTSIDE]))]
    return np.asarray((inside[stop] - inside[first]) / np.maximum(stop - first, 1))


def _around(frames: Floats, rows: NDArray[np.int64], offsets: Sequence[int]) -> Floats:
    return frames[np.clip(rows[:, None] + np.array(offsets), 0, len(frames) - 1)]


def _forward(arrays: Sequence[Floats], x: Floats) -> Floats:
    for depth, (weight, bias) in enumerate(zip(arrays[::2], arrays[1::2], strict=True)):
        x = (np.maximum(x, 0) if depth else x) @ weight.T + bias
    return x
