"""The files beside a user's model that it imports: reading them once, and importing them as they were read."""

import ast
import builtins
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, find_spec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from tgbench.files import hash_json


def read_local_imports(model_path: Path, source: str) -> dict[str, str]:
    """Read the files in or below the directory of `model_path` that `source` imports, directly or not.

    Import statements count wherever they stand. An installed module takes precedence over a file of the same name,
    except in a relative import.

    Returns:
        Each file's source, by its POSIX path relative to that directory.

    Raises:
        SyntaxError: One of the files is not valid Python.
    """
    directory = model_path.parent
    sources: dict[str, str] = {}
    pending = [(model_path.name, source)]
    while pending:
        importer, importer_source = pending.pop()
        tree = ast.parse(importer_source, directory / importer)
        for parts in _list_local_names(tree, PurePosixPath(importer).parent.parts, directory):
            for length in range(1, len(parts) + 1):
                stem = "/".join(parts[:length])
                path = next((p for p in (f"{stem}/__init__.py", f"{stem}.py") if (directory / p).is_file()), None)
                if path and path not in sources:
                    sources[path] = decode_source((directory / path).read_bytes())
                    pending.append((path, sources[path]))
    return dict(sorted(sources.items()))


def _list_local_names(tree: ast.AST, package: Sequence[str], directory: Path) -> Iterator[list[str]]:
    """Yield the parts of each dotted name that `tree`, a module of `package`, may import from `directory`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
            yield from (parts for parts in names if _is_local(parts[0], directory))
        elif isinstance(node, ast.ImportFrom):
            parts = node.module.split(".") if node.module else []
            if 0 < node.level <= len(package) + 1:
                parts = [*package[: len(package) + 1 - node.level], *parts]
            elif node.level or not _is_local(parts[0], directory):
                continue
            yield from ([*parts, alias.name] for alias in node.names)


def _is_local(name: str, directory: Path) -> bool:
    if name == "tgbench" or name in sys.stdlib_module_names:
        return False
    candidates = {directory / f"{name}.py", directory / name / "__init__.py", directory / name}
    if not any(path.exists() for path in candidates):
        return False
    # `directory` itself may be on sys.path, which must not change the result.
    spec = find_spec(name)
    if spec is None:
        return True
    locations = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return any(Path(location).resolve() == path.resolve() for location in locations for path in candidates)


class LocalImporter(MetaPathFinder, Loader):
    """Imports `sources`, a result of `read_local_imports` for a model in `directory`, without reading a file.

    They form a package that is named by their content, so that two models may each have their own `layers.py`.
    """

    def __init__(self, directory: Path, sources: Mapping[str, str]) -> None:
        self.directory, self.sources = directory, sources
        self.package = f"tgbench_user_files_{hash_json([str(directory), dict(sources)])}"
        self.paths: dict[str, str] = {}
        self.package_names = {self.package}
        for path in sources:
            parts = [self.package, *path.removesuffix(".py").split("/")]
            self.paths[".".join(parts).removesuffix(".__init__")] = path
            self.package_names.update(".".join(parts[:length]) for length in range(1, len(parts)))

    def install_import_hook(self, module: ModuleType) -> None:
        """Make the import statements of `module`, which has not been executed yet, find `sources`."""
        if self.package not in sys.modules:
            sys.meta_path.insert(0, self)
        module.__package__ = self.package
        self._redirect_imports(module)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.paths and name not in self.package_names:
            return None
        return ModuleSpec(name, self, is_package=name in self.package_names)

    def exec_module(self, module: ModuleType) -> None:
        if path := self.paths.get(module.__name__):
            module.__file__ = str(self.directory / path)
            self._redirect_imports(module)
            exec(compile(self.sources[path], module.__file__, "exec"), vars(module))

    def _redirect_imports(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_module}

    def _import_module(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top_level_name = name.partition(".")[0]
        is_installed = top_level_name in sys.stdlib_module_names
        if not level and not is_installed and self.find_spec(f"{self.package}.{top_level_name}", None):
            globals, level = {"__package__": self.package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)
