"""A trained aligner, and its file: safetensors with a JSON header, never pickle."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from earling.align.arrays import Doubles, Floats, Indices
from earling.align.features import CEPSTRA, CONTEXT, DIMENSION, spliced
from earling.align.gaussians import Mixtures
from earling.align.graph import SPEECH, STATES_PER_PHONE
from earling.align.spelling import Spelling
from earling.align.transforms import typical_statistics
from earling.core.errors import EarlingError
from earling.core.storage import atomic
from earling.mandarin.words import FILLER

FORMAT = "earling-aligner"
FORMAT_VERSION = 1
MANDARIN = Path(__file__).with_name("mandarin.safetensors")
_TONE_OR_STRESS = re.compile(r"(?<=[^\d˥-˩])[\d˥-˩]+$")


def unit_of(phone: str) -> str:
    """Phones that differ only in a tone or stress mark share their sound: `a3`, `a˨˩`, `AH0`."""
    return _TONE_OR_STRESS.sub("", phone)


class UnitNumbers(dict[str, int]):
    """Each phone's unit, by its number in the model."""

    def __init__(self, units: Iterable[str]) -> None:
        self.known = {unit: number for number, unit in enumerate(units, SPEECH + 1)}
        self[FILLER] = SPEECH

    def __missing__(self, phone: str) -> int:
        return self.setdefault(phone, self.known[unit_of(phone)])


@dataclass(frozen=True, eq=False)
class Aligner:
    units: tuple[str, ...]  # after the pause and the filler
    typical: Floats  # the mean and the variance of the training speech's cepstra
    projection: Floats  # from spliced cepstra to features
    tying: Indices  # unit, position and neighbour -> mixture
    mixtures: Mixtures
    usual_margin: float = 1.0  # of the right state's log likelihood over any speech's, in training
    credit: str = ""  # for the data that it was trained on
    spelling: Spelling | None = None  # so that a few new words are read as its corpus was

    @cached_property
    def numbers(self) -> UnitNumbers:
        return UnitNumbers(self.units)

    @cached_property
    def speaker_prior(self) -> Doubles:
        return typical_statistics(self.mixtures)

    def features(self, cepstra: Floats) -> Floats:
        return np.ascontiguousarray(spliced(cepstra)) @ self.projection

    def mixtures_of(self, contexts: Indices) -> Indices:
        return self.tying[contexts[:, 0], contexts[:, 1], contexts[:, 2]]


def save_aligner(aligner: Aligner, path: Path, half: bool = False) -> None:
    """With `half`, the Gaussians take half the room, at three significant figures."""
    tensors = {
        "typical": aligner.typical,
        "projection": aligner.projection,
        "tying": aligner.tying,
        **{name: getattr(aligner.mixtures, name) for name in _MIXTURE_COLUMNS},
    }
    if half:
        tensors |= {name: tensors[name].astype(np.float16) for name in ("means", "variances")}
    header = {"version": FORMAT_VERSION, "units": aligner.units, "credit": aligner.credit}
    header["usual_margin"] = aligner.usual_margin
    if aligner.spelling:
        header["spelling"] = asdict(aligner.spelling)
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, {FORMAT: json.dumps(header)}))


_MIXTURE_COLUMNS = ("owner", "frames", "means", "variances")


def load_aligner(path: Path) -> Aligner:
    if not path.is_file():
        raise EarlingError(f"{path} is not a file; --aligner names one that --save-aligner wrote")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[FORMAT])
            if header["version"] != FORMAT_VERSION:
                raise EarlingError(
                    f"{path} is an aligner of format version {header['version']}, and this release "
                    f"reads version {FORMAT_VERSION}; upgrade Earling or train it again"
                )
            owner, *columns = map(file.get_tensor, _MIXTURE_COLUMNS)
            mixtures = Mixtures(owner, *(column.astype(np.float32) for column in columns))
            typical, projection, tying = map(file.get_tensor, ("typical", "projection", "tying"))
        units, rest = tuple(header["units"]), (float(header["usual_margin"]), header["credit"])
        spelling = Spelling.stored(**header["spelling"]) if "spelling" in header else None
        return _checked(Aligner(units, typical, projection, tying, mixtures, *rest, spelling))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise EarlingError(
            f"{path} is not a whole Earling aligner ({error}); write one with --save-aligner"
        ) from error


def _checked(aligner: Aligner) -> Aligner:
    """The kernels check no bounds, so a damaged file must stop here."""
    mixtures, units = aligner.mixtures, len(aligner.units) + SPEECH + 1
    expected = [
        (aligner.typical, (2, CEPSTRA), np.float32),
        (aligner.projection, ((2 * CONTEXT + 1) * CEPSTRA, DIMENSION), np.float32),
        (aligner.tying, (units, STATES_PER_PHONE, units), np.int32),
        (mixtures.owner, (len(mixtures),), np.int32),
        (mixtures.frames, (len(mixtures),), np.float32),
        (mixtures.means, (len(mixtures), DIMENSION), np.float32),
        (mixtures.variances, (len(mixtures), DIMENSION), np.float32),
    ]
    if any(a.shape != shape or a.dtype != kind for a, shape, kind in expected):
        raise ValueError("an array has the wrong shape or type")
    ordered = mixtures.owner.min() == 0 and np.isin(np.diff(mixtures.owner), (0, 1)).all()
    tied = aligner.tying.min() >= 0 and SPEECH < aligner.tying.max() <= mixtures.owner.max()
    positive = mixtures.variances.min() > 0 and mixtures.frames.min() > 0
    if not (
        ordered
        and tied
        and positive
        and aligner.usual_margin > 0
        and all(np.isfinite(a).all() for a, *_ in expected)
    ):
        raise ValueError("its numbers are damaged")
    return aligner
