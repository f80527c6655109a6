"""Recordings as phones, cameras, pipes and scripts really save them."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from earling.core import audio, audio_decoding
from earling.core.corpus import Utterance
from earling.core.parallel import thread_map

RATE = 16_000
LIST = b"LIST" + struct.pack("<I", 1004) + b"INFO" + b"x" * 1000
ID3 = b"ID3\3\0\0\0\0\7\x68" + bytes(1000)


def sweep(seconds=2, rate=RATE):
    """It never repeats, so a shift in time shows."""
    time = np.arange(int(seconds * rate)) / rate
    return (0.3 * np.sin(2 * np.pi * (200 + 400 * time / seconds) * time)).astype(np.float32)


def saved(samples, kind="WAV", rate=RATE, subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def encoded(codec, kind, rate=RATE, seconds=2, video=False, late=0, **options):
    with av.open(file := io.BytesIO(), "w", kind, container_options=options) as container:
        if video:
            picture = container.add_stream("mpeg4", 5, width=16, height=16)
        stream = container.add_stream(codec, rate, layout="mono")
        stream.bit_rate = 48_000
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux(picture.encode(black) + picture.encode())
        frame = av.AudioFrame.from_ndarray(sweep(seconds, rate)[None], "flt", "mono")
        frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), late * rate
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


@pytest.fixture
def put(tmp_path):
    def put(data, name="x.wav"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return put


def whole(path):
    """Its samples, once its duration and a span are seen to agree with them."""
    samples = audio.read(path)
    assert abs(audio.duration(path) * RATE / 1e6 - len(samples)) <= 1
    stored, rate = audio.read_stored(path)
    span = audio.read(path, 1_250_000, 1_500_000, rate)
    np.testing.assert_allclose(span, stored[rate * 5 // 4 : rate * 3 // 2, 0], atol=1e-5)
    return samples


def likeness(samples, expected):
    """The best correlation, within the delay that a codec may add."""
    part = expected[4000:12_000]
    return np.correlate(samples[2000:16_000], part).max() / (part @ part)


@pytest.mark.parametrize(
    ("suffix", "codec", "kind", "rate", "video"),
    [
        (".m4a", "aac", "ipod", 44_100, False),
        (".m4a", "alac", "ipod", RATE, False),
        (".mp4", "aac", "mp4", 48_000, True),
        (".mov", "pcm_s16be", "mov", RATE, True),
        (".mkv", "flac", "matroska", RATE, True),
        (".mts", "ac3", "mpegts", 48_000, True),
        (".avi", "mp3", "avi", RATE, True),
        (".webm", "libopus", "webm", 48_000, False),
        (".opus", "libopus", "ogg", 48_000, False),
        (".aac", "aac", "adts", RATE, False),
        (".wma", "wmav2", "asf", RATE, False),
        (".caf", "alac", "caf", RATE, False),
        (".caf", "pcm_s16le", "caf", RATE, False),
        (".wav", "mp3", "wav", RATE, False),
        (".wav", "aac", "ipod", RATE, False),
        (".mp3", "libopus", "webm", 48_000, False),
        (".flac", "mp3", "mp3", RATE, False),
    ],
)
def test_each_format_is_read_whole_whatever_its_suffix(put, suffix, codec, kind, rate, video):
    assert suffix in audio.SUFFIXES
    samples = whole(put(encoded(codec, kind, rate, video=video), f"x{suffix}"))
    assert len(samples) == pytest.approx(2 * RATE, abs=2048)
    assert likeness(samples, sweep()) > 0.9


def test_a_format_that_libsndfile_cannot_seek_in_gives_spans(put):
    assert len(whole(put(saved(sweep(rate=8000), rate=8000, subtype="GSM610")))) >= 2 * RATE


def test_a_sound_track_that_starts_late_keeps_the_clock_of_the_video(put, capsys):
    samples = whole(put(encoded("pcm_f32le", "matroska", video=True, late=1), "x.mkv"))
    np.testing.assert_array_equal(samples, np.r_[np.zeros(RATE), sweep()])
    assert "no sound for 1.00 s" in capsys.readouterr().err


def test_amr_keeps_its_pauses(put):
    speech, noise, nothing = b"\x3c" + bytes(range(31)), b"\x44" + bytes(5), b"\x7c"
    samples = whole(put(b"#!AMR\n" + speech * 40 + noise + nothing * 19 + speech * 40, "x.amr"))
    assert len(samples) == 2 * RATE
    assert samples[-RATE // 2 :].any()


def sphere(coding, count):
    fields = (
        f"channel_count -i 1\nsample_rate -i {RATE}\nsample_n_bytes -i 2\nsample_count -i {count}\n"
        f"sample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\n"
    )
    return f"NIST_1A\n   1024\n{fields}end_head\n".encode().ljust(1024)


def shorten(values):
    """Version 2, in blocks of 256 with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + f"{value % (1 << bits):0{bits}b}"

    header = (5, 1, 256, 0, 0, 0)  # 16-bit, mono, the block size, and no predictor, mean or skip
    bits = "".join(rice(9, 2) + rice(value, 9) for value in header)
    for block in values.reshape(-1, 256).tolist():
        bits += rice(0, 2) + rice(13, 3)
        bits += "".join(rice(2 * x if x >= 0 else -2 * x - 1, 14) for x in block)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def test_sphere_is_read_plain_or_shortened(put):
    values = (sweep() * 32768).astype("<i2")
    plain = sphere("pcm", len(values)) + values.tobytes()
    packed = sphere("pcm,embedded-shorten-v2.00", len(values)) + shorten(values)
    for data in (plain, packed):
        np.testing.assert_array_equal(whole(put(data, f"{len(data)}.sph")), values / 32768)
    with pytest.raises(audio.AudioError, match="sph2pipe"):
        audio.read(
            put(packed.replace(b"pcm,embedded-shorten-v2.00", b"ulaw,embedded-shorten-v2.0"))
        )


def test_piped_joined_and_cut_mp3s_are_read_whole(put, capfd):
    plain, other = encoded("mp3", "mp3"), encoded("mp3", "mp3", 44_100)
    piped = encoded("mp3", "mp3", write_xing="0")
    cases = [(piped, 2), (plain + plain, 4), (plain + other, 4), (plain[:-2000], 1.7)]
    for data, seconds in cases:
        samples = whole(put(data, f"{len(data)}.mp3"))
        assert len(samples) / RATE == pytest.approx(seconds, abs=0.2)
    assert not capfd.readouterr().err


def test_joined_ogg_files_are_read_whole(put):
    samples = whole(put(saved(sweep(2), "OGG") + saved(sweep(1), "OGG")))
    assert len(samples) / RATE == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    "trailer", [b"", LIST, ID3, b"cue \4\0\0\0\0\0\0\0" + LIST], ids=["none", "LIST", "ID3", "cue"]
)
@pytest.mark.parametrize("length", [64_000, 0, 20_000, 63_000, 90_000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_gives_all_its_audio_and_no_tags_whatever_its_header_says(put, length, trailer):
    data = saved(sweep())
    header = b"RIFF" + struct.pack("<I", min(length + 36, 0xFFFFFFFF)) + data[8:40]
    wrong = put(header + struct.pack("<I", length) + data[44:] + trailer)
    np.testing.assert_array_equal(whole(wrong), audio.read(put(data, "right.wav")))


@pytest.mark.parametrize("length", [0, 4096, 20_000, 31_999, 32_001, 90_000, (1 << 36) - 1])
def test_a_flac_gives_all_its_audio_whatever_its_header_says(put, length):
    data = saved(sweep(), "FLAC")
    field = int.from_bytes(data[21:26]) >> 36 << 36 | length
    wrong = put(data[:21] + field.to_bytes(5) + data[26:], "wrong.flac")
    np.testing.assert_array_equal(whole(wrong), audio.read(put(data, "right.flac")))


@pytest.mark.parametrize("count", [24_576, 24_577, 25_152, 31_000])
def test_sound_files_are_not_decoded_twice(put, monkeypatch, count):
    monkeypatch.setattr(audio_decoding, "_decode", None)
    for kind in ("WAV", "RF64", "FLAC", "OGG", "MP3", "AIFF", "CAF", "NIST"):
        assert len(whole(put(saved(sweep()[:count], kind), kind))) == count
    assert len(whole(put(saved(sweep()[:count]) + LIST))) == count


@pytest.mark.parametrize(("codec", "kind"), [("aac", "ipod"), ("mp3", "mp3")])
def test_many_spans_of_a_long_file_are_exact_and_cost_one_decoding(put, monkeypatch, codec, kind):
    monkeypatch.setattr(audio, "LONG_MP3_SAMPLES", RATE)
    monkeypatch.setattr(audio_decoding, "IN_MEMORY_BYTES", 1000)
    copies, fill = [], audio_decoding.Decoded._fill
    monkeypatch.setattr(audio_decoding.Decoded, "_fill", lambda *a: copies.append(1) or fill(*a))
    path, starts = put(encoded(codec, kind, seconds=6)), range(5500, 0, -70)
    spans = list(thread_map(lambda ms: audio.read(path, ms * 1000, ms * 1000 + 300_000), starts, 3))
    samples = audio.read(path)
    for ms, span in zip(starts, spans, strict=True):
        np.testing.assert_array_equal(span, samples[ms * 16 : ms * 16 + 4800])
    assert len(copies) == 1


def test_a_file_that_is_saved_again_is_read_again(put):
    assert audio.duration(put(encoded("alac", "ipod"))) == 2_000_000
    assert len(audio.read(put(encoded("alac", "ipod", seconds=1)))) == RATE


@pytest.mark.parametrize("name", ["list.m4a", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.aac\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(put, tmp_path, monkeypatch, playlist, name):
    monkeypatch.chdir(tmp_path)
    put(encoded("aac", "adts"), "other.aac")
    with pytest.raises(audio.AudioError, match="not audio"):
        audio.read(put(playlist.encode(), name))


def test_what_cannot_be_read_whole_is_refused_with_its_cause(put, tmp_path):
    damaged = bytearray(encoded("aac", "ipod"))
    damaged[5000:6000] = b"\xff" * 1000
    causes = {
        "damaged at 0": bytes(damaged),
        "damaged at 1": saved(sweep(2), "FLAC") + saved(sweep(1), "FLAC"),
        "not audio": encoded("aac", "ipod")[:5000],
        "end to end": saved(sweep()) * 2,
        "no samples": saved(sweep(0.0)) + LIST,
    }
    for cause, data in causes.items():
        with pytest.raises(audio.AudioError, match=cause):
            audio.duration(put(data))
    with pytest.raises(audio.AudioError, match="no such file"):
        audio.duration(tmp_path)


def test_an_utterance_has_its_own_channel(put):
    left, right = sweep(), sweep()[::-1]
    path = put(saved(np.c_[left, right], subtype="FLOAT"))

    def read(channel):
        return audio.read_utterance(Utterance("x", "x", path, 0, 2_000_000, "a", channel=channel))

    for channel, expected in ((1, left), (2, right), (None, (left + right) / 2)):
        np.testing.assert_array_equal(read(channel), expected)
    for channel in (0, 3):
        with pytest.raises(audio.AudioError, match=f"no channel {channel}: it has channels 1 to 2"):
            read(channel)


@pytest.mark.parametrize("block", [1 << 20, 10_000])
def test_opposite_phases_do_not_cancel_and_every_span_is_mixed_alike(put, monkeypatch, block):
    monkeypatch.setattr(audio, "BLOCK_SAMPLES", block)
    left = np.r_[np.zeros(5000, np.float32), sweep()]
    right = np.r_[-left[:-3200], left[-3200:]]
    path = put(saved(np.c_[left, right], subtype="FLOAT"))
    assert not audio.read(path, audio.duration(path) - 200_000).any()
    np.testing.assert_array_equal(audio.read(path)[:-3200], left[:-3200])


@pytest.mark.parametrize("scale", [1, 2**15, 2**23, 2**31])
def test_floats_at_integer_scale_give_the_same_samples(put, scale):
    samples = sweep() * np.repeat(np.float32([1, 1e-4]), RATE)
    path = put(saved(samples * np.float32(scale), subtype="FLOAT"))
    np.testing.assert_array_equal(audio.read(path, 1_000_000), samples[RATE:])
    np.testing.assert_array_equal(audio.read(path), samples)


def test_floats_a_little_above_full_scale_are_left_alone(put):
    np.testing.assert_array_equal(audio.read(put(saved(8 * sweep(), subtype="FLOAT"))), 8 * sweep())
