import subprocess
import sys

import pandas as pd

from tests import toy
from tgbench.report.outputs import list_report_outputs
from tgbench.report.render import render_report
from tgbench.steps.base import Workspace
from tgbench.studies.config import load_config
from tgbench.studies.plan import create_plan


def test_render_writes_exactly_the_listed_files_before_and_after_training(tmp_path):
    texts, labels = toy.generate_examples(90, seed=0)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "toy.csv", index=False)
    overrides = {
        "run": ["supervised", "layers"],
        "datasets": {"name": "toy", "path": tmp_path / "toy.csv", "settings": {"epochs": 2, "hidden": 4}},
        "models": ["tfidf-svm", "esgnn"],
        "seeds": 1,
        "vectors": str(toy.write_vectors(tmp_path / "vectors.txt")),
        "studies": {"layers": {"vary": {"values": [0, 1]}}},
    }
    plan, workspace = create_plan(load_config(overrides=overrides)), Workspace(tmp_path)
    directory = tmp_path / "results" / plan.config.name
    expected = {directory / path for path in list_report_outputs(plan)}

    assert set(render_report(plan, workspace)) == expected
    assert all(path.is_file() for path in expected)
    assert "not run" in (directory / "tables/audit.md").read_text()

    for run in plan.runs:
        workspace.ensure_output(run)
    assert set(render_report(plan, workspace)) == expected
    assert "CPU time of fitting" in (directory / "figures/supervised.cost.txt").read_text()
    text_paths = [path for path in expected if path.suffix not in (".png", ".pdf", ".parquet")]
    assert [path.name for path in text_paths if "not run" in path.read_text().lower()] == []


def test_listing_the_outputs_does_not_import_matplotlib():
    script = "import sys, tgbench.report.outputs; assert 'matplotlib' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
