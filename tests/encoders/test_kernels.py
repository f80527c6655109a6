import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, ndtr, softmax

from earling.encoders import processor
from earling.encoders.kernels.activations import gelu_and_steepness, through_gelu
from earling.encoders.kernels.backend import CpuBackend
from earling.encoders.kernels.dense import Columns, Dense
from earling.encoders.kernels.dots import REGISTER_LANES
from earling.encoders.kernels.multiply import PANEL, TILE_ROWS, multiply
from earling.encoders.kernels.vectors import HAS

TOLERANCE = {"float32": 1e-5, "int16": 2e-3, "int8": 2e-2, "int7": 2.5e-2}
random = np.random.default_rng(0)


def floats(*shape):
    return random.standard_normal(shape, np.float32)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def gelu(x):
    return 0.5 * x * (1 + erf(x / np.sqrt(2)))


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("shape", [(1, 256, 64), (7, 512, 48), (301, 3072, 70), (13, 10, 5)])
def test_dense_matches_numpy(precision, shape):
    rows, depth, width = shape
    x, weight, bias = floats(rows, depth), floats(width, depth) / depth**0.5, floats(width)
    dense, residual = Dense(weight, bias, precision), floats(rows, width)
    plain = x @ weight.T + bias
    assert relative_error(dense(x), plain) < TOLERANCE[precision]
    assert relative_error(dense(x, True, residual), gelu(plain) + residual) < TOLERANCE[precision]


@pytest.mark.parametrize("precision", ["int7", "int8", "int16"])
def test_integer_sums_never_saturate(precision):
    """A row's product with itself is the largest that rows of its length can have."""
    place = np.arange(4096)
    # The rotation makes the first 16 of each block flat, and a stride of 16 a single peak.
    shapes = [place >= 0, place == 0, place < 0, place % 256 < 16, place % 16 < 2]
    rows = np.concatenate([shapes, -np.float32(shapes), floats(54, 4096)], dtype=np.float32)
    exact, lengths = rows @ rows.T, np.linalg.norm(rows, axis=1)
    by_rows = Dense(rows, np.zeros(64, np.float32), precision)(rows)
    for found in (by_rows, Columns(rows.T, precision).of_columns(rows.T)):
        assert (abs(found - exact) <= 0.03 * np.outer(lengths, lengths) + 1e-6).all()


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize(
    ("inputs", "taps", "stride", "padding", "groups", "lengths"),
    [
        (256, 3, 2, 0, 1, (3, 4, 5, 6, 7, 3203)),  # the last takes several blocks
        (256, 2, 2, 0, 1, (2, 9)),
        (48, 128, 1, 64, 2, (1, 2, 3, 4, 29)),
    ],
)
def test_convolutions_match_numpy(precision, inputs, taps, stride, padding, groups, lengths):
    width = groups * inputs
    weight, bias = floats(width, inputs, taps) / (inputs * taps) ** 0.5, floats(width)
    convolve = CpuBackend(precision).convolution(weight, bias, stride, padding, groups)
    for length in lengths:
        x = floats(length, width)
        windows = sliding_window_view(np.pad(x, ((padding,), (0,))), taps, axis=0)[::stride]
        shares = zip(np.split(windows, groups, axis=1), np.split(weight, groups), strict=True)
        plain = np.hstack([np.tensordot(a, b, ((1, 2), (1, 2))) for a, b in shares]) + bias
        for found, expected in (convolve(x), plain), (convolve(x, gelu=True), gelu(plain)):
            assert max(map(relative_error, found, expected)) < 2 * TOLERANCE[precision]
            assert found.shape == expected.shape


def test_one_huge_channel_does_not_drown_the_rest_in_int8():
    x, weight = floats(20, 768), floats(64, 768)
    x[:, 5], weight[:, 5] = 40, 0
    assert relative_error(Dense(weight, np.zeros(64, np.float32), "int8")(x), x @ weight.T) < 0.04


def test_gelu_is_exact_over_the_whole_range():
    x = np.concatenate([np.linspace(-9, 9, 999), [-1e6, 1e6]]).astype(np.float32)[:, None]
    dense = Dense(np.ones((1, 1), np.float32), np.zeros(1, np.float32), "float32")
    np.testing.assert_allclose(dense(x, gelu=True), gelu(x), atol=3e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("frames", "heads", "size"), [(1, 2, 64), (130, 3, 64), (17, 2, 21), (9, 1, 80), (1501, 1, 64)]
)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 1e-3)])
def test_attention_matches_numpy(frames, heads, size, precision, tolerance):
    projected = 2 * floats(frames, 3 * heads * size)
    query, key, value = projected.reshape(frames, 3, heads, size).transpose(1, 2, 0, 3)
    mixed = softmax(query @ key.transpose(0, 2, 1) / size**0.5, axis=-1) @ value
    found = CpuBackend(precision).attend(projected, [frames], heads)
    assert relative_error(found, mixed.transpose(1, 0, 2).reshape(frames, -1)) < tolerance


@pytest.mark.skipif(not HAS.avx2 and not HAS.sdot, reason="the kernels are not used here")
def test_the_inner_loop_uses_the_instruction_and_keeps_its_sums_in_registers(monkeypatch):
    compiled = numba.njit(error_model="numpy")(multiply.py_func)  # a cached one hides its assembly
    monkeypatch.setattr("earling.encoders.kernels.dense.multiply", compiled)
    precision = processor.integer_precision()
    Dense(floats(64, 256), floats(64), precision)(floats(1, 256))
    instruction = {"int7": "vpmaddubsw", "int16": "vpmaddwd", "int8": "vpdpbusd"}[precision]
    if HAS.sdot:
        instruction = r"sdot.*\[0\]"  # on a lane, which spares repeating the word
    elif HAS.vnni and not HAS.avx512:
        instruction = r"\{vex\}\s+vpdpbusd"  # the other encoding needs AVX-512
    blocks = re.split(r"LBB\w+:", compiled.inspect_asm(compiled.signatures[0]))
    loop = max(
        (re.split(r"\t(?:j|b\.)[a-z]+\t", block)[0] for block in blocks), key=_uses(instruction)
    )
    assert _uses(instruction)(loop) >= TILE_ROWS * PANEL // REGISTER_LANES
    assert not re.search(r"\(%rsp\)|\[sp|\[x29", loop), loop


def _uses(instruction):
    return lambda assembly: len(re.findall(instruction, assembly))


@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", "+avx,+avx2,+fma,+avxvnni"])
def test_the_kernels_pass_when_compiled_for_a_laptop(features):
    own = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
    name = "alderlake" if "vnni" in features else "haswell"
    if (
        not set(features.split(",")) <= own
        or processor.instructions_of("x86", name, features) == HAS
    ):
        pytest.skip("this processor cannot run those instructions, or has no others")
    lowered = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    options = "-q", "-p", "no:cacheprovider", "-k", "not laptop"
    command = [sys.executable, "-m", "pytest", *options, __file__]
    result = subprocess.run(command, env={**os.environ, **lowered}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


@pytest.mark.parametrize("precision", ["int7", "int8", "int16"])
@pytest.mark.parametrize("rows", [1, 256, 301])
def test_the_products_of_gradients_match_numpy(precision, rows):
    slope, weight, x = floats(rows, 512), floats(512, 256), floats(rows, 256)
    slope[::7] *= 10  # most frames have no label
    tolerance = 1.5 * TOLERANCE[precision]
    assert relative_error(Columns(weight, precision)(slope), slope @ weight) < tolerance
    assert relative_error(Columns(x, precision).of_columns(slope), slope.T @ x) < tolerance


def test_gelus_derivative_matches_the_formula():
    x, slope = np.linspace(-9, 9, 1008, dtype=np.float32).reshape(3, -1), floats(3, 336)
    x[0, :3] = 0, -1e6, 1e6
    derivative = ndtr(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    found, steepness = x.copy(), np.empty(x.shape, np.int16)
    gelu_and_steepness(found, steepness)
    np.testing.assert_allclose(found, gelu(x), atol=3e-6, rtol=1e-6)
    np.testing.assert_allclose(through_gelu(slope, steepness), slope * derivative, atol=2e-4)
