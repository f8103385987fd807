import shutil

import pytest
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from tests.encoders import save_encoder
from tgbench.errors import InputError
from tgbench.features.hub import MAX_TIMEOUT_SECONDS, access_hub, download_encoder, fetch_commit, select_files

COMMIT = "0" * 40


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The complete snapshot of owner/model in a hub cache. The tests run with HF_HUB_OFFLINE=1."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    directory = tmp_path / "hub/models--owner--model/snapshots" / COMMIT
    directory.mkdir(parents=True)
    (save_encoder(directory, "bert") / "README.md").write_text("A model card.")
    return directory


def test_only_the_required_files_are_selected():
    required = ["config.json", "tokenizer.json", "spiece.model", "model.safetensors", "modules.json"]
    required += ["1_Pooling/config.json", "2_Dense/config.json", "2_Dense/pytorch_model.bin"]
    others = ["pytorch_model.bin", "modeling_custom.py", "tokenizer.py", "onnx/config.json", "onnx/model.safetensors"]
    assert sorted(select_files(required + others)) == sorted(required)


def test_the_directory_is_self_contained(repository, tmp_path):
    (repository / "1_Pooling").mkdir()
    (repository / "1_Pooling/config.json").write_text("{}")
    expected = {path.relative_to(repository): path.read_bytes() for path in repository.rglob("*.*")}
    output_directory = tmp_path / "output"
    download_encoder("owner/model", COMMIT, output_directory)
    shutil.rmtree(repository)
    assert {path.relative_to(output_directory): path.read_bytes() for path in output_directory.rglob("*.*")} == expected


def test_missing_weights_are_rejected(repository, tmp_path):
    path = repository / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if "layer.1." not in name}, path)
    with pytest.raises(InputError, match="owner/model lacks 16 of its weights"):
        download_encoder("owner/model", COMMIT, tmp_path / "output")


def test_a_partial_cache_is_rejected(repository, tmp_path):
    (repository / "README.md").unlink()
    with pytest.raises(InputError, match="holds only part of it"):
        download_encoder("owner/model", COMMIT, tmp_path / "output")


def test_a_branch_resolves_from_the_cache(repository):
    (repository.parents[1] / "refs").mkdir()
    (repository.parents[1] / "refs/main").write_text(COMMIT)
    assert fetch_commit("owner/model", "") == COMMIT


def test_a_failed_download_names_the_model(repository, tmp_path):
    with pytest.raises(InputError, match=r"'owner/other' is not a local path.*HF_HUB_OFFLINE"):
        download_encoder("owner/other", COMMIT, tmp_path / "output")


@pytest.mark.parametrize("name", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
@pytest.mark.parametrize(("timeout", "expected"), [(300, 300), (1_500_000_000, MAX_TIMEOUT_SECONDS)])
def test_only_a_timeout_that_overflows_is_capped(monkeypatch, name, timeout, expected):
    monkeypatch.setattr(constants, name, timeout)
    with access_hub("owner/model"):
        assert getattr(constants, name) == expected < 2**31 / 1000
