"""Planning a study's `tune`: the candidate settings, their trials, and the runs that each would get if chosen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from tgbench.errors import InputError
from tgbench.files import hash_json
from tgbench.steps.runs import Run
from tgbench.steps.tuning import Choice
from tgbench.studies.cell import Cell
from tgbench.studies.dataset import Dataset
from tgbench.studies.step_factory import StepFactory
from tgbench.studies.study import Study, Variant


@dataclass(frozen=True)
class Tuning:
    """One choice of a setting, for one row of a study on one dataset.

    Attributes:
        choice: The step that compares the trials.
        settings: For each candidate, its values of the tuned settings.
        candidates: For each candidate, the cells that enter the study's table if it is chosen.
    """

    choice: Choice
    settings: list[dict[str, Any]]
    candidates: list[list[Cell]]

    @property
    def first_cell(self) -> Cell:
        """It has the study, dataset, model and variant that all the cells share."""
        return self.candidates[0][0]

    def list_remaining_runs(self) -> list[tuple[Run, ...]]:
        """Return, for each seed that the trials do not cover, the run of each candidate."""
        trial_paths = {run.path for run in self.choice.runs}
        runs_by_seed = (tuple(cell.run for cell in cells) for cells in zip(*self.candidates, strict=True))
        return [runs for runs in runs_by_seed if any(run.path not in trial_paths for run in runs)]


def create_tunings(
    name: str, study: Study, dataset: Dataset, model: str, variant: Variant, factory: StepFactory
) -> Iterator[Tuning]:
    """Plan the tuning of one row on one dataset.

    Args:
        name: The study's key in the config.
        study: The study, whose `tune` has a grid for `model`.
        dataset: The dataset.
        model: The row's model.
        variant: The row's variant.
        factory: Creates the runs.

    Yields:
        One tuning for all the seeds if the test part is fixed. Otherwise one for each seed, because the validation rows
        of one seed are test rows of another.
    """
    location = f"studies.{name}.tune.{model}"
    grid_points = _expand_grid(study, dataset, model, variant, factory, location)
    # A fixed pseudorandom order, so that a larger budget or an edited grid keeps as many finished trials as it can.
    sampled_points = sorted(grid_points, key=hash_json)[: study.trials]
    settings = [point for point in grid_points if point in sampled_points]
    variants = [replace(variant, settings=variant.settings | point) for point in settings]
    grid = {key: _remove_duplicates([point[key] for point in grid_points]) for key in settings[0]}
    seeds = factory.config.seeds[: study.get_max_seeds(model, variant.name, dataset.name)]

    def create_cell(candidate: Variant, seed: int) -> Cell:
        cell = factory.create_cell(name, study, dataset, model, candidate, seed)
        overrides = {key: value for key, value in cell.overrides.items() if key not in grid}
        return replace(cell, overrides=overrides | {"tune": grid})

    def create_trial(candidate: Variant, seed: int) -> Run:
        return factory.create_run(study, dataset, model, candidate, seed, is_trial=True)

    first_trials = [create_trial(candidate, seeds[0]) for candidate in variants]
    if len({(run.settings.test_text, bool(run.vectors), bool(run.encoder)) for run in first_trials}) > 1:
        raise InputError(
            f"{location}: the settings differ in their use of the test texts, the word vectors or an encoder, so they "
            "cannot share a row of the table. Compare them as `variants`."
        )
    for seed_group in [seeds] if first_trials[0].split.protocol.has_fixed_test_part else [[seed] for seed in seeds]:
        trials = tuple(
            tuple(create_trial(item, seed) for seed in seed_group[: study.tuning_seeds]) for item in variants
        )
        yield Tuning(
            Choice(f"{dataset.name}-{model}", trials, dataset.primary_metric),
            settings,
            [[create_cell(item, seed) for seed in seed_group] for item in variants],
        )


def _expand_grid(
    study: Study, dataset: Dataset, model: str, variant: Variant, factory: StepFactory, location: str
) -> list[dict[str, Any]]:
    """Return each distinct combination of the grid's values, validated and parsed: --config gives numbers as text."""
    grid = study.tune[model] or {}
    if fixed_keys := sorted(grid.keys() & variant.settings.keys()):
        raise InputError(f"{location}: {fixed_keys[0]!r} cannot be tuned, since the variant {variant.name!r} sets it.")
    points = []
    for values in product(*grid.values()):
        candidate = replace(variant, settings=variant.settings | dict(zip(grid, values, strict=True)))
        parsed = factory.resolve_settings(study, dataset, model, candidate, location).model_dump(mode="json")
        points.append({key: parsed[key] for key in grid})
    return _remove_duplicates(points)


def _remove_duplicates(values: list[Any]) -> list[Any]:
    """Return the distinct `values`, which may be unhashable, in order."""
    return list({hash_json(value): value for value in values}.values())
