"""`tgbench report`: the tables, figures and page of the runs that have finished."""

from tgbench.commands.config_options import create_planner
from tgbench.studies.config import Config


def write_report(config: Config) -> None:
    """Write the report of `config` without running the workflow, and print its path."""
    print(create_planner(config, read_only=False).generate_report())
