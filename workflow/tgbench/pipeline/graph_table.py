"""Writing the table of `snakemake graphs` to a config's report directory."""

from pathlib import Path

from tgbench.locks import acquire_lock
from tgbench.pipeline.manifest import Manifest
from tgbench.pipeline.report_state import get_report_directory
from tgbench.studies.config import Config

TABLE_NAME = "graphs"


def list_graph_table_outputs(config: Config) -> list[Path]:
    """Return the paths of the graph table of `config`, one for each format."""
    return [get_report_directory(config) / f"tables/{TABLE_NAME}.{suffix}" for suffix in ("csv", "md", "tex")]


def write_graph_table(manifest: Manifest) -> None:
    """Measure the graphs that `manifest` plans, rebuilding any that is damaged, and write their table."""
    from tgbench.report.tables.graphs import build_graph_table
    from tgbench.report.writer import ReportWriter

    config, workspace = Config.model_validate(manifest.content["config"]), manifest.create_workspace()
    planned_graphs = manifest.load_planned_graphs()
    for planned in planned_graphs:
        for step in planned.steps:
            workspace.ensure_output(step)
    table = build_graph_table(planned_graphs, config, workspace)
    directory = workspace.root / get_report_directory(config)
    with acquire_lock(directory / ".lock"):
        ReportWriter(directory).write_table(TABLE_NAME, table, [])
