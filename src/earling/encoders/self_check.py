"""A second of audio through an accelerated route and through torch on the processor.

It runs in a process of its own, because a kernel that a machine cannot run ends in a crash.
"""

import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from earling.core.compiled import kernel_folder
from earling.core.storage import digest, write_text
from earling.core.time import SAMPLE_RATE

LEAST_COSINE = 0.98  # of any frame
PATIENCE_SECONDS = 900
# The smallest wav2vec 2.0 that takes every path of the kernels.
SMALL = {
    "model_type": "wav2vec2",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "conv_dim": [256] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}


@cache
def fault(precision: str, device: str, kernels: bool) -> str:
    """What is wrong with a route, if anything. Only a pass is remembered between commands."""
    passed = kernel_folder() / f"checked-{digest(precision, device, kernels, _machine(device))}"
    if passed.exists():
        return ""
    # -P keeps the user's own files, such as a random.py, from being imported.
    code = f"import {__name__} as own; own.main{precision, device, kernels}"
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", code],
            capture_output=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode:
        said = done.stderr.strip().splitlines() if done.returncode == 1 else []
        return said[-1] if said else f"it crashed with status {done.returncode}"
    with suppress(Exception):  # the check is then made again
        write_text(passed, "")
    return ""


def _machine(device: str) -> object:
    """A home folder may be shared by a cluster's unlike nodes."""
    software = [version(name) for name in ("earling", "torch", "numba")]
    if device == "cuda":
        import torch

        return software, torch.cuda.get_device_name()
    if device == "mps":
        return software, platform.mac_ver(), platform.node()
    from numba.core.registry import cpu_target

    kernels = sorted(Path(__file__).with_name("kernels").glob("*.py"))
    changed = [file.stat().st_mtime for file in kernels]
    return software, cpu_target.target_context.codegen().magic_tuple(), changed


def main(precision: str, device: str, kernels: bool) -> None:
    from earling.encoders.arithmetic import PLAIN, Route
    from earling.encoders.checkpoint import Untrained
    from earling.encoders.wav2vec2 import Wav2Vec2

    time = np.arange(SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE
    buzz = (120 * time + 40 * time**2) % 1 - 0.5  # with a rising pitch
    noise = np.random.default_rng(0).standard_normal(SAMPLE_RATE, np.float32)
    waveforms, states = np.split((buzz + noise * time).astype(np.float32), [SAMPLE_RATE // 3]), []
    for route in (Route(precision, device, kernels), PLAIN):
        network = Wav2Vec2(Untrained.of(SMALL), backend := route.backend(), depth=2)
        frames = backend.to_numpy(list(network.hidden_states(waveforms))[-1]).astype(np.float32)
        states.append(frames / np.linalg.norm(frames, axis=1, keepdims=True))
    if not (cosine := (states[0] * states[1]).sum(axis=1).min()) >= LEAST_COSINE:
        sys.exit(f"its frames differ from torch's on the processor, with a cosine of {cosine:.2f}")
