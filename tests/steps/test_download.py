from types import SimpleNamespace

import pytest

from tests.http_server import CONTENT, Fault, compute_checksum, run_server
from tgbench.errors import InputError
from tgbench.steps.download import HUB_FILE_URL, RETRY_COUNT, fetch_file, fetch_url
from tgbench.steps.resolution import get_downloads

OTHER_CONTENT = CONTENT[::-1]
COMMIT = "a" * 40
HUB_SOURCE = SimpleNamespace(
    url=f"https://huggingface.co/owner/name/resolve/{COMMIT}/corpus.txt", content=OTHER_CONTENT
)
FAULTS = {"503": Fault(status=503), "IncompleteRead": Fault(disconnect_after=10), "not match": Fault(content=b"<html>")}


@pytest.fixture(autouse=True)
def disable_retry_delay(monkeypatch):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))


@pytest.fixture
def server():
    with run_server() as server:
        yield server


@pytest.fixture
def hub_path(tmp_path, monkeypatch):
    """The path of HUB_SOURCE in an empty hub cache. The hub's client is offline in tests."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    snapshot = tmp_path / "hub/models--owner--name/snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    return snapshot / "corpus.txt"


def fetch_content(directory, *sources):
    target = directory / "downloads" / "corpus.txt"
    pairs = [(source.url, compute_checksum(source.content)) for source in sources]
    fetch_file("owner/corpus.txt", pairs, target, directory / "mirror")
    return target.read_bytes()


def assert_fetch_fails(directory, *sources, cause):
    with pytest.raises(InputError, match=cause) as error:
        fetch_content(directory, *sources)
    assert all(part in str(error.value) for part in ("owner/corpus.txt", sources[0].url, "`mirror`"))
    assert not list(directory.glob("**/downloads/*"))


@pytest.mark.parametrize("cause", FAULTS)
def test_a_download_is_retried_and_leaves_no_file_if_every_attempt_fails(cause, server, tmp_path):
    server.faults += [FAULTS[cause]] * (2 * RETRY_COUNT + 1)
    assert_fetch_fails(tmp_path, server, cause=cause)
    assert fetch_content(tmp_path, server) == CONTENT


def test_the_mirror_comes_first_and_must_have_one_of_the_checksums(server, tmp_path):
    mirror_path = tmp_path / "mirror" / "owner" / "corpus.txt"
    mirror_path.parent.mkdir(parents=True)
    mirror_path.write_bytes(b"another corpus")
    assert_fetch_fails(tmp_path, server, HUB_SOURCE, cause="wrong checksum")
    for content in (CONTENT, OTHER_CONTENT):
        mirror_path.write_bytes(content)
        assert fetch_content(tmp_path, server, HUB_SOURCE) == content
    assert server.request_count == 0


def test_workflows_that_share_the_cache_download_once_and_repair_it(server, tmp_path):
    assert {fetch_content(tmp_path / name, server) for name in "ab"} == {CONTENT}
    assert server.request_count == 1
    (cache_path,) = (tmp_path / "cache/downloads").iterdir()
    cache_path.write_bytes(b"corrupt")
    assert fetch_content(tmp_path, server) == CONTENT


def test_glove_is_on_the_hub():
    assert any(map(HUB_FILE_URL.fullmatch, get_downloads("glove")[0].urls))


def test_the_hub_comes_before_other_urls(server, hub_path, tmp_path):
    hub_path.write_bytes(OTHER_CONTENT)
    assert fetch_content(tmp_path, server, HUB_SOURCE) == OTHER_CONTENT


def test_another_url_is_used_if_the_hub_fails_and_its_cached_file_afterwards(server, hub_path, tmp_path):
    assert fetch_content(tmp_path, server, HUB_SOURCE) == CONTENT
    hub_path.write_bytes(OTHER_CONTENT)
    assert fetch_content(tmp_path, server, HUB_SOURCE) == CONTENT


def test_the_error_names_each_url_and_its_cause(server, hub_path, tmp_path):
    hub_path.write_bytes(b"corrupt")
    server.faults += [Fault(status=403)] * (RETRY_COUNT + 1)
    assert_fetch_fails(tmp_path, server, HUB_SOURCE, cause=f"{HUB_SOURCE.url}: .*wrong checksum.*{server.url}: 403")


def test_a_url_without_a_checksum_is_neither_truncated_nor_cached(server, tmp_path):
    server.faults += [Fault(disconnect_after=10)] * (RETRY_COUNT + 1)
    with pytest.raises(InputError, match=f"{server.url}.*IncompleteRead"):
        fetch_url(server.url, tmp_path / "corpus.txt")
    assert not list(tmp_path.iterdir())
    fetch_url(server.url, tmp_path / "corpus.txt")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
