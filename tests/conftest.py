import os
import shutil
import string
from urllib.parse import urlsplit

import pytest
import requests
import torch
from hypothesis import settings

from tests import toy
from tests.project import Project, install_wheel
from tgbench.training.garbage_collection import reduce_full_collections

os.environ["HF_HUB_OFFLINE"] = "1"
# Tiny tensors run faster on one thread. The variable is for the xdist workers and subprocesses, which share the cores.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
reduce_full_collections()
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def downloads_only_from_loopback(monkeypatch):
    send = requests.adapters.HTTPAdapter.send

    def send_to_loopback(self, request, *arguments, **options):
        if urlsplit(request.url).hostname != "127.0.0.1":
            pytest.fail(f"A test requested {request.url}. Give it a fixture instead.")
        return send(self, request, *arguments, **options)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)


@pytest.fixture(autouse=True, scope="session")
def isolated_session_cache(tmp_path_factory):
    """The cache of session- and module-scoped fixtures, which are set up before `isolated_cache`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TGBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.delenv("TGBENCH_EMBEDDING_CACHE_MB", raising=False)
        yield


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TGBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def empty_user_model_registry(monkeypatch):
    monkeypatch.setattr("tgbench.models.common.registry.user_models", {})


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A directory with a two-layer BERT of random weights."""
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("tiny-encoder")
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *toy.WORDS, *letters])
    BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=64, **sizes)).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def finished_project(site):
    project = Project(site.parent / "my folder", site).create()
    assert str(site) in project.run_python("-c", "from tgbench.files import get_resource_path as get; print(get())")
    project.run_snakemake()
    return project


@pytest.fixture
def project(finished_project, tmp_path):
    """A finished working directory, copied elsewhere."""
    return Project(shutil.copytree(finished_project.directory, tmp_path / "a copy"), finished_project.site)
