"""The model settings that need a case: those that the config and the datasets ship, and each switch of a model."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from tgbench.files import load_resource_yaml
from tgbench.models.common import declaration, registry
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


def generate_switched_settings() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a model and one setting, for each non-default value of the Boolean and literal settings of its own."""
    shared_keys = {key for base in vars(declaration).values() for key in getattr(base, "model_fields", ())}
    for model in registry.BUILT_IN_MODELS:
        for key, field in registry.get_card(model).settings.model_fields.items():
            values = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            for value in (False, True) if field.annotation is bool else values:
                if key not in shared_keys and value != field.default:
                    yield model, {key: value}


def format_settings(settings: dict[str, Any]) -> str:
    """Return `settings` as a case name, such as `graph=False,noise=0.0`."""
    return ",".join(f"{key}={value}" for key, value in sorted(settings.items())) or "default"
