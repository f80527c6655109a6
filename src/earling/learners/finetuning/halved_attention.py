"""Self-attention and its gradient in bfloat16 on the processor, twice as fast as torch's own.

An utterance is short, so its attention weights are kept, where torch computes them again.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

FRAME_MULTIPLE = 32  # oneDNN compiles a product for each shape


class HalvedAttention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projected: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
        x = projected.unflatten(1, (3, heads, -1))
        out, context.lengths, context.kept = torch.empty_like(x[:, 0]), list(lengths), []
        for own, mixed in zip(x.split(context.lengths), out.split(context.lengths), strict=True):
            query, key, value = _frames_inward(own)
            scores = query.mul_(query.shape[2] ** -0.5) @ key.mT
            scores[:, :, len(own) :] = -torch.inf
            weights = scores.softmax(2)
            _store(weights @ value, mixed)
            context.kept.append((query, key, value, weights))
        return out.flatten(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        slope = gradients[0].unflatten(1, (len(context.kept[0][0]), -1))
        out = slope.new_empty(len(slope), 3, *slope.shape[1:])
        for own, found in zip(
            slope.split(context.lengths), out.split(context.lengths), strict=True
        ):
            (query, key, value, weights), of_mixed = context.kept.pop(0), _frames_inward(own)
            of_scores = torch._softmax_backward_data(of_mixed @ value.mT, weights, 2, weights.dtype)
            _store((of_scores @ key).mul_(key.shape[2] ** -0.5), found[:, 0])
            _store(of_scores.mT @ query, found[:, 1])
            _store(weights.mT @ of_mixed, found[:, 2])
        return out.flatten(1), None, None


def _frames_inward(x: Tensor) -> Tensor:
    """With the frames as the last dimension but one, padded with nought."""
    size = -(-len(x) // FRAME_MULTIPLE) * FRAME_MULTIPLE
    padded = x.new_zeros(*x.shape[1:-1], size, x.shape[-1], dtype=torch.bfloat16)
    padded[..., : len(x), :] = x.movedim(0, -2)
    return padded


def _store(by_head: Tensor, by_frame: Tensor) -> None:
    by_frame.copy_(by_head[:, : len(by_frame)].transpose(0, 1))
