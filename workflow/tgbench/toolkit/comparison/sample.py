"""Scoring the model that `compare` chose on the random rows among those that `suggest` selected."""

import logging
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.toolkit.classifier import TextClassifier
from tgbench.toolkit.labelling.random_sample import find_random_rows
from tgbench.toolkit.tables.labelled_file import LabelledFile


def score_random_rows(file: LabelledFile, model: TextClassifier, embeddings: np.ndarray | None) -> np.ndarray | None:
    """Fit a clone of `model` without the random sample in `file`, and score it on that.

    Cross-validation would omit a fifth of the informative rows, each the only label in its cluster.

    Args:
        file: The labelled and unlabelled rows.
        model: The classifier, which is not changed.
        embeddings: As for `TextClassifier.fit`.

    Returns:
        bool [distinct random texts]: whether the prediction is correct.
        None if `suggest` did not select the labelled rows, or the other rows have fewer than two classes.
    """
    labelled_indices = np.flatnonzero(file.labels != "")
    indices = labelled_indices[find_random_rows(file.texts[labelled_indices], file.unlabelled_texts)]
    if not len(indices):
        return None
    groups = group_near_duplicates(file.texts, file.labels)
    indices = indices[np.unique(groups[indices], return_index=True)[1]]
    corpus = file.corpus.copy()
    corpus.loc[np.isin(groups, groups[indices]), ["text", "label"]] = ""
    if len(set(corpus["label"]) - {""}) < 2:
        return None
    model = clone(model)
    # The warnings of this fit repeat those of the fit on all rows.
    logging.disable(logging.WARNING)
    try:
        replace(file, corpus=corpus).fit_classifier(model, embeddings)
    finally:
        logging.disable(logging.NOTSET)
    probabilities = model.predict_proba(file.texts[indices], None if embeddings is None else embeddings[indices])
    return model.classes_[probabilities.argmax(axis=1)] == file.labels[indices].to_numpy(str)
