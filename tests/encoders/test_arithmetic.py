"""The choice of a device and a precision, and the check that comes before their first use."""

import subprocess
import sys
import threading
from itertools import pairwise

import numpy as np
import pytest

from earling.core.errors import EarlingError
from earling.core.parallel import thread_map
from earling.encoders import arithmetic, self_check
from earling.encoders.arithmetic import PLAIN, Arithmetic, Route, choose_route
from earling.encoders.encoder import Encoder
from earling.encoders.torch_padding import rounded
from tests.encoders.test_encoder import WAVEFORMS, states
from tests.models import cosine, reference_states

INT8 = Route("int8", "cpu", kernels=True)


@pytest.fixture
def machine(monkeypatch):
    """One with a GPU, on which the routes in the returned set fail their check."""
    broken = set()
    monkeypatch.setattr(arithmetic, "gpu", lambda: "cuda")
    monkeypatch.setattr("earling.encoders.torch_backend.has_bfloat16", lambda _: True)
    monkeypatch.setattr("earling.encoders.processor.integer_precision", lambda: "int8")
    monkeypatch.setattr(arithmetic, "fault", lambda *route: "no driver" * (route in broken))
    return broken


@pytest.mark.parametrize(
    ("precision", "device", "route"),
    [
        (None, None, Route("bfloat16", "cuda")),
        (None, "cpu", INT8),
        ("int8", None, INT8),
        ("float32", None, Route("float32", "cpu", kernels=True)),
        ("float32", "cuda", Route("float32", "cuda")),
        ("bfloat16", "cpu", Route("bfloat16", "cpu")),
    ],
)
def test_what_is_asked_for_is_used(machine, precision, device, route):
    assert choose_route(Arithmetic(precision, device)) == route


@pytest.mark.parametrize(
    ("precision", "device", "message"),
    [("int8", "cuda", "processor only"), (None, "mps", "no such GPU"), ("half", None, "one of")],
)
def test_what_cannot_be_is_refused(machine, precision, device, message):
    with pytest.raises(EarlingError, match=message):
        choose_route(Arithmetic(precision, device))


def test_a_route_that_fails_gives_way_to_the_next_and_is_named(machine, capsys):
    order = [Route("bfloat16", "cuda"), Route("float32", "cuda"), INT8, PLAIN]
    for failing, following in pairwise(order):
        machine.add(failing)
        assert choose_route() == following
        assert f"{failing} (no driver)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("", ""),
        ("own.attend = lambda *given: given[-1].fill(3)", "cosine"),
        ("own.attend = lambda *_: os.abort()", "crashed"),
    ],
)
def test_the_check_finds_wrong_and_crashing_kernels(monkeypatch, tmp_path, damage, said):
    run, calls = subprocess.run, []

    def damaged(command, **options):
        calls.append(command)
        setup = f"import os, earling.encoders.kernels.backend as own\n{damage}\n"
        return run([*command[:-1], setup + command[-1]], **options)

    monkeypatch.setattr(self_check, "kernel_folder", lambda: tmp_path)
    monkeypatch.setattr(self_check.subprocess, "run", damaged)
    found = self_check.fault.__wrapped__(*INT8)
    assert (said in found, bool(found)) == (True, bool(said))
    assert bool(list(tmp_path.iterdir())) == (not said)  # only a pass is remembered
    if not said:
        assert (self_check.fault.__wrapped__(*INT8), len(calls)) == ("", 1)


def test_torch_in_bfloat16_and_in_few_shapes_matches_transformers(tiny_model, monkeypatch):
    monkeypatch.setattr("earling.encoders.torch_backend.PLANNED_ON", ("cpu",))
    found = np.concatenate(states(Encoder(tiny_model, "bfloat16", "cpu"), WAVEFORMS), axis=1)
    assert cosine(found, np.concatenate(reference_states(tiny_model, WAVEFORMS), axis=1)) > 0.999
    sizes = {size: rounded(size) for size in range(1, 20_000)}
    assert all(size <= own < 1.25 * size + 1 for size, own in sizes.items())
    assert len(set(sizes.values())) < 60


def test_one_worker_is_the_callers_thread():
    assert set(thread_map(lambda _: threading.get_ident(), range(3), 1)) == {threading.get_ident()}


def test_the_kernels_are_imported_only_where_they_run():
    code = (
        "import os, sys; os.environ.update(NUMBA_CPU_NAME='generic', NUMBA_CPU_FEATURES='')\n"
        "import earling.workflows.study, earling.study.run, earling.workflows.train\n"
        "from earling.encoders.arithmetic import PLAIN, Arithmetic, choose_route\n"
        "assert choose_route(Arithmetic(device='cpu')) == PLAIN\n"
        "assert not [name for name in sys.modules if 'encoders.kernels' in name]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
