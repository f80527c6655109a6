"""A hub that is down, or that breaks off, played by a server on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from earling import EarlingError
from earling.encoders.checkpoint import PREPROCESSOR, Checkpoint
from tests.encoders.test_encoder import save_shards

COMMIT, MODEL = "c0ffee" + "0" * 34, "lab/tiny"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name = self.server, self.path.partition("?")[0].rpartition("/")[2]
        hub.asked.append(self.path)
        if "/tree/" in self.path:
            listed = [
                {
                    "type": "file",
                    "path": n,
                    "size": len(b),
                    "oid": hashlib.sha1(b).hexdigest(),
                }
                for n, b in hub.files.items()
            ]
            body = json.dumps(listed).encode()
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": MODEL, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = hub.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"" if name == hub.breaks_at else body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny_model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
        server.asked, server.breaks_at = [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def encode(hub, speech, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.wav").write_bytes(next(speech.rglob("*.wav")).read_bytes())
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
    }
    # The hub's client pauses between its tries.
    code = "import time, earling.cli; time.sleep = lambda seconds: None; earling.cli.main()"
    words = [sys.executable, "-c", code, "encode", "in", "--model", MODEL, "--layer", "1", "--out"]
    return lambda out: subprocess.run(
        [*words, out], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def stop(hub):
    hub.shutdown()
    hub.server_close()


def refused_plainly(done):
    return (
        done.returncode == 1
        and "Traceback" not in done.stderr
        and "Check the name and the connection" in done.stderr
    )


def test_with_no_hub_and_no_model_the_error_says_what_to_do(hub, encode):
    stop(hub)
    assert refused_plainly(done := encode("out")), done.stderr


def test_a_broken_download_is_not_used_and_a_whole_one_needs_no_hub(hub, encode, tmp_path):
    hub.breaks_at = "model.safetensors"
    assert refused_plainly(done := encode("broken")), done.stderr
    assert hub.asked[-1].endswith("model.safetensors")
    hub.breaks_at = None
    assert (done := encode("online")).returncode == 0, done.stderr
    stop(hub)
    assert (done := encode("offline")).returncode == 0, done.stderr
    assert (tmp_path / "offline/a.npy").read_bytes() == (tmp_path / "online/a.npy").read_bytes()


@pytest.fixture
def cached(hub, tmp_path, monkeypatch):
    """The model's snapshot folder, with this process's client turned to the local hub."""
    address = f"http://127.0.0.1:{hub.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)  # fixed at import
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    return tmp_path / "hub/models--lab--tiny/snapshots" / COMMIT


def go_offline(monkeypatch, hub):
    stop(hub)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_a_model_fetched_by_revision_is_found_offline_by_name(hub, cached, monkeypatch):
    Checkpoint(MODEL, COMMIT)
    assert not (cached.parents[1] / "refs/main").exists()
    go_offline(monkeypatch, hub)
    assert Checkpoint(MODEL).revision == COMMIT


def test_a_cached_model_gets_the_preprocessor_that_it_lacks(hub, cached, monkeypatch):
    hub.files[PREPROCESSOR] = b'{"do_normalize": false}'
    Checkpoint(MODEL)
    (cached / PREPROCESSOR).unlink()
    assert Checkpoint(MODEL).preprocessor == {"do_normalize": False}
    (cached / PREPROCESSOR).unlink()
    go_offline(monkeypatch, hub)
    with pytest.raises(EarlingError, match=f"did not provide its {PREPROCESSOR}"):
        Checkpoint(MODEL)


def test_a_model_that_has_no_preprocessor_works_offline(hub, cached, monkeypatch):
    del hub.files[PREPROCESSOR]
    Checkpoint(MODEL)
    go_offline(monkeypatch, hub)
    assert Checkpoint(MODEL).preprocessor == {}


def test_shards_are_downloaded_and_a_lost_one_is_fetched_again(hub, cached, tiny_model, tmp_path):
    sharded = save_shards(tiny_model, tmp_path / "sharded")
    hub.files = {file.name: file.read_bytes() for file in sharded.iterdir()}
    Checkpoint(MODEL)
    (cached / "part-1.safetensors").unlink()
    found, expected = Checkpoint(MODEL), Checkpoint(tiny_model)
    for name in ("encoder.layer_norm.weight", "encoder.layer_norm.bias"):
        np.testing.assert_array_equal(found.weight(name, 256), expected.weight(name, 256))
