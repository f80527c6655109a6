import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earling.core import audio
from earling.core.frames import Grid
from earling.core.parallel import thread_map
from earling.core.time import to_ticks

GRID = Grid(320, 400)


def test_frames_are_centred_at_12_5_ms_and_every_20_after():
    assert GRID.centres(3).tolist() == [12_500, 32_500, 52_500]
    assert [GRID.count(n) for n in (0, 399, 400, 719, 720)] == [0, 0, 1, 1, 2]
    assert to_ticks(0.58) // 20_000 == 29


@given(st.integers(-50_000, 3_000_000), st.sampled_from([GRID, Grid(160, 400), Grid(320, 1)]))
def test_a_time_falls_on_the_nearest_frame(time, grid):
    distances = abs(grid.centres(100) - time)
    assert distances[grid.nearest(np.array(time), 100)] <= distances.min() + 1


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22_050, 2), (48_000, 2)])
def test_any_format_rate_and_channel_count_reads_as_16_khz_mono(tmp_path, suffix, rate, channels):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    path = tmp_path / f"tone.{suffix}"
    soundfile.write(path, np.tile(tone[:, None], channels), rate)
    expected = 0.3 * np.sin(2 * np.pi * 440 * np.arange(16_000) / 16_000)
    codec_loss = 0.06 if suffix in ("mp3", "ogg") else 1e-3
    assert audio.duration(path) == 1_000_000
    np.testing.assert_allclose(audio.read(path)[2000:-2000], expected[2000:-2000], atol=codec_loss)
    part = audio.read(path, 500_000, 700_000)
    np.testing.assert_allclose(part[200:-200], expected[8200:11_000], atol=codec_loss)


@pytest.mark.parametrize("name", ["x.wav", "x.mp3", "x.ogg"])
def test_reading_in_blocks_changes_nothing(tmp_path, monkeypatch, name):
    soundfile.write(
        tmp_path / name, np.random.default_rng(0).uniform(-0.5, 0.5, (99_999, 2)), 44_100
    )
    whole = audio.read(tmp_path / name)
    monkeypatch.setattr(audio, "BLOCK_SAMPLES", 10_000)
    np.testing.assert_allclose(audio.read(tmp_path / name), whole, atol=1e-5)


def test_thread_map_keeps_order_and_reads_only_a_little_ahead():
    items = iter(range(1000))
    results = thread_map(lambda n: n * n, items, workers=2)
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    assert next(items) < 20
