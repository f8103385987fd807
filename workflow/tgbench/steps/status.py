"""The status of an unfinished run: running or failed."""

import json
from dataclasses import asdict, dataclass

from tgbench.files import write_text
from tgbench.locks import is_locked
from tgbench.steps.base import Workspace
from tgbench.steps.runs import Run


@dataclass(frozen=True)
class Failure:
    """The error message of a failed run, and the path of its log."""

    cause: str
    log: str


def save_failure(run: Run, workspace: Workspace, failure: Failure) -> None:
    """Store `failure` as the result of the last attempt at `run` in `workspace`."""
    write_text(workspace.get_metadata_path("failures", run), json.dumps(asdict(failure)))


def clear_failure(run: Run, workspace: Workspace) -> None:
    """Delete the stored failure of `run` in `workspace`, if there is one."""
    workspace.get_metadata_path("failures", run).unlink(missing_ok=True)


def is_running(run: Run, workspace: Workspace) -> bool:
    """Return whether a job holds the lock of `run` in `workspace`."""
    # A job stores a provisional failure before it starts a run, so the lock of a run without one is not checked.
    has_started = workspace.get_metadata_path("failures", run).exists()
    return has_started and is_locked(workspace.get_metadata_path("attempts", run))


def load_failure(run: Run, workspace: Workspace, since: float = 0) -> Failure | None:
    """Return the failure of the last attempt, or None if `run` is finished, running or untried since time `since`."""
    path = workspace.get_metadata_path("failures", run)
    try:
        if path.stat().st_mtime < since or is_running(run, workspace) or workspace.get_path(run).exists():
            return None
        return Failure(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
