"""Any of the models as a scikit-learn estimator for raw text."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tgbench.corpus.class_names import ClassNames, parse_class_names
from tgbench.corpus.cleaning import Cleaning, WordFilter
from tgbench.corpus.documents import Documents
from tgbench.corpus.labels import format_label
from tgbench.errors import InputError
from tgbench.models.common import registry
from tgbench.models.common.declaration import Need
from tgbench.models.common.fitting import build_task, fit_model
from tgbench.models.common.user_defaults import get_user_data_settings
from tgbench.steps import preprocessing, resolution
from tgbench.toolkit import saved_model
from tgbench.toolkit.arguments import (
    check_unlabelled_marker,
    encode_labels,
    get_column_name,
    parse_labels,
    parse_row_numbers,
    parse_texts,
)
from tgbench.toolkit.model_inputs import create_documents, draw_roles, report_suspected_typos
from tgbench.toolkit.prediction.columns import NO_ROW
from tgbench.toolkit.prediction.options import PredictionOptions
from tgbench.toolkit.prediction.predictor import Predictor
from tgbench.toolkit.prediction.reference import TrainingReference
from tgbench.toolkit.prediction.text_embeddings import attach_task_embeddings, has_encoder
from tgbench.toolkit.resources import fetch_nltk_resource, fetch_resource, fetch_stop_words, select_encoder_name
from tgbench.toolkit.sklearn_labels import decode_labels
from tgbench.toolkit.text_digests import TrainingDigests
from tgbench.training.seeding import seed_generators

# Settings that make a text's prediction independent of the texts that are predicted in the same call.
INDEPENDENT_PREDICTION_SETTINGS = {"dyngraph-bert": {"propagate_at_test": False}}
NULLABLE_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
PREDICTION_BATCH_SIZE = 2048


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier with the interface of scikit-learn. A label that is None, NaN or blank means unlabelled.

    The vectors, encoder, parser and word lists are fetched only if the model needs them.

    Args:
        model: A name from `tgbench list`, or the path of a model's source file.
        settings: The model's own settings.
        vectors: The word vectors, as in a config; "auto" derives them from the encoder.
        encoder: A hub name or a directory; "auto" selects a small encoder for the language of the texts.
        parser: A spaCy pipeline, by name or directory.
        stop_words: "nltk", or a file with one word per line.
        wordnet: "nltk", a path to WordNet, or None to augment without synonyms.
        cleaning: The fields of `Cleaning`.
        validation: The fraction or number of labelled texts that a network holds out for early stopping.
        class_weight: "balanced", or a weight for each label. By default, imbalanced labels are balanced.
        unlabelled: A further label that marks an unlabelled text, such as -1; "" declares that there is none.
        class_names: Class names, or a description for each label, which are learnt from as well as any labels.
        seed: The seed of the validation split and of the model.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        classes_: [classes], the sorted labels of the training texts.
    """

    def __init__(
        self,
        model: str = "knn-smooth",
        *,
        settings: dict[str, Any] | None = None,
        vectors: str = "auto",
        encoder: str = "auto",
        parser: str = "en_core_web_sm",
        stop_words: str = "nltk",
        wordnet: str | None = "nltk",
        cleaning: dict[str, Any] | None = None,
        validation: float = 0.1,
        class_weight: str | Mapping[Any, float] | None = None,
        unlabelled: str | float | None = None,
        class_names: ClassNames | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.model = model
        self.settings = settings
        self.vectors = vectors
        self.encoder = encoder
        self.parser = parser
        self.stop_words = stop_words
        self.wordnet = wordnet
        self.cleaning = cleaning
        self.validation = validation
        self.class_weight = class_weight
        self.unlabelled = unlabelled
        self.class_names = class_names
        self.seed = seed
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(
        self,
        X: Iterable[str],
        y: Iterable[Any],
        embeddings: np.ndarray | None = None,
        row_numbers: Iterable[int] | None = None,
    ) -> Self:
        """Fit the model, and return this estimator.

        Args:
            X: The texts, as a list, a Series or a one-column DataFrame.
            y: A label for each text: all strings or all numbers, each perhaps inside a list or as the one true key
                of a mapping.
            embeddings: [texts, embedding_dim] from this model's encoder, to avoid computing them again. With
                `class_names`, it also has a row for each of those, after the texts.
            row_numbers: The number by which `explain` refers to each text; by default its index in `X`.
        """
        texts = parse_texts(X)
        decoded_y = decode_labels(y)
        labels = parse_labels(decoded_y, len(texts), self.unlabelled)
        check_unlabelled_marker(labels, self.unlabelled)
        if decoded_y is not y:
            # `cross_val_predict` orders its columns by `classes_`, which must therefore stay encoded.
            labels = [None if label is None else int(index) for label, index in zip(labels, y, strict=True)]
        training_digests = TrainingDigests.from_texts(texts, [label is not None for label in labels])
        name_texts, name_labels = parse_class_names(self.class_names, labels)
        numbers = np.append(parse_row_numbers(row_numbers, len(texts)), np.full(len(name_texts), NO_ROW))
        class_indices, classes = encode_labels(labels + name_labels)
        report_suspected_typos(classes[class_indices[class_indices >= 0]], numbers[class_indices >= 0])
        model_name = registry.register_model(str(self.model))
        # A plug-in may initialise its weights in its constructor.
        with seed_generators(self.seed, import_torch=model_name in registry.user_models):
            model = registry.create_model(model_name, self._resolve_settings(model_name), self.device)
        defaults = get_user_data_settings()
        model.settings.check_ignored_keys(
            [key for key, value in (self.settings or {}).items() if value != defaults.get(key)]
        )
        needs, cleaning = model.settings.needs, Cleaning.parse(self.cleaning or {}, "cleaning")
        needs_validation = model.settings.validation == "needed"
        roles = draw_roles(texts, class_indices, model_name, needs_validation, self.validation, self.seed)

        all_texts = texts + name_texts
        tokens = preprocessing.tokenise_texts(all_texts, cleaning.tokeniser)
        stop_words = fetch_stop_words(self.stop_words) if cleaning.drop_stop_words else []
        word_filter = preprocessing.fit_word_filter(tokens, roles, cleaning.min_count, stop_words)
        documents = create_documents(all_texts, tokens, word_filter, cleaning.tokeniser, self.parser, needs, embeddings)
        self.encoder_ = select_encoder_name(texts, self.encoder) if _uses_encoder(needs, self.vectors) else None
        vectors_path = encoder_path = None
        if "vectors" in needs:
            vectors_name = self.encoder_ if self.vectors == "auto" else self.vectors
            vectors_path = fetch_resource(resolution.resolve_vectors(str(vectors_name)))
        if "encoder" in needs:
            encoder_path = fetch_resource(resolution.resolve_encoder(str(self.encoder_)))
        # An unlabelled row's index of -1 selects a class too, but its role keeps that label from the model.
        task, training_classes = build_task(
            model.settings,
            documents,
            classes[class_indices],
            roles,
            self.seed,
            vectors_path,
            encoder_path,
            len(name_texts),
        )
        if name := model.settings.second_encoder:
            second_encoder = resolution.resolve_encoder(name, config_key=f"The second encoder of {model_name}")
            task = replace(task, second_encoder=fetch_resource(second_encoder))
        task = attach_task_embeddings(model, task)
        if "copies" in needs:
            wordnet_path = fetch_nltk_resource("wordnet", self.wordnet) if self.wordnet else None
            copies = preprocessing.augment_training_texts(documents.texts, roles, wordnet_path, self.seed)
            task = replace(task, copies=copies)
        fit_model(model, task)

        self.reference_ = (
            TrainingReference.from_task(model, task, class_indices, roles, numbers) if has_encoder(model) else None
        )
        self.training_digests_: TrainingDigests | None = training_digests
        self.model_, self.classes_ = model, np.array(training_classes, classes.dtype)
        self.name_, self.tokeniser_, self.word_filter_ = model_name, cleaning.tokeniser, word_filter
        self.text_column_: str | list[str] | None = get_column_name(X, "X")
        self.label_column_ = get_column_name(y, "y")
        return self

    def _resolve_settings(self, model_name: str) -> dict[str, Any]:
        fields = registry.get_card(model_name).settings.model_fields
        defaults = {key: value for key, value in get_user_data_settings().items() if key in fields}
        settings = defaults | INDEPENDENT_PREDICTION_SETTINGS.get(model_name, {}) | (self.settings or {})
        if self.class_weight is None:
            return settings
        if "class_weight" not in fields:
            raise InputError(
                f"class_weight is {self.class_weight!r}, but the model {model_name} does not support class weights: "
                "its Settings have no class_weight. Remove the parameter, or use a built-in model."
            )
        return settings | {"class_weight": self.class_weight}

    def predict_proba(self, X: Iterable[str], embeddings: np.ndarray | None = None) -> np.ndarray:
        """Return [texts, classes]: probabilities in the order of `classes_`. The arguments are as in `fit`."""
        check_is_fitted(self, "model_")
        texts = parse_texts(X)
        if not texts:
            return np.empty((0, len(self.classes_)))
        return self.model_.predict_proba(self._build_documents(texts, embeddings))

    def _build_documents(self, texts: list[str], embeddings: np.ndarray | None = None) -> Documents:
        settings, tokens = self.model_.settings, preprocessing.tokenise_texts(texts, self.tokeniser_)
        needs = set() if settings.test_text == "in_training" else settings.needs
        return create_documents(texts, tokens, self.word_filter_, self.tokeniser_, self.parser, needs, embeddings)

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Return [texts]: the most probable label of each text in `X`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def predict_table(
        self,
        X: Iterable[str],
        *,
        top_k: int | None = None,
        min_confidence: float | None = None,
        explain: bool = False,
        fast: bool = False,
    ) -> pd.DataFrame:
        """Return the columns that `tgbench predict` adds, with a row for each text and the index of a pandas `X`.

        Args:
            X: The texts, as in `fit`. An empty one gets missing values.
            top_k: Add this many of the most probable labels, each with its confidence.
            min_confidence: Leave `predicted` missing if its confidence is below this.
            explain: Add the `row_numbers` of the three nearest labelled training texts.
            fast: Let a student model answer where it is certain. `attrs["agreement"]` is then the measured `Agreement`.
        """
        texts, predictor = (
            parse_texts(X),
            self.create_predictor(PredictionOptions(top_k, min_confidence, explain, fast)),
        )
        predictor.prepare(texts)
        batches = map(list, batched(texts, PREDICTION_BATCH_SIZE)) if texts else [texts]
        table = pa.concat_tables(map(predictor.predict_columns, batches)).to_pandas(types_mapper=NULLABLE_DTYPES.get)
        if agreement := predictor.measure_agreement():
            table.attrs["agreement"] = agreement
        return table.set_axis(X.index) if isinstance(X, pd.Series | pd.DataFrame) else table

    def create_predictor(self, options: PredictionOptions) -> Predictor:
        """Return the `Predictor` with `options`, which labels an input one batch at a time."""
        check_is_fitted(self, "model_")
        return Predictor(self.model_, self.classes_, self.reference_, self._build_documents, options)

    def score(self, X: Iterable[str], y: Iterable[Any], sample_weight: Iterable[float] | None = None) -> float:
        """Return the accuracy on the labelled texts. `y` is as in `fit`, and `sample_weight` has one value per text."""
        check_is_fitted(self, "model_")
        texts = parse_texts(X)
        labels = parse_labels(y, len(texts), self.unlabelled)
        if "-1" not in map(format_label, self.classes_):
            check_unlabelled_marker([*labels, *self.classes_], self.unlabelled)
        indices = [index for index, label in enumerate(labels) if label is not None]
        if not indices:
            raise InputError(f"None of the {len(labels)} texts has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.array(list(sample_weight))
        if weights is not None and len(weights) != len(texts):
            raise InputError(f"There are {len(texts)} texts but {len(weights)} sample weights.")
        expected, predicted = [labels[index] for index in indices], self.predict([texts[index] for index in indices])
        return float(accuracy_score(expected, predicted, sample_weight=None if weights is None else weights[indices]))

    def save(self, model_directory: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a self-contained `model_directory`. `overwrite` allows replacing a saved model, and nothing else."""
        check_is_fitted(self, "model_")
        # Every setting is written out, so that a later change of default cannot alter this model.
        fitted_parameters: dict[str, Any] = {
            "model": self.name_,
            "settings": self.model_.settings.model_dump(mode="json"),
        }
        # Only `fit` reads the class names, and JSON has no integer keys.
        fitted_parameters["class_names"] = None
        if self.class_weight is not None:
            # JSON has no NumPy keys.
            fitted_parameters["class_weight"] = self.model_.settings.model_dump(mode="json").get("class_weight")
        manifest = {
            "parameters": self.get_params() | fitted_parameters | {"encoder": self.encoder_ or self.encoder},
            "classes": self.classes_.tolist(),
            "tokeniser": self.tokeniser_,
            "word_filter": self.word_filter_.model_dump(mode="json"),
            "text_column": self.text_column_,
            "label_column": self.label_column_,
        }
        saved_model.write_model(Path(model_directory), manifest, self._save_files, overwrite)

    def _save_files(self, directory: Path) -> None:
        for part in filter(None, [self.model_, self.reference_, self.training_digests_]):
            part.save(directory)


def load(
    model_directory: str | PathLike[str], device: str = "auto", model_file: str | PathLike[str] | None = None
) -> TextClassifier:
    """Load a classifier that `TextClassifier.save` wrote. Needs no network.

    Args:
        model_directory: The saved model. No code is ever imported from it, or from a path that it names.
        device: "auto", "cpu", "cuda" or "cuda:N".
        model_file: The source file of a custom model.

    Returns:
        The fitted classifier.
    """
    if model_file:
        registry.register_model(str(model_file))
    with saved_model.open_model(Path(model_directory)) as (manifest, files_directory):
        classifier = TextClassifier(**manifest["parameters"] | {"device": device})
        if classifier.model not in registry.list_models():
            raise InputError(
                f"{model_directory} contains the custom model {classifier.model!r}. "
                "Pass its source file with --model (model_file=)."
            )
        classifier.name_, classifier.classes_ = classifier.model, np.array(manifest["classes"])
        classifier.tokeniser_, classifier.word_filter_ = manifest["tokeniser"], WordFilter(**manifest["word_filter"])
        classifier.text_column_, classifier.label_column_ = manifest["text_column"], manifest.get("label_column")
        classifier.model_ = registry.create_model(classifier.model, classifier.settings or {}, device)
        classifier.model_.load(files_directory)
        classifier.reference_ = TrainingReference.load(files_directory)
        classifier.training_digests_ = TrainingDigests.load(files_directory)
        classifier.encoder_ = (
            classifier.encoder if _uses_encoder(classifier.model_.settings.needs, classifier.vectors) else None
        )
    return classifier


def _uses_encoder(needs: set[Need], vectors: str) -> bool:
    return "encoder" in needs or ("vectors" in needs and vectors == "auto")
