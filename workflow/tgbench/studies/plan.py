"""From a config to every run that it implies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tgbench.models.common.registry import BUILT_IN_MODELS
from tgbench.steps.base import Step
from tgbench.steps.corpus import FilteredWords, Split
from tgbench.steps.runs import Run
from tgbench.studies.cell import Cell
from tgbench.studies.config import ALL, Config
from tgbench.studies.dataset import Dataset, load_published_datasets
from tgbench.studies.reuse import RecordedIndex
from tgbench.studies.step_factory import StepFactory
from tgbench.studies.study import Study, Variant
from tgbench.studies.tuning import Tuning, check_tune_from, create_tunings, find_tuning_source


@dataclass(frozen=True)
class CorpusSummary:
    """What the table of corpora reads about one dataset."""

    dataset: Dataset
    words: FilteredWords
    splits: dict[str, Split]

    @property
    def steps(self) -> list[Step]:
        return [self.words.tokens.corpus, self.words, *self.splits.values()]


@dataclass(frozen=True)
class Plan:
    """Everything that a config asks for.

    Attributes:
        config: The config.
        extra_targets: Studies and datasets that are included although the config does not select them.
        studies: Each study, with only the datasets and models that it runs on.
        cells: Each run of each study, except those of tuned rows.
        corpus_summaries: By name, for the datasets of the studies that show corpora.
        tunings: The choices that give the tuned rows their cells.
        reused_keys: The keys of the runs of `cells` that are taken from the recorded results.
    """

    config: Config
    extra_targets: list[str]
    studies: dict[str, Study]
    cells: list[Cell]
    corpus_summaries: dict[str, CorpusSummary]
    tunings: list[Tuning] = field(default_factory=list)
    reused_keys: frozenset[str] = frozenset()

    @cached_property
    def required_runs(self) -> list[tuple[str, Run]]:
        """Each run that is trained whatever the choices are, with the name of each study that needs it."""
        untuned = [(cell.study, cell.run) for cell in self.cells if cell.run.key not in self.reused_keys]
        return untuned + [(tuning.first_cell.study, run) for tuning in self.tunings for run in tuning.choice.runs]

    @cached_property
    def runs(self) -> list[Run]:
        """The distinct runs of `required_runs`."""
        return list({run.path: run for _, run in self.required_runs}.values())

    @cached_property
    def reused_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.run.key in self.reused_keys]

    @cached_property
    def possible_cells(self) -> list[Cell]:
        """`cells`, and those of every candidate setting of the tuned rows."""
        return [*self.cells, *(cell for tuning in self.tunings for cells in tuning.candidates for cell in cells)]

    def get_corpus_summary(self, name: str) -> CorpusSummary:
        """Return the corpus summary of the dataset `name`."""
        return self.corpus_summaries[name]

    def includes_target(self, target: str) -> bool:
        """Return whether the study or dataset `target` has anything to do in this plan."""
        return target in self.studies or target in self.corpus_summaries or self.trains_on_dataset(target)

    def trains_on_dataset(self, dataset: str) -> bool:
        """Return whether any study trains on the dataset named `dataset`."""
        return any(dataset in study.datasets for study in self.studies.values() if study.trains)


def create_plan(config: Config, extra_targets: Sequence[str] = (), factory: StepFactory | None = None) -> Plan:
    """Plan the studies in `config.run`, and the studies and datasets in `extra_targets`."""
    factory = factory or StepFactory(config)
    names = [*config.run, *(name for name in extra_targets if name in config.studies)]
    all_studies = {
        name: study for name, item in config.studies.items() if (study := _narrow_study(item, config, extra_targets))
    }
    studies = {name: all_studies[name] for name in names if name in all_studies}
    cells: list[Cell] = []
    tunings: list[Tuning] = []
    for name, study in studies.items():
        check_tune_from(name, all_studies)
        for dataset, model, variant in _iterate_rows(study, config):
            if source := find_tuning_source(name, all_studies, dataset, model, variant):
                tunings += create_tunings(name, study, dataset, model, variant, source, factory)
            else:
                seeds = config.seeds[: study.get_max_seeds(model, variant.name, dataset.name)]
                cells += [factory.create_cell(name, study, dataset, model, variant, seed) for seed in seeds]
    summarised = [name for study in studies.values() if study.shows == "corpora" for name in study.datasets]
    # The split of an unplanned study may not fit a sampled corpus. The papers' two splits are always shown.
    shown_splits = {"supervised", "few_label", *(study.split for study in studies.values())}
    omitted_splits = {study.split for study in config.studies.values()} - shown_splits
    summaries = {name: _summarise_corpus(config.known_datasets[name], omitted_splits, factory) for name in summarised}
    plan = Plan(config, list(extra_targets), studies, cells, summaries, tunings)
    if not config.reuse_recorded:
        return plan
    return replace(
        plan, reused_keys=frozenset(run.key for run, skip_reason in find_reuse_skip_reasons(plan) if not skip_reason)
    )


def find_reuse_skip_reasons(plan: Plan) -> list[tuple[Run, str | None]]:
    """Return each distinct run of the cells and trials of `plan`, with why it is not reused, or None if it is."""
    index = RecordedIndex()
    skip_reasons: dict[str, str] = {}
    for cell in plan.cells:
        # A run that any study must train is not reused by the others.
        if skip_reason := index.find_skip_reason(cell.run, plan.studies[cell.study]):
            skip_reasons.setdefault(cell.run.key, skip_reason)
    timed_cells = [cell for cell in plan.cells if cell.run.timed_on]
    timed_studies = {cell.study for cell in timed_cells if cell.run.key in skip_reasons}
    for cell in timed_cells:
        if cell.study in timed_studies:
            skip_reasons.setdefault(cell.run.key, "the study's other timings are measured on this machine")
    trials = [run for tuning in plan.tunings for run in tuning.choice.runs]
    skip_reasons |= {run.key: "a trial needs validation predictions, which are not recorded" for run in trials}
    runs = {run.path: run for run in [*(cell.run for cell in plan.cells), *trials]}
    return [(run, skip_reasons.get(run.key)) for run in runs.values()]


def _narrow_study(study: Study, config: Config, extra_targets: Sequence[str]) -> Study | None:
    """Return `study` with only the datasets and models that it runs on here, or None if that leaves nothing."""

    def select_names(study_names: list[str], config_names: list[str], user_names: list[str]) -> list[str]:
        """`user_names` join a closed study unless it names any of them itself."""
        explicit_names = [name for name in config_names if name != ALL]
        if study.open:
            return list(dict.fromkeys([*(study_names if ALL in config_names else []), *explicit_names]))
        selected = [name for name in study_names if ALL in config_names or name in explicit_names]
        return selected if set(user_names) & set(study_names) else [*selected, *user_names]

    config_datasets = [ALL if isinstance(dataset, str) else dataset.name for dataset in config.datasets]
    user_datasets = [
        dataset.name
        for dataset in config.listed_datasets
        if dataset.name not in load_published_datasets() and study.split in dataset.splits
    ]
    allowed_datasets = config.known_datasets if study.open else study.datasets
    extra_datasets = [name for name in extra_targets if name in allowed_datasets]
    datasets = list(dict.fromkeys([*select_names(study.datasets, config_datasets, user_datasets), *extra_datasets]))
    # A study of one model's settings cannot include another model.
    compares_models = len(study.models) > 1 and not (study.vary and study.vary.of == "model")
    user_models = [name for name in config.model_names if name not in (ALL, *BUILT_IN_MODELS) and compares_models]
    models = select_names(study.models, config.model_names, user_models)
    if (not datasets and study.shows != "capabilities") or (not models and study.shows != "corpora"):
        return None
    return study.model_copy(update={"datasets": datasets, "models": models})


def _iterate_rows(study: Study, config: Config) -> Iterator[tuple[Dataset, str, Variant]]:
    """Yield the model and variant of each row that `study` trains, on each of its datasets."""
    for name in study.datasets if study.trains else []:
        for model in study.models:
            for variant in study.list_variants(model):
                yield config.known_datasets[name], model, variant


def _summarise_corpus(dataset: Dataset, omitted_splits: set[str], factory: StepFactory) -> CorpusSummary:
    names = [name for name in dataset.splits if name not in omitted_splits]
    splits = {name: factory.get_split(dataset, name, factory.config.seeds[0], {}) for name in names}
    return CorpusSummary(dataset, factory.create_filtered_words(dataset, None), splits)
