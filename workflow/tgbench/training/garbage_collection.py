"""The process-wide settings of Python's garbage collector. Only entry points change them."""

import atexit
import gc
import sys

# Collections of the middle generation between full collections. Python's default is 10.
FULL_COLLECTION_THRESHOLD = 1000


def reduce_full_collections() -> None:
    """Make full collections rare, and skip those at exit. Young objects are collected as often as before.

    torch and scikit-learn create half a million objects that are never freed. Traversing them repeatedly during the
    imports and again at exit takes a sixth of a short command's time.
    """
    gc.set_threshold(*gc.get_threshold()[:2], FULL_COLLECTION_THRESHOLD)
    atexit.register(_skip_final_collections)


def _skip_final_collections() -> None:
    # triton, which torch's optimisers import, prints every object of its own that was not freed as a leak.
    if "triton" not in sys.modules:
        gc.freeze()
