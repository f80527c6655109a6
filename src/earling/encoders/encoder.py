"""Waveforms -> hidden states: long ones in windows, short ones packed, on every core."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from earling.core.errors import EarlingError
from earling.core.frames import Grid
from earling.core.parallel import thread_map
from earling.core.progress import notice_once
from earling.core.storage import StrPath, digest
from earling.core.time import SAMPLE_RATE
from earling.encoders import wav2vec2, whisper
from earling.encoders.arithmetic import Arithmetic, Device, Precision, choose_route
from earling.encoders.backend import Backend
from earling.encoders.checkpoint import PREPROCESSOR, Checkpoint

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"
# Attention's cost grows with the square of the length, and the models saw nothing longer.
WHOLE_SECONDS, WINDOW_SECONDS, MARGIN_SECONDS = 30, 16, 2
ARITHMETIC_VERSION = 2  # raise it when a change here or in a backend changes the features

States = dict[int, NDArray[np.float16]]  # by layer
Architecture = wav2vec2.Convolutions | wav2vec2.Wav2Vec2 | whisper.Whisper


class FrameSource(Protocol):
    """What turns waveforms into frames: an `Encoder`, or plain acoustic measures."""

    name: str
    grid: Grid
    depth: int  # its layers are numbered from 0 to this
    width: int

    @property
    def key(self) -> str: ...

    def encode(
        self, waveforms: Iterable[tuple[str, NDArray[np.float32]]], layers: Sequence[int]
    ) -> Iterator[tuple[str, States]]: ...


def check_layers(source: FrameSource, layers: Sequence[int]) -> None:
    for layer in layers:
        if not 0 <= layer <= source.depth:
            raise EarlingError(
                f"{source.name} has layers 0 to {source.depth}, and no layer {layer}"
            )


class _Window(NamedTuple):
    name: str
    samples: NDArray[np.float32]
    kept: slice  # the frames between its margins
    last: bool


class Encoder:
    """A checkpoint on this machine's fastest backend. Weights load only when there is work."""

    def __init__(
        self,
        model: StrPath = DEFAULT_MODEL,
        precision: Precision | None = None,
        device: Device | None = None,
        revision: str | None = None,
        normalise: bool | None = None,
    ) -> None:
        """`normalise` overrides what the checkpoint says of scaling the audio to unit variance."""
        self.wanted = Arithmetic(precision, device).checked()
        self.checkpoint = Checkpoint(model, revision)
        self.name, self.normalise = self.checkpoint.name, normalise
        if normalise is not None:
            self.checkpoint.config["do_normalize"] = normalise
        # Whisper was trained on Mandarin and many other languages, so it is no naive listener.
        self.multilingual = self.checkpoint.config.get("model_type") == "whisper"
        config = (whisper if self.multilingual else wav2vec2).read_config(self.checkpoint)
        stated = self.checkpoint.preprocessor | self.checkpoint.config
        if not self.multilingual and "do_normalize" not in stated:
            notice_once(
                f"{self.name} does not say whether it takes normalised audio; assuming that it "
                f'does. If not, put {{"do_normalize": false}} in its {PREPROCESSOR}.'
            )
        self._architecture: Callable[[Checkpoint, Backend, int], Architecture] = (
            whisper.Whisper if self.multilingual else wav2vec2.Wav2Vec2
        )
        self.grid, self.depth, self.width = (
            config.grid,
            config.num_hidden_layers,
            config.hidden_size,
        )
        self.route = choose_route(self.wanted, self.checkpoint.config["model_type"] == "wavlm")
        self.backend = self.route.backend()
        self._loaded: dict[int, Architecture] = {}

    @property
    def key(self) -> str:
        """Everything but the audio and the layer that decides the features."""
        windows = WHOLE_SECONDS, WINDOW_SECONDS, MARGIN_SECONDS
        model = self.checkpoint.revision, self.checkpoint.config, self.checkpoint.preprocessor
        arithmetic = type(self.backend).__name__, self.backend.precision, ARITHMETIC_VERSION
        return digest(model, arithmetic, windows)

    def with_weights(self, checkpoint: Checkpoint) -> Self:
        """The same architecture and backend, with another checkpoint's weights."""
        other = copy(self)
        other.checkpoint, other._loaded = checkpoint, {}
        return other

    def encode(
        self, waveforms: Iterable[tuple[str, NDArray[np.float32]]], layers: Sequence[int]
    ) -> Iterator[tuple[str, States]]:
        """Each named waveform's states, in order. It must be long enough for one frame.

        Nothing is padded, so a result does not depend on the waveforms around it.
        """
        check_layers(self, layers)
        network = self._network(max(layers))
        batches = self._batches(w for name, x in waveforms for w in self._windows(name, x))
        frames_by_layer: dict[int, list[NDArray[np.float16]]] = defaultdict(list)
        results = thread_map(partial(self._run, network, layers), batches, self.backend.workers)
        with threadpool_limits(1, "blas"):  # each worker has a core, and a spectrogram to multiply
            for window, states in chain.from_iterable(results):
                for layer, frames in states.items():
                    frames_by_layer[layer].append(frames)
                if window.last:
                    yield window.name, {n: np.concatenate(frames_by_layer.pop(n)) for n in states}

    def _network(self, depth: int) -> Architecture:
        """The last one is kept, as packing its weights takes longer than encoding a sentence."""
        if depth not in self._loaded:
            self._loaded = {depth: self._architecture(self.checkpoint, self.backend, depth)}
        return self._loaded[depth]

    def _windows(self, name: str, samples: NDArray[np.float32]) -> Iterator[_Window]:
        if len(samples) <= WHOLE_SECONDS * SAMPLE_RATE:
            yield _Window(name, samples, slice(None), True)
            return
        count, per_second = self.grid.count(len(samples)), SAMPLE_RATE // self.grid.hop
        parts, margin = -(-count // (WINDOW_SECONDS * per_second)), MARGIN_SECONDS * per_second
        for first, stop in pairwise(count * part // parts for part in range(parts + 1)):
            begin = max(0, first - margin)
            span = self.grid.span(begin, min(count, stop + margin))
            yield _Window(name, samples[span], slice(first - begin, stop - begin), stop == count)

    def _batches(self, windows: Iterable[_Window]) -> Iterator[list[_Window]]:
        batch: list[_Window] = []
        frames = 0
        for window in windows:
            batch.append(window)
            frames += self.grid.count(len(window.samples))
            if frames >= self.backend.batch_frames:
                yield batch
                batch, frames = [], 0
        if batch:
            yield batch

    def _run(
        self, network: Architecture, layers: Sequence[int], batch: Sequence[_Window]
    ) -> list[tuple[_Window, States]]:
        packed = {
            layer: self.backend.to_numpy(state).astype(np.float16)
            for layer, state in enumerate(network.hidden_states([w.samples for w in batch]))
            if layer in layers
        }
        edges = pairwise(accumulate((self.grid.count(len(w.samples)) for w in batch), initial=0))
        return [
            (window, {layer: frames[a:b][window.kept] for layer, frames in packed.items()})
            for window, (a, b) in zip(batch, edges, strict=True)
        ]
