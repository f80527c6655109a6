"""How small networks use the processor."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch


@cache
def working_type() -> torch.dtype:
    """bfloat16 where the processor has instructions for it. Emulated, it is ten times slower."""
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


def gpu_memory() -> int:
    """The most bytes that this process has held on a CUDA device."""
    return torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
