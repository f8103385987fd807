"""Store the golden outputs of new revisions. Outputs of an existing revision are checked, and never changed."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from tests.golden.model_cases import MODEL_CASES
from tests.golden.run_keys import compute_run_keys, update_run_keys
from tests.golden.step_cases import STEP_FACTORIES, create_step_case
from tests.golden.store import UPDATE_COMMAND, GoldenCase, check_case, update_case
from tgbench.models.common.registry import BUILT_IN_MODELS


def update_cases(cases: Sequence[GoldenCase], scratch_directory: Path) -> list[str]:
    """Store the outputs of each of `cases` whose revision is new, and return the error messages of the others."""
    errors = []
    for case in cases:
        if update_case(case, scratch_directory):
            print(f"Wrote revision {case.revision} to {case.path}")
        elif error := check_case(case, scratch_directory):
            errors.append(f"Refusing to overwrite {case.path.name}. {error}")
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(prog=UPDATE_COMMAND, description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="such as models/esgnn, steps/split or keys (default: all)"
    )
    prefixes = parser.parse_args().names or ["models", "steps", "keys"]
    names = [case.name for case in MODEL_CASES]
    names += [*(f"steps/{name}" for name in STEP_FACTORIES), *(f"keys/{model}" for model in BUILT_IN_MODELS)]
    selected_names = set()
    for prefix in prefixes:
        if not (matches := {name for name in names if Path(name).is_relative_to(prefix)}):
            parser.error(f"no case matches {prefix!r}; choose from {', '.join(names)}")
        selected_names |= matches

    torch.set_num_threads(1)
    # Cached embeddings would hide a change in how they are computed.
    os.environ["TGBENCH_EMBEDDING_CACHE_MB"] = "0"
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        cases = [case for case in MODEL_CASES if case.name in selected_names]
        cases += [create_step_case(name, directory) for name in STEP_FACTORIES if f"steps/{name}" in selected_names]
        errors = update_cases(cases, directory)
        for model, current_keys in compute_run_keys(directory).items():
            if f"keys/{model}" in selected_names and (error := update_run_keys(model, current_keys)):
                errors.append(error)
    if errors:
        sys.exit("\n\n".join(errors))


if __name__ == "__main__":
    main()
