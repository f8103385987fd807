"""A dataset: where its rows come from, and how they are cleaned and split."""

from itertools import product
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tgbench.corpus.cleaning import Cleaning
from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.read_options import Column, ReadOptions, TextColumns
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.files import load_resource_yaml
from tgbench.models.common.user_defaults import get_user_data_settings
from tgbench.schema import StrictModel, merge_configs
from tgbench.studies.study import Name


class Dataset(StrictModel):
    """An entry of the config's `datasets`, with its defaults resolved."""

    name: Name
    title: str = ""
    source: str | None = None
    """A published corpus. Otherwise `path` is a file or a URL, and the keys up to `layout` describe it."""
    path: str | None = None
    test_path: str | None = None
    validation_path: str | None = None
    label_path: str | None = None
    """The file with the `label` and `split_column` of each line of `path`."""
    text: TextColumns = "text"
    label: Column = "label"
    split_column: Column | None = None
    layout: ReadOptions = ReadOptions()
    class_names: dict[str, str] | None = None
    """With `path`: a description for each label, or "". Every split trains on these, and none scores them."""
    rows_per_class: PositiveInt | None = None
    """Read only a fixed random sample: this many rows of each class, in each shipped part."""
    cleaning: Cleaning = Cleaning()
    splits: dict[str, SplitProtocol] = Field(default={"supervised": SplitProtocol()})
    settings: dict[str, Any] = Field(default={})
    words: PositiveInt | None = None
    caveat: str | dict[str, str] = ""
    """For all splits, or for each by name."""

    @property
    def heading(self) -> str:
        return self.title or self.name

    def get_caveat(self, split: str) -> str:
        """Return the caveat for the split named `split`, or "" if there is none."""
        return self.caveat if isinstance(self.caveat, str) else self.caveat.get(split, "")

    @property
    def primary_metric(self) -> Literal["accuracy", "macro_f1"]:
        """What ranks models and settings: the papers' accuracy, or on a user's data macro-F1, for its rare classes."""
        return "macro_f1" if self.path else "accuracy"

    def get_overrides(self) -> dict[str, Any]:
        """Return how this differs from the published dataset of the same name."""
        published = load_published_datasets().get(self.name)
        if not published:
            return {}
        keys = {"source", "rows_per_class", "cleaning", "splits", "settings"}
        return _diff_values(
            self.model_dump(include=keys), Dataset(name=self.name, **published).model_dump(include=keys)
        )

    @model_validator(mode="after")
    def _check_source_and_splits(self) -> Self:
        sources = {dataset["source"] for dataset in load_published_datasets().values()}
        if (self.source is None) == (self.path is None):
            raise InputError(f"{self.name!r} needs either a `path` or a `source`.")
        if self.source and self.source not in sources:
            raise create_unknown_name_error("source", self.source, sources)
        for key, other_key in product(("test_path", "validation_path"), ("split_column", "label_path")):
            if getattr(self, key) and getattr(self, other_key):
                raise InputError(f"{self.name!r} may have a `{key}` or a `{other_key}`, but not both.")
        if not all(protocol.has_test_part for protocol in self.splits.values()):
            raise InputError(f"{self.name!r} needs a test part to be scored on.")
        return self


def load_published_datasets() -> dict[str, Any]:
    """Return the entries of resources/datasets.yaml, by dataset name."""
    return load_resource_yaml("resources/datasets.yaml")


def resolve_dataset_entry(entry: Any) -> Any:
    """Return the fields of an entry of `datasets`: a published dataset with overrides, or a user's with defaults."""
    entry = {"name": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or entry.get("source"):
        return entry
    if "path" in entry:
        test: dict[str, Any] = {"test": "shipped"} if entry.get("test_path") or entry.get("split_column") else {}
        validation = {"validation": "shipped"} if entry.get("validation_path") else {}
        splits: dict[str, dict[str, Any]] = {
            "supervised": test | validation,
            "few_label": test | {"labels_per_class": 10, "validation": 0.2} | validation,
        }
        if isinstance(entry.get("splits"), dict):
            splits = {name: {} for name in entry["splits"]} | splits
        splits = {name: split | {"group_near_duplicates": True} for name, split in splits.items()}
        return merge_configs(
            {"splits": splits, "settings": get_user_data_settings()}
            | ({"label": 1} if entry.get("label_path") else {}),
            entry
            | {
                key: str(entry[key]) for key in ("path", "test_path", "validation_path", "label_path") if entry.get(key)
            },
        )
    if (name := str(entry.get("name"))) not in load_published_datasets():
        raise create_unknown_name_error("dataset", name, load_published_datasets())
    return merge_configs(load_published_datasets()[name], entry)


def _diff_values(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _diff_values(value, defaults[key]) if isinstance(value, dict) and key in defaults else value
        for key, value in values.items()
        if value != defaults.get(key)
    }
