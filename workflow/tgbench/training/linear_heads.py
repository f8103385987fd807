"""Linear classification heads, and their calibration on held-out labels."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

MAX_SPARSE_DENSITY = 0.5
CSR_FIELDS = ("data", "indices", "indptr", "shape")

# One or two labelled texts a class are normal here, and never a regression problem.
# The filter is global because `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%", UserWarning)


@dataclass(frozen=True)
class LinearHead:
    """An affine map from features [rows, features] to logits [rows, classes]."""

    weight: Any
    """[features, classes], a NumPy array, or a `csr_array` in an SVM that 0.2.0 saved with over 512 classes."""
    bias: np.ndarray

    def __call__(self, x: Any) -> np.ndarray:
        product = x @ self.weight
        return (product.toarray() if sparse.issparse(product) else product) + self.bias

    def __mul__(self, factor: float) -> Self:
        return type(self)(factor * self.weight, factor * self.bias)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.bias + other.bias)

    def scale_classes(self, factors: np.ndarray) -> Self:
        """Return this head with its logits multiplied by `factors` [classes]."""
        return type(self)(self.weight @ sparse.diags_array(factors), self.bias * factors)

    def shift_bias(self, offsets: np.ndarray) -> Self:
        """Return this head with `offsets` [classes] added to its logits."""
        return type(self)(self.weight, self.bias + offsets)

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        """Copy the coefficients of a fitted scikit-learn linear classifier."""
        # For two classes scikit-learn keeps one margin.
        signs = np.array([-0.5, 0.5] if len(estimator.classes_) == 2 else [1], estimator.coef_.dtype)
        return cls(estimator.coef_.T * signs, estimator.intercept_ * signs)

    def save(self, path: Path) -> None:
        """Write a safetensors file. Dense weights that are mostly zero, as an SVM's are, become a mask and values."""
        if sparse.issparse(self.weight):
            save_file(pack_csr_array(self.weight, "weight") | {"bias": self.bias}, path)
            return
        is_nonzero = np.not_equal(self.weight, 0, order="C")
        arrays = {"weight": self.weight}
        if is_nonzero.mean() < MAX_SPARSE_DENSITY:
            arrays = {"mask": np.packbits(is_nonzero, axis=1), "values": self.weight[is_nonzero]}
        save_file({name: np.ascontiguousarray(array) for name, array in (arrays | {"bias": self.bias}).items()}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote."""
        arrays = load_file(path)
        if "weight.data" in arrays:
            return cls(pop_csr_array(arrays, "weight"), arrays["bias"])
        if "mask" not in arrays:
            return cls(**arrays)
        is_nonzero = np.unpackbits(arrays["mask"], axis=1, count=len(arrays["bias"])).view(bool)
        weight = np.zeros(is_nonzero.shape, arrays["values"].dtype)
        weight[is_nonzero] = arrays["values"]
        return cls(weight, arrays["bias"])


def pack_csr_array(matrix: sparse.csr_array, name: str) -> dict[str, np.ndarray]:
    """Return the arrays that represent `matrix` in a safetensors file, under keys that start with `name`."""
    return {f"{name}.{field}": np.asarray(getattr(matrix, field)) for field in CSR_FIELDS}


def pop_csr_array(arrays: dict[str, np.ndarray], name: str) -> sparse.csr_array:
    """Remove the entries of `pack_csr_array` from `arrays`, and return their matrix."""
    data, indices, offsets, shape = (arrays.pop(f"{name}.{field}") for field in CSR_FIELDS)
    matrix = sparse.csr_array((data, indices, offsets), shape=tuple(shape))
    # SciPy's products do not check indices, and the file may be damaged.
    matrix.check_format()
    return matrix


def fit_logistic_regression(
    x: np.ndarray, labels: np.ndarray, c: float, class_weights: np.ndarray | None = None
) -> LinearHead:
    """Fit a logistic regression to `x` [rows, features]. `c` is the inverse penalty, `class_weights` is [classes]."""
    estimator = LogisticRegression(alpha=1 / c, max_iter=1000, class_weight=_to_mapping(class_weights))
    return LinearHead.from_estimator(estimator.fit(x, labels))


def fit_svm(x: Any, labels: np.ndarray, c: float, seed: int, class_weights: np.ndarray | None = None) -> LinearHead:
    """Fit a one-vs-rest linear SVM to `x` [rows, features], dense or sparse. `class_weights` is [classes]."""
    return LinearHead.from_estimator(
        LinearSVC(C=c, random_state=seed, class_weight=_to_mapping(class_weights)).fit(x, labels)
    )


def _to_mapping(class_weights: np.ndarray | None) -> dict[int, float] | None:
    return None if class_weights is None else dict(enumerate(class_weights.tolist()))


def fit_mixing_weights(
    scores: np.ndarray, labels: np.ndarray, default_weights: np.ndarray, l2_penalty: np.ndarray
) -> np.ndarray:
    """Fit the positive weights w that minimise the cross-entropy of softmax(`scores` w).

    Targets are smoothed by one example, so that a few correct rows do not drive w to its upper bound.

    Args:
        scores: [rows, classes, heads], held-out scores.
        labels: [rows], class indices.
        default_weights: [heads], the initial w, which is also the result if there are no rows.
        l2_penalty: [heads], the coefficient of (w − `default_weights`)² in the loss.

    Returns:
        w, [heads].
    """
    if not len(labels):
        return default_weights
    row_count, class_count, _ = scores.shape
    targets = np.full((row_count, class_count), 1 / class_count / (row_count + 1))
    targets[np.arange(row_count), labels] += row_count / (row_count + 1)

    def compute_loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(scores @ w, axis=1)
        gradient = np.tensordot(np.exp(log_p) - targets, scores) + 2 * l2_penalty * (w - default_weights)
        return l2_penalty @ (w - default_weights) ** 2 - (targets * log_p).sum(), gradient

    return minimize(compute_loss, default_weights, jac=True, bounds=[(0.01, 100)] * len(default_weights)).x


def fit_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor on held-out `scores` [rows, classes] that minimises their cross-entropy for `labels` [rows]."""
    return float(fit_mixing_weights(scores[..., None], labels, np.ones(1), np.zeros(1))[0])


def calibrate_head(head: LinearHead, scores: np.ndarray, labels: np.ndarray) -> LinearHead:
    """Return `head` scaled by the temperature fitted to held-out `scores` [rows, classes] and `labels` [rows]."""
    return head * fit_temperature(scores, labels)
