"""Grouping texts that are equal apart from case and spacing."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def group_exact_duplicates(texts: Iterable[str]) -> np.ndarray:
    """Return int64 [texts]: group ids from 0, equal for `texts` that differ at most in case and spacing."""
    return pd.factorize(np.array([" ".join(text.casefold().split()) for text in texts], dtype=object))[0]
