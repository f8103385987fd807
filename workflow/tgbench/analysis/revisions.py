"""Finding the recorded runs that are of an older revision than the code computes."""

import json
import re
from functools import cache

import pandas as pd

from tgbench.models.common.registry import ENSEMBLE
from tgbench.studies.config import Config
from tgbench.studies.step_factory import StepFactory


def find_outdated_runs(scores: pd.DataFrame, config: Config, study_name: str) -> pd.Series:
    """Return a mask of the rows of `scores` whose model, or a step before it, now has a higher revision.

    Args:
        scores: Rows of scores.csv, on datasets of `config`. An ensemble is outdated if one of its candidates is.
        config: Gives each row's settings, which decide the steps that it needs.
        study_name: The study of every row. A row that it does not list is not outdated.
    """
    # These names resolve without a download or an installed package, and no revision depends on them.
    factory = StepFactory(config.model_copy(update={"vectors": "glove", "encoder": "auto"}))
    study = config.studies[study_name]
    variants = {(model, variant.name): variant for model in study.models for variant in study.list_variants(model)}

    @cache
    def is_run_outdated(dataset: str, model: str, variant: str, revision: str) -> bool:
        if (model, variant) not in variants:
            return False
        run = factory.create_run(study, config.known_datasets[dataset], model, variants[model, variant], seed=0)
        recorded_revisions = dict(re.findall(r"(\w+)=(\d+)", revision))
        return any(int(recorded_revisions.get(kind, 1)) < value for kind, value in run.revisions.items())

    def is_row_outdated(dataset: str, model: str, variant: str, revision: str, members: str) -> bool:
        if model != ENSEMBLE:
            return is_run_outdated(dataset, model, variant, revision)
        revisions = dict(re.findall(r"([^\s(]+)\((.*?)\)", revision))
        candidates = (name.partition(" ")[::2] for name in json.loads(members or "{}"))
        return any(is_run_outdated(dataset, *names, revisions.get(names[0], "")) for names in candidates)

    rows = scores[["dataset", "model", "variant", "revision", "members"]].to_numpy()
    return pd.Series([is_row_outdated(*row) for row in rows], scores.index, dtype=bool)
