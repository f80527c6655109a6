"""A transformer layer over utterances that are packed end to end, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from earling.encoders.backend import Array, Backend, Layer


def unchanged(x: Array) -> Array:
    return x


@dataclass(frozen=True)
class TransformerLayer:
    backend: Backend
    heads: int
    norm_first: bool
    project: Layer  # to queries, keys and values, side by side
    merge: Layer
    attention_norm: Layer
    expand: Layer
    contract: Layer
    feed_forward_norm: Layer
    attend: Layer | None = None  # in place of the backend's, and given the layer's input too

    def __call__(
        self, x: Array, lengths: Sequence[int], drop: Layer = unchanged, pick: Layer = unchanged
    ) -> Array:
        """`drop` is training's dropout, and `pick` takes the only frames that are wanted."""
        if self.norm_first:
            x = self._attend(self.attention_norm(x), lengths, pick, residual=x)
            return self._feed_forward(self.feed_forward_norm(x), drop, residual=x)
        x = self.attention_norm(self._attend(x, lengths, pick, residual=x))
        return self.feed_forward_norm(self._feed_forward(x, drop, residual=x))

    def _attend(self, x: Array, lengths: Sequence[int], pick: Layer, residual: Array) -> Array:
        attend: Layer = partial(self.attend, x) if self.attend else self.backend.attend
        mixed = attend(self.project(x), lengths, self.heads)
        return self.merge(pick(mixed), residual=pick(residual))

    def _feed_forward(self, x: Array, drop: Layer, residual: Array) -> Array:
        return self.contract(drop(self.expand(x, gelu=True)), residual=residual)
