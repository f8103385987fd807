"""Resolving a config's value, which is a name, a local path or a URL, to the step that provides it."""

import json
import re
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from tgbench.errors import InputError, create_unknown_name_error
from tgbench.features.hub import fetch_commit
from tgbench.files import hash_json, load_resource_yaml
from tgbench.steps.base import LocalInput, Step
from tgbench.steps.download import fetch_url
from tgbench.steps.pins import NO_PINS, PinStore
from tgbench.steps.resources import Download, HubEncoder, SpacyWheel, Vectors

SPACY_NAME = re.compile(r"[a-z]{2,3}_(core|dep|ent)_\w+")
HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.txt)(?<!\.vec)(?<!\.bin)(?<!\.zip)(?<!\.gz)(@[\w./-]+)?")
COMMIT = re.compile(r"[0-9a-f]{40}")
DEFAULT_PARSER_LABEL = "en_core_web_sm 3.8.0"
URL_COPY_DIRECTORY = Path("resources/downloads/own")


@cache
def get_downloads(source: str) -> tuple[Download, ...]:
    """Return the files that resources/sources.yaml lists under `source`."""
    downloads = []
    for file in load_resource_yaml("resources/sources.yaml")[source]:
        copies = [{"url": f"https://raw.githubusercontent.com/{file['name']}"} | file, *file.get("fallbacks", [])]
        urls, checksums = (tuple(copy[key] for copy in copies) for key in ("url", "checksum"))
        downloads.append(Download(file["name"], urls, checksums))
    return tuple(downloads)


def resolve_local(config_key: str, value: str | Path) -> LocalInput:
    """Return the input for the local path `value`. If it is missing, raise an error that names `config_key`."""
    path = Path(value).expanduser()
    if not path.exists():
        raise InputError(f"{config_key}: there is no file or directory {str(value)!r}.")
    return LocalInput.from_path(path.resolve().name, path)


def resolve_data_file(config_key: str, value: str, download_root: Path = Path()) -> LocalInput:
    """Resolve a path or a URL. A URL is fetched now, and only once, because a file's content is its key.

    Args:
        config_key: Named in error messages.
        value: The path or URL.
        download_root: The directory below which a URL that has no copy yet is saved.
    """
    url = urlsplit(value)
    if url.scheme not in ("http", "https"):
        return resolve_local(config_key, value)
    copy_path = URL_COPY_DIRECTORY / hash_json(value) / (Path(url.path).name or "data")
    if not copy_path.exists():
        copy_path = download_root / copy_path
        fetch_url(value, copy_path)
    return resolve_local(config_key, copy_path)


def resolve_nltk_resource(config_key: Literal["stop_words", "wordnet"], value: str) -> Step:
    """Return NLTK's download for `config_key` if `value` is `nltk`, and otherwise the local path `value`."""
    return get_downloads(config_key)[0] if value == "nltk" else resolve_local(config_key, value)


def resolve_encoder(value: str, pins: PinStore = NO_PINS, config_key: str = "encoder") -> Step:
    """Resolve a directory, or a hub model's `name` or `name@revision`, which is pinned to a commit."""
    if HUB_NAME.fullmatch(value) and not Path(value).exists():
        name, _, revision = value.partition("@")
        commit = revision or load_resource_yaml("resources/encoders.yaml").get(name, "")
        if not COMMIT.fullmatch(commit):
            pin = pins.load("encoders", value) or {"name": value, "commit": fetch_commit(name, revision)}
            pins.save("encoders", value, pin)
            commit = pin["commit"]
        return HubEncoder(value, name, commit)
    directory = resolve_local(config_key, value)
    if not (directory.path / "config.json").is_file():
        raise InputError(f"{config_key}: {value!r} is not a directory saved by transformers: it has no config.json.")
    return directory


def resolve_parser(value: str) -> Step:
    """Return the step for the spaCy pipeline `value`: an installed model, a directory or the pinned wheel."""
    if model := _find_spacy_model(value):
        return model
    if value == "en_core_web_sm":
        return SpacyWheel(DEFAULT_PARSER_LABEL, get_downloads(value)[0])
    raise _create_spacy_error("parser", value)


def resolve_vectors(value: str, pins: PinStore = NO_PINS) -> Vectors:
    """Resolve `vectors`. A local source that is absent on this machine keeps the label and key that it had.

    That is enough for a copied directory, whose runs read only the vectors restricted to each corpus.
    """
    try:
        vectors = _resolve_available_vectors(value, pins)
    except InputError:
        if not (pin := pins.load("vectors", value)):
            raise
        return Vectors(
            pin["label"], LocalInput(pin["label"], Path(value).absolute(), pin["checksum"], ""), pin["format"]
        )
    if isinstance(vectors.source, LocalInput):
        pins.save(
            "vectors", value, {"label": vectors.label, "checksum": vectors.source.key, "format": vectors.source_format}
        )
    return vectors


def _resolve_available_vectors(value: str, pins: PinStore) -> Vectors:
    path = Path(value).expanduser()
    if value == "glove":
        return Vectors("GloVe 6B 300d", get_downloads("glove")[0], "text", "glove.6B.300d.txt")
    if path.is_file():
        return Vectors(f"file {path.name}", resolve_local("vectors", value), "text")
    if model := _find_spacy_model(value):
        return Vectors(f"spaCy {model.label}", model, "spacy")
    if SPACY_NAME.fullmatch(value):
        raise _create_spacy_error("vectors", value)
    if not path.exists() and get_close_matches(value.lower(), ["glove"]):
        raise create_unknown_name_error("vectors", value, ["glove"])
    encoder = resolve_encoder(value, pins, "vectors")
    return Vectors(f"derived from {encoder.label}", encoder, "encoder")


def _find_spacy_model(value: str) -> LocalInput | None:
    """Find an installed spaCy model, or a directory that holds one, without importing spaCy."""
    directory = Path(value).expanduser()
    if SPACY_NAME.fullmatch(value) and (package := find_spec(value)) and package.origin:
        directory = Path(package.origin).parent
    for config_path in [directory / "config.cfg", *directory.glob("*/config.cfg")]:
        if config_path.is_file():
            meta = json.loads(config_path.with_name("meta.json").read_bytes())
            return LocalInput.from_path(f"{meta['lang']}_{meta['name']} {meta['version']}", config_path.parent)
    return None


def _create_spacy_error(config_key: str, value: str) -> InputError:
    return InputError(
        f"{config_key}: {value!r} is neither an installed spaCy model nor a directory that holds one. "
        "`python -m spacy download NAME` installs one."
    )
