"""The directory of a saved model: a manifest, and the files that the model itself wrote."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from tgbench.errors import InputError
from tgbench.files import hash_json, hash_path, write_atomically
from tgbench.toolkit.outputs import lock_output

FORMAT_VERSION = 1
MANIFEST_FILE = "tgbench-model.json"


def list_entries(model_directory: Path) -> list[Path]:
    """Return the paths that a saved model in `model_directory` consists of."""
    return [model_directory / MANIFEST_FILE, model_directory / "model"]


def check_output_directory(model_directory: Path, overwrite: bool) -> None:
    """Raise `InputError` unless `model_directory` is absent, empty, or a saved model that `overwrite` replaces."""
    entries = set(model_directory.iterdir()) if model_directory.is_dir() else set()
    if model_directory.is_file() or (entries and entries != set(list_entries(model_directory))):
        raise InputError(
            f"{model_directory} contains something other than a saved model. Choose a new or empty directory."
        )
    if entries and not overwrite:
        raise InputError(
            f"{model_directory} already contains a model. To replace it, pass --overwrite (overwrite=True)."
        )


def write_model(
    model_directory: Path, manifest: dict[str, Any], save_files: Callable[[Path], None], overwrite: bool
) -> None:
    """Save a model atomically.

    Args:
        model_directory: The output directory.
        manifest: JSON-serialisable metadata, to which the format version and a checksum are added.
        save_files: Writes the model's own files into the directory that it is given.
        overwrite: Whether a saved model in `model_directory` may be replaced.
    """
    with lock_output(model_directory), write_atomically(model_directory.resolve()) as temporary_path:
        check_output_directory(model_directory, overwrite)
        (temporary_path / "model").mkdir(parents=True)
        save_files(temporary_path / "model")
        # The checksum is of the manifest as it will be read back.
        serialised = json.dumps({"format_version": FORMAT_VERSION, **manifest}, default=_convert_to_json_value)
        stored_manifest = json.loads(serialised)
        stored_manifest["checksum"] = _compute_checksum(stored_manifest, temporary_path)
        (temporary_path / MANIFEST_FILE).write_text(json.dumps(stored_manifest, indent=1))


@contextmanager
def open_model(model_directory: Path) -> Iterator[tuple[dict[str, Any], Path]]:
    """Yield the verified manifest and the directory of the model's own files. A read error raises `InputError`."""
    if not (model_directory / MANIFEST_FILE).is_file():
        raise InputError(f"{model_directory} is not a saved model: it has no {MANIFEST_FILE}.")
    try:
        manifest = json.loads((model_directory / MANIFEST_FILE).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{model_directory} was saved by a newer tgbench: its format_version is {manifest['format_version']}, "
                f"and this version reads up to {FORMAT_VERSION}. Upgrade to open it."
            )
        if manifest.pop("checksum") != _compute_checksum(manifest, model_directory):
            raise ValueError("checksum mismatch, so its files have changed since it was saved")
        yield manifest, model_directory / "model"
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"The saved model {model_directory} is damaged: {str(error).splitlines()[0]}.") from None


def _compute_checksum(manifest: dict[str, Any], model_directory: Path) -> str:
    return hash_json([manifest, hash_path(model_directory / "model")])


def _convert_to_json_value(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
