"""Downloading an encoder from the Hugging Face Hub."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tgbench.errors import InputError

# "[0-9]_*" matches the module directories of a sentence encoder, such as 1_Pooling and 2_Dense.
CONFIG_PATTERNS = [
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "[0-9]_*/config.json",
    "README.md",  # The only file in which E5 states its prompt.
]
TOKENISER_PATTERNS = [
    "tokenizer*.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*.codes",
]
# In order of preference. Only the first format that a directory has is downloaded.
WEIGHT_PATTERNS = [
    ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"],
    ["pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"],
]
# The hub's HTTP client passes its timeouts to poll(2), which overflows above 2**31 milliseconds.
MAX_TIMEOUT_SECONDS = 24 * 60 * 60


@contextmanager
def access_hub(name: str) -> Iterator[None]:
    """Cap the hub's timeouts, and report a failed request for the repository `name` as an `InputError`."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        yield
    except Exception as error:  # huggingface_hub also raises the exceptions of its HTTP client.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name!r} is not a local path, and could not be downloaded from huggingface.co: {cause}"
        ) from error


def fetch_commit(name: str, revision: str) -> str:
    """Return the commit of `revision` on the hub or, without a network, in the local hub cache."""
    from huggingface_hub import hf_hub_download

    with access_hub(name):
        return Path(hf_hub_download(name, "config.json", revision=revision or None)).parent.name


def download_encoder(name: str, commit: str, output_directory: Path) -> None:
    """Copy the configuration, tokeniser and weights of a hub model, and no code, into a self-contained directory.

    Args:
        name: The repository, such as `intfloat/e5-small-v2`.
        commit: The revision to download.
        output_directory: Created if it does not exist.

    Raises:
        InputError: The model cannot be downloaded or loaded, or lacks weights.
    """
    from huggingface_hub import snapshot_download

    from tgbench.features.pretrained import load_pretrained

    with access_hub(name):
        file_names = select_files(_list_repository_files(name, commit))
        snapshot = Path(snapshot_download(name, revision=commit, allow_patterns=file_names))
    output_directory.mkdir(parents=True, exist_ok=True)
    for file_name in file_names:
        (output_directory / file_name).parent.mkdir(exist_ok=True)
        shutil.copyfile(snapshot / file_name, output_directory / file_name)
    load_pretrained(output_directory, name)


def _list_repository_files(name: str, commit: str) -> list[str]:
    """Return the file names of `name` at `commit`. With a complete hub cache, this sends no request."""
    from huggingface_hub import get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    snapshot = Path(snapshot_download(name, revision=commit, allow_patterns="config.json"))
    try:
        return [file.path for file in get_cached_repo_tree(name, revision=commit)]
    except CachedRepoTreeNotFoundError:
        # transformers caches neither README.md nor the pooling files, without which the embeddings would differ.
        if not (snapshot / "README.md").exists():
            raise OSError(f"the hub cache holds only part of it. Run `hf download {name}` with a network.") from None
        return [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()]


def select_files(file_names: list[str]) -> list[str]:
    """Return those of a repository's `file_names` that loading it as an encoder reads."""

    def match_files(directory: Path, patterns: list[str]) -> list[str]:
        anchored = [str("/" / directory / pattern) for pattern in patterns]
        return [name for name in file_names if any(map(Path("/", name).match, anchored))]

    selected = match_files(Path(), CONFIG_PATTERNS + TOKENISER_PATTERNS)
    for directory in sorted({Path(name).parent for name in selected}):
        selected += next(filter(None, (match_files(directory, patterns) for patterns in WEIGHT_PATTERNS)), [])
    return selected
