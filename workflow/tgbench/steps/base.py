"""The base class of steps, keyed by their parameters and revision, and the workspace that builds them."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from tgbench.errors import InputError
from tgbench.files import hash_json, hash_path, remove_temporary_files, write_atomically, write_text
from tgbench.locks import acquire_lock
from tgbench.schema import StrictModel

STEP_TYPES: dict[str, type["Step"]] = {}
"""Every subclass of `Step`, by its `kind`."""


@dataclass(frozen=True, eq=False)
class Step:
    """One cached output of the workflow.

    Its key is a hash of `kind`, `revision` and `get_key_fields()`. No Python name and no source text is part of it.

    Attributes:
        label: The name that starts the output's file name and appears in tables. It is not part of the key.
    """

    kind: ClassVar[str]
    revision: ClassVar[int]
    """Increment it when the same key fields give a different output. tests/golden detects a missing increment."""
    rule: ClassVar[str]
    suffix: ClassVar[str] = ""

    label: str

    def __init_subclass__(cls) -> None:
        STEP_TYPES[cls.kind] = cls

    def get_key_fields(self) -> dict[str, Any]:
        """Return the steps and parameters that determine the output, under names that never change.

        None is omitted at any depth, so a new parameter that defaults to None leaves existing keys as they are.
        """
        raise NotImplementedError

    def build(self, target: Path, workspace: "Workspace") -> None:
        """Write the output, a file or a directory, at the temporary path `target`."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return hash_json([self.kind, self.revision, _normalise_key_value(self.get_key_fields())])

    @cached_property
    def path(self) -> Path:
        """The output's path, relative to the workspace's root."""
        return Path("results/cache", self.rule, f"{sanitise_label(self.label)}-{self.key}{self.suffix}")

    @cached_property
    def revisions(self) -> dict[str, int]:
        """The revision of each kind of step that the key covers."""
        upstream = select_steps(self.get_key_fields().values())
        return {kind: value for step in upstream for kind, value in step.revisions.items()} | {self.kind: self.revision}

    @property
    def sources(self) -> list["Step"]:
        """The steps and local files that `build` reads."""
        return select_steps(getattr(self, item.name) for item in fields(self))

    @property
    def inputs(self) -> list["Step"]:
        """The steps that must be built first."""
        return [step for step in self.sources if not isinstance(step, LocalInput)]

    def is_intact(self, workspace: "Workspace") -> bool:
        """Return whether the existing output matches the checksum that was stored when it was built."""
        checksum_path = workspace.get_metadata_path("checksums", self)
        return not checksum_path.exists() or checksum_path.read_text() == hash_path(workspace.get_path(self))

    def store_checksum(self, output: Path, workspace: "Workspace") -> None:
        """Store the checksum of the temporary path `output` in `workspace`, for `is_intact`."""
        write_text(workspace.get_metadata_path("checksums", self), hash_path(output))

    def discard(self, workspace: "Workspace") -> None:
        """Clear the path of a damaged output, so that it is built again."""
        output = workspace.get_path(self)
        (shutil.rmtree if output.is_dir() else Path.unlink)(output)


@dataclass(frozen=True, eq=False)
class LocalInput(Step):
    """A user's file or directory, keyed by its content.

    Attributes:
        location: Its absolute path.
        checksum: The digest of its content at planning.
        signature: The digest of its sizes and modification times at planning, which spares jobs from hashing it.
    """

    kind, revision = "local", 1

    location: Path
    checksum: str
    signature: str

    @classmethod
    def from_path(cls, label: str, path: Path) -> Self:
        """Return the input named `label` for the file or directory `path`, hashing its content."""
        signature = _compute_signature(path)
        return cls(label, path.absolute(), hash_path(path), signature)

    def get_key_fields(self) -> dict[str, Any]:
        return {}

    @cached_property
    def key(self) -> str:
        return self.checksum

    @cached_property
    def path(self) -> Path:
        return self.location

    def is_intact(self, workspace: "Workspace") -> bool:
        return True

    def check_unchanged(self) -> None:
        """Raise `InputError` unless the content is still the one that was planned."""
        if not self.location.exists():
            raise InputError(f"{self.label} is needed, but {self.location} does not exist on this machine.")
        if _compute_signature(self.location) != self.signature and hash_path(self.location) != self.checksum:
            raise InputError(f"{self.location} changed after the workflow started. Rerun the command.")


@dataclass(frozen=True)
class Workspace:
    """The root directory, download mirror and device for building steps. None is part of a step's key."""

    root: Path = Path()
    mirror: Path | None = None
    device: str = "cpu"
    _verified_paths: set[Path] = field(default_factory=set, compare=False)

    def get_path(self, step: Step) -> Path:
        """Return the path of the output of `step`, which may not exist yet."""
        return self.root / step.path

    def get_metadata_path(self, category: str, step: Step) -> Path:
        """Return the path of a small file about `step`, outside the outputs that Snakemake manages."""
        return self.root / "results/cache" / category / hash_json(step.path.as_posix())

    def build(self, step: Step) -> None:
        """Build `step` from its existing inputs, unless another process has built it in the meantime."""
        if damaged_paths := [str(upstream.path) for upstream in step.inputs if self.discard_if_damaged(upstream)]:
            raise InputError(
                f"Checksum mismatch for {', '.join(damaged_paths)}, which is now removed. "
                "Rerun the command to rebuild it."
            )
        output = self.get_path(step)
        with acquire_lock(self.get_metadata_path("locks", step)):
            if not output.exists():
                _check_local_sources(step)
                remove_temporary_files(output)
                with write_atomically(output) as temporary_path:
                    step.build(temporary_path, self)
                    _check_local_sources(step)
                    step.store_checksum(temporary_path, self)

    def discard_if_damaged(self, step: Step) -> bool:
        """Return whether the output existed, failed its checksum and was discarded."""
        if step.path in self._verified_paths or not self.get_path(step).exists():
            return False
        if step.is_intact(self):
            self._verified_paths.add(step.path)
            return False
        step.discard(self)
        return True

    def ensure_output(self, step: Step) -> Path:
        """Build whatever is missing or damaged and return the output's path, for callers outside Snakemake."""
        if isinstance(step, LocalInput):
            step.check_unchanged()
        elif self.discard_if_damaged(step) or not self.get_path(step).exists():
            for upstream in step.inputs:
                self.ensure_output(upstream)
            self.build(step)
        return self.get_path(step)


def get_mirror_directory(configured: Path | None = None) -> Path | None:
    """Return `configured`, or else the directory in TGBENCH_MIRROR, or None if neither is set."""
    directory = configured or os.environ.get("TGBENCH_MIRROR")
    return Path(directory).expanduser() if directory else None


def iterate_with_inputs(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield each step and all that it is built from, once."""
    visited_paths: set[Path] = set()
    pending = list(steps)
    while pending:
        step = pending.pop()
        if step.path not in visited_paths:
            visited_paths.add(step.path)
            pending += step.inputs
            yield step


def select_steps(values: Iterable[Any]) -> list[Step]:
    """Return the steps among `values` and among the tuples in `values`."""
    items = (item for value in values for item in (value if isinstance(value, tuple) else [value]))
    return [item for item in items if isinstance(item, Step)]


def sanitise_label(label: str) -> str:
    """Return `label` with each character that is unsafe in a file name replaced by an underscore."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", label)


def _check_local_sources(step: Step) -> None:
    for source in step.sources:
        if isinstance(source, LocalInput):
            source.check_unchanged()


def _compute_signature(path: Path) -> str:
    file_stats = (file.stat() for file in sorted([path, *path.rglob("*")]))
    return hash_json([[stat.st_size, stat.st_mtime_ns] for stat in file_stats])


def _normalise_key_value(value: Any) -> Any:
    """Return a JSON value in which steps are their keys, None fields are omitted and 1.0 equals 1."""
    if isinstance(value, Step):
        return value.key
    if isinstance(value, StrictModel):
        value = value.model_dump(mode="json")
    if isinstance(value, dict):
        return {name: _normalise_key_value(item) for name, item in value.items() if item is not None}
    if isinstance(value, tuple | list):
        return list(map(_normalise_key_value, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
