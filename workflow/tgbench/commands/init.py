"""`tgbench init`: creating a working directory from the files bundled with the package."""

import json
import re
import shutil
from importlib.metadata import distribution
from os.path import normpath, relpath
from pathlib import Path
from urllib.parse import quote

import yaml

from tgbench.errors import InputError
from tgbench.files import PACKAGE_DIRECTORY, get_resource_path

WORKFLOW_FILES = ("Snakefile", "config", "envs", "profiles", "resources/demo", "workflow/rules")
# From each path in the repository to that of its copy. A user's project may have a docs directory of its own.
COPIED_PATHS = {**{name: name for name in WORKFLOW_FILES}, "docs": "manual"}
PACKAGE_SOURCE_PATH = "workflow/tgbench"
# Code is matched first, so that nothing inside it is taken for a link.
CODE_OR_RELATIVE_LINK = re.compile(r"(`+).*?\1|(?P<label>!?\[[^\]]*\])\((?P<path>[^\s:#)]+)(?P<anchor>#[^)]*)?\)", re.S)


def create_working_directory(directory: Path) -> None:
    """Copy COPIED_PATHS into `directory`, which is created if needed and must contain none of them."""
    if directory.is_file():
        raise InputError(f"{directory} is a file, not a directory.")
    if existing_names := [name for name in COPIED_PATHS.values() if (directory / name).exists()]:
        raise InputError(
            f"{directory} already has {', '.join(existing_names)}. Nothing was changed; choose another directory."
        )
    directory.mkdir(parents=True, exist_ok=True)
    for name, copy_name in COPIED_PATHS.items():
        source_path = get_resource_path(name)
        if source_path.is_dir():
            shutil.copytree(source_path, directory / copy_name, ignore=shutil.ignore_patterns("__pycache__"))
            for page in source_path.rglob("*.md"):
                _rewrite_links(page.relative_to(get_resource_path()), directory.resolve())
        else:
            shutil.copyfile(source_path, directory / copy_name)

    # The checkout's environment installs the checkout. This one installs the package from its original source.
    environment_path = directory / "envs/tgbench.yaml"
    environment = yaml.safe_load(environment_path.read_bytes())
    environment["dependencies"][-1]["pip"] = [_get_pip_requirement()]
    environment_path.write_text(yaml.safe_dump(environment, sort_keys=False))


def _rewrite_links(page: Path, directory: Path) -> None:
    """Redirect the relative links in the copy of the repository's `page`, and unlink files that a wheel lacks."""
    copy_path = _locate_file(page, directory)

    def rewrite_link(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = Path(normpath(page.parent / match["path"]))
        if not _locate_installed_file(target).exists():
            return match["label"].removeprefix("!")[1:-1]
        link = quote(Path(relpath(_locate_file(target, directory), copy_path.parent)).as_posix())
        return f"{match['label']}({link}{match['anchor'] or ''})"

    text = copy_path.read_text(encoding="utf-8")
    copy_path.write_text(CODE_OR_RELATIVE_LINK.sub(rewrite_link, text), encoding="utf-8")


def _locate_file(path: Path, directory: Path) -> Path:
    """Return the copy of the repository's `path` in `directory`, or the installed file if it is not copied."""
    for name, copy_name in COPIED_PATHS.items():
        if path.is_relative_to(name):
            return directory / copy_name / path.relative_to(name)
    return _locate_installed_file(path)


def _locate_installed_file(path: Path) -> Path:
    if path.is_relative_to(PACKAGE_SOURCE_PATH):
        return PACKAGE_DIRECTORY / path.relative_to(PACKAGE_SOURCE_PATH)
    return get_resource_path(path.as_posix())


def _get_pip_requirement() -> str:
    package = distribution("tgbench")
    if not (origin := json.loads(package.read_text("direct_url.json") or "{}")):
        return f"tgbench=={package.version}"
    if repository := origin.get("vcs_info"):
        return f"tgbench @ {repository['vcs']}+{origin['url']}@{repository['commit_id']}"
    return f"tgbench @ {origin['url']}"
