"""The comparison and the update command detect what they are meant to."""

import pytest

from tests.golden.store import TOLERANCE, GoldenCase, check_case, read_stored
from tests.golden.update import update_cases

OUTPUTS = {"losses": [0.5, 0.25], "words": [["a", "[b", "c  d"], []]}


def create_case(revision, **overrides):
    return GoldenCase("models/toy", revision, "CARD.revision", lambda _: OUTPUTS | overrides)


@pytest.fixture(autouse=True)
def stored_revision(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.golden.store.OUTPUT_DIRECTORY", tmp_path)
    assert "no stored outputs for revision 2" in check_case(create_case(2), tmp_path)
    assert update_cases([create_case(2)], tmp_path) == []


def test_rounding_errors_are_accepted(tmp_path):
    assert check_case(create_case(2, losses=[0.5 + TOLERANCE / 2, 0.25]), tmp_path) is None


@pytest.mark.parametrize(
    "overrides",
    [
        {"losses": [0.5 + 2 * TOLERANCE, 0.25]},
        {"losses": [float("nan"), 0.25]},
        {"losses": [0.5]},
        {"words": [["a", "[b", "c d"], []]},
        {"extra": 1},
    ],
)
def test_a_change_without_a_new_revision_fails_and_is_not_stored(overrides, tmp_path):
    case = create_case(2, **overrides)
    assert "increment CARD.revision" in check_case(case, tmp_path)
    (error,) = update_cases([case], tmp_path)
    assert "Refusing to overwrite" in error
    assert read_stored(case) == {"revision": 2, "outputs": OUTPUTS}


def test_a_new_revision_fails_until_it_is_stored(tmp_path):
    case = create_case(3, losses=[1.0])
    assert "python -m tests.golden.update models/toy" in check_case(case, tmp_path)
    assert update_cases([case], tmp_path) == []
    assert check_case(case, tmp_path) is None


def test_a_revision_cannot_decrease(tmp_path):
    (error,) = update_cases([create_case(1)], tmp_path)
    assert "must never decrease" in error


def test_a_new_revision_of_an_earlier_step_allows_new_outputs(tmp_path):
    create_case(2).path.unlink()
    assert update_cases([create_case({"corpus": 1, "split": 2})], tmp_path) == []
    assert len(update_cases([create_case({"corpus": 1, "split": 2, "tokens": 1}, losses=[1.0])], tmp_path)) == 1
    assert update_cases([create_case({"corpus": 2, "split": 2}, losses=[1.0])], tmp_path) == []
