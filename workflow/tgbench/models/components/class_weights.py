"""The weight of each class in training, from the settings `class_weight` and `balance_rare_classes`."""

import numpy as np

from tgbench.corpus.labels import format_label
from tgbench.errors import create_unknown_name_error
from tgbench.models.common.declaration import ClassWeightSettings

# Training labels are imbalanced if the largest class is at least this many times the size of the smallest.
MIN_IMBALANCE_RATIO = 3


def compute_class_weights(
    settings: ClassWeightSettings, train_labels: np.ndarray, all_labels: np.ndarray
) -> np.ndarray | None:
    """Resolve the settings to a weight for each training class.

    Args:
        settings: The model's settings.
        train_labels: [training rows], the labels as the user wrote them.
        all_labels: The labels that the keys of a `class_weight` mapping may name. A fold may lack a rare class.

    Returns:
        float64 [classes], in sorted order of the labels; or None if the classes are not weighted.
    """
    classes, counts = np.unique(train_labels, return_counts=True)
    if isinstance(settings.class_weight, dict):
        names = [format_label(label) for label in classes]
        weights = {format_label(label): weight for label, weight in settings.class_weight.items()}
        # As in scikit-learn, a mapping that covers every class may have other keys too.
        if not weights.keys() >= set(names):
            valid_names = {format_label(label) for label in set(all_labels)} - {""}
            if unknown_names := sorted(weights.keys() - valid_names):
                raise create_unknown_name_error("class in class_weight:", unknown_names[0], valid_names)
        return np.array([weights.get(name, 1.0) for name in names])
    is_imbalanced = counts.max() >= MIN_IMBALANCE_RATIO * counts.min()
    if settings.class_weight == "balanced" or (settings.balance_rare_classes and is_imbalanced):
        return counts.mean() / counts
    return None
