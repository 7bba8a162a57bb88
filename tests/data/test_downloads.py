import hashlib
import io
import os
import pickle
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from hgbench import HGBenchError
from hgbench.data.builders.unpickle import read_pickle
from hgbench.data.catalogue import Source
from hgbench.data.downloads import fetch_source
from hgbench.system.archives import iterate_members

CONTENT = b"real data" * 100
RESPONSES = {
    "valid": (200, CONTENT),
    "page": (200, b"<html>"),
    "denied": (403, b""),
    "truncated": (200, CONTENT[:50]),
}
HEADER_ONLY_RESPONSES = {
    "redirect": (302, "Location", "/503"),
    "long-delay": (429, "Retry-After", 7200),
    "invalid-delay": (503, "Retry-After", "soon"),
}


@pytest.fixture
def server(home, monkeypatch):
    requested_routes = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = self.path.split("/")[1]
            requested_routes.append(route)
            if route in HEADER_ONLY_RESPONSES:
                status, header, value = HEADER_ONLY_RESPONSES[route]
                self.send_response(status)
                self.send_header(header, value)
                self.send_header("Content-Length", 0)
                self.end_headers()
                return
            if route in ("429", "503"):
                if requested_routes.count(route) == 1:
                    self.send_response(int(route))
                    self.send_header("Retry-After", 1)
                    self.send_header("Content-Length", 0)
                    self.end_headers()
                    return
                route = "valid"
            self.send_response(RESPONSES[route][0])
            self.send_header(
                "Content-Length", len(CONTENT if route == "truncated" else RESPONSES[route][1])
            )
            self.end_headers()
            self.wfile.write(RESPONSES[route][1])

    monkeypatch.delenv("HGBENCH_MIRROR", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http_server.server_port}"
        http_server.shutdown()


def build_source(url):
    return Source("a/file", url, hashlib.sha256(CONTENT).hexdigest())


@pytest.mark.parametrize(
    ("route", "cause"), [("page", "web page"), ("denied", "403"), ("truncated", "was truncated")]
)
def test_failed_download_caches_nothing_and_can_be_retried(server, home, route, cause):
    with pytest.raises(HGBenchError, match=f"{server}/{route}.*{cause}.*HGBENCH_MIRROR"):
        fetch_source(build_source(f"{server}/{route}"))
    assert not [path for path in home.rglob("*") if path.is_file()]
    assert fetch_source(build_source(f"{server}/valid")).read_bytes() == CONTENT


@pytest.mark.parametrize("status", [429, 503])
def test_busy_server_is_retried_after_its_delay(server, monkeypatch, status):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    assert fetch_source(build_source(f"{server}/{status}")).read_bytes() == CONTENT
    assert delays == [1]


def test_downloaded_file_respects_umask(server):
    previous_umask = os.umask(0o027)
    try:
        path = fetch_source(build_source(f"{server}/valid"))
    finally:
        os.umask(previous_umask)
    assert path.stat().st_mode & 0o777 == 0o640


def test_retry_after_redirect_is_logged(server, monkeypatch, capsys):
    monkeypatch.setattr("time.sleep", lambda _: None)
    assert fetch_source(build_source(f"{server}/redirect")).read_bytes() == CONTENT
    assert "HTTP 503; retry 1 of 4 in 1 s" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("route", "cause", "expected_delays"),
    [("long-delay", "Retry-After: 7200", []), ("invalid-delay", "503", [2, 4, 8])],
)
def test_retry_delays_are_bounded(server, monkeypatch, route, cause, expected_delays):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    with pytest.raises(HGBenchError, match=cause):
        fetch_source(build_source(f"{server}/{route}"))
    assert delays == expected_delays


def test_mirror_is_tried_first_and_checksummed(server, monkeypatch):
    monkeypatch.setenv("HGBENCH_MIRROR", f"{server}/valid/")
    path = fetch_source(build_source(f"{server}/denied"))
    Path("mirror/a").mkdir(parents=True)
    monkeypatch.setenv("HGBENCH_MIRROR", "mirror")
    for mirror_content, upstream_route in ((CONTENT, "denied"), (b"wrong", "valid")):
        os.truncate(path, 3)
        Path("mirror/a/file").write_bytes(mirror_content)
        assert fetch_source(build_source(f"{server}/{upstream_route}")).read_bytes() == CONTENT


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickles_of_arrays_are_read(protocol):
    Path("p").write_bytes(
        pickle.dumps([np.arange(3), sparse.csr_matrix(np.eye(2)), {1: [np.int64(2)]}], protocol)
    )
    array, matrix, mapping = read_pickle(Path("p"))
    assert array.tolist() == [0, 1, 2]
    assert matrix.nnz == 2
    assert mapping == {1: [2]}


@pytest.mark.parametrize("function", [os.mkdir, np.load, eval])
def test_pickle_with_disallowed_global_is_rejected(function):
    class CallOnUnpickle:
        def __reduce__(self):
            return function, ("created",)

    Path("p").write_bytes(pickle.dumps(CallOnUnpickle()))
    with pytest.raises(HGBenchError, match="not allowed"):
        read_pickle(Path("p"))
    assert not Path("created").exists()


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x"])
def test_archive_member_outside_root_is_rejected(name):
    with zipfile.ZipFile("a.zip", "w") as zip_file, tarfile.open("a.tar", "w") as tar_file:
        zip_file.writestr(name, "")
        tar_file.addfile(tarfile.TarInfo(name), io.BytesIO())
    for archive in ("a.zip", "a.tar"):
        with pytest.raises(HGBenchError, match="outside"):
            list(iterate_members(Path(archive), lambda _: True))
