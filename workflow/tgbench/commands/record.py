"""`tgbench record`: merging a config's scores into the project's published results."""

from pathlib import Path

from tgbench.report import publish, recorded
from tgbench.studies.config import load_config

RECORDED_DIRECTORY = Path("results/recorded")
DOCUMENT_PATHS = [Path("README.md"), Path("docs/results.md")]


def record_results(scores_path: Path) -> None:
    """Merge the scores.csv at `scores_path` into RECORDED_DIRECTORY, and update the tables in DOCUMENT_PATHS."""
    config = load_config()
    row_count = recorded.record_scores(scores_path, RECORDED_DIRECTORY, config)
    print(f"Recorded {row_count} rows in {RECORDED_DIRECTORY}.")
    publish.publish_results(RECORDED_DIRECTORY, config, DOCUMENT_PATHS)
