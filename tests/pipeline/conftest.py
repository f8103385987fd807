import pandas as pd
import pytest

from tests import toy
from tgbench.pipeline.planner import Planner
from tgbench.studies.config import load_config
from tgbench.studies.job_resources import JobSizer


@pytest.fixture
def create_planner(tmp_path, monkeypatch):
    """A factory of planners in an empty working directory. By default they plan the SVM on a toy file."""
    monkeypatch.chdir(tmp_path)
    texts, labels = toy.generate_examples(60, seed=0)
    pd.DataFrame({"text": texts, "label": labels}).to_csv("toy.csv", index=False)

    def build_planner(*targets, read_only=False, **overrides):
        defaults = {
            "run": "supervised",
            "datasets": {"name": "toy", "path": "toy.csv"},
            "models": "tfidf-svm",
            "seeds": 1,
        }
        planner = Planner(JobSizer(load_config(overrides=defaults | overrides), 2), read_only)
        planner.select_targets(targets)
        return planner

    return build_planner
