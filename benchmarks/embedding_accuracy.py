"""How `embedding_precision: int8` changes accuracy on the development corpora. It is not part of `make bench`.

    python -m benchmarks.embedding_accuracy [--encoder NAME] [--texts 2000] [--draws 5]

Each draw labels ten texts a class (five in Banking77) in a sample of the training rows, and scores the rest of the
sample. Both precisions get the same draws. The standard error treats the corpora as the independent units.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.data import CONFIG, WORKSPACE
from tgbench.features.encoder import load_sentence_encoder
from tgbench.models.common.declaration import SENTENCE_ENCODER
from tgbench.steps.corpus import read_column
from tgbench.steps.resolution import resolve_encoder
from tgbench.studies.step_factory import StepFactory
from tgbench.toolkit.classifier import TextClassifier

LABELS_PER_CLASS = {"trec": 10, "stackoverflow": 10, "banking77": 5, "biomedical": 10, "mr": 10}
MODELS = ["knn-smooth", "linear-probe"]


def load_training_sample(dataset: str, text_count: int) -> pd.DataFrame:
    """Return `text_count` distinct texts and their labels, from the training rows of the supervised split at seed 0."""
    split = StepFactory(CONFIG).get_split(CONFIG.known_datasets[dataset], "supervised", 0, {})
    roles = np.array(read_column(WORKSPACE.ensure_output(split), "role"))
    rows = split.corpus.read(WORKSPACE)[roles == "train"].drop_duplicates("text")
    return rows.sample(text_count, random_state=0, ignore_index=True)


def score_precisions(dataset: str, encoder: str, text_count: int, draw_count: int) -> list[dict]:
    """Return the accuracy (%) of each model in each draw, in both precisions, and how often their labels differ."""
    sample, directory = load_training_sample(dataset, text_count), WORKSPACE.ensure_output(resolve_encoder(encoder))
    texts = sample["text"].tolist()
    embeddings = [
        load_sentence_encoder(directory, 128, None, name).embed_cached(texts).embeddings for name in (None, "int8")
    ]
    records = []
    for seed in range(draw_count):
        labelled = sample.sample(frac=1, random_state=seed).groupby("label").head(LABELS_PER_CLASS[dataset])
        is_labelled = sample.index.isin(labelled.index)
        for model in MODELS:
            classifier, predictions = TextClassifier(model, encoder=encoder, seed=seed, device="cpu"), []
            for matrix in embeddings:
                classifier.fit(texts, sample["label"].where(is_labelled), matrix)
                probabilities = classifier.predict_proba(sample["text"][~is_labelled], matrix[~is_labelled])
                predictions.append(classifier.classes_[probabilities.argmax(axis=1)])
            float32, int8 = (100 * np.mean(labels == sample["label"][~is_labelled]) for labels in predictions)
            scores = {"float32": float32, "int8": int8, "change": int8 - float32}
            records.append(
                {"model": model, "dataset": dataset, **scores, "differ": 100 * np.not_equal(*predictions).mean()}
            )
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default=SENTENCE_ENCODER)
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    scores = pd.DataFrame(
        record
        for dataset in LABELS_PER_CLASS
        for record in score_precisions(dataset, options.encoder, options.texts, options.draws)
    )
    means = scores.groupby(["model", "dataset"]).mean()
    means["change_error"] = scores.groupby(["model", "dataset"])["change"].sem()
    print(means.round(2), means.groupby("model")["change"].agg(["mean", "sem"]).round(2), sep="\n")
