"""Filling in the HTML templates. A page is one file that loads nothing and runs only its own script."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tgbench.report.tables.errors import build_class_block, build_error_block
from tgbench.report.tables.table import Bold, group_blocks


def render_page(template_name: str, **variables: Any) -> str:
    """Return the template `template_name` of report/templates, with every value of `variables` escaped."""
    return _create_environment().get_template(template_name).render(**variables)


@cache
def _create_environment() -> Environment:
    environment = Environment(loader=PackageLoader("tgbench.report"), autoescape=True, undefined=StrictUndefined)
    script = files("tgbench.report").joinpath("templates/page.js").read_text(encoding="utf-8")
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    environment.globals |= {
        "script": script,
        "script_hash": b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "group_blocks": group_blocks,
        "build_class_block": build_class_block,
        "build_error_block": build_error_block,
    }
    return environment
