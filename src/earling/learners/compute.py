"""How small networks use the processor and the GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch.torch_version import TorchVersion

from earling.encoders.torch_backend import has_bfloat16


@cache
def working_type(device: str = "cpu") -> torch.dtype:
    """bfloat16 where the device has instructions for it. Emulated, it is ten times slower."""
    if device == "cuda":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    native = torch.backends.cpu.get_cpu_capability() == "AVX512" and (
        torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    )
    return torch.bfloat16 if native else torch.float32


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For a worker on each core: faster than sharing out small products, and the same result."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On CUDA, attention's and indexing's gradients are otherwise summed in any order."""
    if device.type != "cuda":
        yield
        return
    if TorchVersion(torch.__version__) < "2.10":  # it insists, and then reads this at every product
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before, options = torch.are_deterministic_algorithms_enabled(), torch.utils.deterministic
    filling = options.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True)
    options.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)
        options.fill_uninitialized_memory = filling  # type: ignore[attr-defined]


def gpu_memory() -> int:
    """The most bytes that this process has held on a CUDA device."""
    return torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
