"""The column `out_of_scope` on Banking77 with classes held out, and on texts of other domains.

    python -m benchmarks.out_of_scope [--rows 4000] [--draws 5] [--encoder intfloat/e5-small-v2]

Each draw selects the known classes and a third as many unknown ones, a quarter of the rows to test on, the labelled
rows, and a pool of unlabelled rows in which a given fraction is of unknown classes. The score was developed on the
seeds below FIRST_SEED. `tokens` rows use the embeddings that a fine-tuned model's texts are compared in.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.data import WORKSPACE, load_labelled_texts
from tgbench.features.encoder import load_sentence_encoder
from tgbench.models.common.declaration import SENTENCE_ENCODER
from tgbench.steps.resolution import resolve_encoder
from tgbench.toolkit.prediction.reference import TrainingReference
from tgbench.toolkit.prediction.token_features import TokenTable

OTHER_DOMAINS, OTHER_ROW_COUNT = ("trec", "stackoverflow", "mr", "biomedical"), 100
FIRST_SEED, MAX_TOKENS = 100, 256
# Known classes, labels a class, the fraction of the pool that is of unknown classes or None for no pool, embeddings.
CASES = [
    *((15, 8, contamination, "sentence") for contamination in (0, 0.05, 0.25, None)),
    *((58, 10, contamination, "sentence") for contamination in (0, 0.05, 0.25, None)),
    (15, 1000, None, "sentence"),
    (58, 1000, None, "sentence"),
    (15, 8, 0, "tokens"),
    (15, 1000, None, "tokens"),
]


def draw_rows(
    labels: np.ndarray, class_count: int, label_count: int, contamination: float | None, seed: int
) -> tuple[np.ndarray, ...]:
    """Return the indices of the labelled rows, the pool, and the test rows of known and of unknown classes."""
    rng = np.random.default_rng(seed)
    known, unknown = np.split(rng.permutation(labels.max() + 1)[: class_count * 4 // 3], [class_count])
    test, train = np.split(rng.permutation(len(labels)), [len(labels) // 4])
    known_train, unknown_train, known_test, unknown_test = (
        rows[np.isin(labels[rows], classes)] for rows in (train, test) for classes in (known, unknown)
    )
    is_labelled = pd.Series(known_train).groupby(labels[known_train]).cumcount().to_numpy() < label_count
    pool = known_train[:0]
    if contamination is not None:
        pool = known_train[~is_labelled]
        pool = np.append(pool, unknown_train[: round(len(pool) * contamination / (1 - contamination))])
    return known_train[is_labelled], pool, known_test, unknown_test


def print_scores(encoder_name: str, row_count: int, draw_count: int) -> None:
    corpus = load_labelled_texts("banking77")[:row_count]
    labels = pd.factorize(corpus["label"])[0]
    texts = [
        *corpus["text"],
        *(text for name in OTHER_DOMAINS for text in load_labelled_texts(name)["text"][:OTHER_ROW_COUNT]),
    ]
    encoder = load_sentence_encoder(WORKSPACE.ensure_output(resolve_encoder(encoder_name)), MAX_TOKENS)
    sentence_embeddings, table = encoder.embed_cached(texts).embeddings, TokenTable.from_encoder(encoder)
    print("Embeddings, classes, labels, pool (unknown), AUROC, flagged: in scope (worst draw), unknown, other domains")
    for class_count, label_count, contamination, kind in CASES:
        results = []
        for seed in range(FIRST_SEED, FIRST_SEED + draw_count):
            labelled, pool, known_test, unknown_test = draw_rows(labels, class_count, label_count, contamination, seed)
            rows, class_indices = np.append(labelled, pool), np.append(labels[labelled], np.full(len(pool), -1))
            training_texts, embeddings = [texts[row] for row in rows], sentence_embeddings
            if kind == "tokens":
                embeddings = table.embed_texts(texts, table.compute_idf(training_texts))
            detector = TrainingReference.fit(training_texts, embeddings[rows], class_indices, rows, seed).detector
            known, unknown, other = (
                detector.compute_scores(embeddings[part])
                for part in (known_test, unknown_test, slice(len(corpus), None))
            )
            auroc = roc_auc_score(np.arange(len(known) + len(unknown)) >= len(known), np.append(known, unknown))
            results.append(
                [len(labelled), len(pool), auroc, *(np.mean(scores > 0) for scores in (known, unknown, other))]
            )
        labelled_count, pool_size, auroc, known_rate, unknown_rate, other_rate = np.mean(results, axis=0)
        print(
            f"{kind:9}{class_count:3}{labelled_count:6.0f}{pool_size:6.0f} ({contamination or 0:3.0%}) {auroc:6.3f}"
            f"{known_rate:7.1%} ({np.max(results, axis=0)[3]:5.1%}){unknown_rate:7.1%}{other_rate:7.1%}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default=SENTENCE_ENCODER)
    parser.add_argument("--rows", type=int, default=4000, help="of Banking77, which has 13,083")
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    print_scores(options.encoder, options.rows, options.draws)
