"""From the options `--configfile`, `--config` and `--set` to configs and settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tgbench.errors import InputError

if TYPE_CHECKING:
    from tgbench.pipeline.planner import Planner
    from tgbench.studies.config import Config


def load_config_from_options(
    config_files: list[Path] | None, assignments: list[str] | None, extra_arguments: list[str] | None
) -> "Config":
    """Return the default config with the command line's overrides, which have the syntax of Snakemake's.

    Args:
        config_files: The first value of each `--configfile`.
        assignments: The first value of each `--config`.
        extra_arguments: The further values, as in `--config a=1 b=2` and `--configfile a.yaml b.yaml`.
    """
    from tgbench.schema import merge_configs
    from tgbench.studies.config import load_config

    config_files, assignments = list(config_files or []), list(assignments or [])
    for argument in extra_arguments or []:
        if "=" in argument and assignments:
            assignments.append(argument)
        elif config_files:
            config_files.append(Path(argument))
        else:
            raise InputError(
                f"Unexpected argument {argument!r}. Pass KEY=VALUE after --config, or a file after --configfile."
            )
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        overrides = merge_configs(overrides, parse_assignments([assignment]))
    return load_config(config_files, overrides)


def create_planner(config: "Config", read_only: bool) -> "Planner":
    """Return the planner of `config` for this machine. With `read_only`, it writes no file."""
    from tgbench.pipeline.planner import Planner
    from tgbench.studies.job_resources import JobSizer

    return Planner(JobSizer.from_local_machine(config), read_only)


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Return the mapping that `assignments` define. Each is KEY=VALUE, with the value in YAML."""
    import yaml

    values = {}
    for assignment in assignments:
        try:
            key, value = assignment.split("=", 1)
            values[key] = yaml.safe_load(value)
        except (ValueError, yaml.YAMLError):
            raise InputError(f"Expected KEY=VALUE, with the value in YAML, got {assignment!r}.") from None
    return values
