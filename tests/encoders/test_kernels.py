import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.special import erf, softmax

from earling.encoders.arithmetic import choose_route
from earling.encoders.kernels import vectors
from earling.encoders.kernels.activations import gelu_and_steepness, through_gelu
from earling.encoders.kernels.backend import CpuBackend
from earling.encoders.kernels.dense import Columns, Dense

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


def test_one_huge_channel_does_not_drown_the_rest_in_int8():
    x, weight = floats(20, 768), floats(64, 768)
    x[:, 5], weight[:, 5] = 40, 0
    assert relative_error(Dense(weight, np.zeros(64, np.float32), "int8")(x), x @ weight.T) < 0.04


def test_gelu_is_exact_over_the_whole_range():
    x = np.concatenate([np.linspace(-9, 9, 999), [-1e6, 1e6]]).astype(np.float32)[:, None]
    dense = Dense(np.ones((1, 1), np.float32), np.zeros(1, np.float32), "float32")
    np.testing.assert_allclose(dense(x, gelu=True), gelu(x), atol=3e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("frames", "heads", "size"), [(1, 2, 64), (130, 3, 64), (17, 2, 21), (9, 1, 80)]
)
def test_attention_matches_numpy(frames, heads, size):
    projected = 2 * floats(frames, 3 * heads * size)
    query, key, value = projected.reshape(frames, 3, heads, size).transpose(1, 2, 0, 3)
    mixed = softmax(query @ key.transpose(0, 2, 1) / size**0.5, axis=-1) @ value
    found = CpuBackend("float32").attend(projected, [frames], heads)
    assert relative_error(found, mixed.transpose(1, 0, 2).reshape(frames, -1)) < 1e-4


def test_the_processor_chooses_the_precision(monkeypatch):
    monkeypatch.setattr("earling.encoders.arithmetic.gpu", lambda: None)
    monkeypatch.setattr("earling.encoders.arithmetic.fault", lambda *_: "")
    for avx2, avx512, vnni, precision in [
        (True, True, True, "int8"),
        (True, False, True, "int8"),
        (True, True, False, "int16"),
        (True, False, False, "int7"),
        (False, False, False, "float32"),
    ]:
        monkeypatch.setattr(vectors, "HAS_AVX512", avx512)
        monkeypatch.setattr(vectors, "HAS_AVX2", avx2)
        monkeypatch.setattr(vectors, "HAS_VNNI", vnni)
        assert choose_route().precision == precision


@pytest.mark.skipif(not vectors.HAS_AVX512 and not vectors.HAS_VNNI, reason="this is that kind")
def test_the_kernels_pass_when_compiled_for_avx2_alone():
    lowered = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    result = subprocess.run(command, env={**os.environ, **lowered}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "this is that kind" in result.stdout


@pytest.mark.parametrize("precision", ["int7", "int8", "int16"])
@pytest.mark.parametrize("rows", [1, 256, 301])
def test_the_products_of_gradients_match_numpy(precision, rows):
    slope, weight, x = floats(rows, 512), floats(512, 256), floats(rows, 256)
    slope[::7] *= 10  # most frames have no label
    tolerance = 1.5 * TOLERANCE[precision]
    assert relative_error(Columns(weight, precision)(slope), slope @ weight) < tolerance
    assert relative_error(Columns(x, precision).of_columns(slope), slope.T @ x) < tolerance


def test_gelus_derivative_matches_torch():
    x, slope = np.linspace(-9, 9, 1008, dtype=np.float32).reshape(3, -1), floats(3, 336)
    x[0, :3] = 0, -1e6, 1e6
    reference = torch.tensor(x, requires_grad=True)
    torch.nn.functional.gelu(reference).backward(torch.from_numpy(slope))
    found, steepness = x.copy(), np.empty(x.shape, np.int16)
    gelu_and_steepness(found, steepness)
    np.testing.assert_allclose(found, gelu(x), atol=3e-6, rtol=1e-6)
    np.testing.assert_allclose(through_gelu(slope, steepness), reference.grad, atol=2e-4)
