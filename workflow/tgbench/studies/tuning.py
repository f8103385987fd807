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

# The keys of a tuned cell's `overrides`: its grid, and the study that chose from it, if that is another.
GRID_KEY, SOURCE_KEY = "tune", "tune_from"


@dataclass(frozen=True)
class TuningSource:
    """The row whose trials make a choice. `name` is the key of `study` in the config."""

    name: str
    study: Study
    variant: Variant


@dataclass(frozen=True)
class Tuning:
    """One choice of a setting, for one row of a study on one dataset.

    Attributes:
        choice: The step that compares the trials.
        settings: For each candidate, its values of the tuned settings, except those that the row's variant sets.
        candidates: For each candidate, the cells that enter the study's table if it is chosen.
    """

    choice: Choice
    settings: list[dict[str, Any]]
    candidates: list[list[Cell]]

    @property
    def first_cell(self) -> Cell:
        """It has the study, dataset, model and variant that all the cells share."""
        return self.candidates[0][0]

    @property
    def is_inherited(self) -> bool:
        """Whether `choice` compares the trials of another study."""
        return SOURCE_KEY in self.first_cell.overrides

    def list_remaining_runs(self) -> list[tuple[Run, ...]]:
        """Return, for each seed that the trials do not cover, the run of each candidate."""
        trial_paths = {run.path for run in self.choice.runs}
        runs_by_seed = (tuple(cell.run for cell in cells) for cells in zip(*self.candidates, strict=True))
        return [runs for runs in runs_by_seed if any(run.path not in trial_paths for run in runs)]


def find_tuning_source(
    name: str, studies: dict[str, Study], dataset: Dataset, model: str, variant: Variant
) -> TuningSource | None:
    """Return the row whose trials choose the settings of a row of the study `name`, or None if it is untuned.

    `studies` includes those outside the config's `run`, so that a row's settings do not depend on that selection.
    """
    study = studies[name]
    if study.get_grid(model, variant):
        return TuningSource(name, study, variant)
    is_ablation_or_sweep = study.shows == "scores" and (study.vary or any(study.variants.get(model, {}).values()))
    if model in study.tune or not (study.tune_from or is_ablation_or_sweep):
        return None
    sources = [
        source for source in _list_tuned_rows(name, studies, model, variant) if dataset.name in source.study.datasets
    ]
    if len(sources) > 1:
        raise InputError(
            f"studies.{name}: {model} is tuned on {dataset.name} in {' and '.join(item.name for item in sources)}. "
            f"Name one in `tune_from`, or set `tune: {{{model}: null}}` for its untuned settings."
        )
    if sources and sources[0].study.get_grid(model, sources[0].variant).keys() - variant.settings.keys():
        return sources[0]
    return None


def check_tune_from(name: str, studies: dict[str, Study]) -> None:
    """Raise `InputError` if the study `name` has a `tune_from` that cannot supply a choice to any of its models."""
    study = studies[name]
    rows = [(model, variant) for model in study.models for variant in study.list_variants(model)]
    if study.tune_from in studies and not any(any(_list_tuned_rows(name, studies, *row)) for row in rows):
        raise InputError(
            f"studies.{name}.tune_from: {study.tune_from} must tune one of its models, on the same `split` and without "
            f"`vary`, and {name} must not vary the split. Give {name} its own `tune` instead."
        )


def _list_tuned_rows(name: str, studies: dict[str, Study], model: str, variant: Variant) -> Iterator[TuningSource]:
    """Yield the row of each other study whose choice is valid for `variant` of `model` in the study `name`."""
    study = studies[name]
    # On another split, the validation rows that made the choice may be test rows, or exceed the label budget.
    if study.vary and study.vary.of == "split":
        return
    for other_name, other in studies.items():
        is_eligible = other_name != name and other.compares and other.split == study.split and model in other.models
        if is_eligible and study.tune_from in (None, other_name):
            variants = other.list_variants(model)
            source_variant = next((item for item in variants if item.name == variant.series), variants[0])
            if other.get_grid(model, source_variant):
                yield TuningSource(other_name, other, source_variant)


def create_tunings(
    name: str, study: Study, dataset: Dataset, model: str, variant: Variant, source: TuningSource, factory: StepFactory
) -> Iterator[Tuning]:
    """Plan the tuning of one row on one dataset.

    Args:
        name: The study's key in the config.
        study: The study.
        dataset: The dataset.
        model: The row's model.
        variant: The row's variant. Its settings override an inherited choice.
        source: The row whose trials choose: this one, or one of another study.
        factory: Creates the runs.

    Yields:
        One tuning for all the seeds if the test part is fixed. Otherwise one for each seed, because the validation rows
        of one seed are test rows of another.
    """
    location = f"studies.{source.name}.tune.{model}"
    grid_points = _expand_grid(source.study, dataset, model, source.variant, factory, location)
    # A fixed pseudorandom order, so that a larger budget or an edited grid keeps as many finished trials as it can.
    sampled_points = sorted(grid_points, key=hash_json)[: source.study.max_trial_count]
    points = [point for point in grid_points if point in sampled_points]
    grid = {key: _remove_duplicates([point[key] for point in grid_points]) for key in points[0]}
    trial_variants = [replace(source.variant, settings=source.variant.settings | point) for point in points]
    settings = [{key: value for key, value in point.items() if key not in variant.settings} for point in points]
    variants = [replace(variant, settings=variant.settings | point) for point in settings]
    for candidate in variants:
        factory.resolve_settings(study, dataset, model, candidate, f"studies.{name}, with a candidate of {location}")
    seeds = factory.config.seeds[: study.get_max_seeds(model, variant.name, dataset.name)]
    source_seeds = factory.config.seeds[: source.study.get_max_seeds(model, source.variant.name, dataset.name)]
    tuning_overrides = {GRID_KEY: grid} | ({SOURCE_KEY: source.name} if source.name != name else {})

    def create_cell(candidate: Variant, seed: int) -> Cell:
        cell = factory.create_cell(name, study, dataset, model, candidate, seed)
        overrides = {key: value for key, value in cell.overrides.items() if key not in grid}
        return replace(cell, overrides=overrides | tuning_overrides)

    def create_trial(candidate: Variant, seed: int) -> Run:
        return factory.create_run(source.study, dataset, model, candidate, seed, is_trial=True)

    first_trials = [create_trial(candidate, seeds[0]) for candidate in trial_variants]
    if len({(run.settings.test_text, bool(run.vectors), bool(run.encoder)) for run in first_trials}) > 1:
        raise InputError(
            f"{location}: the settings differ in their use of the test texts, the word vectors or an encoder, so they "
            "cannot share a row of the table. Compare them as `variants`."
        )
    has_fixed_test_part = first_trials[0].split.protocol.has_fixed_test_part
    for seed_group in [seeds] if has_fixed_test_part else [[seed] for seed in seeds]:
        trial_seeds = source_seeds[: source.study.tuning_seeds] if has_fixed_test_part else seed_group
        trials = tuple(tuple(create_trial(item, seed) for seed in trial_seeds) for item in trial_variants)
        yield Tuning(
            Choice(f"{dataset.name}-{model}", trials, dataset.primary_metric),
            settings,
            [[create_cell(item, seed) for seed in seed_group] for item in variants],
        )


def _expand_grid(
    study: Study, dataset: Dataset, model: str, variant: Variant, factory: StepFactory, location: str
) -> list[dict[str, Any]]:
    """Return each distinct combination of the grid's values, validated and parsed: --config gives numbers as text."""
    grid = study.get_grid(model, variant)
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
