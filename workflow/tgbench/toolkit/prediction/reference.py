"""What a saved model keeps of its training texts, to flag texts that are out of scope and to find the nearest rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from tgbench.corpus.documents import Documents
from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.corpus.text_index import TextIndex
from tgbench.models.common.base import Task
from tgbench.models.common.fitting import select_task_rows
from tgbench.toolkit.prediction.columns import NO_ROW, Predictions
from tgbench.toolkit.prediction.scope import NEIGHBOUR_COUNT, Neighbours, ScopeDetector, assign_folds, has_only_symbols
from tgbench.toolkit.prediction.text_embeddings import EncoderModel, embed_documents, fit_token_weights

REFERENCE_FILE = "training_reference.safetensors"
NEAREST_ROW_COUNT = 3
# The detector holds a random sample of the training texts, so that its cost for each text is bounded.
MAX_LABELLED_COUNT, MAX_UNLABELLED_COUNT, MIN_COUNT_PER_CLASS = 20_000, 10_000, 5
SCORE_CHUNK_SIZE = 4096
# Above the score of any embedding.
SYMBOLS_ONLY_SCORE = 2.0


@dataclass(frozen=True)
class TrainingReference:
    """The embeddings of a model's training texts, and their `ScopeDetector`."""

    detector: ScopeDetector
    text_index: TextIndex
    """Of the distinct training texts."""
    scope_scores: np.ndarray
    """[distinct training texts], so that a model that stores their embeddings need not encode them again."""
    flags_symbols: bool
    """Whether a text without a letter or digit is out of scope: it is unless a labelled text has none."""
    embeddings: np.ndarray
    """[labelled rows, embedding_dim]. Of the rows with the same text and label, only the first is kept."""
    row_numbers: np.ndarray
    """[labelled rows]."""
    token_weights: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """The result of `fit_token_weights`."""

    @classmethod
    def fit(
        cls, texts: list[str], embeddings: np.ndarray, class_indices: np.ndarray, row_numbers: np.ndarray, seed: int
    ) -> Self:
        """Build the reference.

        Args:
            texts: The training texts, labelled or not.
            embeddings: Unit vectors, [texts, embedding_dim].
            class_indices: [texts], -1 for an unlabelled text.
            row_numbers: [texts], NO_ROW for a class name, which is not a sample of the texts to be predicted.
            seed: The seed of the sample and of the folds.
        """
        # Rounded as they are saved, so that saving changes no result.
        embeddings = embeddings.astype(np.float16).astype(np.float32)
        is_labelled, is_row = class_indices >= 0, row_numbers != NO_ROW
        text_ids = pd.factorize(np.array(texts, object))[0]
        labelled, unlabelled = _sample_texts(texts, text_ids, class_indices, seed)
        folds = np.full(len(labelled), -1)
        folds[is_row[labelled]] = assign_folds(class_indices[labelled[is_row[labelled]]])
        detector, unlabelled_scores = ScopeDetector.fit(embeddings[labelled], folds, embeddings[unlabelled])

        first_indices = np.unique(text_ids, return_index=True)[1]
        scores = np.full(len(first_indices), np.nan)
        scores[text_ids[unlabelled]] = unlabelled_scores
        scores[text_ids[is_labelled]] = -detector.threshold
        unscored = np.flatnonzero(np.isnan(scores))
        for start in tqdm(range(0, len(unscored), SCORE_CHUNK_SIZE), desc="Scoring scope", unit=" batches", delay=5):
            chunk = unscored[start : start + SCORE_CHUNK_SIZE]
            scores[chunk] = detector.compute_scores(embeddings[first_indices[chunk]])

        rows = np.flatnonzero(is_labelled & is_row)
        rows = rows[np.argsort(row_numbers[rows], kind="stable")]
        rows = rows[~pd.DataFrame({"text": text_ids[rows], "class": class_indices[rows]}).duplicated().to_numpy()]
        return cls(
            detector,
            TextIndex.from_texts([texts[index] for index in first_indices]),
            scores,
            not any(has_only_symbols(texts[index]) for index in rows),
            embeddings[rows],
            row_numbers[rows],
        )

    @classmethod
    def from_task(
        cls, model: EncoderModel, task: Task, labels: np.ndarray, roles: np.ndarray, row_numbers: np.ndarray
    ) -> Self:
        """Build the reference of a fitted `model`.

        Args:
            model: The model.
            task: What it was fitted on, from `attach_task_embeddings`.
            labels: [rows], from which `task` was built.
            roles: [rows], likewise.
            row_numbers: [rows], as in `fit`.
        """
        train_rows, validation_rows, unlabelled_rows, _ = select_task_rows(labels, roles)
        documents = task.train + task.validation + task.unlabelled
        rows = np.concatenate([train_rows, validation_rows, unlabelled_rows])[: len(documents)]
        class_indices = np.concatenate([task.labels, task.validation_labels, np.full(len(task.unlabelled), -1)])
        token_weights = fit_token_weights(model, documents.texts)
        embeddings = embed_documents(model, documents, token_weights)[0]
        reference = cls.fit(documents.texts, embeddings, class_indices, row_numbers[rows], task.seed)
        return replace(reference, token_weights=token_weights)

    def predict(self, model: EncoderModel, documents: Documents, explain: bool) -> Predictions:
        """Return the predictions of `model` for one or more `documents`, with the nearest rows if `explain` is set."""
        indices = self.text_index.find_rows(documents.texts)
        needs_embedding = (indices < 0) | explain
        embedded_rows, other_rows = np.flatnonzero(needs_embedding), np.flatnonzero(~needs_embedding)
        scores, probabilities = self.scope_scores[indices], []
        nearest_rows = np.full((len(documents), NEAREST_ROW_COUNT if explain else 0), NO_ROW)
        if len(embedded_rows):
            embeddings, embedded_documents = embed_documents(model, documents.take(embedded_rows), self.token_weights)
            probabilities.append(model.predict_proba(embedded_documents))
            scores[indices < 0] = self.detector.compute_scores(embeddings[indices[embedded_rows] < 0])
            if explain:
                nearest = Neighbours.find(self.embeddings, embeddings, NEAREST_ROW_COUNT).indices
                nearest_rows[:, : nearest.shape[1]] = self.row_numbers[nearest]
        if len(other_rows):
            probabilities.append(model.predict_proba(documents.take(other_rows)))
        if self.flags_symbols:
            scores[list(map(has_only_symbols, documents.texts))] = SYMBOLS_ONLY_SCORE
        order = np.argsort(np.concatenate([embedded_rows, other_rows]))
        return Predictions(np.concatenate(probabilities)[order], scores[:, None], nearest_rows)

    def save(self, directory: Path) -> None:
        """Write REFERENCE_FILE in `directory`."""
        arrays = self.detector.to_arrays() | {
            "digests": self.text_index.digests,
            "scope_scores": self.scope_scores,
            "flags_symbols": np.array([self.flags_symbols]),
            "embeddings": self.embeddings.astype(np.float16),
            "row_numbers": self.row_numbers,
            "token_weights": self.token_weights,
        }
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, directory / REFERENCE_FILE)

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return the reference in `directory`, or None if the model was saved without one."""
        if not (directory / REFERENCE_FILE).exists():
            return None
        arrays = load_file(directory / REFERENCE_FILE)
        return cls(
            ScopeDetector.from_arrays(arrays),
            TextIndex(arrays["digests"]),
            arrays["scope_scores"],
            arrays["flags_symbols"].item(),
            arrays["embeddings"].astype(np.float32),
            arrays["row_numbers"],
            arrays["token_weights"],
        )


def _sample_texts(
    texts: list[str], text_ids: np.ndarray, class_indices: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the detector's labelled and unlabelled texts, in random order.

    A group of near duplicates gives one text, labelled if it has one. Otherwise a held-out text would be near its
    own duplicate, and the threshold would be too low for new texts.
    """
    order = np.random.default_rng(seed).permutation(len(texts))
    order = order[np.argsort(class_indices[order] < 0, kind="stable")]
    order = order[~pd.Series(text_ids[order]).duplicated().to_numpy()]
    labelled, unlabelled = order[class_indices[order] >= 0], order[class_indices[order] < 0]
    ranks_in_class = pd.Series(labelled).groupby(class_indices[labelled]).cumcount().to_numpy()
    labelled = labelled[(np.arange(len(labelled)) < MAX_LABELLED_COUNT) | (ranks_in_class < MIN_COUNT_PER_CLASS)]
    sample = np.concatenate([labelled, unlabelled[:MAX_UNLABELLED_COUNT]])
    sample = sample[~pd.Series(group_near_duplicates(texts[index] for index in sample)).duplicated().to_numpy()]
    labelled, unlabelled = sample[class_indices[sample] >= 0], sample[class_indices[sample] < 0]
    return labelled, unlabelled if len(unlabelled) > NEIGHBOUR_COUNT else unlabelled[:0]
