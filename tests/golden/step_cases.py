"""The golden cases of the workflow's steps. Each is planned from config keys where it can be, and then built."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from pyarrow import parquet
from safetensors.numpy import load_file

from tests.golden import input_files, inputs
from tests.golden.model_cases import OVERRIDES, SOLVER_TOLERANCES
from tests.golden.planning import plan_run
from tests.golden.store import TOLERANCE, GoldenCase
from tests.golden.thresholds import LOWERED_VALUES, patch_attributes
from tgbench.features.vectors import WordVectors
from tgbench.graphs.kinds import GRAPH_KINDS
from tgbench.graphs.text_graph import TextGraph
from tgbench.models.common import registry
from tgbench.steps.base import LocalInput, Step, Workspace, iterate_with_inputs
from tgbench.steps.resources import Download, HubEncoder, SpacyWheel
from tgbench.steps.tuning import Choice

PROTOCOLS = {
    "random": {},
    "random_exact_duplicates": {"group_near_duplicates": False},
    "random_rows": {"test": 20, "validation": 7, "keep_repeats_together": False},
    "shipped": {"test": "shipped"},
    "shipped_exact_duplicates": {"test": "shipped", "group_near_duplicates": False},
    "shipped_rows": {"test": "shipped", "keep_repeats_together": False},
    "sample": {"sample_per_class": 15, "test": 12},
    "folds": {"folds": 3},
    "train_share": {"test": "shipped", "train_share": 0.4},
    "few_label": {"labels_per_class": 3, "validation": 0.2},
    "label_share": {"test": "shipped", "labels_per_class": 2, "label_share": 0.2, "validation": 10, "total": 50},
}
USER_FILES = {
    "csv": {},
    "tsv": {"text": 2, "label": 1, "layout": {"header": False}},
    "csv.gz": {"text": ["text", "note"], "layout": {"unlabelled": "?"}},
    "txt": {},
    "json": {},
    "jsonl": {},
    "parquet": {},
    "xlsx": {},
}
LOOKUP_WORDS = ["rain", "snow", "Snow", "paris", "new york", "soup", "zorp", "the"]


def write_file(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def find_step(kind: str, run: Step) -> Step:
    (step,) = (step for step in iterate_with_inputs([run]) if step.kind == kind)
    return step


def create_download(directory: Path, name: str, content: bytes) -> Download:
    """Return the download of `content`, which the mirror in `directory` has."""
    write_file(directory / "mirror" / name, content)
    return Download(name, ("unused-url",), (f"sha256:{hashlib.sha256(content).hexdigest()}",))


def create_local_input(directory: Path) -> Step:
    for name in ("a.txt", "nested/b.txt", ".hidden", "__pycache__/c.pyc"):
        write_file(directory / "local" / name, name.encode())
    return LocalInput.from_path("local", directory / "local")


def create_hub_encoder(directory: Path) -> Step:
    shutil.copytree(inputs.create_encoder(directory), directory / "hub", dirs_exist_ok=True)
    for name in ("pytorch_model.bin", "modeling.py", "onnx/model.onnx", "1_Pooling/config.json"):
        write_file(directory / "hub" / name, b"{}")
    return HubEncoder("owner/encoder", "owner/encoder", "0" * 40)


def create_parser(directory: Path) -> Step:
    names = "model/meta.json", "model/model-1.0/config.cfg", "model/model-1.0/parser/model", "model.dist-info/RECORD"
    wheel = input_files.create_archive({name: name for name in names})
    return SpacyWheel("parser", create_download(directory, "model.whl", wheel))


def create_corpus(source: str, directory: Path, **dataset: Any) -> Step:
    corpus = find_step("corpus", plan_run("tfidf-svm", {"name": source, **dataset}))
    files = input_files.SOURCE_FILES[source].items()
    return replace(corpus, files=tuple(create_download(directory, f"{source}/{name}", data) for name, data in files))


def create_user_corpus(suffix: str, directory: Path) -> Step:
    path = input_files.write_user_file(directory / f"user.{suffix}")
    return find_step("user_corpus", plan_run("tfidf-svm", {"name": "toy", "path": path, **USER_FILES[suffix]}))


def create_step(
    kind: str, model: str, directory: Path, irregular: bool = False, config: dict | None = None, **dataset: Any
) -> Step:
    """Return the step of `kind` in a run of `model` on the toy corpus, with the given config and dataset keys."""
    fields = registry.get_card(model).settings.model_fields
    settings = {key: value for key, value in OVERRIDES.items() if key in fields}
    parsed_settings = registry.get_card(model).settings(**dataset.get("settings", {}))
    needs = parsed_settings.needs
    if getattr(parsed_settings, "is_corpus_graph", False):
        del settings["batch_size"]
    resources = {"stop_words": write_file(directory / "stop.txt", input_files.STOP_WORDS.encode("utf-8-sig"))}
    if "vectors" in needs:
        resources["vectors"] = write_file(directory / "vectors.txt", input_files.format_vectors().encode())
    if "encoder" in needs:
        resources["encoder"] = inputs.create_encoder(directory)
    if needs & {"dependencies", "tags"}:
        resources["parser"] = input_files.create_spacy_model(directory)
    if "copies" in needs:
        resources["wordnet"] = write_file(directory / "wordnet.zip", input_files.create_wordnet_archive())
    config = {key: str(path) for key, path in resources.items()} | {"settings": {model: settings}} | (config or {})
    dataset = {"name": "toy", "path": input_files.write_corpus(directory, irregular), "split_column": "part"} | dataset
    return find_step(kind, plan_run(model, dataset, **config))


def create_split(protocol: dict[str, Any], directory: Path) -> Step:
    return create_step("split", "fasttext", directory, splits={"supervised": {"test": 0.3} | protocol})


def create_zipped_word_filter(directory: Path) -> Step:
    archive = input_files.create_archive({"stopwords/english": "the\nvery\nof\n", "stopwords/french": "a\n"})
    config = {"stop_words": str(write_file(directory / "stopwords.zip", archive))}
    return create_step("window_graphs", "fasttext", directory, True, config, cleaning={"drop_stop_words": True})


def create_vectors(write_source: Callable[[Path], Path], directory: Path) -> Step:
    return create_step("vectors", "swem", directory, config={"vectors": str(write_source(directory))})


def write_word2vec_file(directory: Path) -> Path:
    text = input_files.format_vectors()
    return write_file(directory / "vectors.vec", f"{len(text.splitlines())} 4\n{text}".replace("\n", " \r\n").encode())


def create_glove_vectors(directory: Path) -> Step:
    members = {"glove.6B.50d.txt": "rain 9 9\n", "glove.6B.300d.txt": input_files.format_vectors()}
    archive = create_download(directory, "glove.zip", input_files.create_archive(members))
    return replace(create_step("vectors", "swem", directory, config={"vectors": "glove"}), source=archive)


def create_configured_embeddings(directory: Path) -> Step:
    encoder = shutil.copytree(inputs.create_encoder(directory), directory / "sentence_encoder", dirs_exist_ok=True)
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    files = {
        "modules.json": [{"path": path, "type": f"sentence_transformers.models.{name}"} for path, name in modules],
        "1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "config_sentence_transformers.json": {"prompts": {"query": "new "}, "default_prompt_name": "query"},
    }
    for name, value in files.items():
        write_file(encoder / name, json.dumps(value).encode())
    return create_step("embeddings", "linear-probe", directory, True, {"encoder": str(encoder)})


def create_choice(metric: str, directory: Path) -> Step:
    protocols = [{"test": "shipped", "labels_per_class": count, "validation": 20} for count in (1, 2, 4, 8)]
    runs = tuple(create_step("run", "tfidf-svm", directory, splits={"supervised": item}) for item in protocols)
    return Choice("toy", (runs[:2], runs[2:]), metric)


def create_text_graph(graph: str, directory: Path) -> Step:
    # Among duplicate texts, rounding would decide which are the nearest neighbours. So knn links every pair.
    settings = {"graph": graph, "neighbours": 1000 if graph == "knn" else 3}
    return create_step("run", "gnn", directory, cleaning=FILTERED_CLEANING, settings=settings).create_graph_step()


FILTERED_CLEANING = {"tokeniser": "paper", "drop_stop_words": True, "min_count": 3}
# Each name starts with the kind of the step. Together the runs read every kind of input.
STEP_FACTORIES: dict[str, Callable[[Path], Step]] = {
    "local/directory": create_local_input,
    "download/mirror": partial(create_download, name="file.txt", content=b"content"),
    "encoder/hub": create_hub_encoder,
    "parser/wheel": create_parser,
    **{f"corpus/{source}": partial(create_corpus, source) for source in input_files.SOURCE_FILES},
    **{f"user_corpus/{suffix}": partial(create_user_corpus, suffix) for suffix in USER_FILES},
    "user_corpus/sample": partial(create_step, "user_corpus", "fasttext", rows_per_class=2),
    **{f"split/{name}": partial(create_split, protocol) for name, protocol in PROTOCOLS.items()},
    "tokens/paper": partial(create_step, "tokens", "fasttext", irregular=True, cleaning={"tokeniser": "paper"}),
    "tokens/unicode": partial(create_step, "tokens", "fasttext", irregular=True, cleaning={"tokeniser": "unicode"}),
    "window_graphs/training": partial(
        create_step, "window_graphs", "fasttext", irregular=True, cleaning=FILTERED_CLEANING
    ),
    "window_graphs/corpus": partial(
        create_step, "window_graphs", "fasttext", irregular=True, cleaning=FILTERED_CLEANING | {"count_on": "corpus"}
    ),
    "window_graphs/zipped_stop_words": create_zipped_word_filter,
    "dependencies/stub_parser": partial(create_step, "dependencies", "tensorgcn", irregular=True),
    "tags/stub_tagger": partial(create_step, "tags", "simstc", irregular=True),
    "custom_graph/views": partial(create_step, "custom_graph", "simstc", irregular=True),
    "copies/wordnet": partial(create_step, "copies", "dyngraph-bert", irregular=True),
    "copies/no_wordnet": partial(create_step, "copies", "dyngraph-bert", irregular=True, config={"wordnet": None}),
    "embeddings/plain": partial(create_step, "embeddings", "linear-probe", irregular=True),
    "embeddings/windows": partial(
        create_step,
        "embeddings",
        "linear-probe",
        irregular=True,
        config={"settings": {"linear-probe": {"max_tokens": 24, "window_tokens": 10}}},
    ),
    "embeddings/configured": create_configured_embeddings,
    "vectors/glove": create_glove_vectors,
    "vectors/word2vec": partial(create_vectors, write_word2vec_file),
    "vectors/spacy": partial(create_vectors, input_files.create_spacy_model),
    "vectors/encoder": partial(create_vectors, inputs.create_encoder),
    "corpus_vectors/text": partial(create_step, "corpus_vectors", "swem", irregular=True),
    **{f"choice/{metric}": partial(create_choice, metric) for metric in ("accuracy", "macro_f1")},
    **{f"text_graph/{graph}": partial(create_text_graph, graph) for graph in GRAPH_KINDS},
    **{
        f"run/gnn_{graph}_{conv}": partial(
            create_step,
            "run",
            "gnn",
            cleaning=FILTERED_CLEANING,
            settings={"graph": graph, "conv": conv, "edges": "rewired"},
        )
        for graph, conv in [("window", "gat"), ("dependency", "gin"), ("word_document", "sage")]
    },
    "run/few_label_transductive": partial(
        create_step,
        "run",
        "textgcn",
        splits={"supervised": {"test": "shipped", "labels_per_class": 3, "validation": 10}},
    ),
    # `compute_step_outputs` lowers the thresholds of these.
    "copies/thresholds": partial(create_step, "copies", "dyngraph-bert"),
    "run/thresholds": partial(create_step, "run", "swem"),
    "text_graph/thresholds": partial(create_text_graph, "heterogeneous"),
    "vectors/thresholds": partial(create_vectors, inputs.create_encoder),
    "run/class_weight": partial(create_step, "run", "tfidf-svm", settings={"class_weight": "balanced"}),
    **{
        f"run/{model}": partial(create_step, "run", model, cleaning=FILTERED_CLEANING)
        for model in ("tfidf-svm", "swem", "tensorgcn", "linear-probe", "dyngraph-bert")
    },
}


def list_files(directory: Path) -> list[str]:
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def read_run(directory: Path) -> dict[str, Any]:
    """Return what a saved run contains, apart from timings and descriptions of the environment."""
    metadata = json.loads((directory / "run.json").read_bytes())
    names = "dataset", "model", "seed", "test_text", "classes", "train_labels", "validation_labels"
    return {
        **{name: metadata[name] for name in names},
        "losses": [[epoch["loss"], epoch["validation_loss"]] for epoch in metadata["history"]],
        "predictions": parquet.read_table(directory / "predictions.parquet").to_pydict(),
    }


def read_text_graph(path: Path) -> dict[str, Any]:
    """Return the words, and each matrix as its row sums and its product with the column indices."""
    graph = TextGraph.load(path)
    matrices = graph.contents | {" ".join(types): block for types, block in graph.edges.items()}
    return {"words": graph.words} | {
        name: [matrix.sum(axis=1), matrix @ np.linspace(0, 1, matrix.shape[1])] for name, matrix in matrices.items()
    }


def compute_step_outputs(name: str, step: Step, directory: Path) -> dict[str, Any]:
    """Build `step` in a workspace in `directory`, and return the content of its output."""
    # Lowered thresholds change an output but not its key, so they need another workspace.
    values, root = (LOWERED_VALUES, directory / "thresholds") if name.endswith("/thresholds") else ({}, directory)
    with (
        patch_attributes(values),
        patch("tgbench.features.hub._list_repository_files", lambda *_: list_files(directory / "hub")),
        patch("huggingface_hub.snapshot_download", return_value=str(directory / "hub")),
    ):
        path = Workspace(root, directory / "mirror").ensure_output(step)
    match step.kind:
        case "local":
            return {"key": step.key}
        case "download":
            return {"content": path.read_text()}
        case "encoder" | "parser":
            return {"files": list_files(path)}
        case "vectors" | "corpus_vectors":
            vectors = WordVectors.load(path).lookup(LOOKUP_WORDS)
            # The sign of a principal component depends on the LAPACK build.
            is_projected = name in ("vectors/encoder", "vectors/thresholds")
            return {"dot_products": np.inner(vectors, vectors)} if is_projected else {"vectors": vectors}
        case "embeddings":
            return {"embeddings": load_file(path)["embeddings"]}
        case "choice":
            return {"scores": json.loads(path.read_bytes())}
        case "text_graph" | "custom_graph":
            return read_text_graph(path)
        case "run":
            return read_run(path)
    return parquet.read_table(path).to_pydict()


def create_step_case(name: str, scratch_directory: Path) -> GoldenCase:
    """Return the case for `name`, a key of STEP_FACTORIES, after writing its inputs to `scratch_directory`."""
    step = STEP_FACTORIES[name](scratch_directory)
    return GoldenCase(
        f"steps/{name}",
        dict(sorted(step.revisions.items())),
        f"{type(step).__name__}.revision (or that of the earlier step or the model that changed)",
        partial(compute_step_outputs, name, step),
        SOLVER_TOLERANCES.get(name.removeprefix("run/"), TOLERANCE),
    )
