"""Where an encoder runs and at what precision: what was asked for, and what works here."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal, NamedTuple, get_args

from earling.core.errors import EarlingError
from earling.core.progress import notice_once
from earling.encoders import processor
from earling.encoders.backend import Backend
from earling.encoders.self_check import fault

Device = Literal["cpu", "cuda", "mps"]
Precision = Literal["int7", "int8", "int16", "bfloat16", "float32"]


class Arithmetic(NamedTuple):
    """None stands for the fastest."""

    precision: Precision | None = None
    device: Device | None = None

    def checked(self) -> "Arithmetic":
        for name, own, kind in zip(self._fields, self, (Precision, Device), strict=True):
            if own not in (None, *get_args(kind)):
                raise EarlingError(f"--{name} is one of {', '.join(get_args(kind))}, not {own!r}")
        if self.in_integers and self.device not in (None, "cpu"):
            raise EarlingError(
                f"{self.precision} runs on the processor only, so it does not go with "
                f"--device {self.device}"
            )
        if self.device not in (None, "cpu") and self.device != gpu():
            raise EarlingError(
                f"--device {self.device}: torch {version('torch')} finds no such GPU here. "
                "Leave the option out, or install the build of torch for your GPU."
            )
        return self

    @property
    def in_integers(self) -> bool:
        return str(self.precision).startswith("int")


class Route(NamedTuple):
    """One way to carry out an encoder's operations."""

    precision: str
    device: str
    kernels: bool = False  # this package's, in place of torch's

    def backend(self) -> Backend:
        if self.kernels:
            from earling.encoders.kernels.backend import CpuBackend

            return CpuBackend(self.precision)
        from earling.encoders.torch_backend import TorchBackend

        return TorchBackend(self.device, self.precision)

    def __str__(self) -> str:
        return f"{self.precision} on {'the processor' if self.device == 'cpu' else self.device}"


FASTEST = Arithmetic()
PLAIN = Route("float32", "cpu")  # what every other route is checked against


def gpu() -> Device | None:
    """torch's name for the GPU, if there is one."""
    if version("torch").endswith("+cpu"):  # spares the seconds that importing torch takes
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def cuda_count() -> int:
    import torch

    return torch.cuda.device_count()


def choose_route(wanted: Arithmetic = FASTEST, needs_torch: bool = False) -> Route:
    """The first that passes its check on this machine."""
    if needs_torch and wanted.in_integers:
        raise EarlingError(f"This encoder cannot run in {wanted.precision}; leave out --precision")
    faults, chosen = [], PLAIN
    for route in _routes(wanted.checked(), needs_torch):
        if route == PLAIN or not (found := fault(*route)):
            chosen = route
            break
        faults.append(f"{route} ({found})")
    if faults:
        notice_once(
            f"Using {chosen}{'' if chosen.kernels else ', in torch'}, because a check failed for "
            f"{' and for '.join(faults)}. --device and --precision choose otherwise."
        )
    return chosen


def _routes(wanted: Arithmetic, needs_torch: bool) -> Iterator[Route]:
    """Fastest first. Unless a GPU is named too, integers and float32 mean the processor."""
    precision = wanted.precision
    device = wanted.device or (gpu() if precision in (None, "bfloat16") else None) or "cpu"
    if device != "cpu":
        from earling.encoders.torch_backend import has_bfloat16

        if precision == "bfloat16" or (not precision and has_bfloat16(device)):
            yield Route("bfloat16", device)
        yield Route("float32", device)
    elif precision == "bfloat16":
        yield Route(precision, device)
    if precision and wanted.in_integers:
        yield Route(precision, "cpu", kernels=True)
    elif not needs_torch and (fastest := processor.integer_precision()):
        yield Route("float32" if precision == "float32" else fastest, "cpu", kernels=True)
