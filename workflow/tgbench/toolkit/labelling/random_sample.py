"""The random rows among those that `suggest` selects, and their recognition from the texts alone.

Informative rows are no sample of the texts to be predicted, so an accuracy on them is biased. Every fifth suggested row
is therefore the unlabelled text with the lowest digest. A digest is independent of a text's meaning, so those rows are
a random sample, which stays recognisable in any copy of the file without a column that marks it.
"""

from collections.abc import Iterable

import numpy as np
from scipy import stats

from tgbench.toolkit.text_digests import hash_texts

RANDOM_ROW_INTERVAL = 5
# Under 1% of randomly labelled files reach this by chance. They get a wider interval, which is still valid.
MAX_P_VALUE = 1e-4


def select_random_rows(texts: Iterable[str], count: int) -> np.ndarray:
    """Return the indices of the `count` of `texts` that have the lowest digests."""
    return np.argsort(hash_texts(texts), kind="stable")[:count]


def find_random_rows(labelled_texts: Iterable[str], unlabelled_texts: Iterable[str] = ()) -> np.ndarray:
    """Return the indices of the random sample in `labelled_texts`: none unless more digests are low than by chance."""
    digests, ranks = np.unique(hash_texts(labelled_texts), return_inverse=True)
    all_digests, labelled_count = np.union1d(digests, hash_texts(unlabelled_texts)), len(digests)
    # At least half of the labelled texts remain for training.
    counts = np.arange(1, labelled_count // 2 + 1)
    lowest = digests[: len(counts)]
    # The probability that the k-th lowest digest is so low: among uniform values, and among the file's own digests.
    # The second test is more powerful, but needs the pool that `suggest` sampled.
    p_values = np.minimum(
        stats.binom.sf(counts - 1, labelled_count, lowest / 2.0**64),
        stats.hypergeom.sf(counts - 1, len(all_digests), labelled_count, all_digests.searchsorted(lowest) + 1),
    )
    return np.flatnonzero(ranks <= p_values.argmin()) if p_values.min(initial=1) <= MAX_P_VALUE else ranks[:0]
