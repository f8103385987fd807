import json
import os
import py_compile
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from tgbench.models.common.loaded_files import FileTracker, hash_file


def write_old_file(path, text="1"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (0, time.time() - 10))
    return path


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_module_from_sys_path_is_tracked_by_its_source(tmp_path, monkeypatch, is_compiled):
    path, tracker = write_old_file(tmp_path / "lib/shared_size.py"), FileTracker(tmp_path / "models")
    if is_compiled:
        py_compile.compile(path)
    monkeypatch.syspath_prepend(path.parent)
    with tracker.track():
        __import__("shared_size")
    del sys.modules["shared_size"]
    assert tracker.get_digests() == {"../lib/shared_size.py": hash_file(path)}


def test_a_file_keeps_the_digest_of_its_first_read_for_later_runs(tmp_path):
    path, tracker = write_old_file(tmp_path / "words.csv"), FileTracker(tmp_path)
    expected = {"words.csv": hash_file(path)}
    with tracker.track():
        pd.read_csv(path)
    write_old_file(path, "22")
    with tracker.track():
        pd.read_csv(path)
    assert tracker.get_digests() == expected != {"words.csv": hash_file(path)}


def test_outputs_libraries_ignored_paths_and_reads_outside_the_block_are_not_tracked(tmp_path):
    names = "counter", "native", "site-packages/data", "cache/data", "cache2", "outside"
    counter, native, *other_paths, outside = (write_old_file(tmp_path / name) for name in names)
    tracker = FileTracker(tmp_path)
    with tracker.track([tmp_path / "cache"]):
        counter.write_text(counter.read_text() + "1")
        os.utime(native, (0, time.time()))
        for path in (counter, native, *other_paths, json.__file__, pd.__file__, os.devnull):
            Path(path).read_bytes()
    outside.read_text()
    assert list(tracker.get_digests()) == ["cache2"]
