"""The layers that learn, and a linear head for each task."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earling.core.labels import Points
from earling.core.parallel import core_count, thread_map
from earling.encoders.arithmetic import Route
from earling.encoders.backend import Layer, Weights
from earling.encoders.checkpoint import Checkpoint
from earling.encoders.torch_attention import PADDED_ON
from earling.encoders.torch_padding import on_device
from earling.encoders.transformer import unchanged
from earling.encoders.wav2vec2 import FeatureProjection, last_norm, read_config, transformer_layers
from earling.learners.compute import one_thread_each
from earling.learners.finetuning.frozen_layers import Example, FrozenFrames, Indices
from earling.learners.finetuning.masking import Masking
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.finetuning.weights import TrainableLayerLoader, TrainingBackend
from earling.learners.frame_table import frame_offsets

MASK_EMBEDDING = "masked_spec_embed"
ROW_MULTIPLE = 128
SCORED_TOGETHER = 16  # utterances, on a GPU
MOST_WORKERS = 8  # each holds a copy of the gradients


class Network:
    def __init__(
        self,
        checkpoint: Checkpoint,
        plan: FinetuningSettings,
        classes: Mapping[str, int],
        route: Route,
    ) -> None:
        config, self.backend = read_config(checkpoint), TrainingBackend(route)
        loader = TrainableLayerLoader(checkpoint, self.backend, config.layer_norm_eps)
        (first, last), width = plan.layers, config.hidden_size
        self._feature_projection = None if first else FeatureProjection(loader, config)
        self._blank: Tensor | float = 0.0
        if self._feature_projection and checkpoint.has(MASK_EMBEDDING):
            self._blank = loader.array(MASK_EMBEDDING, width)
        self.layers = transformer_layers(loader, config, range(max(first - 1, 0), last))
        self._norm = last_norm(loader, config)
        self._named = loader.named
        self.offsets, self._head_rate = (
            np.array(frame_offsets(plan.context_ms, config.grid)),
            plan.head_rate,
        )
        self._heads = {
            task: [
                self.backend.array(np.zeros(shape, np.float32))
                for shape in ((count, width * len(self.offsets)), count)
            ]
            for task, count in classes.items()
        }
        self.parameters = [p for p in self.backend.parameters if p.requires_grad]
        self.workers = min(core_count(), MOST_WORKERS) if self.backend.device.type == "cpu" else 1
        self.backend.repack()

    def states(
        self,
        utterances: Sequence[NDArray[np.floating]],
        masking: Masking | None = None,
        wanted: Indices | None = None,
    ) -> Tensor:
        """The last layer's frames, for these utterances end to end: all, or the `wanted` ones."""
        lengths = [len(frames) for frames in utterances]
        starts = np.cumsum([0, *lengths])
        x = self.tensor(np.concatenate(utterances)).float()
        mask = partial(masking.mask, blank=self._blank) if masking else unchanged
        x = self._feature_projection(x, lengths, mask) if self._feature_projection else mask(x)
        if self.backend.device.type in PADDED_ON:  # a new shape costs a GPU's libraries a search
            filler = -len(x) % ROW_MULTIPLE or ROW_MULTIPLE
            x, lengths = functional.pad(x, (0, 0, 0, filler)), [*lengths, filler]
        drop: Layer = masking.drop if masking else unchanged
        kept = [own for n, own in enumerate(self.layers) if not (masking and masking.skipped[n])]
        for layer in kept[:-1]:
            x = layer(x, lengths, drop)
        pick: Layer = unchanged
        if wanted is not None:  # three quarters of the last layer's work is for those alone
            spare = -len(wanted) % ROW_MULTIPLE * (x.device.type in PADDED_ON)
            pick = partial(torch.index_select, dim=0, index=self.tensor(np.pad(wanted, (0, spare))))
            counts = np.diff(np.searchsorted(wanted, starts)).tolist()
            drop = partial(masking.drop, counts=counts) if masking else unchanged
        x = kept[-1](x, lengths, drop, pick) if kept else pick(x)
        return torch.as_tensor(self._norm(x)).float()[
            : starts[-1] if wanted is None else len(wanted)
        ]

    def seen(
        self,
        utterances: Sequence[NDArray[np.floating]],
        rows: Sequence[Sequence[Indices]],
        masking: Masking | None = None,
    ) -> list[Tensor]:
        """What each head sees. `rows` has, for each utterance, the frames that each one labels."""
        starts = np.cumsum([0, *map(len, utterances)])
        places = [
            np.concatenate(
                [
                    start + np.clip(own[:, None] + self.offsets, 0, len(frames) - 1).ravel()
                    for start, frames, own in zip(starts, utterances, of_head, strict=False)
                ]
            )
            for of_head in zip(*rows, strict=True)
        ]
        wanted = np.unique(np.concatenate(places))
        states = self.states(utterances, masking, wanted)
        width = len(self.offsets) * states.shape[1]
        indices = (self.tensor(np.searchsorted(wanted, own)) for own in places)
        return [states.index_select(0, own).view(-1, width) for own in indices]

    def logits(self, task: str, seen: Tensor) -> Tensor:
        # Under Adam, a gain on a head that starts at nought acts as a faster learning rate.
        return self._head_rate * functional.linear(seen, *self._heads[task])

    def encoder_weights(self) -> dict[str, Weights]:
        """Under the checkpoint's names."""
        return {name: own.detach().cpu().numpy() for name, own in self._named.items()}

    def head_weights(self, task: str) -> list[Weights]:
        return [self._head_rate * own.detach().cpu().numpy() for own in self._heads[task]]

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return on_device(array, self.backend.device)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for parameter in self.parameters:
            digest.update(parameter.detach().cpu().numpy().data)
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class TaskClassifier:
    """The network as one task's classifier."""

    network: Network
    below: FrozenFrames
    task: str

    def hidden(self, points: Points) -> NDArray[np.float32]:
        return np.concatenate([seen.cpu().numpy() for seen in self._read(points)])

    @torch.no_grad()
    def posteriors(self, points: Points) -> NDArray[np.float32]:
        logits = [self.network.logits(self.task, seen) for seen in self._read(points)]
        return torch.cat(logits).softmax(1).cpu().numpy()

    def _read(self, points: Points) -> Iterator[Tensor]:
        @torch.no_grad()
        def read(examples: Sequence[Example]) -> Tensor:
            frames, rows = zip(*(self.below.heard(own, points) for own in examples), strict=True)
            return self.network.seen(frames, rows)[0]

        examples = self.below.examples(points)
        size = 1 if self.network.backend.device.type == "cpu" else SCORED_TOGETHER
        groups = (examples[first : first + size] for first in range(0, len(examples), size))
        with one_thread_each():
            yield from thread_map(read, groups, self.network.workers)
