import re
from base64 import b64encode
from hashlib import sha256

import pandas as pd
import pytest

from tests import toy
from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores, summarise_studies
from tgbench.steps.base import Workspace
from tgbench.studies.config import load_config
from tgbench.studies.plan import create_plan
from tgbench.toolkit.comparison.output import select_best_cell, write_page

RARE_CLASS = "<img src=x>"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """The sentences and the page of a comparison with a rare class that has no feature, and three near duplicates."""
    directory = tmp_path_factory.mktemp("out dir")
    texts, labels = toy.generate_examples(90, seed=0)
    rows = [*zip(texts, map(str, labels), strict=True), ("zebra", RARE_CLASS), ("yak", RARE_CLASS)]
    rows += [(f"Re: {text}", label) for text, label in rows[:3]]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(directory / "data.csv", index=False)
    overrides = {
        "run": "comparison",
        "studies": {"comparison": {"open": True, "split": "folds"}},
        "datasets": {"name": "data", "path": directory / "data.csv", "splits": {"folds": {"folds": 5}}},
        "models": "tfidf-svm",
        "seeds": 5,
    }
    plan, workspace = create_plan(load_config(overrides=overrides)), Workspace(directory)
    for run in plan.runs:
        workspace.ensure_output(run)
    results = Results(plan, workspace)
    (summary,) = summarise_studies(results, *collect_scores(results))
    sentences = write_page(summary, results, select_best_cell(summary, results), ["0", "0", "0", "1"], 2)
    return " ".join(sentences), (directory / "report.html").read_text(encoding="utf-8")


def get_table_rows(page, heading):
    body = page.partition(f"<h3>{heading}")[2].partition("<tbody>")[2].partition("</tbody>")[0]
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in body.strip().splitlines()]


def test_the_headline_macro_f1_is_the_mean_of_the_classes(comparison):
    sentences, page = comparison
    f1_scores = [float(row[3]) for row in get_table_rows(page, "Scores by class")]
    assert float(re.search(r"([\d.]+)% macro-F1", sentences)[1]) == pytest.approx(sum(f1_scores) / 4, abs=0.1)


def test_it_names_the_baseline_a_class_never_found_and_near_duplicates(comparison):
    sentences, page = comparison
    assert "Always predicting the largest class" in sentences
    assert f"found no text of {RARE_CLASS!r}" in sentences
    assert "Near copies of other texts: 3" in page


def test_the_content_security_policy_allows_the_pages_own_script(comparison):
    _, page = comparison
    (script,) = re.findall(r"<script>(.*?)</script>", page, flags=re.DOTALL)
    assert f"script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" in page


def test_it_has_predicted_shares_and_the_next_command(comparison):
    _, page = comparison
    assert {row[0]: row[2] for row in get_table_rows(page, "Predictions for 4 blank rows")}["0"] == "75.0"
    assert re.search(r"<pre>tgbench predict \S.*/model\S* new\.csv", page)


def test_it_has_no_seed_no_mean_rank_and_no_markup_from_the_file(comparison):
    _, page = comparison
    assert not re.search(r"(?i)\bseeds?\b|mean rank", page)
    assert RARE_CLASS not in page
