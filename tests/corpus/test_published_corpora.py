"""The real corpora against their known statistics. These run only when TGBENCH_MIRROR is set."""

import pytest

from tgbench.report.tables.descriptions import build_corpora_table
from tgbench.steps.base import Workspace, get_mirror_directory
from tgbench.studies.config import load_config
from tgbench.studies.plan import create_plan
from tgbench.studies.sizes import PUBLISHED_SIZES, measure_corpus

pytestmark = pytest.mark.skipif(not get_mirror_directory(), reason="TGBENCH_MIRROR is not set")

# Documents, train, test, classes, mean length, max length.
STATISTICS = {
    "r8": (7674, 5485, 2189, 8, 65.72, 520),
    "r52": (9100, 6532, 2568, 52, 69.82, 612),
    "agnews": (19600, 11200, 4800, 4, 27.53, 130),
    "mr": (10662, 7108, 3554, 2, 20.39, 56),
    "searchsnippets": (12340, 8636, 3704, 8, 18.09, 50),
    "searchsnippets_shipped": (12340, 10060, 2280, 8, 18.09, 50),
    "sms": (5574, 3900, 1674, 2, 17.11, 190),
    "biomedical": (20000, 14000, 6000, 20, 12.88, 53),
    "biomedical_ordered": (20000, 14000, 6000, 20, 12.88, 53),
    "ohsumed": (7400, 3357, 4043, 23, 135.82, 476),
    "dblp": (81479, 61479, 20000, 6, 8.51, 40),
    "trec": (5952, 5452, 500, 6, 10.05, 37),
    # Its 15 repeated titles follow their first copies.
    "stackoverflow": (20000, pytest.approx(14000, abs=15), pytest.approx(6000, abs=15), 20, 9.06, 39),
    "banking77": (13083, 10003, 3080, 77, 12.83, 87),
    "tagmynews": (31280, 20957, 10323, 7, 8.67, 38),
    "twitter": (9985, 7987, 1998, 2, 11.4, 110),
    "ohsumed_titles": (7401, 3358, 4043, 23, 12.69, 48),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics(name, tmp_path):
    plan = create_plan(load_config(overrides={"run": "corpora", "datasets": name}))
    workspace, summary = Workspace(tmp_path, get_mirror_directory()), plan.get_corpus_summary(name)
    for step in (summary.words, *summary.splits.values()):
        workspace.ensure_output(step)
    assert tuple(build_corpora_table("corpora", plan, workspace).data.iloc[0, 1:7]) == STATISTICS[name]
    corpus = summary.words.tokens.corpus
    assert measure_corpus(corpus.read(workspace)) == pytest.approx(PUBLISHED_SIZES[corpus.source], abs=0.5)
