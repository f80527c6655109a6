"""Self-attention in torch, within each of the utterances that are packed end to end."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import torch
from torch import Tensor
from torch.nn import functional

# From the rows of some utterances (utterance, frame), what to add to their attention scores.
Bias = Callable[[Tensor], Tensor]
PADDED_ON = ("cuda", "mps")  # where one launch for each utterance costs more than padding does


def attend(
    projected: Tensor, lengths: Sequence[int], heads: int, bias: Bias | None = None
) -> Tensor:
    device = projected.device
    if device.type in PADDED_ON:
        rows, kept, blocked = _padding(tuple(lengths), device)
        padded = projected.index_select(0, rows.flatten()).view(*rows.shape, -1)
        mask = blocked + bias(rows) if bias else blocked
        return _attend(padded, heads, mask).index_select(0, kept)
    edges = pairwise(accumulate(lengths, initial=0))
    masks = (bias(torch.arange(*edge, device=device)[None]) if bias else None for edge in edges)
    parts = projected[None].split(list(lengths), dim=1)
    return torch.cat([_attend(part, heads, mask) for part, mask in zip(parts, masks, strict=True)])


def _attend(projected: Tensor, heads: int, mask: Tensor | None) -> Tensor:
    query, key, value = (
        x.transpose(1, 2) for x in projected.unflatten(2, (3, heads, -1)).unbind(2)
    )
    mask = None if mask is None else mask.to(query.dtype)
    mixed = functional.scaled_dot_product_attention(query, key, value, mask)
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)


@lru_cache(maxsize=1)  # every layer asks for the same
def _padding(lengths: tuple[int, ...], device: torch.device) -> tuple[Tensor, ...]:
    """The packed row of each padded place, the places that are real, and a mask for the others."""
    counts, frames = torch.tensor(lengths), torch.arange(max(lengths))
    real = frames < counts[:, None]
    rows = (counts.cumsum(0) - counts)[:, None] + frames * real
    blocked = torch.where(real, 0.0, -torch.inf)[:, None, None]
    return tuple(x.to(device) for x in (rows, real.flatten().nonzero()[:, 0], blocked))
