"""What lies below the layers that learn. It is frozen, so its output comes from the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from earling.core.corpus import Corpus
from earling.core.frames import Frames, Grid
from earling.core.labels import Points
from earling.core.storage import StrPath, digest
from earling.core.time import SAMPLE_RATE, to_seconds
from earling.encoders.encoder import Encoder, States
from earling.encoders.features import corpus_features
from earling.encoders.wav2vec2 import Convolutions, read_config
from earling.learners.finetuning.settings import FinetuningSettings

Indices = NDArray[np.int64]


class FrozenLayers(Encoder):
    """The encoder below layer `first`, given speech at another speed.

    As on a tape, a higher speed also raises the pitch and shortens the vocal tract.
    """

    def __init__(self, encoder: Encoder, first: int, speed: float) -> None:
        vars(self).update(vars(encoder), _loaded={})
        self.layer, self._speed, self._bare = max(first - 1, 0), speed, first == 0
        if self._bare:
            self._architecture, self.width = Convolutions, read_config(self.checkpoint).conv_dim[-1]

    @property
    def key(self) -> str:
        usual = self._speed == 1 and not self._bare
        return super().key if usual else digest(super().key, float(self._speed), self._bare)

    def encode(
        self, waveforms: Iterable[tuple[str, NDArray[np.float32]]], layers: Sequence[int]
    ) -> Iterator[tuple[str, States]]:
        return super().encode(((name, self._sped(x)) for name, x in waveforms), layers)

    def _sped(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._speed == 1:
            return samples
        sped = soxr.resample(samples, SAMPLE_RATE * self._speed, SAMPLE_RATE)
        return np.pad(sped, (0, max(0, self.grid.window - len(sped))))


class Example(NamedTuple):
    """An utterance that has points, as one epoch presents it."""

    utterance: str
    seconds: float
    speed: float = 1
    epoch: int = 0
    span: tuple[int, int] | None = None  # the ticks that are heard, if not all

    @property
    def work(self) -> float:
        """About the seconds that are heard."""
        if not self.span:
            return self.seconds
        first, last = (to_seconds(own) / self.speed for own in self.span)
        return min(last, self.seconds) - max(first, 0)


@dataclass(frozen=True)
class FrozenFrames:
    by_speed: Mapping[float, Frames]  # at 1 every utterance, and at other speeds those of training
    seconds: Mapping[str, float]

    @property
    def grid(self) -> Grid:
        return self.by_speed[1].grid

    def examples(self, *points: Points, reach: int | None = None) -> list[Example]:
        """The utterances that hold any point, in order: whole, or as far as `reach` past them."""
        found = []
        for name in points[0].rows:
            if len(times := np.concatenate([own.time[own.rows[name]] for own in points])):
                span = None if reach is None else (times.min() - reach, times.max() + reach)
                found.append(Example(name, self.seconds[name], span=span))
        return found

    def heard(
        self, example: Example, *points: Points
    ) -> tuple[NDArray[np.floating], list[Indices]]:
        """The example's frames, and which of them are nearest each set of points."""
        frames = self.by_speed[example.speed].arrays[example.utterance]

        def nearest(ticks: Indices) -> Indices:
            return self.grid.nearest((ticks / example.speed).astype(np.int64), len(frames))

        first, last = nearest(np.array(example.span)) if example.span else (0, len(frames))
        rows = [nearest(own.time[own.rows[example.utterance]]) - first for own in points]
        return frames[first : last + 1], rows


def encode_frozen_layers(
    corpus: Corpus,
    encoder: Encoder,
    settings: FinetuningSettings,
    cache: StrPath | None,
    compact: bool = False,
) -> FrozenFrames:
    training = corpus.where(lambda utterance: utterance.split not in ("dev", "test"))
    by_speed = {}
    for speed in dict.fromkeys((1, *(settings.scaled(training.seconds).speeds or ()))):
        frozen = FrozenLayers(encoder, settings.layers[0], speed)
        features = corpus_features(
            corpus if speed == 1 else training, frozen, [frozen.layer], cache, compact
        )
        by_speed[speed] = features.layers[frozen.layer]
    return FrozenFrames(by_speed, {u.id: u.seconds for u in corpus.utterances})
