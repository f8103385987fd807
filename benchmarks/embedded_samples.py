"""Samples of the development corpora with cached embeddings, for the benchmarks that fit a model many times."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import CONFIG, WORKSPACE
from tgbench.corpus.cleaning import Cleaning
from tgbench.corpus.documents import Documents
from tgbench.corpus.splits import draw_split
from tgbench.features.encoder import Encoder, load_sentence_encoder
from tgbench.models.common import registry
from tgbench.models.common.declaration import SENTENCE_ENCODER
from tgbench.models.common.fitting import build_task, fit_model
from tgbench.models.common.user_defaults import get_user_data_settings
from tgbench.steps import preprocessing
from tgbench.steps.resolution import resolve_encoder
from tgbench.studies.step_factory import StepFactory

SAMPLE_SIZES = {"trec": 4000, "stackoverflow": 4000, "biomedical": 3000, "banking77": 8000, "mr": 3000}
CACHE_DIRECTORY = Path("results/cache/benchmarks")
MAX_TOKENS = 128


@dataclass(frozen=True)
class Sample:
    documents: Documents
    labels: np.ndarray
    """[documents], indices into `classes`."""
    classes: np.ndarray


def load_encoder() -> Encoder:
    """Return the default encoder for English."""
    return load_sentence_encoder(WORKSPACE.ensure_output(resolve_encoder(SENTENCE_ENCODER)), MAX_TOKENS)


def create_documents(texts: list[str], embeddings: np.ndarray) -> Documents:
    """Return `texts` with the default cleaning of a user's data."""
    words = preprocessing.tokenise_texts(texts, Cleaning().tokeniser)
    return preprocessing.build_documents(texts, words, [list(range(len(text))) for text in words], None, embeddings)


def load_sample(dataset: str) -> Sample:
    """Return a fixed random sample of the training rows of `dataset`. The first call embeds them."""
    entry = CONFIG.known_datasets[dataset]
    corpus = pd.read_parquet(WORKSPACE.ensure_output(StepFactory(CONFIG).get_corpus(entry)))
    parts = draw_split(corpus, entry.splits["supervised"], 0) if dataset == "biomedical" else corpus["shipped"]
    rows = corpus[parts != "test"].sample(SAMPLE_SIZES[dataset], random_state=0)
    texts, path = rows["text"].tolist(), CACHE_DIRECTORY / f"{dataset}-e5.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, load_encoder().embed(texts))
    classes, labels = np.unique(rows["label"].to_numpy(str), return_inverse=True)
    return Sample(create_documents(texts, np.load(path)), labels, classes)


def predict_test_rows(documents: Documents, labels: np.ndarray, roles: np.ndarray, name_count: int = 0) -> np.ndarray:
    """Fit kNN-smooth as `train` would, and return [test rows, classes]: zero for a class that it did not see.

    The last `name_count` rows are class names.
    """
    fields = registry.get_card("knn-smooth").settings.model_fields
    settings = {name: value for name, value in get_user_data_settings().items() if name in fields}
    model = registry.create_model("knn-smooth", settings, "cpu")
    task, classes = build_task(model.settings, documents, labels, roles, 0, None, Path(), name_count)
    fit_model(model, task)
    test_documents = documents.take(np.flatnonzero(roles == "test"))
    probabilities = np.zeros((len(test_documents), labels.max() + 1))
    probabilities[:, classes] = model.predict_proba(test_documents)
    return probabilities
