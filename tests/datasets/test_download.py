"""Tests of data downloads, against a local HTTP server on loopback."""

import hashlib
import os
import socket
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import joblib
import pytest

from sparsekit import datasets
from sparsekit.datasets import DataUnavailableError, _download

CONTENT = b"1,2,3\n" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(self.server.files.get(self.path, CONTENT))))
        self.end_headers()
        self.wfile.write(self.server.files.get(self.path, b"1,2"))
        if self.path == "/stalled":
            self.server.shutdown_event.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.request_count = 0
        server.shutdown_event = threading.Event()
        server.files = {"/valid": CONTENT, "/changed": CONTENT[::-1]}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """Redirect the download cache to ``tmp_path``, leaving SPARSEKIT_DATA set."""
    monkeypatch.setattr(_download.pooch, "os_cache", lambda _: tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return tmp_path


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_download_file_reuses_cache_unless_corrupted(server, cache_directory):
    for _ in range(2):
        path = _download.download_file("set/table.csv", f"{server.url}/valid", SHA256)
    assert (path.read_bytes(), server.request_count) == (CONTENT, 1)
    path.write_bytes(b"damaged")
    assert (
        _download.download_file("set/table.csv", f"{server.url}/valid", SHA256).read_bytes()
        == CONTENT
    )


@pytest.mark.parametrize(
    ("route", "expected_message"),
    [
        ("changed", "wrong checksum"),
        *((r, "could not be") for r in ("truncated", "stalled", "missing")),
    ],
)
def test_download_file_failure_raises_and_leaves_cache_empty(
    server, cache_directory, monkeypatch, route, expected_message
):
    if route == "stalled":
        monkeypatch.setattr(_download, "_DOWNLOAD_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(DataUnavailableError, match=f"table.csv.*{expected_message}"):
        _download.download_file("set/table.csv", f"{server.url}/{route}", SHA256)
    assert list_files(cache_directory) == []


def test_download_file_raises_on_refused_connection(cache_directory):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{non_listening_socket.getsockname()[1]}/valid"
        with pytest.raises(DataUnavailableError, match="check the connection"):
            _download.download_file("set/table.csv", url, SHA256)
    assert list_files(cache_directory) == []


def test_locate_file_does_not_download_when_data_directory_is_set(
    server, cache_directory, monkeypatch
):
    monkeypatch.setenv("SPARSEKIT_DATA", str(cache_directory))
    with pytest.raises(DataUnavailableError, match="SPARSEKIT_DATA"):
        _download.locate_file("table.csv", f"{server.url}/valid", SHA256)
    (cache_directory / "table.csv").touch()
    assert (
        _download.locate_file("table.csv", f"{server.url}/valid", SHA256)
        == cache_directory / "table.csv"
    )
    assert server.request_count == 0


@pytest.mark.research_data
@pytest.mark.parametrize(
    "fetch_dataset",
    [
        datasets.fetch_levin_photographs,
        datasets.fetch_levin_kernels,
        datasets.fetch_yale_faces,
        datasets.fetch_real_noise,
        datasets.fetch_brain_mri,
        datasets.fetch_multicoil_kspace,
        partial(datasets.fetch_real_noise, "cc"),
        datasets.fetch_bsds,
        datasets.fetch_los_loop,
        partial(datasets.fetch_hopkins155, more=True),
        datasets.fetch_face_landmarks,
        partial(datasets.fetch_bags, "musk2"),
    ],
)
def test_fetch_functions_return_same_data_when_downloaded(
    fetch_dataset, server, cache_directory, monkeypatch
):
    """Serve the files in SPARSEKIT_DATA, which also verifies their pinned checksums."""
    expected = joblib.hash(fetch_dataset())
    directory = Path(os.environ["SPARSEKIT_DATA"])
    download_file = _download.download_file

    def download_from_loopback(name, url, sha256):
        assert url.startswith("https://")
        if (directory / name).exists():
            server.files["/file"] = (directory / name).read_bytes()
        else:
            group, _, member = name.partition("/")
            server.files["/file"] = zipfile.Path(
                *(directory / group).glob("*.zip"), member
            ).read_bytes()
        return download_file(name, f"{server.url}/file", sha256)

    monkeypatch.setattr(_download, "download_file", download_from_loopback)
    monkeypatch.setattr(_download, "os", SimpleNamespace(environ={}))
    assert joblib.hash(fetch_dataset()) == expected
    assert server.request_count == len(list_files(cache_directory)) > 0
