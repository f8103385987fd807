"""The settings, versions and hardware of the runs, and which runs failed."""

import json

from tgbench.analysis.results import Results
from tgbench.analysis.rows import format_row_label
from tgbench.report.tables.table import Block, drop_constant_columns


def build_failures_block(results: Results) -> Block | None:
    """Return each failed run with its cause and its log. None if no run has failed."""
    failures = {cell.run.path: (cell, failure) for cell, failure in results.failures}.values()
    rows = [
        [format_row_label(cell.run.model, cell.variant), cell.run.dataset, str(cell.run.split.seed), f.cause, f.log]
        for cell, f in failures
    ]
    unit = "Fold" if all(cell.run.split.protocol.folds for cell, _ in failures) else "Seed"
    return Block("failures", "Failed runs", ["Model", "Dataset", unit, "Cause", "Log"], rows, 5) if rows else None


def build_provenance_blocks(results: Results) -> list[Block]:
    """Return the hardware and versions, and the settings of each model's first variant."""
    # A sweep's other points differ only in the setting that its table names.
    runs = {(cell.run.model, cell.run.dataset, cell.study): cell.run for cell in reversed(results.finished)}
    datasets_by_settings: dict[tuple[str, str], dict[str, None]] = {}
    environments = set()
    for run in runs.values():
        metadata = results.load_metadata(run)
        settings = metadata.settings | {key: name for key in ("vectors", "encoder") if (name := getattr(metadata, key))}
        text = ", ".join(f"{key} {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
        datasets_by_settings.setdefault((format_row_label(run.model), text), {})[run.dataset] = None
        versions = ", ".join(f"{name} {version}" for name, version in metadata.versions.items())
        environments.add((metadata.hardware, metadata.commit, versions))
    environment_rows = sorted(map(list, environments))
    settings_rows = [[model, ", ".join(names), text] for (model, text), names in sorted(datasets_by_settings.items())]
    blocks = [
        Block("environment", "Hardware and versions", ["Hardware", "Commit", "Versions"], environment_rows, 3),
        Block(
            "settings", "Settings of each model's first variant", ["Model", "Datasets", "Settings"], settings_rows, 3
        ),
    ]
    return [drop_constant_columns(block, ["Datasets"]) for block in blocks if block.rows]
