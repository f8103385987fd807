"""Steps as JSON and back, so that a job rebuilds its own steps without planning."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.read_options import ReadOptions
from tgbench.errors import InputError
from tgbench.models.common import registry
from tgbench.schema import StrictModel
from tgbench.steps import tuning  # noqa: F401 (importing it registers every type of step)
from tgbench.steps.base import STEP_TYPES, Step

PARAMETER_TYPES: dict[str, type[StrictModel]] = {"protocol": SplitProtocol, "layout": ReadOptions}


class StepTable:
    """JSON entries for steps, by the path of their outputs. An entry refers to other steps by their paths."""

    def __init__(self, entries: dict[str, Any] | None = None) -> None:
        self.entries = entries or {}
        self._loaded_steps: dict[str, Step] = {}

    def add(self, step: Step) -> str:
        """Add `step` and all that it refers to, and return its path."""
        path = step.path.as_posix()
        if path not in self.entries:
            values = {item.name: self._encode_value(getattr(step, item.name)) for item in fields(step)}
            self.entries[path] = {"kind": step.kind, "fields": values}
        return path

    def load(self, path: str) -> Any:
        """Return the step whose output is `path`, after checking that this code still gives it that path."""
        if path not in self._loaded_steps:
            entry = self.entries[path]
            values = {name: self._decode_value(value) for name, value in entry["fields"].items()}
            values |= {
                name: kind.model_validate(values[name]) for name, kind in PARAMETER_TYPES.items() if name in values
            }
            if "settings" in values:
                values["settings"] = registry.get_card(values["model"]).settings.model_validate(values["settings"])
            step = self._loaded_steps[path] = STEP_TYPES[entry["kind"]](**values)
            if step.path.as_posix() != path:
                raise InputError(f"A revision or a default of {path} changed after planning. Rerun the command.")
        return self._loaded_steps[path]

    def _encode_value(self, value: Any) -> Any:
        if isinstance(value, Step):
            return {"step": self.add(value)}
        if isinstance(value, StrictModel):
            return {"values": value.model_dump(mode="json", exclude_unset=True)}
        if isinstance(value, Path):
            return {"path": str(value)}
        return list(map(self._encode_value, value)) if isinstance(value, tuple | list) else value

    def _decode_value(self, value: Any) -> Any:
        match value:
            case {"step": path}:
                return self.load(path)
            case {"values": values}:
                return values
            case {"path": path}:
                return Path(path)
            case list():
                return tuple(map(self._decode_value, value))
        return value
