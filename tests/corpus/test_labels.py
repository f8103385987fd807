import numpy as np
import pandas as pd
import pytest

from tgbench.corpus.labels import check_minus_one, parse_label
from tgbench.errors import InputError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, None) for value in (None, np.nan, pd.NA, " ", [], [None], {}, {"a": 0.0}, np.array([]))),
        *((value, "a") for value in ("a", b"a", ["a"], ("a", "a"), {"a"}, np.array(["a"]), {"a": 1.0, "b": 0.0})),
        ({"a": None, "b": True}, "b"),
        (np.int64(0), 0),
        ([0], 0),
    ],
)
def test_a_value_is_one_label_or_none(value, expected):
    label = parse_label(value, "row 3")
    assert (label, type(label)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["a", "b"], "row 3 has 2 labels.*Multi-label"),
        ({"a": 1, "b": True}, "row 3 has 2 labels"),
        ({"a": 0.4, "b": 0.6}, "row 3: .* 'a' is 0.4"),
        ({"name": "a"}, "'name' is 'a'"),
        (b"\xff", "not valid UTF-8"),
    ],
)
def test_other_values_are_refused_with_their_location(value, message):
    with pytest.raises(InputError, match=message):
        parse_label(value, "row 3")


@pytest.mark.parametrize("labels", [[-1, 0, 1, 2], ["-1.0", "1.0", "2.0"], [-1, "ham", "spam"]])
def test_minus_one_is_ambiguous_beside_other_classes(labels):
    with pytest.raises(InputError, match=r"-1 is ambiguous.*Set the option"):
        check_minus_one(labels, "Set the option.")


@pytest.mark.parametrize("labels", [[-1, 1], ["-1", "0", "1"], [-1.0, 0.0, 1.0], [-2, -1, 0, 1, 2], [0, 1, 2]])
def test_minus_one_is_a_class_on_a_signed_scale(labels):
    assert check_minus_one(labels, "") is None
