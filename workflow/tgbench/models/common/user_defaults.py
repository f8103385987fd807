"""The model settings that a user's data gets by default, in `TextClassifier` and in a dataset with a `path`."""

from typing import Any


def get_user_data_settings() -> dict[str, Any]:
    """Return the defaults on a user's data, each for every model that has that setting.

    They change neither the result nor the cost for short, distinct texts in up to 200 balanced classes.
    """
    return {
        "max_words": 4096,
        "max_tokens": 4096,
        "window_tokens": 512,
        "balance_rare_classes": True,
        "group_near_duplicates": True,
        "single_fold_above": 200,
    }
