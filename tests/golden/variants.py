"""The model settings that config/config.yaml and resources/datasets.yaml ship, read from those files."""

from collections.abc import Iterator
from typing import Any

from tgbench.files import load_resource_yaml
from tgbench.studies.config import create_config
from tgbench.studies.step_factory import StepFactory


def generate_shipped_settings() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a model and its non-default settings, for each dataset and variant of every study, in `run` or not."""
    config = create_config(load_resource_yaml("config/config.yaml"), {}, [])
    factory = StepFactory(config)
    for name, study in config.studies.items():
        for model in study.models:
            for variant in study.list_variants(model):
                for dataset in study.datasets:
                    settings = factory.resolve_settings(study, config.known_datasets[dataset], model, variant, name)
                    yield model, settings.model_dump(exclude_defaults=True)


def format_settings(settings: dict[str, Any]) -> str:
    """Return `settings` as a case name, such as `graph=False,noise=0.0`."""
    return ",".join(f"{key}={value}" for key, value in sorted(settings.items())) or "default"
