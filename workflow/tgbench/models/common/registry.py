"""The registry of models: the built-in ones by name, and users' files. A model is imported when it is first used."""

import re
import sys
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tgbench.errors import InputError, create_unknown_name_error, format_error
from tgbench.models.common.declaration import Card
from tgbench.models.common.loaded_files import FileTracker
from tgbench.models.common.local_imports import LocalImporter, read_local_imports

if TYPE_CHECKING:
    from tgbench.models.common.base import Model


@dataclass(frozen=True)
class UserModel:
    """A user's model file and the files beside it that it imports, as they were read. Later edits change nothing."""

    path: Path
    source: str
    imported_sources: dict[str, str] = field(default_factory=dict)
    """By their paths relative to the directory of `path`."""

    @cached_property
    def file_tracker(self) -> FileTracker:
        return FileTracker(self.path.parent)

    @cached_property
    def module(self) -> ModuleType:
        module = ModuleType(f"tgbench_user_model_{self.path.stem}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        if self.imported_sources:
            LocalImporter(self.path.parent, self.imported_sources).install_import_hook(module)
        # PyTorch Geometric causes this warning on import.
        warnings.filterwarnings("ignore", ".*torch.jit.script", FutureWarning)
        try:
            # These are in the key already. Libraries open them to read a class's source.
            with self.file_tracker.track([self.path, *(self.path.parent / path for path in self.imported_sources)]):
                exec(compile(self.source, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot import the model file {self.path}. {format_error(error)}") from error
        if not isinstance(getattr(module, "CARD", None), Card) or not hasattr(module, "Classifier"):
            raise InputError(f"{self.path} is not a model: it must define `Settings`, `CARD` and `Classifier`.")
        return module


BUILT_IN_MODELS = [path.stem.replace("_", "-") for path in sorted(Path(__file__).parents[1].glob("[!_]*.py"))]
ENSEMBLE = "ensemble"
user_models: dict[str, UserModel] = {}


def list_models() -> list[str]:
    """Return the names of the built-in and the registered models."""
    return [*BUILT_IN_MODELS, *user_models]


def register_model(entry: str) -> str:
    """Return the name of a model, registering it first if `entry` is a file: my_model.py is `my-model`."""
    if not entry.endswith(".py"):
        return entry
    path = Path(entry).expanduser().resolve()
    name = path.stem.replace("_", "-")
    if not path.is_file():
        raise InputError(f"There is no model file {entry}.")
    if name in (*BUILT_IN_MODELS, ENSEMBLE, "all") or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", name):
        raise InputError(f"Rename {entry}: a model needs a name of its own, in letters, digits and underscores.")
    try:
        source = decode_source(path.read_bytes())
        user_model = UserModel(path, source, read_local_imports(path, source))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"Cannot import the model file {path}. {format_error(error)}") from error
    if user_model != user_models.get(name) and user_model.module:
        user_models[name] = user_model
    return name


def get_card(name: str) -> Card:
    """Return the `CARD` of the model `name`. Raises `InputError` if the name is unknown."""
    return _import_model(name).CARD


def create_model(name: str, settings: dict[str, Any], device: str) -> "Model[Any]":
    """Return the untrained model `name`, with `settings` overriding its defaults."""
    return _import_model(name).Classifier(get_card(name).settings.parse(settings, f"settings.{name}"), device)


def _import_model(name: str) -> ModuleType:
    if name in user_models:
        return user_models[name].module
    if name not in BUILT_IN_MODELS:
        raise create_unknown_name_error("model", name, list_models())
    return import_module(f"tgbench.models.{name.replace('-', '_')}")
