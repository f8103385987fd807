"""A run's key changes only together with a revision, so that a refactoring orphans no finished run."""

import pytest

from tests.golden.run_keys import check_run_keys, compute_run_keys, update_run_keys
from tgbench.models.common import registry


@pytest.fixture(scope="module")
def run_keys(scratch_directory):
    return compute_run_keys(scratch_directory)


@pytest.mark.parametrize("model", registry.BUILT_IN_MODELS)
def test_the_default_config_gives_the_stored_keys(model, run_keys):
    if error := check_run_keys(model, run_keys[model]):
        pytest.fail(error, pytrace=False)


def create_entry(revision, **keys):
    return {"default": {"revision": {"model": revision}, "keys": keys}}


def test_a_key_can_be_added_but_changes_only_with_a_revision(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.golden.run_keys.KEY_DIRECTORY", tmp_path)
    for current_keys in (create_entry(1, mr="a"), create_entry(1, mr="a", r8="b"), create_entry(2, mr="c", r8="d")):
        assert "update keys`" in check_run_keys("toy", current_keys)
        assert update_run_keys("toy", current_keys) is None
        assert check_run_keys("toy", current_keys) is None
    changed_keys = create_entry(2, mr="e", r8="d")
    assert "1 runs of toy lost their keys" in check_run_keys("toy", changed_keys)
    assert "lost their keys" in update_run_keys("toy", changed_keys)
    assert check_run_keys("toy", current_keys) is None
