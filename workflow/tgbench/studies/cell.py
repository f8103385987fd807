"""A run within a study."""

from dataclasses import dataclass
from typing import Any

from tgbench.steps.runs import Run
from tgbench.studies.study import format_row_name


@dataclass(frozen=True)
class Cell:
    """A run within a study. Studies that need the same run share it."""

    study: str
    variant: str
    overrides: dict[str, Any]
    """What the config or the study changes about this model or a published dataset, beyond its variant."""
    run: Run

    @property
    def row_name(self) -> str:
        return format_row_name(self.run.model, self.variant)
