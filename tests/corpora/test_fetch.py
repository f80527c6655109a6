import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from earling import EarlingError
from earling.corpora import ReadOptions, download, read_corpus
from earling.formats.archives import unpack
from earling.workflows import fetch as workflow
from tests.corpora.making import AISHELL, aishell_archive, described, packed, write

DATA = packed(aishell_archive())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, int(self.headers["Range"][len("bytes=") : -1])
        server.asked.append(start)
        if self.path != "/33/data_aishell.tgz":
            return self.send_error(404)
        self.send_response(206 if server.ranges else 200)
        body = server.data[start * server.ranges :]
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    archive = download.Archive("data_aishell.tgz", len(DATA), hashlib.md5(DATA).hexdigest())
    monkeypatch.setitem(workflow.CORPORA, "aishell1", ("33", [archive]))
    monkeypatch.setattr(download, "PAUSES", (0,))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.data, local.ranges, local.cuts, local.asked = DATA, True, [], []
        local.url = f"http://127.0.0.1:{local.server_port}"
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_in_the_next_command(tmp_path, server, ranges):
    server.ranges, server.cuts = ranges, [100, 0, 0]
    with pytest.raises(EarlingError, match="again to go on"):
        workflow.fetch("aishell1", tmp_path, mirror=server.url)
    for _ in range(2):
        assert (
            described(read_corpus(workflow.fetch("aishell1", tmp_path, mirror=server.url)))
            == AISHELL
        )
    assert server.asked == [0, 100, 100, 100]
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["data_aishell"]


def test_a_damaged_download_is_not_unpacked_or_kept(tmp_path, server):
    server.data = DATA[:-1] + b"?"
    with pytest.raises(EarlingError, match="checksum"):
        workflow.fetch("aishell1", tmp_path, mirror=server.url)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_wrong_mirror_is_named_and_loses_nothing(tmp_path, server):
    write(tmp_path, {"data_aishell.tgz.partial": DATA[:100]})
    with pytest.raises(EarlingError, match=r"404.*--mirror"):
        workflow.fetch("aishell1", tmp_path, mirror=server.url + "/elsewhere")
    server.data, server.ranges = b"<html>Please log in</html>", False
    with pytest.raises(EarlingError, match="not the size"):
        workflow.fetch("aishell1", tmp_path, mirror=server.url)
    assert (tmp_path / "data_aishell.tgz.partial").read_bytes() == DATA[:100]


def test_an_archive_of_the_users_own_is_used_and_kept(tmp_path, server):
    write(tmp_path, {"data_aishell.tgz": DATA})
    assert (
        described(read_corpus(workflow.fetch("aishell1", tmp_path, mirror=server.url))) == AISHELL
    )
    assert (server.asked, (tmp_path / "data_aishell.tgz").read_bytes()) == ([], DATA)


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "C:x", "{outside}", "link"])
@pytest.mark.parametrize("nested", [False, True])
def test_nothing_unpacks_outside_its_folder(tmp_path, name, nested):
    members = (
        {"link": "..", "link/x": b"x"}
        if name == "link"
        else {name.format(outside=tmp_path / "x"): b"x"}
    )
    write(tmp_path, {"a.tgz": packed({"b.tar.gz": packed(members)} if nested else members)})
    with pytest.raises(EarlingError, match="outside"):
        unpack(tmp_path / "a.tgz", tmp_path / "out", lambda _: None)
    assert not list(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    "data", [DATA[:-9], DATA[:-8] + bytes(8), b""], ids=["cut", "crc", "empty"]
)
def test_a_damaged_archive_is_never_read_as_whole(tmp_path, data):
    write(tmp_path / "in", {"data_aishell.tgz": data})
    for _ in range(2):
        with pytest.raises(EarlingError, match="Download it again"):
            read_corpus(tmp_path / "in", ReadOptions(cache=tmp_path))
