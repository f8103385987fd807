"""Filling in the HTML templates. A page is one file that loads nothing and runs only its own script."""

import hashlib
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tgbench.report.tables.errors import build_class_block, build_error_block
from tgbench.report.tables.table import Bold, group_blocks

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_page(template_path: Path, **variables: Any) -> str:
    """Return the template at `template_path`, with `variables` escaped. It may extend those in TEMPLATE_DIRECTORY."""
    return _create_environment().from_string(template_path.read_text(encoding="utf-8")).render(**variables)


@cache
def _create_environment() -> Environment:
    environment = Environment(loader=FileSystemLoader(TEMPLATE_DIRECTORY), autoescape=True, undefined=StrictUndefined)
    script = (TEMPLATE_DIRECTORY / "page.js").read_text(encoding="utf-8")
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    environment.globals |= {
        "script": script,
        "script_hash": b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "group_blocks": group_blocks,
        "build_class_block": build_class_block,
        "build_error_block": build_error_block,
    }
    return environment
