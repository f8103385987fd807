"""Planning the bundled default config, independently of the working directory and of installed spaCy models."""

from typing import Any
from unittest.mock import patch

from tgbench.files import load_resource_yaml
from tgbench.steps.runs import Run
from tgbench.studies.config import create_config
from tgbench.studies.plan import Plan, create_plan


def plan_config(**overrides: Any) -> Plan:
    """Return the plan of config/config.yaml with `overrides`."""
    with patch("tgbench.steps.resolution.find_spec", return_value=None):
        return create_plan(create_config(load_resource_yaml("config/config.yaml"), overrides, []))


def plan_run(model: str, dataset: dict[str, Any], **overrides: Any) -> Run:
    """Return the run of `model` on the `supervised` split of the config entry `dataset`, at seed 4."""
    (run,) = plan_config(run=["supervised"], models=[model], datasets=[dataset], seeds=[4], **overrides).runs
    return run
