"""Permissions of written files, and the guards on output paths."""

import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from tgbench.errors import InputError
from tgbench.files import write_text
from tgbench.toolkit import saved_model
from tgbench.toolkit.outputs import check_no_overlap, lock_output

WRITER_SCRIPT = """
import sys
from pathlib import Path
from tgbench.files import write_atomically
from tgbench.toolkit.outputs import lock_output

with lock_output(Path(sys.argv[1])), write_atomically(Path(sys.argv[1])) as path:
    path.write_text("partial")
    print(flush=True)
    sys.stdin.read()
"""


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def save_weights(model_directory):
    save_file({"weights": np.zeros(1)}, model_directory / "weights.safetensors")


def test_a_replaced_file_keeps_its_mode(tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    write_text(tmp_path / "a.csv", "new")
    assert (get_mode(tmp_path / "a.csv"), (tmp_path / "a.csv").read_text()) == (0o600, "new")


def test_saved_weights_follow_the_umask_and_a_replaced_model_keeps_its_mode(tmp_path):
    previous_umask = os.umask(0o027)
    try:
        saved_model.write_model(tmp_path / "m", {}, save_weights, overwrite=False)
    finally:
        os.umask(previous_umask)
    assert get_mode(tmp_path / "m/model/weights.safetensors") == 0o640
    (tmp_path / "m").chmod(0o700)
    saved_model.write_model(tmp_path / "m", {}, save_weights, overwrite=True)
    assert (get_mode(tmp_path / "m"), get_mode(tmp_path / "m/model/weights.safetensors")) == (0o700, 0o640)


def test_a_second_writer_is_refused_and_a_rerun_cleans_up_after_a_killed_one(tmp_path):
    target = tmp_path / "a.csv"
    with subprocess.Popen(
        [sys.executable, "-c", WRITER_SCRIPT, target], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="Another tgbench command is writing"), lock_output(target):
            pass
        writer.kill()
    assert len(list(tmp_path.iterdir())) == 2
    with lock_output(target), lock_output(target):
        write_text(target, "complete")
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("output", ["data/a.csv", "symlink", "hardlink", "data", "alias/a.csv", "encoder/new/model"])
def test_an_output_that_overlaps_an_input_is_refused(output, tmp_path):
    for name in ("data", "encoder"):
        (tmp_path / name).mkdir()
    inputs = [tmp_path / "data/a.csv", tmp_path / "encoder", "org/hub-name"]
    inputs[0].touch()
    (tmp_path / "symlink").symlink_to(inputs[0])
    (tmp_path / "hardlink").hardlink_to(inputs[0])
    (tmp_path / "alias").symlink_to("data")
    check_no_overlap([tmp_path / "data/b.csv"], inputs)
    with pytest.raises(InputError, match="would modify the input"):
        check_no_overlap([tmp_path / output], inputs)
