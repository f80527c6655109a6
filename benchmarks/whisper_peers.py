"""The runners of whisper.py: whisper_peers.py MODEL PEER PRECISION:SHARING[:ROUNDS],... AUDIO

A sharing is `threads` (all cores on one utterance) or `workers` (an utterance on each core). The
peers get Earling's spectrogram, which is faster than transformers' own.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from earling.acoustics.tracks import log_mel
from earling.core import audio

CORES = os.cpu_count() or 1
Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


def each(network: Callable[[np.ndarray], np.ndarray], workers: int) -> Runner:
    def one(samples: np.ndarray) -> np.ndarray:
        return network(np.ascontiguousarray((log_mel(samples)[:-1].T[None] + 4) / 4))[0]

    return lambda waveforms: list(ThreadPoolExecutor(workers).map(one, waveforms))


@cache
def torch_encoder(model: str, precision: str) -> Any:
    import torch
    from transformers import WhisperModel

    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    encoder = WhisperModel.from_pretrained(model, dtype=dtype, local_files_only=True).encoder.eval()
    if precision == "int8":
        by_channel = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(encoder, by_channel, inplace=True)
    return encoder


def transformers(model: str, precision: str, threads: int, work: Path) -> Runner:
    import torch
    from torch.nn.functional import gelu

    encoder = torch_encoder(model, precision)
    torch.set_num_threads(threads)

    @torch.inference_mode()
    def network(mels: np.ndarray) -> np.ndarray:
        # Its own forward pass refuses anything but 30 seconds.
        x = torch.from_numpy(mels).to(encoder.conv1.weight.dtype)
        x = gelu(encoder.conv2(gelu(encoder.conv1(x)))).mT
        x = (x + encoder.embed_positions.weight[: x.shape[1]]).contiguous()
        for layer in encoder.layers:
            x = layer(x, None)
        return encoder.layer_norm(x).float().numpy()

    return each(network, CORES // threads)


def converted(model: str, folder: Path) -> str:
    """Its converter wants the tokenizer's files too, which an encoder has no use for."""
    if not folder.exists():
        from ctranslate2.converters.transformers import WhisperLoader
        from transformers import WhisperForConditionalGeneration

        source = WhisperForConditionalGeneration.from_pretrained(model, local_files_only=True)
        spec = WhisperLoader().get_model_spec(source)
        names = ["<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>", "<|nospeech|>"]
        spec.register_vocabulary(names + [str(n) for n in range(source.config.vocab_size - 4)])
        spec.validate()
        spec.optimize(quantization=None)
        folder.mkdir()
        spec.save(str(folder))
    return str(folder)


def ctranslate2(model: str, precision: str, threads: int, work: Path) -> Runner:
    import ctranslate2

    workers, folder = CORES // threads, converted(model, work / "ctranslate2")
    whisper = ctranslate2.models.Whisper(
        folder, compute_type=precision, intra_threads=threads, inter_threads=workers
    )
    return each(lambda x: np.array(whisper.encode(ctranslate2.StorageView.from_array(x))), workers)


def earling(model: str, precision: str, threads: int, work: Path) -> Runner:
    from earling.encoders.encoder import Encoder

    encoder = Encoder(model)

    def run(waveforms: Sequence[np.ndarray]) -> list[np.ndarray]:
        encoded = encoder.encode((("", samples) for samples in waveforms), [encoder.depth])
        return [states[encoder.depth] for _, states in encoded]

    return run


def main(model: str, peer: str, settings: str, folder: Path) -> None:
    files = sorted(folder.iterdir())
    waveforms = [audio.read(file) for file in files]
    load = {"transformers": transformers, "ctranslate2": ctranslate2, "earling": earling}[peer]
    for setting in settings.split(","):
        precision, sharing, *rounds = setting.split(":")
        run = load(model, precision, CORES if sharing == "threads" else 1, folder.parent)
        run([waveforms[0][:8000]] * CORES)
        taken = []
        for _ in range(int(*rounds or "1")):
            started = time.perf_counter()
            states = run(waveforms)
            taken.append(time.perf_counter() - started)
        print(setting, min(taken))
        out = folder.with_name(f"{folder.name}-{peer}-{precision}")
        out.mkdir(exist_ok=True)
        for file, frames in zip(files, states, strict=True):
            np.save(out / f"{file.stem}.npy", frames.astype(np.float32))


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main(*sys.argv[1:4], Path(sys.argv[4]))
