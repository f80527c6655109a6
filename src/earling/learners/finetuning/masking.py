"""Masks and dropout. Each utterance draws its own, so how a batch is shared out changes nothing."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earling.encoders.torch_padding import on_device
from earling.learners.finetuning.settings import FinetuningSettings

TIME_MASK_FRAMES, CHANNEL_MASK_WIDTH = 10, 64


class Masking:
    def __init__(
        self,
        plan: FinetuningSettings,
        lengths: Sequence[int],
        randoms: Sequence[np.random.Generator],
        skipped: Sequence[bool],
    ) -> None:
        self._plan, self._lengths, self._randoms = plan, list(lengths), randoms
        self.skipped = skipped  # by layer
        self._streams: list[torch.Generator] = []

    def mask(self, x: Tensor, blank: Tensor | float = 0.0) -> Tensor:
        """Spans of frames become `blank`, and then spans of each utterance's channels nought."""
        frames, channels = [], []
        for length, random in zip(self._lengths, self._randoms, strict=True):
            frames.append(_spans(length, self._plan.time_mask, TIME_MASK_FRAMES, random))
            channels.append(_spans(x.shape[1], self._plan.channel_mask, CHANNEL_MASK_WIDTH, random))
        owner = np.repeat(np.arange(len(channels)), self._lengths)
        in_time, in_channels, owners = (
            on_device(own, x.device) for own in (np.concatenate(frames), np.array(channels), owner)
        )
        return torch.where(in_time[:, None], blank, x).masked_fill(in_channels[owners], 0)

    def drop(self, x: Tensor, counts: Sequence[int] | None = None) -> Tensor:
        """`counts` are each utterance's rows, if not all its frames."""
        if not (rate := self._plan.activation_dropout):
            return x
        self._streams = self._streams or [
            torch.Generator(x.device).manual_seed(int(random.integers(2**62)))
            for random in self._randoms
        ]
        kept, sizes = torch.ones_like(x, dtype=torch.bool), counts or self._lengths
        # Any further rows are a GPU's filler.
        for part, stream in zip(kept[: sum(sizes)].split(sizes), self._streams, strict=True):
            part.bernoulli_(1 - rate, generator=stream)
        return x * kept / (1 - rate)


def _spans(size: int, share: float, span: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """They may overlap, so a little less than `share` is masked, as in fairseq."""
    masked = np.zeros(size, bool)
    if size > span:
        count = int(share * size / span + random.random())
        masked[random.integers(size - span + 1, size=(count, 1)) + np.arange(span)] = True
    return masked
