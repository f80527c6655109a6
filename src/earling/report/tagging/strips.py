"""Audio for a page: tokens for `player.html`, and strips with pitch for `listening.js`."""

import base64
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import soundfile

from earling.core import audio
from earling.core.time import SAMPLE_RATE, to_ticks
from earling.runs import Run

EMBEDDED_SECONDS = 300  # about 13 MB of page; later excerpts play from the recordings themselves


def tokens(
    spans: pd.DataFrame, folder: Path, embedded_seconds: float | None = None
) -> Iterator[dict[str, Any]]:
    """What the player needs for each row's `file`, `start` and `end`, on a page in `folder`."""
    used, limit = 0.0, EMBEDDED_SECONDS if embedded_seconds is None else embedded_seconds
    for span in spans.itertuples():
        used += span.end - span.start
        clip = _clip(span) if used <= limit else None
        yield {
            "start": span.start,
            "end": span.end,
            "source": clip or _link(Path(span.file), folder),
            "origin": span.start if clip else 0,
        }


def strips(run: Run) -> Iterator[dict[str, Any]]:
    pitch, excerpts = run.tables["pitch"], run.tables["excerpts"]
    rows_of = pitch.groupby("excerpt").indices
    times, hertz = pitch.time.to_numpy(), pitch.hertz.to_numpy()
    for excerpt, token in zip(excerpts.itertuples(), tokens(excerpts, run.path), strict=True):
        rows = rows_of.get(excerpt.excerpt, [])
        yield token | {
            "name": excerpt.utterance,
            "ms": ((times[rows] - excerpt.start) * 1000).astype(int).tolist(),
            "hertz": hertz[rows].round().astype(int).tolist(),
        }


def _clip(excerpt: Any) -> str | None:
    start, end = to_ticks(excerpt.start), to_ticks(excerpt.end)
    channel = int(getattr(excerpt, "channel", 0)) or None  # earlier Runs have no such column
    try:
        samples = audio.read(Path(excerpt.file), start, end, channel=channel)
    except audio.AudioError:
        return None  # it has moved since the Run; the page says so when it is played
    wave = io.BytesIO()
    soundfile.write(wave, samples.clip(-1, 1), SAMPLE_RATE, format="WAV")
    return "data:audio/wav;base64," + base64.b64encode(wave.getvalue()).decode()


def _link(file: Path, folder: Path) -> str:
    if file.anchor != folder.resolve().anchor:
        return file.as_uri()
    return "./" + quote(Path(os.path.relpath(file, folder.resolve())).as_posix())
