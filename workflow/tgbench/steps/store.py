"""A finished run on disk: a directory with `run.json`, `predictions.parquet` and their checksums."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from tgbench.errors import InputError, TrainingError
from tgbench.models.common.declaration import TestText
from tgbench.schema import StrictModel
from tgbench.training.history import Epoch

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

FORMAT_VERSION = 3
RUN_DIRECTORY = Path("results/runs")
DAMAGED_RUN_DIRECTORY, REPLACED_RUN_DIRECTORY = RUN_DIRECTORY / "_damaged", RUN_DIRECTORY / "_replaced"
METADATA_FILE, PREDICTIONS_FILE, CHECKSUM_FILE = "run.json", "predictions.parquet", "SHA256SUMS"


class RunMetadata(StrictModel):
    """The contents of `run.json`. Format version 1 lacks the fields that have a default."""

    format_version: int = FORMAT_VERSION
    dataset: str
    model: str
    seed: int
    settings: dict[str, Any]
    vectors: str
    encoder: str
    test_text: TestText
    classes: list[str]
    train_labels: int
    validation_labels: int
    seconds: float
    history: list[Epoch]
    hardware: str
    commit: str
    versions: dict[str, str]
    revisions: dict[str, int] = Field(default={})
    """The revision of the model and of each kind of step in the run's key."""
    model_digest: str = ""
    """The digest of the source of a user's model."""
    model_file: str = ""
    """The path of a user's model, relative to the working directory."""
    loaded_files: dict[str, str] = Field(default={})
    """The digest of each other file that a user's model read, by its path relative to the model's directory."""
    hub_commits: dict[str, str] = Field(default={})
    """The commit of each hub model that the run used, as its encoder or for its vectors."""
    cpu_seconds: float | None = None
    """Process time of the work in `seconds`. None if a GPU or an earlier attempt did part of it."""
    parameter_count: int | None = None
    """The number of trained parameters. None if the model does not count them, and before format version 3."""

    @property
    def revision(self) -> str:
        """`revisions` as the column of scores.csv: those above 1, or "1" if there are none."""
        return " ".join(f"{kind}={value}" for kind, value in sorted(self.revisions.items()) if value > 1) or "1"


def save_run(
    directory: Path, metadata: RunMetadata, ids: list[int], roles: list[str], probabilities: "np.ndarray"
) -> None:
    """Create `directory` with a run's metadata and predictions.

    Args:
        directory: It must not exist.
        metadata: The run's metadata.
        ids: The corpus row of each prediction.
        roles: `validation` or `test`, for each prediction.
        probabilities: [len(ids), len(metadata.classes)].
    """
    import numpy as np
    import pandas as pd

    expected_shape = len(ids), len(metadata.classes)
    if probabilities.shape != expected_shape:
        raise TrainingError(f"predict_proba returned shape {probabilities.shape}, expected {expected_shape}.")
    if not np.isfinite(probabilities).all():
        raise TrainingError("predict_proba returned NaN or infinite probabilities.")
    directory.mkdir()
    save_run_metadata(directory, metadata)
    columns = {f"p{index}": column for index, column in enumerate(probabilities.T.astype(np.float32))}
    pd.DataFrame({"id": ids, "role": roles, **columns}).to_parquet(directory / PREDICTIONS_FILE)


def save_run_metadata(directory: Path, metadata: RunMetadata) -> None:
    """Write `metadata` to METADATA_FILE in `directory`."""
    (directory / METADATA_FILE).write_text(metadata.model_dump_json(), encoding="utf-8")


def load_run_metadata(directory: Path) -> RunMetadata:
    """Return the metadata of the run in `directory`. Raise `InputError` if it is damaged or of a newer format."""
    try:
        values = json.loads((directory / METADATA_FILE).read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return RunMetadata.model_validate(values)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _create_damage_error(directory, error) from None
    raise InputError(f"The run {directory} has the newer format_version {values['format_version']}. Upgrade tgbench.")


def load_run(directory: Path) -> tuple[RunMetadata, "pd.DataFrame"]:
    """Return the metadata, and a table of id, role and one probability for each of the metadata's classes."""
    import pandas as pd

    metadata = load_run_metadata(directory)
    try:
        return metadata, pd.read_parquet(directory / PREDICTIONS_FILE)
    except (OSError, ValueError) as error:
        raise _create_damage_error(directory, error) from None


def write_checksums(directory: Path) -> None:
    """Write CHECKSUM_FILE for the run in `directory`."""
    (directory / CHECKSUM_FILE).write_bytes(_compute_checksums(directory))


def verify_checksums(directory: Path) -> bool:
    """Return whether the run's own files are present and unchanged. Other files in `directory` are ignored."""
    try:
        return (directory / CHECKSUM_FILE).read_bytes() == _compute_checksums(directory)
    except FileNotFoundError:
        return False


def has_unkeyed_int8(directory: Path) -> bool:
    """Return whether version 0.2.0 encoded this run's graph in int8. It did so under the key of the float32 run."""
    try:
        return load_run_metadata(directory).hardware.endswith(", float32_int8")
    except InputError:
        return False


def read_signature(directory: Path) -> list[str | int] | None:
    """Return the run's stored checksums and file sizes, or None if a file is missing.

    Unlike `verify_checksums` it does not read the predictions. It changes when the run is retrained or truncated.
    """
    try:
        sizes = [(directory / name).stat().st_size for name in (METADATA_FILE, PREDICTIONS_FILE)]
        return [(directory / CHECKSUM_FILE).read_bytes().hex(), *sizes]
    except FileNotFoundError:
        return None


def _compute_checksums(directory: Path) -> bytes:
    """Return the checksums of the run in `directory`, in the format of `sha256sum`."""
    names = METADATA_FILE, PREDICTIONS_FILE
    return "".join(
        f"{hashlib.sha256((directory / name).read_bytes()).hexdigest()}  {name}\n" for name in names
    ).encode()


def _create_damage_error(directory: Path, cause: Exception) -> InputError:
    return InputError(f"The run {directory} is damaged: {str(cause).splitlines()[0]}")
