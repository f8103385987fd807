"""kNN-smooth: frozen embeddings, smoothed over a nearest-neighbour graph of all texts, labelled or not.

It builds on SGC (Wu et al. 2019), APPNP (Gasteiger et al. 2019), Correct and Smooth (Huang et al. 2021), and the
re-estimation of class priors of Saerens et al. (2002).

e = the sentence embedding, and l = the LSA of the words; each centred, at unit length
x = [e; lexical l] at unit length, by which a text finds its nearest nodes; N(·) is their weighted mean
h = (1 − smoothing) x + smoothing N(H) at unit length; H: the nodes' x, smoothed over the graph
q = softmax(head(h)); the head is logistic, and then self-trained on all nodes
g = (1 − propagation) q + propagation N(Q); Q: the nodes' q, or their labels, smoothed over the graph
p = softmax(w1 log g + w2 probe(e) + w3 svm(TF-IDF) + prior log(π / the labelled texts' π))

Cross-validation within the training labels sets w. That calibrates p, and downweights an uninformative graph.
A new text is attached on its own, and changes nothing in the graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tgbench.corpus.documents import Documents
from tgbench.corpus.text_index import TextIndex
from tgbench.features.tfidf import create_vectoriser, extract_ngrams, extract_unigrams, load_vectoriser, save_vectoriser
from tgbench.graphs.smoothing import blend_features, build_adjacency, find_edges_among, find_edges_to, smooth_features
from tgbench.models.common.base import Task
from tgbench.models.common.declaration import (
    SENTENCE_ENCODER,
    SVM_C_VALUES,
    Card,
    DropRate,
    LinearHeadSettings,
    Probability,
    SentenceSettings,
    TestText,
)
from tgbench.models.common.sentences import SentenceModel
from tgbench.models.components.cross_validation import (
    choose_svm,
    draw_folds,
    predict_out_of_fold,
    predict_svm_out_of_fold,
)
from tgbench.training.linear_heads import (
    LinearHead,
    fit_logistic_regression,
    fit_mixing_weights,
    fit_svm,
    pack_csr_array,
    pop_csr_array,
)

LSA_DIM, LSA_VOCABULARY_SIZE = 128, 30_000
SMOOTHING_STEPS = 6
PROBE_C = 10.0
# Self-training: how much its targets are sharpened, and its covariance shrunk.
SHARPNESS, SHRINKAGE = 3, 0.5
# The penalty shrinks w towards the graph head alone. SVM margins are small, so their weight is penalised less.
DEFAULT_MIXING_WEIGHTS, L2_PENALTY = np.array([1.0, 0, 0]), np.array([0.1, 30, 2])
PRIOR_ITERATIONS = 10
# Pseudocount that shrinks the estimated class priors towards the training distribution.
PRIOR_PSEUDOCOUNT = 200
HEAD_NAMES = ("graph", "probe", "svm")


class Settings(SentenceSettings, LinearHeadSettings):
    neighbours: PositiveInt = 15
    """The number of nearest neighbours of each text in the graph."""
    lexical: NonNegativeFloat = 0.4
    """The weight of a text's LSA vector beside its sentence embedding."""
    smoothing: DropRate = 0.8
    """The neighbours' share in a text's smoothed features."""
    self_training: NonNegativeInt = 2
    """The number of self-training iterations."""
    propagation: DropRate = 0.5
    """The neighbours' share in a text's propagated probabilities."""
    prior: Probability = 0.5
    """The strength of the correction towards the class priors estimated on the unlabelled texts."""
    c: PositiveFloat = 50.0
    """The inverse of the penalty on the graph's head."""
    unlabelled: bool = True
    """False leaves only the labelled texts in the graph."""
    transductive: bool = False
    """Test texts are among the unlabelled ones."""

    @property
    def reads_unlabelled(self) -> bool:
        return self.unlabelled

    @property
    def test_text(self) -> TestText:
        return "in_training" if self.unlabelled and self.transductive else "unused"


CARD = Card(
    title="kNN-smooth",
    summary="Frozen sentence embeddings and words, smoothed over a nearest-neighbour graph",
    settings=Settings,
    revision=2,
    word_order=True,
    graph=True,
    cost=0.1,
    megabytes=3000,
    encoder=SENTENCE_ENCODER,
)


@dataclass(frozen=True)
class Features:
    e: np.ndarray
    h: np.ndarray
    tfidf: Any
    edges: sparse.csr_array

    def take(self, rows: np.ndarray) -> "Features":
        return Features(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Heads:
    """The parameters that are fitted on labels."""

    graph: LinearHead
    probe: LinearHead
    svm: LinearHead
    q: Any
    """[nodes, classes]: Q. A `csr_array` in a model that 0.2.0 saved with over 512 classes."""

    def compute_scores(self, texts: Features, propagation: float) -> np.ndarray:
        """Return [texts, classes, 3]: log g, probe(e) and svm(TF-IDF)."""
        g = blend_features(softmax(self.graph(texts.h), axis=1), texts.edges, self.q, propagation)
        return np.stack([np.log(g + 1e-9), self.probe(texts.e), self.svm(texts.tfidf)], axis=2)


class Classifier(SentenceModel[Settings]):
    supports_class_weights = True

    def fit(self, task: Task) -> None:
        settings = self.settings
        self.start(task)
        texts = task.train + task.unlabelled + task.test
        # Duplicates of a text are one node, or they would be all of each other's neighbours.
        _, first_indices, node_indices = np.unique(
            np.array(texts.texts, object), return_index=True, return_inverse=True
        )
        labelled_nodes, y = node_indices[: len(task.labels)], task.labels
        self.ngram_vectoriser = create_vectoriser(extract_ngrams).fit(task.train.words)
        nodes, a_hat = self.fit_graph(texts.take(first_indices), task.seed)
        gram = nodes.h.T @ nodes.h / len(first_indices)
        folds, tfidf = draw_folds(task, settings), nodes.tfidf[labelled_nodes]
        svm_c, margins, _ = choose_svm(partial(predict_svm_out_of_fold, tfidf, task, folds), SVM_C_VALUES, task)

        def fit_heads(rows: np.ndarray, svm: Any) -> Heads:
            train_nodes, labels = labelled_nodes[rows], y[rows]
            head = fit_logistic_regression(nodes.h[train_nodes], labels, settings.c, task.class_weights)
            graph = self_train(head, nodes.h, gram, train_nodes, labels, settings)
            targets = compute_targets(graph(nodes.h), train_nodes, labels)
            q = normalize(smooth_features(targets, a_hat, settings.propagation, SMOOTHING_STEPS), "l1")
            probe = fit_logistic_regression(nodes.e[train_nodes], labels, PROBE_C, task.class_weights)
            return Heads(graph, probe, svm, q)

        def score_held_out(train_indices: np.ndarray, held_out_indices: np.ndarray) -> np.ndarray:
            # Choosing C has already fitted this fold's SVM, so its margins are reused.
            heads = fit_heads(train_indices, lambda _: margins[np.isin(np.concatenate(folds), held_out_indices)])
            return heads.compute_scores(nodes.take(labelled_nodes[held_out_indices]), settings.propagation)

        self.w = self.choose_mixing_weights(score_held_out, y, folds)
        self.heads = fit_heads(np.arange(len(y)), fit_svm(tfidf, y, svm_c, task.seed, task.class_weights))
        unlabelled_features = nodes.take(np.setdiff1d(node_indices, labelled_nodes))
        logits = (
            self.heads.compute_scores(unlabelled_features, settings.propagation) @ self.w
            if len(unlabelled_features.h)
            else np.empty((0, task.classes))
        )
        self.shift = estimate_prior_shift(logits, np.bincount(y) / len(y), settings.prior)

    def choose_mixing_weights(
        self,
        score_held_out: Callable[[np.ndarray, np.ndarray], np.ndarray],
        labels: np.ndarray,
        folds: list[np.ndarray],
    ) -> np.ndarray:
        """Return w, fitted to out-of-fold scores. The arguments are those of `predict_out_of_fold`."""
        scores, held_out_labels = predict_out_of_fold(score_held_out, labels, folds)
        return fit_mixing_weights(scores, held_out_labels, DEFAULT_MIXING_WEIGHTS, L2_PENALTY)

    def fit_graph(self, texts: Documents, seed: int) -> tuple[Features, sparse.csr_array]:
        """Build the graph of `texts`, and return the node features and Â."""
        embeddings = self.embed(texts)
        self.word_vectoriser = create_vectoriser(extract_unigrams, max_features=LSA_VOCABULARY_SIZE)
        tfidf = self.word_vectoriser.fit_transform(texts.words).astype(np.float32)
        self.lsa = randomized_svd(tfidf, min(LSA_DIM, *tfidf.shape), n_iter=3, random_state=seed)[2].T
        topics = normalize(tfidf @ self.lsa)
        self.centre_e, self.centre_l = embeddings.mean(axis=0), topics.mean(axis=0)
        e, self.x = self.combine_features(embeddings - self.centre_e, topics)
        self.text_index = TextIndex.from_texts(texts.texts)
        edges = find_edges_among(self.x, self.settings.neighbours)
        a_hat = build_adjacency(edges)
        self.smoothed = normalize(smooth_features(self.x, a_hat, self.settings.smoothing, SMOOTHING_STEPS), copy=False)
        return self.build_features(texts, e, self.x, edges), a_hat

    def combine_features(self, centred: np.ndarray, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return e and x, from the centred embeddings and the LSA vectors."""
        e = normalize(centred, copy=False)
        return e, normalize(np.hstack([e, self.settings.lexical * normalize(topics - self.centre_l)]), copy=False)

    def build_features(self, texts: Documents, e: np.ndarray, x: np.ndarray, edges: sparse.csr_array) -> Features:
        h = normalize(blend_features(x, edges, self.smoothed, self.settings.smoothing), copy=False)
        return Features(e, h, self.ngram_vectoriser.transform(texts.words), edges)

    def compute_centred_embeddings(self, documents: Documents) -> np.ndarray:
        """Return e, unnormalised. A node's x starts with it, so only new texts need the encoder."""
        nodes = self.text_index.find_rows(documents.texts)
        centred, new_indices = self.x[nodes, : len(self.centre_e)], np.flatnonzero(nodes < 0)
        if len(new_indices):
            centred[new_indices] = self.embed(documents.take(new_indices)) - self.centre_e
        return centred

    def predict_proba(self, documents: Documents) -> np.ndarray:
        topics = normalize(self.word_vectoriser.transform(documents.words).astype(np.float32) @ self.lsa)
        e, x = self.combine_features(self.compute_centred_embeddings(documents), topics)
        texts = self.build_features(documents, e, x, find_edges_to(self.x, x, self.settings.neighbours))
        return softmax(self.heads.compute_scores(texts, self.settings.propagation) @ self.w + self.shift, axis=1)

    def save(self, directory: Path) -> None:
        super().save(directory)
        save_vectoriser(self.word_vectoriser, directory / "words.json")
        save_vectoriser(self.ngram_vectoriser, directory / "pairs.json")
        for name in HEAD_NAMES:
            getattr(self.heads, name).save(directory / f"{name}.safetensors")
        arrays = {name: getattr(self, name) for name in ("lsa", "centre_e", "centre_l", "x", "smoothed", "w", "shift")}
        arrays |= pack_csr_array(self.heads.q, "q") if sparse.issparse(self.heads.q) else {"q": self.heads.q}
        arrays["digests"] = self.text_index.digests
        save_file(
            {name: np.ascontiguousarray(array) for name, array in arrays.items()}, directory / "nodes.safetensors"
        )

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.word_vectoriser = load_vectoriser(extract_unigrams, directory / "words.json")
        self.ngram_vectoriser = load_vectoriser(extract_ngrams, directory / "pairs.json")
        arrays = load_file(directory / "nodes.safetensors")
        q = arrays.pop("q") if "q" in arrays else pop_csr_array(arrays, "q")
        self.heads = Heads(**{name: LinearHead.load(directory / f"{name}.safetensors") for name in HEAD_NAMES}, q=q)
        self.text_index = TextIndex(arrays.pop("digests"))
        vars(self).update(arrays)


def compute_targets(logits: np.ndarray, train_nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each node's class probabilities: from `labels` for `train_nodes`, and otherwise from `logits`."""
    probabilities = softmax(logits, axis=1)
    probabilities[train_nodes] = 0
    np.add.at(probabilities, (train_nodes, labels), 1)
    return normalize(probabilities, "l1", copy=False)


def self_train(
    head: LinearHead, h: np.ndarray, gram: np.ndarray, train_nodes: np.ndarray, labels: np.ndarray, settings: Settings
) -> LinearHead:
    """The mean of `head` and a linear discriminant fitted to its own predictions. `gram` is hᵀh / nodes.

    The discriminant has the covariance of all nodes, which a few labels cannot show. Keeping half of the
    original head stops the rounds from drifting towards whatever clusters are largest.
    """
    current_head, logit_std = head, head(h).std(axis=1).mean()
    for _ in range(settings.self_training):
        weights = compute_targets(SHARPNESS * current_head(h), train_nodes, labels)
        class_sizes = weights.sum(axis=0)
        means = weights.T @ h / class_sizes[:, None]
        covariance = gram - (means.T * class_sizes / len(h)) @ means
        covariance += (SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(gram), dtype=gram.dtype)
        w = linalg.solve(covariance, means.T, assume_a="pos")
        discriminant = LinearHead(w, -(means.T * w).sum(axis=0) / 2)
        current_head = (head + discriminant * float(logit_std / (discriminant(h).std(axis=1).mean() + 1e-9))) * 0.5
    return current_head


def estimate_prior_shift(logits: np.ndarray, class_priors: np.ndarray, strength: float) -> np.ndarray:
    """Return the logit offset [classes] for the class priors estimated by EM (Saerens et al. 2002).

    Args:
        logits: [unlabelled texts, classes].
        class_priors: [classes], the class frequencies in the training labels.
        strength: The factor on the log ratio of the estimated priors to `class_priors`.
    """
    shift = np.zeros(len(class_priors))
    for _ in range(PRIOR_ITERATIONS):
        counts = softmax(logits + shift, axis=1).sum(axis=0) + PRIOR_PSEUDOCOUNT * class_priors
        shift = strength * np.log(counts / counts.sum() / class_priors)
    return shift
