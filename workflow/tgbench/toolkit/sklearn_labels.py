"""Recovering the labels that scikit-learn's `cross_val_predict` replaces by class indices.

For `method="predict_proba"` it encodes `y` before it calls `fit`, so the marker of unlabelled rows arrives as an
ordinary class. It has no hook for that, so its encoder is read from the call stack.
"""

import traceback
import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.preprocessing import LabelEncoder

SKLEARN_MODULE = "sklearn.model_selection._validation"


def decode_labels(y: Iterable[Any]) -> Iterable[Any]:
    """Return the labels that the user passed for `y`, which is an argument of a running `TextClassifier.fit`."""
    frames = [frame for frame, _ in traceback.walk_stack(None) if frame.f_globals.get("__name__") == SKLEARN_MODULE]
    # An estimator in between, such as a search, passes the encoded labels on.
    for frame in frames:
        for value in frame.f_locals.values():
            if isinstance(value, LabelEncoder):
                return value.inverse_transform(y)
    is_in_worker = all(frame.f_code.co_name != "cross_val_predict" for frame in frames)
    if is_in_worker and any(frame.f_locals.get("method") == "predict_proba" for frame in frames):
        warnings.warn(
            "With n_jobs, cross_val_predict hides which rows are unlabelled. Pass only labelled rows, or omit n_jobs.",
            stacklevel=3,
        )
    return y
