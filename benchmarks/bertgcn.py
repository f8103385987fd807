"""A whole run of BertGCN with few labels, against version 0.1.0.

    python -m benchmarks.bertgcn [--dataset searchsnippets] [--encoder NAME] [--precision auto] [--batches 4]
        [--graph-precision int8]

Each stage is counted at three times `patience` epochs, as the planner estimates it. `sampled_run` scales the run.
"""

import math

from benchmarks.sampled_run import Case, compare_with_release, load_case_inputs
from tgbench.models.bertgcn import Settings


def main() -> None:
    task, settings, batch_count = load_case_inputs(__doc__)
    epochs = dict.fromkeys(["alone_epochs", "epochs"], 3 * Settings().patience)
    # A training batch has several times the tokens of the others.
    compare_with_release("BertGCN", Case("bertgcn", settings, epochs, math.ceil(batch_count / 2), batch_count), task)


if __name__ == "__main__":
    main()
