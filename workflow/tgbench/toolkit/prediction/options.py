"""The options of `tgbench predict` and `TextClassifier.predict_table`."""

from dataclasses import dataclass
from numbers import Integral, Real

from tgbench.errors import InputError


@dataclass(frozen=True)
class PredictionOptions:
    """Which columns a prediction has, and how it is computed. Invalid values raise `InputError`."""

    top_k: int | None = None
    """The number of most probable labels to list. It is reduced to the number of classes."""
    min_confidence: float | None = None
    """The confidence below which `predicted` is left blank."""
    explain: bool = False
    """Whether to list the nearest labelled training rows."""
    fast: bool = False
    """Whether a student model answers the rows on which it is certain."""

    def __post_init__(self) -> None:
        if not (self.top_k is None or (isinstance(self.top_k, Integral) and self.top_k >= 1)):
            raise InputError(f"--top-k (top_k) must be an integer of at least 1, got {self.top_k!r}.")
        if not (
            self.min_confidence is None or (isinstance(self.min_confidence, Real) and 0 <= self.min_confidence <= 1)
        ):
            raise InputError(f"--min-confidence (min_confidence) must be from 0 to 1, got {self.min_confidence!r}.")
        if self.explain and self.fast:
            raise InputError("--explain needs every row's embedding, which --fast does not compute. Pass only one.")
