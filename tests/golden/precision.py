"""Training in float64 where a float32 rounding error, which depends on the processor, would be amplified."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from tgbench.models import dyngraph_bert


@contextmanager
def solve_regressions_in_float64() -> Iterator[None]:
    """Run logistic regressions to convergence. Otherwise a rounding error can change their last iteration."""
    fit = LogisticRegression.fit

    def fit_in_float64(estimator: LogisticRegression, x: np.ndarray, labels: np.ndarray) -> LogisticRegression:
        return fit(estimator.set_params(tol=1e-8), x.astype(np.float64), labels)

    with patch.object(LogisticRegression, "fit", fit_in_float64):
        yield


def search_with_stable_ties(points: torch.Tensor, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Implement `find_nearest_tensors`. Of two nodes with the same text, the first is the nearer."""
    cosines, indices = (queries @ points.T).round(decimals=9).sort(descending=True, stable=True)
    return cosines[:, :k], indices[:, :k]


@contextmanager
def run_dyngraph_in_float64() -> Iterator[None]:
    """DynGraph-BERT selects thousands of nearest neighbours in a run, and float32 would decide the closest ties."""
    build = dyngraph_bert.Classifier.build

    def build_in_float64(model: dyngraph_bert.Classifier, *arguments: Any) -> torch.nn.Module:
        if model.class_weights is not None:
            model.class_weights = model.class_weights.double()
        return build(model, *arguments).double()

    torch.set_default_dtype(torch.float64)
    try:
        with (
            patch.object(dyngraph_bert.Classifier, "build", build_in_float64),
            patch.object(torch.Tensor, "float", torch.Tensor.double),
            patch("tgbench.graphs.context.find_nearest_tensors", search_with_stable_ties),
        ):
            yield
    finally:
        torch.set_default_dtype(torch.float32)
