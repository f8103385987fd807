"""A built-in model's outputs change only together with its `CARD.revision`."""

from itertools import combinations

import pytest
import torch

from tests.golden.model_cases import MODEL_CASES, STOPPING_SETTINGS
from tests.golden.store import OUTPUT_DIRECTORY, check_case, find_differences, read_stored


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch draws other dropout masks without MKL")
@pytest.mark.parametrize("case", MODEL_CASES, ids=lambda case: case.name.removeprefix("models/"))
def test_outputs_match_the_declared_revision(case, scratch_directory):
    if error := check_case(case, scratch_directory):
        pytest.fail(error, pytrace=False)


def test_every_early_stopping_case_stops_early():
    outputs = {case.name: read_stored(case)["outputs"] for case in MODEL_CASES if "/early_stopping" in case.name}
    epoch_counts = {name: len(output["training_losses"]) for name, output in outputs.items()}
    assert epoch_counts
    assert [name for name, count in epoch_counts.items() if count >= STOPPING_SETTINGS["epochs"]] == []


def test_no_two_variants_of_a_model_have_the_same_outputs():
    """Otherwise the toy problem does not exercise the setting in which they differ."""
    variants = [(case, read_stored(case)["outputs"]) for case in MODEL_CASES if "/epoch_limits" not in case.name]
    assert [
        (first.name, second.name)
        for (first, first_outputs), (second, second_outputs) in combinations(variants, 2)
        if first.declaration == second.declaration
        and not any(find_differences(first_outputs, second_outputs, first.tolerance))
    ] == []


def test_every_stored_file_belongs_to_a_model():
    assert set(OUTPUT_DIRECTORY.glob("models/**/*.json")) <= {case.path for case in MODEL_CASES}
