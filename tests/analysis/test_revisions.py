import json

import pytest

from tests.analysis.factories import CONFIG, create_scores
from tgbench.analysis.revisions import find_outdated_runs
from tgbench.models.common.registry import get_card
from tgbench.steps.corpus import Embeddings

MODEL, EMBEDDINGS = get_card("linear-probe").revision, Embeddings.revision
CURRENT = f"embeddings={EMBEDDINGS} model={MODEL}"


def is_outdated(**run):
    return find_outdated_runs(create_scores(run), CONFIG, "supervised").item()


@pytest.mark.parametrize(
    ("revision", "expected"),
    [
        (CURRENT, False),
        ("1", True),
        (f"model={MODEL}", True),
        (f"embeddings={EMBEDDINGS} model={MODEL - 1}", True),
        (f"embeddings={EMBEDDINGS} model={MODEL + 10}", False),
    ],
)
def test_a_run_or_its_ensemble_is_outdated_if_its_model_or_a_step_has_a_higher_revision(revision, expected):
    assert is_outdated(model="linear-probe", revision=revision) == expected
    members = json.dumps({"linear-probe": 0.5, "swem": 0.5})
    assert (
        is_outdated(model="ensemble", members=members, revision=f"linear-probe({revision}) swem(model=99)") == expected
    )


def test_a_step_that_a_model_does_not_use_does_not_outdate_it():
    assert not is_outdated(model="swem", revision=f"model={get_card('swem').revision}")
