"""Steps that provide downloaded files."""

import io
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest

from tests.http_server import CONTENT, Fault, compute_checksum, run_server
from tgbench.errors import InputError
from tgbench.features.vectors import WordVectors
from tgbench.steps.base import Workspace
from tgbench.steps.resolution import resolve_data_file, resolve_parser, resolve_vectors


@pytest.fixture
def server():
    with run_server() as server:
        yield server


def serve_archive(server, download, members):
    """Return `download`, redirected to a small archive on loopback."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    server.content = buffer.getvalue()
    return replace(download, urls=(server.url,), checksums=(compute_checksum(server.content),))


def test_glove_from_its_archive(server, tmp_path):
    glove = resolve_vectors("glove")
    members = {"glove.6B.50d.txt": "the 9 9\n", "glove.6B.300d.txt": "the 1 2 3\n, 4 5 -6e-1\n"}
    output_directory = Workspace(tmp_path).ensure_output(
        replace(glove, source=serve_archive(server, glove.source, members))
    )
    np.testing.assert_allclose(
        WordVectors.load(output_directory).lookup([",", "the", "a"]), [[4, 5, -0.6], [1, 2, 3], [0, 0, 0]]
    )


def test_a_file_that_was_damaged_after_its_download_is_not_read(server, tmp_path):
    glove = resolve_vectors("glove")
    archive = serve_archive(server, glove.source, {"glove.6B.300d.txt": "the 1 2 3\n"})
    Workspace(tmp_path).ensure_output(archive).write_bytes(b"cut")
    with pytest.raises(InputError, match="Checksum mismatch"):
        Workspace(tmp_path).build(replace(glove, source=archive))
    assert Workspace(tmp_path).ensure_output(replace(glove, source=archive)).exists()
    assert server.request_count == 1


def test_the_parser_from_its_wheel(server, tmp_path, monkeypatch):
    monkeypatch.setattr("tgbench.steps.resolution.find_spec", lambda name: None)
    parser = resolve_parser("en_core_web_sm")
    members = {f"en_core_web_sm/{name}": name for name in ("meta.json", "v3/config.cfg", "v3/parser/model")}
    output_directory = Workspace(tmp_path).ensure_output(
        replace(parser, wheel=serve_archive(server, parser.wheel, members))
    )
    assert (output_directory / "parser" / "model").read_text() == "v3/parser/model"


def test_a_users_url_is_fetched_once_and_keyed_by_its_content(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "same.txt").write_bytes(CONTENT)
    assert len({resolve_data_file("path", location).key for location in (server.url, server.url, "same.txt")}) == 1
    assert server.request_count == 1


def test_glove_from_its_fallback_archive_has_the_same_key(server, tmp_path, monkeypatch):
    glove = resolve_vectors("glove")
    assert len(set(glove.source.checksums)) == 2
    archive = serve_archive(server, glove.source, {"glove.6B.300d.txt": "the 1 2 3\n<unk> 0 0 1\n"})
    monkeypatch.setattr("tgbench.steps.download.RETRY_COUNT", 0)
    server.faults.append(Fault(status=404))
    checksums = glove.source.checksums[0], *archive.checksums
    step = replace(glove, source=replace(glove.source, urls=(server.url, server.url), checksums=checksums))
    assert step.key == glove.key
    np.testing.assert_allclose(WordVectors.load(Workspace(tmp_path).ensure_output(step)).lookup(["the"]), [[1, 2, 3]])
