"""`tgbench list`: the names that a config and the other commands accept."""

from tgbench.commands.console import print_table
from tgbench.models.common import registry
from tgbench.studies.config import Config


def print_names(config: Config) -> None:
    """Print a table each of the models, the datasets and the studies that `config` defines."""
    models = [[name, registry.get_card(name).summary] for name in registry.list_models()]
    datasets = [[dataset.name, dataset.title, ", ".join(dataset.splits)] for dataset in config.known_datasets.values()]
    print_table(["Model", "What it is"], models)
    print_table(["Dataset", "Title", "Splits"], datasets)
    print_table(["Study", "Title"], ([name, study.title] for name, study in config.studies.items()))
