"""A built-in model's outputs change only together with its `CARD.revision`."""

import pytest
import torch

from tests.golden.model_cases import MODEL_CASES
from tests.golden.store import OUTPUT_DIRECTORY, check_case


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch draws other dropout masks without MKL")
@pytest.mark.parametrize("case", MODEL_CASES, ids=lambda case: case.path.stem)
def test_outputs_match_the_declared_revision(case, scratch_directory):
    if error := check_case(case, scratch_directory):
        pytest.fail(error, pytrace=False)


def test_every_stored_file_belongs_to_a_model():
    assert set(OUTPUT_DIRECTORY.glob("models/*")) <= {case.path for case in MODEL_CASES}
