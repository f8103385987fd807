import numpy as np
import pandas as pd
import pytest

from tests import toy
from tgbench.analysis.audit import audit_datasets
from tgbench.analysis.results import Results
from tgbench.report.render import render_report
from tgbench.steps.base import Workspace
from tgbench.studies.config import load_config
from tgbench.studies.plan import create_plan


def train_with_leaks(directory, labelled_count, unlabelled_count, **split):
    """Train on 48 labelled rows and `unlabelled_count` others. The counts are of the copies of test texts."""
    texts, labels = toy.generate_examples(72, seed=0)
    rows = pd.DataFrame({"text": texts, "label": list(map(str, labels))})
    test_rows, copies = rows[48:], rows[48:].assign(text=rows["text"].str.upper())
    train_rows = [rows[labelled_count:48], copies[:labelled_count], copies[:unlabelled_count].assign(label="")]
    pd.concat(train_rows).to_csv(directory / "train.csv", index=False)
    test_rows.to_csv(directory / "test.csv", index=False)
    paths = {"path": directory / "train.csv", "test_path": directory / "test.csv"}
    dataset = {"name": "leak", **paths, "splits": {"supervised": split}}
    overrides = {"run": ["supervised"], "datasets": dataset, "models": ["tfidf-svm"], "seeds": 1}
    plan, workspace = create_plan(load_config(overrides=overrides)), Workspace(directory)
    workspace.ensure_output(plan.runs[0])
    return plan, workspace


@pytest.mark.parametrize(("labelled_count", "unlabelled_count"), [(0, 0), (1, 0), (0, 1), (17, 5)])
@pytest.mark.parametrize("is_kept_together", [True, False])
def test_the_audit_counts_every_row_that_training_lacks(tmp_path, labelled_count, unlabelled_count, is_kept_together):
    plan, workspace = train_with_leaks(
        tmp_path, labelled_count, unlabelled_count, keep_repeats_together=is_kept_together
    )
    results = Results(plan, workspace)
    record, metadata = audit_datasets(results).iloc[0], results.load_metadata(plan.runs[0])
    counts = record[["leaked_training_rows", "leaked_unlabelled_rows"]].tolist()
    assert counts == (np.array([labelled_count, unlabelled_count]) * is_kept_together).tolist()
    assert metadata.train_labels + metadata.validation_labels + counts[0] == record["shipped_training_rows"] == 48


def test_the_table_the_audit_and_the_page_say_how_many_rows_were_left_out(tmp_path):
    plan, workspace = train_with_leaks(tmp_path, 12, 1)
    render_report(plan, workspace)
    sentence = "leak: left out of training as copies of test texts: 12 of 48 training rows and 1 unlabelled row."
    for name in ("tables/supervised.md", "tables/audit.md", "report.html"):
        assert sentence in (tmp_path / "results" / plan.config.name / name).read_text()
