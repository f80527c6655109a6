"""Whisper's encoder, on the recording as it is: never padded to 30 seconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pydantic

from earling.acoustics.tracks import MEL_WINDOW, log_mel
from earling.core.frames import Grid
from earling.core.parallel import thread_map
from earling.core.settings import check_settings
from earling.encoders.backend import Array, Backend, Weights
from earling.encoders.checkpoint import Checkpoint
from earling.encoders.layers import LayerLoader
from earling.encoders.transformer import TransformerLayer

Size = pydantic.PositiveInt
EPSILON = 1e-5


@dataclass(frozen=True)
class WhisperGrid(Grid):
    """Frame i is centred on sample `i * hop`: it is every second frame of the spectrogram."""

    def count(self, samples: int) -> int:
        return (samples + self.hop // 2) // self.hop if samples >= MEL_WINDOW else 0

    def span(self, first: int, stop: int) -> slice:
        return slice(first * self.hop, stop * self.hop)


class Config(pydantic.BaseModel):
    """What inference reads of a checkpoint's settings. The defaults are transformers'."""

    hidden_size: Size = pydantic.Field(384, alias="d_model")
    num_hidden_layers: Size = pydantic.Field(4, alias="encoder_layers")
    encoder_attention_heads: Size = 6
    encoder_ffn_dim: Size = 1536
    num_mel_bins: Size = 80
    # Variants that would run here and give other numbers are refused.
    max_source_positions: Literal[1500] = 1500
    activation_function: Literal["gelu"] = "gelu"
    sampling_rate: Literal[16_000] = 16_000
    hop_length: Literal[160] = 160
    n_fft: Literal[400] = 400

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "Config":
        if self.hidden_size % self.encoder_attention_heads:
            raise ValueError("d_model must be a multiple of encoder_attention_heads")
        return self

    @property
    def grid(self) -> Grid:
        return WhisperGrid(hop=2 * self.hop_length, window=0)


def read_config(checkpoint: Checkpoint) -> Config:
    settings = {**checkpoint.preprocessor, **checkpoint.config}
    return check_settings(settings, Config, f"As a Whisper encoder, {checkpoint.name}")


class Whisper:
    def __init__(self, checkpoint: Checkpoint, backend: Backend, depth: int) -> None:
        self.config = config = read_config(checkpoint)
        self._backend, width = backend, config.hidden_size
        loader, bands = LayerLoader(checkpoint, backend, EPSILON), config.num_mel_bins
        self._first = backend.convolution(*loader.pair("encoder.conv1", width, bands, 3), 1, 1)
        self._second = backend.convolution(*loader.pair("encoder.conv2", width, width, 3), 2, 1)
        shape = config.max_source_positions, width
        self._positions = backend.array(checkpoint.weight("encoder.embed_positions.weight", *shape))
        layer = partial(self._transformer_layer, loader)
        self._layers = list(thread_map(layer, range(depth), backend.workers))
        self._last_norm = loader.norm("encoder.layer_norm", width)

    def hidden_states(self, waveforms: Sequence[Weights]) -> Iterator[Array]:
        """transformers' `hidden_states`, from 0 up, with the waveforms' frames end to end."""
        features = [self._features(waveform) for waveform in waveforms]
        lengths = [len(frames) for frames in features]
        x = self._backend.concatenate(features)
        yield x
        for number, layer in enumerate(self._layers, 1):
            x = layer(x, lengths)
            yield self._last_norm(x) if number == self.config.num_hidden_layers else x

    def _features(self, waveform: Weights) -> Array:
        bands = log_mel(waveform, self.config.num_mel_bins)[:-1]
        spectrogram = bands / np.float32(4) + np.float32(1)
        x = self._second(self._first(self._backend.array(spectrogram), gelu=True), gelu=True)
        return x + self._positions[: len(x)]

    def _transformer_layer(self, loader: LayerLoader, n: int) -> TransformerLayer:
        name, read = f"encoder.layers.{n}", loader.checkpoint.weight
        width, inner = self.config.hidden_size, self.config.encoder_ffn_dim
        query, value = (loader.pair(f"{name}.self_attn.{p}_proj", width, width) for p in "qv")
        # The keys have no bias, as one would cancel in the softmax.
        key = read(f"{name}.self_attn.k_proj.weight", width, width), np.zeros(width, np.float32)
        return TransformerLayer(
            self._backend,
            self.config.encoder_attention_heads,
            norm_first=True,
            project=self._backend.dense(*map(np.concatenate, zip(query, key, value, strict=True))),
            merge=loader.dense(f"{name}.self_attn.out_proj", width, width),
            attention_norm=loader.norm(f"{name}.self_attn_layer_norm", width),
            expand=loader.dense(f"{name}.fc1", inner, width),
            contract=loader.dense(f"{name}.fc2", width, inner),
            feed_forward_norm=loader.norm(f"{name}.final_layer_norm", width),
        )
