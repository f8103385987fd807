import random
import subprocess
import sys

import numpy as np
import torch

from tests import toy
from tgbench.models.common.declaration import ModelSettings
from tgbench.models.common.fitting import fit_model
from tgbench.training.seeding import seed_generators


def draw_numbers():
    return random.random(), np.random.random(), torch.rand(1).item()


class RandomModel:
    settings = ModelSettings()

    def fit(self, task):
        self.numbers = draw_numbers()


def fit_random_model(seed):
    model = RandomModel()
    fit_model(model, toy.create_task(model.settings, seed=seed))
    return model.numbers


def test_the_seed_of_the_task_determines_every_global_generator():
    first = fit_random_model(1)
    draw_numbers()
    assert fit_random_model(1) == first
    assert not set(fit_random_model(2)) & set(first)


def test_the_random_states_of_the_caller_are_restored():
    with seed_generators(7):
        expected = draw_numbers()
    with seed_generators(7):
        fit_random_model(1)
        assert draw_numbers() == expected


def test_overlapping_runs_restore_the_state_from_before_the_first():
    expected = random.getstate()
    with torch.random.fork_rng(devices=[]):
        runs = [seed_generators(1), seed_generators(2)]
        for run in runs:
            run.__enter__()
        for run in runs:
            run.__exit__(None, None, None)
    assert random.getstate() == expected


def test_torch_is_not_imported_for_seeding_but_is_seeded_for_a_model_that_may_import_it():
    script = """
import sys
import tgbench.models.common.fitting
from tgbench.training.seeding import seed_generators
with seed_generators(5):
    assert "torch" not in sys.modules
with seed_generators(5, import_torch=True):
    import torch
    print(torch.initial_seed())
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "5\n"
