"""Which of this package's kernels the processor can run."""

from typing import Literal

IntegerPrecision = Literal["int7", "int8", "int16"]


def integer_precision() -> IntegerPrecision | None:
    """That of the fastest kernels, or None where they do not run and torch takes over."""
    from earling.encoders.kernels.vectors import HAS_AVX2, HAS_AVX512, HAS_VNNI

    if not HAS_AVX2:
        return None
    # Without VNNI, full 8-bit products saturate. int7's tile is laid out for AVX2's registers.
    return "int8" if HAS_VNNI else "int16" if HAS_AVX512 else "int7"
