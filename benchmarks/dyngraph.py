"""A whole run of DynGraph-BERT, inductive and transductive, against version 0.1.0.

    python -m benchmarks.dyngraph [--dataset searchsnippets] [--encoder NAME] [--precision auto] [--batches 4]
        [--graph-precision int8]

A run is 20 epochs with their checkpoints, and the prediction of the validation and test texts. `sampled_run` scales it.
"""

from dataclasses import replace

from benchmarks.sampled_run import Case, compare_with_release, load_case_inputs
from tgbench.features.augmentation import augment_texts
from tgbench.models.dyngraph_bert import Settings


def main() -> None:
    task, settings, batch_count = load_case_inputs(__doc__)
    # Synonyms would hardly change the copies' lengths.
    task = replace(task, copies=augment_texts(task.train.texts, lambda word: (), task.seed))
    for title, is_transductive in [("Inductive", False), ("Transductive", True)]:
        case_settings = settings | {"transductive": is_transductive}
        case = Case("dyngraph_bert", case_settings, {"epochs": Settings().epochs}, batch_count, batch_count)
        compare_with_release(title, case, task)


if __name__ == "__main__":
    main()
