"""Masks and dropout. Each utterance draws its own, so how a batch is shared out changes nothing."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
        masks = np.concatenate(frames)[:, None], np.repeat(channels, self._lengths, axis=0)
        in_time, in_channels = (torch.from_numpy(mask).to(x.device) for mask in masks)
        return torch.where(in_time, blank, x).masked_fill(in_channels, 0)

    def drop(self, x: Tensor) -> Tensor:
        if not (rate := self._plan.activation_dropout):
            return x
        self._streams = self._streams or [
            torch.Generator(x.device).manual_seed(int(random.integers(2**62)))
            for random in self._randoms
        ]
        kept = torch.empty_like(x, dtype=torch.bool)
        for part, stream in zip(kept.split(self._lengths), self._streams, strict=True):
            part.bernoulli_(1 - rate, generator=stream)
        return x * kept / (1 - rate)


def _spans(size: int, share: float, span: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """They may overlap, so a little less than `share` is masked, as in fairseq."""
    masked = np.zeros(size, bool)
    if size > span:
        count = int(share * size / span + random.random())
        masked[random.integers(size - span + 1, size=(count, 1)) + np.arange(span)] = True
    return masked
