"""The model contract on a simulated accelerator, in a process of its own."""

import os
import subprocess
import sys

from tgbench.files import get_resource_path


def test_every_model_meets_the_contract_on_a_simulated_accelerator():
    test_files = ["tests/models/test_contract.py", "tests/models/device_faults.py"]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "tests.models.simulated_accelerator", *test_files],
        cwd=get_resource_path(),
        env=os.environ | {"TGBENCH_TEST_DEVICE": "simulated"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
