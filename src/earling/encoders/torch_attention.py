"""Self-attention in torch, within each of the utterances that are packed end to end."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import torch
from torch import Tensor
from torch.nn import functional

from earling.encoders.torch_padding import on_device, rounded, spread

# From the rows of some utterances (utterance, frame), what to add to their attention scores.
Bias = Callable[[Tensor], Tensor]
PADDED_ON = ("cuda", "mps")  # where one launch for each utterance costs more than padding does


def attend(
    projected: Tensor, lengths: Sequence[int], heads: int, bias: Bias | None = None
) -> Tensor:
    device = projected.device
    if not bias and _suits_flash(projected, heads):
        return _flash(projected, lengths, heads)
    if device.type in PADDED_ON:
        rows, kept, blocked = _padding(tuple(lengths), device)
        padded = spread(projected, kept, rows.numel()).view(*rows.shape, -1)
        mask = blocked + bias(rows) if bias else blocked
        return _attend(padded, heads, mask).index_select(0, kept)
    edges = pairwise(accumulate(lengths, initial=0))
    masks = (bias(torch.arange(*edge, device=device)[None]) if bias else None for edge in edges)
    parts = projected[None].split(list(lengths), dim=1)
    return torch.cat([_attend(part, heads, mask) for part, mask in zip(parts, masks, strict=True)])


def _suits_flash(projected: Tensor, heads: int) -> bool:
    size = projected.shape[1] // (3 * heads)
    halved = projected.is_cuda and projected.dtype == torch.bfloat16
    built = torch.backends.cuda.is_flash_attention_available
    return halved and size % 8 == 0 and size <= 128 and built()


def _flash(projected: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
    """FlashAttention takes packed utterances as they are. torch 2.9 has no public name for that."""
    starts, longest = _starts(tuple(lengths), projected.device), max(lengths)
    parts = projected.unflatten(1, (3, heads, -1)).unbind(1)
    flash = torch.ops.aten._flash_attention_forward.default
    mixed: Tensor = flash(*parts, starts, starts, longest, longest, 0.0, False, False)[0]
    return mixed.flatten(1)


@lru_cache(maxsize=1)
def _starts(lengths: tuple[int, ...], device: torch.device) -> Tensor:
    return on_device(torch.tensor(list(accumulate(lengths, initial=0)), dtype=torch.int32), device)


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
    counts = functional.pad(torch.tensor(lengths), (0, rounded(len(lengths)) - len(lengths)))
    frames = torch.arange(rounded(max(lengths)))
    real = frames < counts[:, None]
    rows = ((counts.cumsum(0) - counts)[:, None] + frames) * real
    blocked = torch.where(real | (frames == 0), 0.0, -torch.inf)[:, None, None]
    return tuple(on_device(x, device) for x in (rows, real.flatten().nonzero()[:, 0], blocked))
