"""Stored golden outputs: reading, writing and comparing them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

OUTPUT_DIRECTORY = Path(__file__).parent / "outputs"
UPDATE_COMMAND = "python -m tests.golden.update"
# Absolute. Instruction sets and thread counts move log-probabilities and losses by about 1e-6.
TOLERANCE = 1e-4
DECIMALS = 6

Revision = int | dict[str, int]
"""A model's revision, or the revisions of a step and of the steps before it, by kind."""


@dataclass(frozen=True)
class GoldenCase:
    """One computation whose outputs are fixed for as long as its declared revision is."""

    name: str
    """Path of the stored outputs below OUTPUT_DIRECTORY, without the suffix."""
    revision: Revision
    declaration: str
    """Where `revision` is declared, for error messages."""
    compute_outputs: Callable[[Path], dict[str, Any]]
    """Takes a scratch directory that cases share. Returns nested dicts, lists, arrays and scalars."""
    tolerance: float = TOLERANCE

    @property
    def path(self) -> Path:
        return OUTPUT_DIRECTORY / f"{self.name}.json"


def convert_to_json(value: Any) -> Any:
    """Return `value` with arrays and tuples as lists, and floats rounded to DECIMALS."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json(item) for item in value]
    return round(value, DECIMALS) if isinstance(value, float) else value


def find_differences(expected: Any, actual: Any, tolerance: float, location: str = "outputs") -> Iterator[str]:
    """Yield a description of each difference between two JSON values. Floats may differ by `tolerance`."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() != actual.keys():
            yield f"{location}: expected keys {sorted(expected)}, got {sorted(actual)}"
        for key in expected:
            if key in actual:
                yield from find_differences(expected[key], actual[key], tolerance, f"{location}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{location}: expected {len(expected)} items, got {len(actual)}"
        else:
            for index, pair in enumerate(zip(expected, actual, strict=True)):
                yield from find_differences(*pair, tolerance, f"{location}[{index}]")
    else:
        are_floats = isinstance(expected, float) and isinstance(actual, float)
        if not (abs(expected - actual) <= tolerance if are_floats else expected == actual):
            yield f"{location}: expected {expected!r}, got {actual!r}"


def has_increment(before: Revision, after: Revision) -> bool:
    """Return whether any revision is greater in `after` than in `before`. A kind that is absent has revision 1."""
    if isinstance(before, dict) and isinstance(after, dict):
        return any(value > before.get(kind, 1) for kind, value in after.items())
    return after > before


def read_stored(case: GoldenCase) -> dict[str, Any] | None:
    """Return the stored `revision` and `outputs` of `case`, or None if it has no file."""
    return json.loads(case.path.read_bytes()) if case.path.exists() else None


def format_json(value: Any, indent: str = "") -> str:
    """Return the JSON text of `value`, with each innermost list on one line so that diffs are readable."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(key)}: {format_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "[\n" + ",\n".join(inner + format_json(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)


def write_json(path: Path, value: Any) -> None:
    """Write `value`, which may contain arrays, to `path`."""
    text = format_json(convert_to_json(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def check_case(case: GoldenCase, scratch_directory: Path) -> str | None:
    """Compare the outputs of `case`, computed in `scratch_directory`, with the stored ones.

    Returns an error message that says what to do, or None if they match.
    """
    stored = read_stored(case)
    if (
        stored
        and has_increment(case.revision, stored["revision"])
        and not has_increment(stored["revision"], case.revision)
    ):
        return (
            f"{case.name} has revision {case.revision}, but its stored outputs have revision {stored['revision']}. "
            "A revision must never decrease: existing runs would be reused for a different computation."
        )
    if stored is None or has_increment(stored["revision"], case.revision):
        return (
            f"{case.name} has no stored outputs for revision {case.revision}. "
            f"Run `{UPDATE_COMMAND} {case.name}` and commit the file that it writes."
        )
    outputs = convert_to_json(case.compute_outputs(scratch_directory))
    differences = list(find_differences(stored["outputs"], outputs, case.tolerance))
    if not differences:
        return None
    return (
        f"The outputs of {case.name} changed, but its revision is still {case.revision}. If the change is intended, "
        f"increment {case.declaration} and run `{UPDATE_COMMAND} {case.name}`; its runs will be retrained. "
        f"Otherwise fix the regression. Differences ({len(differences)}, tolerance {case.tolerance}):\n  "
        + "\n  ".join(differences[:5])
    )


def update_case(case: GoldenCase, scratch_directory: Path) -> bool:
    """Store the outputs of `case`, computed in `scratch_directory`, if its revision is new. Returns whether it was."""
    stored = read_stored(case)
    if stored and not has_increment(stored["revision"], case.revision):
        return False
    write_json(case.path, {"revision": case.revision, "outputs": case.compute_outputs(scratch_directory)})
    return True
