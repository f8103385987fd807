"""`--fast`: a student answers the texts on which it is certain, and defers the others to the full model.

The student learns from the full model's outputs for a random sample of the input itself, so it needs no saved state
and matches the input's distribution. The sample has three disjoint uses: texts to calibrate on, random texts to
train on, and candidates, of which the least certain are added to the training texts in each round. The agreement is
measured on an independent sample of the output, in which the student answers only rows that it was not trained on.
"""

import heapq
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from tqdm import tqdm

from tgbench.toolkit.prediction.columns import Predictions
from tgbench.toolkit.prediction.scope import has_only_symbols
from tgbench.toolkit.prediction.student import Student
from tgbench.toolkit.prediction.token_features import TokenTable

PredictFunction = Callable[[list[str]], Predictions]

SAMPLE_SIZE = 18_000
# With fewer distinct texts, the student would cost about as much as it saves.
MIN_TEXT_COUNT = 3000
CALIBRATION_COUNT, INITIAL_COUNT, AUDIT_COUNT = 600, 600, 500
CANDIDATES_PER_TEXT = 4
# The expected loss of accuracy that the student may cause, by the full model's own probabilities.
MAX_EXPECTED_LOSS = 0.01
# The fraction of calibration texts that is deferred as unlike any that the student was trained on.
NOVEL_FRACTION = 0.03
SEED = 0


@dataclass(frozen=True)
class Agreement:
    """How the output of `--fast` compares with that of the full model."""

    row_count: int
    student_row_count: int
    audit_row_count: int
    """The random rows that were compared with the full model."""
    label_agreement: float
    label_interval: tuple[float, float]
    """The 95% Clopper-Pearson interval of `label_agreement`."""
    scope_agreement: float | None
    """On `out_of_scope`, if the model has that column."""

    def __str__(self) -> str:
        low, high = self.label_interval
        scope = "" if self.scope_agreement is None else f", and {self.scope_agreement:.1%} on out_of_scope"
        return (
            f"The student answered {self.student_row_count:,} of {self.row_count:,} rows. Agreement with the full "
            f"model: {self.label_agreement:.1%} on predicted (95% interval {low:.1%} to {high:.1%})"
            f"{scope}, measured on {self.audit_row_count:,} random rows."
        )


@dataclass(frozen=True)
class Router:
    """A student, and the calibrated conditions under which its answer is used."""

    student: Student
    class_count: int
    logit_scale: float
    min_margin: float
    min_similarity: float
    max_scope_score: float

    @classmethod
    def calibrate(cls, student: Student, texts: list[str], expected: Predictions) -> Self:
        """Return the router of `student`, from held-out `texts` and the full model's predictions for them."""
        p = expected.probabilities
        outputs, similarities = student.predict(texts)
        class_outputs, scope_scores = np.split(outputs, [p.shape[1]], axis=1)
        logit_scale = minimize_scalar(
            lambda scale: -(p * log_softmax(scale * class_outputs, axis=1)).sum(), bounds=(0, 100)
        ).x
        # The median absolute error, scaled to a standard deviation, is robust to the score of a text without letters.
        errors = np.abs(scope_scores - expected.scope_scores)
        max_scope_score = -float(np.median(errors) / stats.norm.ppf(0.75)) if errors.size else 0.0
        min_similarity = float(np.quantile(similarities, NOVEL_FRACTION))
        router = cls(student, p.shape[1], logit_scale, 0, min_similarity, max_scope_score)

        margins = router._compute_margins(outputs, similarities)
        losses = p.max(axis=1) - p[np.arange(len(p)), class_outputs.argmax(axis=1)]
        order = np.argsort(-margins)
        exceeds_budget = losses[order].cumsum() > MAX_EXPECTED_LOSS * len(p)
        return replace(router, min_margin=float(margins[order][exceeds_budget].max(initial=0)))

    def predict(self, texts: list[str]) -> tuple[Predictions, np.ndarray]:
        """Return the student's predictions, and margins [texts] that are above `min_margin` where those are used."""
        outputs, similarities = self.student.predict(texts)
        class_outputs, scope_scores = np.split(outputs, [self.class_count], axis=1)
        predictions = Predictions.from_probabilities(softmax(self.logit_scale * class_outputs, axis=1))
        return replace(predictions, scope_scores=scope_scores), self._compute_margins(outputs, similarities)

    def _compute_margins(self, outputs: np.ndarray, similarities: np.ndarray) -> np.ndarray:
        """Return [texts]: the gap between the two highest class outputs, or 0 for a text that may be out of scope."""
        second, first = np.partition(outputs[:, : self.class_count], -2, axis=1)[:, -2:].T
        is_in_scope = np.all(outputs[:, self.class_count :] < self.max_scope_score, axis=1)
        return np.where(is_in_scope & (similarities >= self.min_similarity), first - second, 0)


class Cascade:
    """A student in front of the full model, for one input.

    Args:
        predict_deferred: The full model, as a function of a list of texts.
        table: The tokeniser and the input embeddings of its encoder.
        sample: The result of `sample_texts`, with at least MIN_TEXT_COUNT texts.
        min_confidence: A text on which the student has less confidence is deferred.
    """

    def __init__(
        self,
        predict_deferred: PredictFunction,
        table: TokenTable,
        sample: list[str],
        min_confidence: float | None,
    ) -> None:
        self.predict_deferred, self.min_confidence = predict_deferred, min_confidence
        self.rng = random.Random(SEED + 1)
        self.router, texts, self.known_predictions = self._train_student(table, sample)
        self.index_by_text = {text: index for index, text in enumerate(texts)}
        self.row_count = self.student_row_count = 0
        self.audit_rows: list[tuple[float, str, int, bool]] = []

    def _train_student(self, table: TokenTable, sample: list[str]) -> tuple[Router, list[str], Predictions]:
        """Return the router, and the texts that the full model has predicted, with those predictions."""
        texts: list[str] = []
        parts: list[Predictions] = []
        start, candidate_count = CALIBRATION_COUNT + INITIAL_COUNT, CANDIDATES_PER_TEXT * INITIAL_COUNT
        new_texts = sample[:start]
        with tqdm(desc="Training the student", unit=" texts", delay=5) as progress_bar:
            while new_texts:
                for offset in range(0, len(new_texts), INITIAL_COUNT):
                    parts.append(self.predict_deferred(new_texts[offset : offset + INITIAL_COUNT]))
                    progress_bar.update(len(parts[-1].probabilities))
                texts += new_texts
                known = Predictions.concatenate(parts)
                # The score of a text without letters would dominate the squared error.
                max_score = np.abs(known.scope_scores.min(initial=0))
                targets = np.hstack([known.probabilities, np.minimum(known.scope_scores, max_score)])
                student = Student(table, texts[CALIBRATION_COUNT:], targets[CALIBRATION_COUNT:])
                router = Router.calibrate(student, texts[:CALIBRATION_COUNT], known.take(np.arange(CALIBRATION_COUNT)))

                candidates = sample[start : start + candidate_count]
                start, candidate_count = start + candidate_count, 2 * candidate_count
                margins = router.predict(candidates)[1]
                indices = np.argsort(margins, kind="stable")[: len(candidates) // CANDIDATES_PER_TEXT]
                new_texts = [candidates[index] for index in indices if margins[index] <= router.min_margin]
        return router, texts, known

    def predict(self, texts: list[str]) -> Predictions:
        """Return the predictions for the next batch of the input's rows, which may repeat a text."""
        distinct_texts = list(dict.fromkeys(texts))
        known_texts = [text for text in distinct_texts if text in self.index_by_text]
        new_texts = [text for text in distinct_texts if text not in self.index_by_text]
        predictions, margins = self.router.predict(new_texts)
        is_answered = (margins > self.router.min_margin) & (predictions.select_classes(self.min_confidence) >= 0)
        is_answered &= ~np.array(list(map(has_only_symbols, new_texts)), bool)
        answered_texts = [text for text, flag in zip(new_texts, is_answered, strict=True) if flag]
        deferred_texts = [text for text, flag in zip(new_texts, is_answered, strict=True) if not flag]
        parts = [
            predictions.take(np.flatnonzero(is_answered)),
            self.known_predictions.take([self.index_by_text[text] for text in known_texts]),
            self.predict_deferred(deferred_texts),
        ]
        indices = {text: index for index, text in enumerate(answered_texts + known_texts + deferred_texts)}
        row_indices = np.array([indices[text] for text in texts], np.int64)
        predictions = Predictions.concatenate(parts).take(row_indices)
        outputs = zip(texts, predictions.select_classes(self.min_confidence), predictions.is_out_of_scope, strict=True)
        keyed_rows = [(self.rng.random(), *output) for output in outputs]
        self.audit_rows = heapq.nsmallest(AUDIT_COUNT, self.audit_rows + keyed_rows)
        self.row_count += len(texts)
        self.student_row_count += int(np.sum(row_indices < len(answered_texts)))
        return predictions

    def measure_agreement(self, predict_exactly: PredictFunction) -> Agreement:
        """Compare a uniform sample of the rows so far with `predict_exactly`, which is the unquantised model."""
        _, texts, class_indices, flags = zip(*self.audit_rows, strict=True)
        expected = predict_exactly(list(texts))
        test = stats.binomtest(int(np.sum(expected.select_classes(self.min_confidence) == class_indices)), len(texts))
        low, high = map(float, test.proportion_ci())
        scope_agreement = float(np.mean(expected.is_out_of_scope == flags)) if expected.scope_scores.size else None
        return Agreement(
            self.row_count, self.student_row_count, len(texts), test.statistic, (low, high), scope_agreement
        )


def sample_texts(texts: Iterable[str]) -> list[str]:
    """Return the distinct texts of up to SAMPLE_SIZE uniformly drawn rows of `texts`, in random order."""
    rng = random.Random(SEED)
    return list(dict.fromkeys(heapq.nsmallest(SAMPLE_SIZE, texts, key=lambda _: rng.random())))
