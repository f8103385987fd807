"""From texts to the columns of `tgbench predict`, for both the command and `TextClassifier.predict_table`."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.models.common.base import Model
from tgbench.toolkit.prediction.cascade import MIN_TEXT_COUNT, Agreement, Cascade, sample_texts
from tgbench.toolkit.prediction.columns import Predictions, build_columns
from tgbench.toolkit.prediction.options import PredictionOptions
from tgbench.toolkit.prediction.reference import NEAREST_ROW_COUNT, TrainingReference
from tgbench.toolkit.prediction.scope import UNCALIBRATED_THRESHOLD
from tgbench.toolkit.prediction.text_embeddings import get_token_table, has_encoder, quantise_encoder

log = logging.getLogger(__name__)


class Predictor:
    """A fitted model with prediction options, for one input.

    Args:
        model: The fitted model.
        classes: [classes], its labels.
        reference: None if the model has no encoder, or was saved without a reference.
        build_documents: Preprocesses texts for `model`.
        options: The options.

    Raises:
        InputError: `options.explain` is set and there is no `reference`.
    """

    def __init__(
        self,
        model: Model[Any],
        classes: np.ndarray,
        reference: TrainingReference | None,
        build_documents: Callable[[list[str]], Documents],
        options: PredictionOptions,
    ) -> None:
        self.model, self.classes, self.reference = model, classes, reference
        self.build_documents, self.options = build_documents, options
        self.cascade: Cascade | None = None
        if options.explain and not has_encoder(model):
            raise InputError("--explain needs a model that embeds new texts with an encoder, such as knn-smooth.")
        if has_encoder(model) and not reference:
            cause = "This model was saved without the embeddings of its training rows"
            if options.explain:
                raise InputError(f"{cause}, which --explain needs. Train it again.")
            log.warning(f"{cause}, so there is no column out_of_scope. To get it, train the model again.")

    def prepare(self, texts: Iterable[str]) -> None:
        """Train the student if `options.fast` is set. Only then are `texts`, the whole input, iterated over."""
        if not self.options.fast:
            return
        if not has_encoder(self.model):
            log.warning("--fast has no effect, because this model runs no encoder when it predicts.")
            return
        sample = sample_texts(filter(None, texts))
        if len(sample) < MIN_TEXT_COUNT:
            log.warning(
                f"--fast needs {MIN_TEXT_COUNT:,} distinct texts to save time, and found {len(sample):,}. "
                "The full model answers every row."
            )
            return
        predict_deferred = partial(self._predict_texts, quantise_encoder(self.model))
        self.cascade = Cascade(predict_deferred, get_token_table(self.model), sample, self.options.min_confidence)

    def predict_columns(self, texts: list[str]) -> pa.Table:
        """Return a row for each of `texts`. That of an empty text has only nulls."""
        nonempty_texts = list(filter(None, texts))
        predictions = (self.cascade.predict if self.cascade else self.predict_exactly)(nonempty_texts)
        is_empty = np.array([not text for text in texts], bool)
        indices = pa.array((~is_empty).cumsum() - 1, mask=is_empty)
        has_threshold = self.reference is not None and self.reference.detector.threshold < UNCALIBRATED_THRESHOLD
        return build_columns(predictions, self.classes, self.options, has_threshold).take(indices)

    def predict_exactly(self, texts: list[str]) -> Predictions:
        """Return the full model's predictions for `texts`, computed once for each distinct text."""
        return self._predict_texts(self.model, texts)

    def _predict_texts(self, model: Model[Any], texts: list[str]) -> Predictions:
        if not texts:
            return Predictions(
                np.empty((0, len(self.classes))),
                np.empty((0, 1 if self.reference else 0)),
                np.empty((0, NEAREST_ROW_COUNT if self.options.explain else 0), np.int64),
            )
        index_by_text = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        documents = self.build_documents(list(index_by_text))
        if self.reference and has_encoder(model):
            predictions = self.reference.predict(model, documents, self.options.explain)
        else:
            predictions = Predictions.from_probabilities(model.predict_proba(documents))
        return predictions.take([index_by_text[text] for text in texts])

    def measure_agreement(self) -> Agreement | None:
        """Return the agreement of all predictions so far with the full model's, or None if there is no student."""
        return self.cascade.measure_agreement(self.predict_exactly) if self.cascade else None
