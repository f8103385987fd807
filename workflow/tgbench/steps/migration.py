"""Migrating runs of format version 1, whose keys were hashes of source text.

format_1_digests.json has the digests of that version's source. With them, the key that a planned run had then is
recomputed exactly, so a run is migrated only if its data, split, settings and inputs are the planned ones.
"""

import ast
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tgbench.errors import InputError
from tgbench.files import hash_json, hash_path, write_atomically
from tgbench.models.common import registry
from tgbench.schema import StrictModel
from tgbench.steps.base import Step, Workspace
from tgbench.steps.resources import HubEncoder
from tgbench.steps.runs import Run
from tgbench.steps.source_digest import hash_user_model
from tgbench.steps.store import (
    CHECKSUM_FILE,
    FORMAT_VERSION,
    load_run,
    load_run_metadata,
    save_run_metadata,
    write_checksums,
)


def find_migratable_runs(runs: Iterable[Run], workspace: Workspace) -> dict[Run, Path]:
    """Return the directory of format version 1 for each of the unfinished `runs` that has one. Changes no file."""
    candidates_by_model = cache(_list_format_1_runs)
    migratable = {}
    for run in runs:
        candidates = candidates_by_model(workspace.get_path(run).parent).get(run.split.seed, [])
        if not candidates or set(run.revisions.values()) != {1}:
            continue
        settings = _omit_none(run.settings.model_dump(mode="json"))
        for directory, stored_settings in candidates:
            is_same_run = _omit_none(stored_settings) == settings and directory.name.endswith(
                _compute_run_key(run, stored_settings)
            )
            if is_same_run and _is_intact(directory, workspace):
                migratable[run] = directory
    return migratable


def migrate_run(run: Run, directory: Path, workspace: Workspace) -> None:
    """Move the format 1 `directory` to the path of `run`, adding its revisions and checksums."""
    updates = {"format_version": FORMAT_VERSION, "revisions": run.revisions, "model_digest": run.model_digest or ""}
    with write_atomically(workspace.get_path(run)) as temporary_path:
        shutil.copytree(directory, temporary_path)
        save_run_metadata(temporary_path, load_run_metadata(directory).model_copy(update=updates))
        write_checksums(temporary_path)
    shutil.rmtree(directory)


def _list_format_1_runs(model_directory: Path) -> dict[int, list[tuple[Path, dict[str, Any]]]]:
    """Return the directory and settings of each run, by seed."""
    runs = defaultdict(list)
    for directory in model_directory.glob("seed*"):
        if not (directory / CHECKSUM_FILE).exists():
            try:
                metadata = load_run_metadata(directory)
            except InputError:
                continue
            runs[metadata.seed].append((directory, metadata.settings))
    return runs


def _is_intact(directory: Path, workspace: Workspace) -> bool:
    """Check the checksum that format 1 kept in the cache. Without one, or with added files, the run must load."""
    checksum_path = workspace.root / "results/cache/seals" / hash_json(directory.relative_to(workspace.root).as_posix())
    try:
        if checksum_path.exists():
            file_digests = {name: hash_path(directory / name) for name in ("run.json", "predictions.parquet")}
            return checksum_path.read_text() == hash_json(file_digests)
        load_run(directory)
    except (InputError, OSError):
        return False
    return True


def _compute_run_key(run: Run, stored_settings: dict[str, Any]) -> str:
    values = run.get_key_fields() | {"settings": stored_settings, "model_code": _hash_model_code(run.model)}
    del values["model_revision"], values["model_digest"]
    return _compute_key("run", values)


def _compute_key(kind: str, values: dict[str, Any]) -> str:
    class_digest, code_digest, field_names = _load_digests()["steps"][kind]
    return hash_json([class_digest, _select_fields(values, field_names), code_digest])


def _select_fields(values: dict[str, Any], field_names: list[str]) -> dict[str, Any]:
    """Keep the fields of format 1, and any later one that is set, with which no old key can match."""
    return {
        name: _convert_value(value, name) for name, value in values.items() if name in field_names or value is not None
    }


def _convert_value(value: Any, field_name: str) -> Any:
    if isinstance(value, HubEncoder):
        # Format 1 did not record the commit, so its runs stand for the name without an explicit revision.
        return _compute_key(value.kind, {"name": value.label})
    if isinstance(value, Step):
        return _compute_key(value.kind, value.get_key_fields()) if value.kind in _load_digests()["steps"] else value.key
    if isinstance(value, StrictModel):
        return _select_fields(value.model_dump(mode="json"), _load_digests()["fields"][field_name])
    return [_convert_value(item, field_name) for item in value] if isinstance(value, tuple) else value


def _hash_model_code(model: str) -> str:
    """Return the format 1 digest of `model`. That of a user's model covers the package modules that it imports."""
    if model not in registry.user_models:
        return _load_digests()["models"].get(model, "")
    source, modules = registry.user_models[model].source, _load_digests()["modules"]
    pending = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            pending += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            pending += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    module_digests = {}
    while pending:
        if (name := pending.pop()) in modules and name not in module_digests:
            module_digests[name], imported_names = modules[name]
            pending += imported_names
    return hash_json(sorted([hash_user_model(registry.user_models[model]), *module_digests.values()]))


def _omit_none(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


@cache
def _load_digests() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("format_1_digests.json").read_bytes())
