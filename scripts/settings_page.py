"""docs/settings.md: every built-in model's settings, from its pydantic class."""

import inspect
import json
import re
from collections import defaultdict
from typing import Any

from scripts.source_docs import format_table, get_field_docstrings
from tgbench.models.common import registry
from tgbench.models.common.declaration import ModelSettings
from tgbench.models.common.user_defaults import get_user_data_settings

INTRODUCTION = """\
# Settings

Every built-in model's settings and defaults. [Models](models.md) says how each departs from its paper. To change one:

```sh
snakemake mr --cores 2 --config 'settings={{esgnn: {{alpha: 0.3}}}}'
```

From Python, pass `TextClassifier("esgnn", settings={{"alpha": 0.3}})`. A study may also set, vary or
[tune](../config/README.md#tuning) them.

A dataset changes some defaults: [datasets.yaml](../resources/datasets.yaml) has those of the published corpora.
On your own data they are {user_defaults}."""
SHARED_SECTION = "Shared settings"
TYPE_NAMES = {"boolean": "`true` or `false`", "string": "text", "null": "`null`"}
BOUND_SYMBOLS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def generate_settings_page() -> str:
    """Return the page. A field that several models inherit is described once, in the section that defines it."""
    cards = {name: registry.get_card(name) for name in registry.BUILT_IN_MODELS}
    models_by_field = defaultdict(list)
    for name, card in cards.items():
        for field in card.settings.model_fields:
            models_by_field[_list_owners(card.settings, field)[-1], field].append(name)
    models_by_module = {card.settings.__module__: name for name, card in cards.items()}
    sections = {
        (owner, field): models_by_module.get(owner.__module__, SHARED_SECTION if names[1:] else names[0])
        for (owner, field), names in models_by_field.items()
    }
    shared_rows = [
        [f"`{field}`", _format_schema(_get_schemas(owner)[field]), get_field_docstrings(owner)[field]]
        for (owner, field), section in sections.items()
        if section == SHARED_SECTION
    ]
    user_defaults = ", ".join(_format_assignment(*item) for item in get_user_data_settings().items())
    parts = [
        INTRODUCTION.format(user_defaults=user_defaults),
        " · ".join(map(_format_link, cards)),
        f"## {SHARED_SECTION}",
        "Each model's section says which of these it has, and its defaults.",
        format_table(["Setting", "Values", "Meaning"], sorted(shared_rows)),
        *(_format_model(name, sections) for name in cards),
    ]
    return "\n\n".join(parts) + "\n"


def _format_model(name: str, sections: dict[tuple[type, str], str]) -> str:
    card, rows, inherited = registry.get_card(name), [], defaultdict(list)
    for field, schema in _get_schemas(card.settings).items():
        owners = _list_owners(card.settings, field)
        section, default = sections[owners[-1], field], card.settings.model_fields[field].default
        docstrings = [get_field_docstrings(owner)[field] for owner in owners]
        has_own_docstring = owners[0] is card.settings and docstrings[0]
        if section == name or has_own_docstring:
            meaning = next(filter(None, docstrings), "")
            rows.append([f"`{field}`", _format_schema(schema), f"`{_format_value(default)}`", meaning])
        else:
            inherited[section].append(_format_assignment(field, default))
    parts = [f"## {name}", f"{card.title}. {card.summary}."]
    if "encoder" in card.settings().needs:
        parts[-1] += f" Default encoder: {card.encoder}."
    if rows:
        parts.append(format_table(["Setting", "Values", "Default", "Meaning"], rows))
    for section, assignments in inherited.items():
        prefix = "" if section == SHARED_SECTION else "As described for "
        parts.append(f"{prefix}{_format_link(section)}: {', '.join(assignments)}.")
    return "\n\n".join(parts)


def _list_owners(settings: type[ModelSettings], field: str) -> list[type]:
    """Return the classes that declare `field`, from the most derived to the one that introduces it."""
    return [base for base in settings.__mro__ if field in inspect.get_annotations(base)]


def _get_schemas(settings: type[ModelSettings]) -> dict[str, dict[str, Any]]:
    return settings.model_json_schema()["properties"]


def _format_schema(schema: dict[str, Any]) -> str:
    """Describe the values of a JSON schema, as in `number ≥ 0, < 1`."""
    if "anyOf" in schema:
        return " or ".join(map(_format_schema, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " or ".join(f"`{_format_value(value)}`" for value in schema.get("enum", [schema.get("const")]))
    if "items" in schema:
        return f"list of {_format_schema(schema['items'])}"
    if "additionalProperties" in schema:
        return f"mapping to {_format_schema(schema['additionalProperties'])}"
    if schema["type"] == "integer" and "exclusiveMinimum" in schema:
        schema = schema | {"minimum": schema["exclusiveMinimum"] + 1, "exclusiveMinimum": None}
    bounds = ", ".join(
        f"{symbol} {schema[key]:g}" for key, symbol in BOUND_SYMBOLS.items() if schema.get(key) is not None
    )
    return f"{TYPE_NAMES.get(schema['type'], schema['type'])} {bounds}".strip()


def _format_value(value: Any) -> str:
    """Return `value` as it is written in a config."""
    return value if isinstance(value, str) else re.sub(r"e-0(\d)", r"e-\1", json.dumps(value))


def _format_assignment(field: str, value: Any) -> str:
    return f"`{field}: {_format_value(value)}`"


def _format_link(section: str) -> str:
    return f"[{section}](#{section.lower().replace(' ', '-')})"
