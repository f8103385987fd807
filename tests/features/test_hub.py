import shutil

import pytest
from safetensors.torch import load_file, save_file

from tests.encoders import save_encoder
from tgbench.errors import InputError
from tgbench.features.hub import download_encoder, select_files


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A local directory that replaces the hub's snapshot of any model."""
    directory = save_encoder(tmp_path / "repository", "bert")

    def list_files(name, revision):
        return [path.relative_to(directory).as_posix() for path in directory.rglob("*.*")]

    monkeypatch.setattr("huggingface_hub.list_repo_files", list_files)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, revision, allow_patterns: str(directory))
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
    download_encoder("owner/model", "0" * 40, output_directory)
    shutil.rmtree(repository)
    assert {path.relative_to(output_directory): path.read_bytes() for path in output_directory.rglob("*.*")} == expected


def test_missing_weights_are_rejected(repository, tmp_path):
    path = repository / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if "layer.1." not in name}, path)
    with pytest.raises(InputError, match="owner/model lacks 16 of its weights"):
        download_encoder("owner/model", "0" * 40, tmp_path / "output")


def test_a_failed_download_names_the_model(repository, tmp_path, monkeypatch):
    def raise_not_found(name, revision):
        raise OSError("404 Client Error\nDetails")

    monkeypatch.setattr("huggingface_hub.list_repo_files", raise_not_found)
    with pytest.raises(InputError, match=r"'owner/model' is not a local path.*404 Client Error$"):
        download_encoder("owner/model", "0" * 40, tmp_path / "output")
