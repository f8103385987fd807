"""The hardware, commit and library versions that a run records."""

import os
import platform
import re
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tgbench.files import get_resource_path


def describe_environment(ran_on: str) -> dict[str, Any]:
    """Return the `hardware`, `commit` and `versions` of `run.json`, given a model's device and precision."""
    thread_count = os.environ.get("OMP_NUM_THREADS", "all")
    libraries = {package: version(package) for package in ("torch", "transformers", "scikit-learn", "numpy")}
    return {
        "hardware": f"{get_processor_name()}, threads: {thread_count}, {ran_on}",
        "commit": get_project_commit(),
        "versions": {"python": platform.python_version()} | libraries,
    }


@cache
def get_processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    return parse_processor_name(cpuinfo.read_text() if cpuinfo.exists() else "")


def parse_processor_name(cpuinfo: str) -> str:
    """Return the model name in `cpuinfo`, or else the architecture.

    Hypervisors give all generations one name, without a product number. Such a name gets the CPUID family and model.
    """
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.+)$", cpuinfo, re.MULTILINE))
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields and not re.search(r"\d{3}", name):
        return f"{name} (family {fields['cpu family']} model {fields['model']})"
    return name


@cache
def get_project_commit() -> str:
    """Return the commit at the first call. A job calls this when it starts, as it keeps the code that it had then."""
    return read_project_commit()


def read_project_commit() -> str:
    """Return the commit of the checkout that the package runs from, or "" if there is none."""
    if not get_resource_path(".git").exists():
        return ""
    try:
        is_dirty = _run_git("--no-optional-locks", "status", "--porcelain", "workflow", "config", "resources")
        return _run_git("rev-parse", "--short=10", "HEAD") + ("-dirty" if is_dirty else "")
    except FileNotFoundError:
        # Compute nodes may have no git.
        return ""


def _run_git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=get_resource_path(), capture_output=True, text=True).stdout.strip()
