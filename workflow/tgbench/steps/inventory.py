"""Finding the stored runs that no config can use any more."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from tgbench.errors import InputError
from tgbench.models.common import registry
from tgbench.steps.base import STEP_TYPES
from tgbench.steps.source_digest import hash_user_model
from tgbench.steps.store import (
    CHECKSUM_FILE,
    DAMAGED_RUN_DIRECTORY,
    REPLACED_RUN_DIRECTORY,
    RUN_DIRECTORY,
    RunMetadata,
    load_run_metadata,
    verify_checksums,
)


@dataclass(frozen=True)
class ObsoleteRun:
    """The directory of a stored run, and the reason why it is unusable."""

    directory: Path
    reason: str


def find_outdated_runs(
    root: Path, user_datasets: Collection[str], current_paths: Collection[Path]
) -> Iterator[ObsoleteRun]:
    """Yield the runs below `root` whose model or steps have a higher revision now.

    Runs with other settings, data or seeds are not outdated: another config may use them.

    Args:
        root: The working directory.
        user_datasets: The names of the datasets that are read from a user's file.
        current_paths: Runs that are known to be current, relative to `root`. They are not opened.
    """
    for directory in sorted((root / RUN_DIRECTORY).glob("[!_]*/*/seed*")):
        if directory.relative_to(root) not in current_paths:
            try:
                reasons = list(_compare_revisions(load_run_metadata(directory), user_datasets))
            except InputError:
                # It is damaged or of a newer format, so nothing shows that it is outdated.
                continue
            if reasons:
                yield ObsoleteRun(directory, "; ".join(reasons))


def find_damaged_runs(root: Path) -> list[ObsoleteRun]:
    """Return the runs that were set aside, and those that fail their checksums in place."""
    directories = [path.parent for path in (root / RUN_DIRECTORY).glob(f"[!_]*/*/seed*/{CHECKSUM_FILE}")]
    damaged = [*(root / DAMAGED_RUN_DIRECTORY).glob("*/*/seed*"), *filterfalse(verify_checksums, directories)]
    return [ObsoleteRun(path, "damaged") for path in sorted(damaged)]


def find_replaced_runs(root: Path) -> list[ObsoleteRun]:
    """Return the runs that were moved aside to be trained again."""
    return [ObsoleteRun(path, "replaced") for path in sorted((root / REPLACED_RUN_DIRECTORY).glob("*/*/seed*"))]


def _compare_revisions(metadata: RunMetadata, user_datasets: Collection[str]) -> Iterator[str]:
    current = {kind: step_type.revision for kind, step_type in STEP_TYPES.items()}
    if metadata.model in registry.BUILT_IN_MODELS:
        current["model"] = registry.get_card(metadata.model).revision
    for kind, revision in (metadata.revisions or _infer_format_1_revisions(metadata, user_datasets)).items():
        if revision < current.get(kind, revision):
            yield f"{kind} revision {revision}, now {current[kind]}"
    user_model = registry.user_models.get(metadata.model)
    # Another config may have a different file of the same name.
    is_same_file = user_model and user_model.path == Path(metadata.model_file).resolve()
    if user_model and is_same_file and metadata.model_digest != hash_user_model(user_model):
        yield f"{user_model.path.name} has been edited"


def _infer_format_1_revisions(metadata: RunMetadata, user_datasets: Collection[str]) -> dict[str, int]:
    """Format 1 declared none. Every step that such a run is known to have used counts as revision 1."""
    kinds = ["model", "run", "split", "tokens", "window_graphs"]
    kinds += ["user_corpus"] if metadata.dataset in user_datasets else []
    if metadata.model in registry.list_models():
        kinds += registry.get_card(metadata.model).settings.parse(metadata.settings, "run.json").needs
    return dict.fromkeys(kinds, 1)
