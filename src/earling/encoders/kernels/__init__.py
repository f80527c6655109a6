"""Inference on x86 and ARM processors: integer matrix products and fused kernels, in numba.

torch's own int8 products saturate on AVX2, take one scale for a whole matrix, and leave attention
and the positional convolution at a fraction of what the processor can do.
"""
