"""A step's output changes only together with its `revision`, or that of a step before it."""

import pkgutil
from importlib import import_module

import pytest
import torch

import tgbench.steps
from tests.golden.step_cases import STEP_FACTORIES, create_step_case
from tests.golden.store import OUTPUT_DIRECTORY, check_case
from tgbench.corpus.readers import READERS
from tgbench.steps.base import STEP_TYPES


@pytest.mark.parametrize("name", STEP_FACTORIES)
def test_outputs_match_the_declared_revisions(name, scratch_directory):
    if name.startswith("run/") and not torch.backends.mkl.is_available():
        pytest.skip("torch draws other dropout masks without MKL")
    case = create_step_case(name, scratch_directory)
    assert name.partition("/")[0] in case.revision
    if error := check_case(case, scratch_directory):
        pytest.fail(error, pytrace=False)


def test_every_kind_of_step_has_a_case():
    for module in pkgutil.iter_modules(tgbench.steps.__path__):
        if module.name != "__main__":
            import_module(f"tgbench.steps.{module.name}")
    kinds = {kind for kind, step_type in STEP_TYPES.items() if step_type.__module__.startswith("tgbench.")}
    # A training job's own output is only a sentinel.
    assert kinds - {"train", "tuned_train"} == {name.partition("/")[0] for name in STEP_FACTORIES}


def test_every_published_corpus_has_a_case():
    assert {f"corpus/{source}" for source in READERS} <= STEP_FACTORIES.keys()


def test_every_stored_file_belongs_to_a_case():
    directory = OUTPUT_DIRECTORY / "steps"
    assert set(directory.glob("*/*")) <= {directory / f"{name}.json" for name in STEP_FACTORIES}
