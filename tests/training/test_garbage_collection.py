import subprocess
import sys

import pytest

SCRIPT = """
import atexit, gc
from tgbench.training.garbage_collection import reduce_full_collections
atexit.register(lambda: print(gc.get_freeze_count() > initial_count))
initial_count = gc.get_freeze_count()
reduce_full_collections()
"""


def run_script(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)


def test_objects_are_frozen_at_exit():
    assert run_script(SCRIPT).stdout == "True\n"


def test_triton_reports_no_leaks_at_exit():
    pytest.importorskip("triton")
    assert run_script(SCRIPT + "import triton").stderr == ""
