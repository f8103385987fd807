"""Every model through `TextClassifier`: `python -m benchmarks.models [NAME…] [--texts 2000 20000]`.

The texts are Biomedical's titles. Half are labelled, and the others are predicted. Networks train for two epochs.
Models with an encoder get a tenth of the texts.
"""

import argparse
import os
from importlib import import_module

import torch
from threadpoolctl import threadpool_limits

from benchmarks.data import SMALL_ENCODER, load_labelled_texts
from benchmarks.measure import get_peak_gigabytes, measure_cpu_seconds, run_in_subprocess
from tgbench import TextClassifier
from tgbench.models.common import registry
from tgbench.training.allocator import retain_freed_memory

SHORT_TRAINING_SETTINGS = {"epochs": 2, "alone_epochs": 2, "lstm_epochs": 2, "max_steps": 20, "student_steps": 10}


def measure_model(name: str, texts: list[str], labels: list[str]) -> str:
    fields = registry.get_card(name).settings.model_fields
    settings = {key: value for key, value in SHORT_TRAINING_SETTINGS.items() if key in fields}
    model, labelled_count = (
        TextClassifier(name, settings=settings, encoder=SMALL_ENCODER, wordnet=None),
        len(texts) // 2,
    )
    fit_seconds = measure_cpu_seconds(lambda: model.fit(texts, labels[:labelled_count] + [None] * labelled_count))
    predict_seconds = measure_cpu_seconds(lambda: model.predict(texts[labelled_count:]))
    epoch_cell = f"{model.model_.history[-1].seconds:.2f}" if model.model_.history else ""
    timings = f"{fit_seconds:.1f} | {epoch_cell} | {predict_seconds:.2f}"
    return f"| {name} | {len(texts):,} | {timings} | {get_peak_gigabytes():.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=registry.BUILT_IN_MODELS)
    parser.add_argument("--texts", type=int, nargs="+", default=[1500])
    arguments = parser.parse_args()

    rows = load_labelled_texts("biomedical")
    # So that no model's time includes an import or a download.
    for name in registry.BUILT_IN_MODELS:
        registry.get_card(name)
    for module in ("torch._dynamo", "torch_geometric", "transformers.models.bert.modeling_bert"):
        import_module(module)
    os.environ["TGBENCH_EMBEDDING_CACHE_MB"] = "0"
    torch.set_num_threads(1)
    threadpool_limits(1)
    retain_freed_memory()
    measure_model("swem", *map(list, (rows["text"][:200], rows["label"][:200])))

    print("| Model | Texts | Fit (s) | An epoch (s) | Predict (s) | Peak (GB) |\n| --- |" + " ---: |" * 5)
    for name in arguments.names:
        divisor = 10 if "encoder" in registry.get_card(name).settings().needs else 1
        for size in (text_count // divisor for text_count in arguments.texts):
            print(
                run_in_subprocess(measure_model, name, *map(list, (rows["text"][:size], rows["label"][:size]))),
                flush=True,
            )


if __name__ == "__main__":
    main()
