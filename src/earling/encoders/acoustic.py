"""Filterbanks and pitch in an encoder's place, for the controls that have no pretraining."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from earling.acoustics import contours, tracks
from earling.core.frames import Floats
from earling.core.parallel import thread_map
from earling.core.storage import digest, source_digest
from earling.encoders.encoder import States

BANDS = 80
PITCH_REACH = 170_000  # ticks on each side of a frame, over which its contour is taken


def _filterbanks(samples: Floats) -> Floats:
    frames = tracks.log_mel(samples, BANDS)
    return np.asarray(frames - frames.mean(axis=0))


def _pitch(samples: Floats) -> Floats:
    times = tracks.PITCH_GRID.centres(tracks.PITCH_GRID.count(len(samples)))
    shapes = contours.Contour.of(samples).shapes(times - PITCH_REACH, times + PITCH_REACH)
    return shapes[:, contours.PITCH_COLUMNS]


KINDS = {
    "filterbanks": (_filterbanks, tracks.MEL_GRID, BANDS),
    "pitch": (_pitch, tracks.PITCH_GRID, len(contours.PITCH_COLUMNS)),
}


class AcousticEncoder:
    """Its only layer is 0."""

    depth = 0

    def __init__(self, kind: str) -> None:
        self.name, (self._measure, self.grid, self.width) = kind, KINDS[kind]

    @property
    def key(self) -> str:
        return digest(self.name, source_digest("acoustics/*.py", "encoders/acoustic.py"))

    def encode(
        self, waveforms: Iterable[tuple[str, Floats]], layers: Sequence[int]
    ) -> Iterator[tuple[str, States]]:
        def measure(named: tuple[str, Floats]) -> tuple[str, States]:
            return named[0], {0: self._measure(named[1]).astype(np.float16)}

        with threadpool_limits(1, "blas"):
            yield from thread_map(measure, waveforms)
