"""wav2vec 2.0, HuBERT and WavLM, Base and Large, as far as the last layer that is needed."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
import pydantic
from numpy.lib.stride_tricks import sliding_window_view

from earling.core.frames import Grid
from earling.core.parallel import thread_map
from earling.core.settings import check_settings
from earling.encoders.backend import Array, Backend, Layer, Weights
from earling.encoders.checkpoint import Checkpoint
from earling.encoders.layers import LayerLoader
from earling.encoders.transformer import TransformerLayer, unchanged

Size = pydantic.PositiveInt
ENCODER_NORM = "encoder.layer_norm"  # before the first layer, or in Large after the last
CONVOLUTION_EPSILON = 1e-5  # fixed in transformers, whatever `layer_norm_eps` says


class Config(pydantic.BaseModel):
    """What inference reads of a checkpoint's settings, with transformers' names and defaults."""

    model_type: Literal["wav2vec2", "hubert", "wavlm"]
    hidden_size: Size = 768
    intermediate_size: Size = 3072
    num_hidden_layers: Size = 12
    num_attention_heads: Size = 12
    conv_dim: tuple[Size, ...] = (512,) * 7
    conv_kernel: tuple[Size, ...] = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: tuple[Size, ...] = (5, 2, 2, 2, 2, 2, 2)
    conv_bias: bool = False
    num_conv_pos_embeddings: Size = 128
    num_conv_pos_embedding_groups: Size = 16
    feat_extract_norm: Literal["group", "layer"] = "group"
    do_stable_layer_norm: bool = False
    layer_norm_eps: float = 1e-5
    do_normalize: bool = True
    finetuned_depth: Size | None = None  # Earling's own: the layer that a fine-tuned head reads
    num_buckets: Size = 320  # of WavLM's relative positions
    max_bucket_distance: Size = 800
    # Variants that would run here and give other numbers are refused.
    hidden_act: Literal["gelu"] = "gelu"
    feat_extract_activation: Literal["gelu"] = "gelu"
    sampling_rate: Literal[16_000] = 16_000
    adapter_attn_dim: None = None
    feat_proj_layer_norm: Literal[True] = True
    conv_pos_batch_norm: Literal[False] = False

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "Config":
        if not len(self.conv_dim) == len(self.conv_kernel) == len(self.conv_stride) > 0:
            raise ValueError("conv_dim, conv_kernel and conv_stride must have one length")
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("hidden_size must be a multiple of num_attention_heads")
        return self

    @property
    def grid(self) -> Grid:
        hop, window = 1, 1
        for kernel, stride in zip(self.conv_kernel, self.conv_stride, strict=True):
            window, hop = window + (kernel - 1) * hop, hop * stride
        return Grid(hop, window)


def read_config(checkpoint: Checkpoint) -> Config:
    settings = {**checkpoint.preprocessor, **checkpoint.config}
    return check_settings(settings, Config, f"As a wav2vec 2.0 encoder, {checkpoint.name}")


class Wav2Vec2:
    def __init__(self, checkpoint: Checkpoint, backend: Backend, depth: int) -> None:
        config = read_config(checkpoint)
        self._backend, loader = backend, LayerLoader(checkpoint, backend, config.layer_norm_eps)
        self._convolutions = Convolutions(checkpoint, backend)
        self._feature_projection = FeatureProjection(loader, config)
        self._layers = transformer_layers(loader, config, range(depth))
        self._last_norm = (
            last_norm(loader, config) if depth == config.finetuned_depth else unchanged
        )

    def hidden_states(self, waveforms: Sequence[Weights]) -> Iterator[Array]:
        """transformers' `hidden_states`, from 0 up, with the waveforms' frames end to end."""
        features = list(map(self._convolutions, waveforms))
        lengths = [len(frames) for frames in features]
        x = self._feature_projection(self._backend.concatenate(features), lengths)
        yield x
        for layer in self._layers:
            x = layer(x, lengths)
            yield self._last_norm(x) if layer is self._layers[-1] else x


def last_norm(loader: LayerLoader, config: Config) -> Layer:
    """What comes between the last layer and a head. Base normalises within each layer instead."""
    stable = config.do_stable_layer_norm
    return loader.norm(ENCODER_NORM, config.hidden_size) if stable else unchanged


class FeatureProjection:
    """From the convolutions' frames to hidden state 0."""

    def __init__(self, loader: LayerLoader, config: Config) -> None:
        self._backend, width, channels = loader.backend, config.hidden_size, config.conv_dim[-1]
        self._feature_norm = loader.norm("feature_projection.layer_norm", channels)
        self._projection = loader.dense("feature_projection.projection", width, channels)
        shape = width, config.num_conv_pos_embedding_groups, config.num_conv_pos_embeddings
        self._position = loader.normed_convolution("encoder.pos_conv_embed.conv", *shape)
        self._reach = config.num_conv_pos_embeddings // 2
        self._norm = None if config.do_stable_layer_norm else loader.norm(ENCODER_NORM, width)

    def __call__(self, features: Array, lengths: Sequence[int], mask: Layer = unchanged) -> Array:
        x = mask(self._projection(self._feature_norm(features)))
        position = partial(self._position(), gelu=True)
        x = self._backend.by_utterance(position, x, lengths, self._reach) + x
        return self._norm(x) if self._norm else x


class Convolutions:
    """From a waveform to frames. Alone, it is an encoder whose only state is their output."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, depth: int = 0) -> None:
        self.config = config = read_config(checkpoint)
        self._backend, loader = backend, LayerLoader(checkpoint, backend, config.layer_norm_eps)
        self._first = _convolution_weights(loader, config, 0)
        self._convolutions = [
            backend.convolution(*_convolution_weights(loader, config, n), stride)
            for n, stride in enumerate(config.conv_stride)
        ]
        name = "feature_extractor.conv_layers.{}.layer_norm"
        if config.feat_extract_norm == "group":
            self._time_norm = loader.pair(name.format(0), config.conv_dim[0])
        self._frame_norms = [
            backend.norm(*loader.pair(name.format(n), size), CONVOLUTION_EPSILON)
            for n, size in enumerate(config.conv_dim)
            if config.feat_extract_norm == "layer"
        ]

    def hidden_states(self, waveforms: Sequence[Weights]) -> Iterator[Array]:
        yield self._backend.concatenate(list(map(self, waveforms)))

    def __call__(self, waveform: Weights) -> Array:
        config, backend = self.config, self._backend
        if config.do_normalize:
            waveform = (waveform - waveform.mean()) / np.sqrt(waveform.var() + np.float32(1e-7))
        convolutions = list(self._convolutions)
        if config.feat_extract_norm == "group":
            convolutions[0] = self._normalised_over_time(waveform)
        samples, grid = backend.array(waveform[:, None]), config.grid
        count, pieces = grid.count(len(waveform)), []
        for first in range(0, count, backend.convolution_frames):
            x = samples[grid.span(first, min(first + backend.convolution_frames, count))]
            for n, convolution in enumerate(convolutions):
                if self._frame_norms:
                    x = self._frame_norms[n](convolution(x), gelu=True)
                else:
                    x = convolution(x, gelu=True)
            pieces.append(x)
        return backend.concatenate(pieces)

    def _normalised_over_time(self, waveform: Weights) -> Layer:
        """The first convolution with its normalisation folded in.

        Each channel's mean and variance follow from those of the waveform's windows, so the
        largest array of the network is never held whole.
        """
        weight, stride = self._first[0][:, 0].astype(np.float64), self.config.conv_stride[0]
        windows = sliding_window_view(waveform, weight.shape[1])[::stride]
        taps = np.array(windows.T, np.float64, order="C")
        mean = taps.mean(axis=1)
        taps -= mean[:, None]
        covariance = np.einsum("it,jt->ij", taps, taps) / len(windows)
        variance = np.einsum("ci,ij,cj->c", weight, covariance, weight)
        gain, bias = self._time_norm
        scaled = weight * (gain / np.sqrt(variance + CONVOLUTION_EPSILON))[:, None]
        shifted = (bias - (scaled * mean).sum(axis=1)).astype(np.float32)
        return self._backend.convolution(scaled[:, None].astype(np.float32), shifted, stride)


def _convolution_weights(loader: LayerLoader, config: Config, n: int) -> tuple[Weights, Weights]:
    name = f"feature_extractor.conv_layers.{n}.conv"
    shape = config.conv_dim[n], config.conv_dim[n - 1] if n else 1, config.conv_kernel[n]
    if config.conv_bias:
        return loader.pair(name, *shape)
    return loader.checkpoint.weight(f"{name}.weight", *shape), np.zeros(shape[0], np.float32)


def transformer_layers(
    loader: LayerLoader, config: Config, numbers: range
) -> list[TransformerLayer]:
    layers = list(thread_map(partial(_layer, loader, config), numbers, loader.backend.workers))
    if config.model_type != "wavlm":
        return layers
    from earling.encoders.wavlm import with_relative_positions  # imports torch

    buckets = config.num_buckets, config.max_bucket_distance
    return with_relative_positions(
        dict(zip(numbers, layers, strict=True)), loader, config.hidden_size, *buckets
    )


def _layer(loader: LayerLoader, config: Config, n: int) -> TransformerLayer:
    """Layer `n`, from 0, which turns hidden state `n` into the next."""
    name, width, inner = f"encoder.layers.{n}", config.hidden_size, config.intermediate_size
    three = [f"{name}.attention.{part}_proj" for part in "qkv"]
    return TransformerLayer(
        loader.backend,
        config.num_attention_heads,
        norm_first=config.do_stable_layer_norm,
        project=loader.stacked_dense(three, width, width),
        merge=loader.dense(f"{name}.attention.out_proj", width, width),
        attention_norm=loader.norm(f"{name}.layer_norm", width),
        expand=loader.dense(f"{name}.feed_forward.intermediate_dense", inner, width),
        contract=loader.dense(f"{name}.feed_forward.output_dense", width, inner),
        feed_forward_norm=loader.norm(f"{name}.final_layer_norm", width),
    )
