"""Real tasks for the benchmarks, prepared by the workflow's own steps and cached with its files."""

import pandas as pd

from tgbench.steps.base import Workspace, get_mirror_directory
from tgbench.steps.runs import RunInputs
from tgbench.studies.config import load_config
from tgbench.studies.step_factory import StepFactory

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# Speed does not depend on the vectors' values, and these have GloVe's 300 dimensions without its download.
CONFIG = load_config(overrides={"vectors": SMALL_ENCODER})
WORKSPACE = Workspace(mirror=get_mirror_directory(CONFIG.mirror))


def load_run_inputs(dataset: str, model: str, study: str = "supervised") -> RunInputs:
    """Return the inputs of `model` on `dataset` in `study` at seed 0, building them if they are not cached."""
    variant = CONFIG.studies[study].list_variants(model)[0]
    run = StepFactory(CONFIG).create_run(CONFIG.studies[study], CONFIG.known_datasets[dataset], model, variant, seed=0)
    for step in run.inputs:
        WORKSPACE.ensure_output(step)
    return run.load(WORKSPACE)


def load_labelled_texts(dataset: str) -> pd.DataFrame:
    """Return the columns `text` and `label` of `dataset`, shuffled."""
    corpus = pd.read_parquet(WORKSPACE.ensure_output(StepFactory(CONFIG).get_corpus(CONFIG.known_datasets[dataset])))
    return corpus[["text", "label"]].sample(frac=1, random_state=0, ignore_index=True)
