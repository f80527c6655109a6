"""What WavLM adds to wav2vec 2.0: a gated bias for each distance between two frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from earling.encoders.backend import Layer
from earling.encoders.layers import LayerLoader
from earling.encoders.torch_attention import attend
from earling.encoders.transformer import TransformerLayer


def with_relative_positions(
    layers: Mapping[int, TransformerLayer],
    loader: LayerLoader,
    width: int,
    buckets: int,
    farthest: int,
) -> list[TransformerLayer]:
    """Every layer gates the one table, which belongs to the first."""
    changed: list[TransformerLayer] = []
    for number, layer in layers.items():
        name, heads = f"encoder.layers.{number}.attention", layer.heads
        if not changed:
            table = loader.array("encoder.layers.0.attention.rel_attn_embed.weight", buckets, heads)
            table.requires_grad_(table.requires_grad and number == 0)
        gating = loader.dense(f"{name}.gru_rel_pos_linear", 8, width // heads)
        constant = loader.array(f"{name}.gru_rel_pos_const", 1, heads, 1, 1)
        changed.append(replace(layer, attend=partial(_attend, table, farthest, gating, constant)))
    return changed


def _attend(
    table: Tensor,
    farthest: int,
    gating: Layer,
    constant: Tensor,
    x: Tensor,
    projected: Tensor,
    lengths: Sequence[int],
    heads: int,
) -> Tensor:
    first, second = (
        gating(x.unflatten(1, (heads, -1))).unflatten(2, (2, 4)).sum(3).sigmoid().unbind(2)
    )
    gates = first * (second * constant.flatten() - 1) + 2

    def bias(rows: Tensor) -> Tensor:
        frames = torch.arange(rows.shape[1], device=rows.device)
        by_distance = table[_buckets(frames - frames[:, None], len(table) // 2, farthest)]
        return gates[rows].transpose(1, 2)[..., None] * by_distance.permute(2, 0, 1)

    return attend(projected, lengths, heads, bias)


def _buckets(distance: Tensor, count: int, farthest: int) -> Tensor:
    """`count` for each direction: half are one frame wide, and the rest grow logarithmically."""
    size, exact = distance.abs(), count // 2
    far = (size.clamp_min(1).float() / exact).log() / math.log(farthest / exact) * (count - exact)
    bucket = torch.where(size < exact, size, (exact + far).long().clamp_max(count - 1))
    return bucket + count * (distance > 0)
