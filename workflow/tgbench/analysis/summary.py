"""A study's runs as statistics: one record for each row of its table and each dataset, whether it has run or not."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tgbench.analysis.estimates import estimate_score, fill_test_row_counts
from tgbench.analysis.metrics import (
    ACCURACY,
    EPOCH_SECONDS,
    MACRO_F1,
    Metric,
    compute_metric,
    get_primary_metric,
    pool_predictions,
    predict_majority_class,
)
from tgbench.analysis.predictions import TextPredictions
from tgbench.analysis.published import get_published_value
from tgbench.analysis.rows import Row, build_rows
from tgbench.analysis.score_file import OUTDATED_COLUMN, RECORDED_SOURCE, has_outdated_runs
from tgbench.analysis.statistics import Estimate, adjust_p_values
from tgbench.analysis.verdicts import get_equivalence_margin, is_equivalent
from tgbench.corpus.protocol import SplitProtocol
from tgbench.studies.dataset import Dataset
from tgbench.studies.study import Study

METRICS = {metric.column: metric for metric in (ACCURACY, MACRO_F1, EPOCH_SECONDS)}


@dataclass(frozen=True)
class Summary:
    """One study's results.

    Attributes:
        name: The study's key in the config.
        study: Its definition, narrowed to the models that it runs.
        datasets: The datasets that the study runs on.
        scores: Its rows of scores.csv.
        predictions: Per-text predictions, by the `run` column of `scores`.
        failure_counts: Failed seeds, by dataset, model and variant.
    """

    name: str
    study: Study
    datasets: list[Dataset]
    scores: pd.DataFrame
    predictions: Mapping[str, TextPredictions] = field(default_factory=dict)
    failure_counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    _estimates: dict[tuple[Any, ...], Estimate | None] = field(default_factory=dict, init=False, repr=False)

    @property
    def title(self) -> str:
        return self.study.title or self.name

    @property
    def metrics(self) -> list[Metric]:
        return [METRICS[column] for column in self.study.metric_columns]

    @property
    def has_multiple_encoders(self) -> bool:
        return len(set(self.scores["encoder"]) - {""}) > 1

    @property
    def compares_encoders(self) -> bool:
        """Whether a variant of the reference model names its own encoder."""
        return any(row.names_encoder for row in self.rows if row.model == self.study.reference)

    @property
    def repetition_name(self) -> str:
        """`fold` if every dataset is cross-validated, and otherwise `seed`."""
        return "fold" if all(self.get_protocol(dataset).folds for dataset in self.datasets) else "seed"

    @property
    def finished_datasets(self) -> list[Dataset]:
        """The datasets with at least one finished run."""
        names = set(self.scores["dataset"])
        return [dataset for dataset in self.datasets if dataset.name in names]

    @property
    def has_all_predictions(self) -> bool:
        return all(run_id in self.predictions for run_id in self.scores["run"])

    @property
    def data_with_published(self) -> pd.DataFrame:
        """The records of `data` that have both a measured and a published accuracy."""
        return self.data[(self.data["seeds"] > 0) & (self.data["published_accuracy"] != "")]

    @cached_property
    def rows(self) -> list[Row]:
        return build_rows(self.study, self.scores.assign(test_rows=fill_test_row_counts(self.scores)))

    @cached_property
    def reference(self) -> Row | None:
        rows = self.find_rows(self.study.reference or "")
        return max(rows, key=lambda row: (row.has_default_encoder, len(row.runs)), default=None)

    @cached_property
    def data(self) -> pd.DataFrame:
        """The records of tables/STUDY.csv, with the additional column `row`: an index into `rows`."""
        data = pd.concat(map(self._summarise_dataset, self.datasets), ignore_index=True)
        if self.study.compares:
            scores = self.get_primary_scores(data).dropna(axis=1, how="all")
            # A row that lacks a dataset would be ranked on an easier or harder set than the others.
            data["mean_rank"] = data["row"].map(scores.dropna().rank(ascending=False).mean(axis=1).round(2))
        return data.sort_values("row", kind="stable", ignore_index=True)

    def get_primary_scores(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return each dataset's primary metric from the records `data`: shape [rows, datasets], NaN if not run."""
        indexed = data.set_index(["dataset", "row"]).sort_index()
        return pd.DataFrame({d.name: indexed.loc[d.name, get_primary_metric(d).column] for d in self.datasets})

    def get_records(self, dataset: Dataset) -> list[dict[str, Any]]:
        """Return the records of `data` for `dataset`, one for each of `rows`."""
        return self.data[self.data["dataset"] == dataset.name].to_dict("records")

    def get_protocol(self, dataset: Dataset) -> SplitProtocol:
        """Return the split of `dataset` that the study uses."""
        return dataset.splits[self.study.split]

    def find_rows(self, pattern: str) -> list[Row]:
        """Return the rows whose name matches the shell `pattern`. A model's name alone means its first variant."""
        pattern = next((row.name for row in self.rows if row.model == pattern), pattern)
        # A variant's name may contain the special characters of a pattern.
        exact_rows = [row for row in self.rows if row.name == pattern]
        return exact_rows or [row for row in self.rows if fnmatchcase(row.name, pattern)]

    def estimate_metric(
        self, row: Row, dataset: Dataset, metric: Metric, baseline: Row | None = None
    ) -> Estimate | None:
        """Estimate the score of `row`, or its paired difference from `baseline`. None if no seed has run."""
        key = (row, dataset.name, metric, baseline)
        if key not in self._estimates:
            runs, baseline_runs = row.get_runs(dataset), baseline.get_runs(dataset) if baseline else None
            protocol = self.get_protocol(dataset)
            self._estimates[key] = estimate_score(runs, baseline_runs, metric, protocol, self.predictions)
        return self._estimates[key]

    def get_majority_score(self, dataset: Dataset, metric: Metric) -> float:
        """Return the score of always predicting the largest test class, or NaN without per-text predictions."""
        run_ids = self.scores[self.scores["dataset"] == dataset.name].drop_duplicates("seed")["run"]
        runs = [self.predictions[run_id] for run_id in run_ids if run_id in self.predictions]
        return compute_metric(metric, *pool_predictions(predict_majority_class(runs)))[0] if runs else np.nan

    def _summarise_dataset(self, dataset: Dataset) -> pd.DataFrame:
        data = pd.DataFrame(self._summarise_row(row, dataset) for row in self.rows)
        if self.study.reference:
            data["p_value"] = adjust_p_values(pd.Series([self._test_row(row, dataset) for row in self.rows])).round(5)
        for metric in self.metrics if self.study.compares else []:
            data[f"{metric.column}_among_best"] = self._find_best_and_ties(data[metric.column], dataset, metric)
            data[f"majority_{metric.column}"] = round(self.get_majority_score(dataset, metric), 3)
        return data

    def _summarise_row(self, row: Row, dataset: Dataset) -> dict[str, Any]:
        runs = row.get_runs(dataset)
        record: dict[str, Any] = {"dataset": dataset.name, "model": row.model, "variant": row.variant, "row": row.index}
        record |= {"seeds": len(runs), "failed": self.failure_counts[dataset.name, row.model, row.variant]}
        if (self.scores["source"] == RECORDED_SOURCE).any():
            record["reused"] = row.count_reused_runs(dataset)
        if OUTDATED_COLUMN in runs:
            record[OUTDATED_COLUMN] = has_outdated_runs(runs)
        for metric in self.metrics:
            estimate = self.estimate_metric(row, dataset, metric) or Estimate(np.nan, 1, np.nan, np.nan)
            published = get_published_value(self.name, metric.published_key, dataset.name, row.model, row.variant)
            record |= {
                metric.column: round(estimate.mean, 3),
                f"{metric.column}_sd": round(np.sqrt(estimate.seed_variance), 3),
                f"{metric.column}_ci95": round(estimate.get_half_width(), 3),
                f"published_{metric.published_key}": published.value,
                f"published_{metric.published_key}_sd": published.sd,
                f"published_{metric.published_key}_source": published.source,
            }
        for column in ("train_labels", "validation_labels"):
            record[column] = runs[column].max() if len(runs) else np.nan
        return record | row.conditions | {"settings": runs["overrides"].iloc[0] if len(runs) else ""}

    def _find_best_and_ties(self, means: pd.Series, dataset: Dataset, metric: Metric) -> list[bool]:
        """Return a mask of the highest of `means`, and of the rows equivalent to it within the study's margin."""
        is_best_or_tied = (means == means.max()).tolist()
        margin = get_equivalence_margin(self.study.margin, [means.max()])
        for index in means.index[means.between(means.max() - margin, means.max(), inclusive="left")]:
            difference = self.estimate_metric(self.rows[index], dataset, metric, self.rows[means.argmax()])
            is_best_or_tied[index] = bool(difference and is_equivalent(difference, margin))
        return is_best_or_tied

    def _test_row(self, row: Row, dataset: Dataset) -> float:
        """Return the p-value of the difference in accuracy from the study's reference."""
        reference = self.reference
        is_other_variant = reference and row.model == reference.model and row.variant != reference.variant
        if is_other_variant and not self.compares_encoders:
            # A test of a variant on another encoder would measure the encoder.
            reference = next((other for other in self.find_rows(row.model) if other.encoder == row.encoder), None)
        if not reference or row is reference:
            return np.nan
        difference = self.estimate_metric(row, dataset, ACCURACY, reference)
        return difference.get_p_value() if difference else np.nan
