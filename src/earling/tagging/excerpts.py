"""The stretches of audio that a report shows, with their pitch."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from earling.acoustics.contours import Contour
from earling.acoustics.tracks import PITCH_GRID
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.time import TICKS_PER_SECOND, to_seconds, to_ticks
from earling.runs import joined

MOST_SECONDS = 2 * 3600  # beyond which a page is too heavy for a browser
MOST_SUSPECTS, SUSPECT_MARGIN = 200, 0.5  # seconds on each side


class Excerpts:
    def __init__(self) -> None:
        self._spans: list[tuple[str, str, float, float, int, str]] = []
        self._pitch = [np.empty((0, 3))]
        self._seconds = 0.0

    def add(self, span: Utterance, contour: Contour) -> None:
        if self._seconds >= MOST_SECONDS:
            return
        hertz = 2 ** (contour.semitones.astype(float) / 12)
        times = (span.start + PITCH_GRID.centres(len(hertz))) / TICKS_PER_SECOND
        rows = np.c_[np.full(len(hertz), len(self._spans)), times, hertz.round(1)]
        self._pitch.append(rows[np.isfinite(hertz)])
        file = str(span.audio.resolve())
        times_of_span = to_seconds(span.start), to_seconds(span.end)
        self._spans.append((span.recording, file, *times_of_span, span.channel or 0, span.speaker))
        self._seconds += span.seconds

    def tables(self, earlier: Mapping[str, pd.DataFrame] | None = None) -> dict[str, pd.DataFrame]:
        """After those that the `earlier` tables of a Run hold."""
        columns = ["utterance", "file", "start", "end", "channel", "speaker"]
        spans = pd.DataFrame(self._spans, columns=columns)
        pitch = pd.DataFrame(np.concatenate(self._pitch), columns=["excerpt", "time", "hertz"])
        pitch = pitch.astype({"excerpt": int})
        tables = {
            "excerpts": spans.reset_index(names="excerpt"),
            "pitch": pitch.assign(speaker=spans.speaker.to_numpy()[pitch.excerpt]),
        }
        if not earlier:
            return tables
        first = max(earlier["excerpts"].excerpt, default=-1) + 1
        old = {**earlier, "pitch": earlier["pitch"].loc[lambda own: own.excerpt < first]}
        both = joined(
            old, {n: own.assign(excerpt=own.excerpt + first) for n, own in tables.items()}
        )
        spans, pitch = both["excerpts"], both["pitch"]
        spans = spans[(spans.end - spans.start).cumsum().shift(fill_value=0) < MOST_SECONDS]
        return {"excerpts": spans, "pitch": pitch[pitch.excerpt.isin(spans.excerpt)]}


def around_suspects(
    corpus: Corpus, suspects: pd.DataFrame, units: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """An excerpt for each of the first suspects, and the units beside it in `neighbours`."""
    files = {utterance.recording: utterance for utterance in corpus.utterances}
    excerpts, groups = Excerpts(), units.groupby(["utterance", "task"])
    columns = ["start", "end", "label"]
    neighbours = [units[columns][:0].assign(excerpt=0, speaker="")]
    for number, suspect in enumerate(suspects.head(MOST_SUSPECTS).itertuples()):
        name, file = suspect.utterance, files[suspect.utterance]
        first, last = max(suspect.start - SUSPECT_MARGIN, 0), suspect.end + SUSPECT_MARGIN
        end = min(to_ticks(last), audio.duration(file.audio))
        span = replace(file, start=to_ticks(first), end=end, speaker=suspect.speaker)
        excerpts.add(span, Contour.read(span))
        own = groups.get_group((name, suspect.task))
        own = own[(own.start >= first) & (own.end <= last)]
        neighbours.append(own[columns].assign(excerpt=number, speaker=own.talker))
    return {**excerpts.tables(), "neighbours": pd.concat(neighbours, ignore_index=True)}
