"""The paths that `render_report` writes for a plan. The planner imports this, so it must not import matplotlib."""

from pathlib import Path

from tgbench.analysis.published import get_published_value
from tgbench.models.common.declaration import TrainingSettings
from tgbench.studies.plan import Plan
from tgbench.studies.reuse import PREDICTIONS_FILE, SCORES_FILE
from tgbench.studies.study import Study

REPORT_REVISION = 4
"""Increment it when the same runs give different tables, figures or pages."""

PAGE_FILE = "report.html"
TABLE_SUFFIXES = ("csv", "md", "tex")
# The text file holds the caption.
FIGURE_SUFFIXES = ("png", "pdf", "txt")
# With fewer, the critical difference spans most of the ranks.
MIN_RANK_TEST_DATASET_COUNT, MIN_RANK_TEST_ROW_COUNT = 5, 3


def list_report_outputs(plan: Plan) -> list[Path]:
    """List every file that `render_report(plan, workspace)` writes, whichever runs have finished.

    Args:
        plan: The studies and runs of one config.

    Returns:
        Paths relative to `results/NAME`.
    """
    tables = [f"{name}.{suffix}" for name in list_table_names(plan) for suffix in TABLE_SUFFIXES]
    tables += [f"{name}.{column}.tex" for name, study in plan.studies.items() for column in study.metric_columns]
    tables += [f"{name}.details.tex" for name, study in plan.studies.items() if study.trains]
    tables += list_trial_tables(plan).values()
    figures = [f"{name}.{suffix}" for name in list_figure_names(plan) for suffix in FIGURE_SUFFIXES]
    return [
        *map(Path, (SCORES_FILE, PREDICTIONS_FILE, PAGE_FILE)),
        *(Path("tables", name) for name in tables),
        *(Path("figures", name) for name in figures),
    ]


def list_table_names(plan: Plan) -> list[str]:
    """List the file stems under `tables/`: one for each study, then `published` and `audit` where they apply."""
    names = [*plan.studies, *(["published"] if _has_published_values(plan) else [])]
    return [*names, "audit"] if any(study.compares for study in plan.studies.values()) else names


def list_trial_tables(plan: Plan) -> dict[str, str]:
    """Return the file under `tables/` that lists the trials of each tuned study, by the study's name."""
    names = (tuning.first_cell.study for tuning in plan.tunings if not tuning.is_inherited)
    return {name: f"{name}.trials.csv" for name in names}


def list_figure_names(plan: Plan) -> list[str]:
    """List the file stems under `figures/`: `STUDY`, `STUDY.KIND` and `published`."""
    studies_with_epochs = {
        cell.study for cell in plan.possible_cells if isinstance(cell.run.settings, TrainingSettings)
    }
    names: list[str] = []
    for name, study in plan.studies.items():
        is_included = {
            name: study.compares or (study.trains and study.vary),
            f"{name}.cost": study.compares,
            f"{name}.ranks": has_rank_test(study),
            f"{name}.curves": study.compares and name in studies_with_epochs,
        }
        names += filter(is_included.get, is_included)
    return [*names, "published"] if _has_published_values(plan) else names


def has_rank_test(study: Study) -> bool:
    """Return whether `study` has enough datasets and rows for a critical-difference diagram."""
    has_enough_datasets = len(study.datasets) >= MIN_RANK_TEST_DATASET_COUNT
    return study.compares and has_enough_datasets and len(study.list_rows()) >= MIN_RANK_TEST_ROW_COUNT


def _has_published_values(plan: Plan) -> bool:
    cells = (cell for cell in plan.possible_cells if plan.studies[cell.study].compares)
    return any(get_published_value(c.study, "accuracy", c.run.dataset, c.run.model, c.variant).value for c in cells)
