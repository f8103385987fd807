"""Cross-validating models on one file for `compare`, by running the workflow."""

import logging
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tgbench.analysis.results import Results
from tgbench.analysis.scores import collect_scores, summarise_studies
from tgbench.analysis.summary import Summary
from tgbench.corpus.duplicates import group_near_duplicates
from tgbench.corpus.exact_duplicates import group_exact_duplicates
from tgbench.errors import InputError, TrainingError
from tgbench.files import get_resource_path, load_resource_yaml, write_text
from tgbench.models.common import registry
from tgbench.schema import merge_configs
from tgbench.steps.base import Workspace
from tgbench.steps.pins import PIN_DIRECTORY, PinStore
from tgbench.studies.config import ALL, Config
from tgbench.studies.job_resources import count_usable_cores
from tgbench.studies.plan import create_plan
from tgbench.studies.sizes import BYTES_PER_WORD
from tgbench.studies.step_factory import StepFactory
from tgbench.toolkit.classifier import INDEPENDENT_PREDICTION_SETTINGS
from tgbench.toolkit.comparison.directory import (
    CONFIG_FILE,
    CONFIG_HEADER,
    LOG_FILE,
)
from tgbench.toolkit.resources import select_encoder_name
from tgbench.toolkit.tables.labelled_file import LabelledFile

DEFAULT_MODELS = ["tfidf-svm", "fasttext", "induct-gcn", "linear-probe", "knn-smooth"]
FOLD_COUNT = 5
MIN_TEXT_COUNT = 10
# With fewer labelled texts than this, the cross-validation is repeated on a second shuffle.
MIN_TEXT_COUNT_WITHOUT_REPEAT = 2000
# The cost of unlabelled text to the default models, relative to labelled text.
UNLABELLED_COST_FACTOR = 0.1
PROGRESS_PREFIX = "Runs: "
log = logging.getLogger(__name__)


def explain_unranked(file: LabelledFile) -> str | None:
    """Return why the labels of `file` are too few to cross-validate on, or None if they are enough."""
    labelled = file.corpus[file.labels != ""]
    distinct = labelled.assign(group=group_near_duplicates(labelled["text"], labelled["label"])).drop_duplicates(
        "group"
    )
    class_count = (distinct["label"].value_counts() > 1).sum()
    if len(distinct) >= MIN_TEXT_COUNT and class_count > 1:
        return None
    return (
        f"Models cannot be ranked: that needs {MIN_TEXT_COUNT} distinct labelled texts and 2 classes with two or more, "
        f"and {file.path.name} has {len(distinct):,} and {class_count}. Class names are never scored."
    )


def cross_validate_models(
    file: LabelledFile, output_directory: Path, models: list[str], encoder: str, device: str, core_count: int | None
) -> tuple[Summary, Results]:
    """Cross-validate models with the workflow's steps. A model that fails is logged, and the others continue.

    Args:
        file: The labelled rows, at a persistent path.
        output_directory: The workflow's working directory, reserved with `reserve_output_directory`.
        models: Names or source files; empty for DEFAULT_MODELS.
        encoder: A hub name, a directory or `auto`.
        device: Where the models run.
        core_count: The number of CPU cores to use; None uses all.

    Returns:
        The summary of the comparison, and its runs.
    """
    overrides = _build_config_overrides(
        file, models or DEFAULT_MODELS, select_encoder_name(file.texts.tolist(), encoder), device
    )
    config = Config.parse(merge_configs(load_resource_yaml("config/config.yaml"), overrides), "config")
    plan = create_plan(config, factory=StepFactory(config, PinStore(output_directory / PIN_DIRECTORY)))
    if not any(registry.get_card(cell.run.model).labels_new_text for cell in plan.cells):
        raise InputError("None of these models can label new text. Add one that can, such as knn-smooth.")
    write_text(output_directory / CONFIG_FILE, CONFIG_HEADER + yaml.safe_dump(overrides, sort_keys=False))
    log.info(
        f"Comparing on {len(plan.config.seeds)} folds. Encoder, for the models that use one: {overrides['encoder']}."
    )
    has_succeeded = _run_snakemake(output_directory, core_count or count_usable_cores())

    results = Results(plan, Workspace(output_directory))
    for model, failure in {cell.run.model: failure for cell, failure in results.failures}.items():
        log.warning(f"{model} failed: {failure.cause.removesuffix('.')}. See {output_directory / failure.log}.")
    log_path = output_directory / LOG_FILE
    if not has_succeeded and not results.failures:
        errors = re.findall(r"^(?:Error|Failed): (.*)", log_path.read_text(encoding="utf-8"), re.MULTILINE)
        raise TrainingError(f"{errors[0] if errors else 'The workflow failed.'} See {log_path}.")
    if not results.finished:
        raise TrainingError(f"Every model failed. See {log_path}.")
    (summary,) = summarise_studies(results, *collect_scores(results))
    return summary, results


def _build_config_overrides(file: LabelledFile, models: list[str], encoder: str, device: str) -> dict[str, Any]:
    text_count = len(set(group_exact_duplicates(file.texts[file.labels != ""])))
    if text_count < MIN_TEXT_COUNT:
        raise InputError(
            f"A comparison needs {MIN_TEXT_COUNT} distinct labelled texts, but {file.path.name} has {text_count}."
        )
    study: dict[str, Any] = {"title": "Cross-validation", "open": True, "split": "folds"}
    if len(file.unlabelled_texts):
        study["variants"] = {"knn-smooth": {"with-unlabelled": {}, "labels-only": {"unlabelled": False}}}
        compared_rows = {"row": "knn-smooth with-unlabelled", "beats": "knn-smooth labels-only"}
        study["claims"] = [{"question": "Did the unlabelled rows help?", **compared_rows}]
    # An estimate, used only to group runs into jobs.
    cost_factors = np.where(file.labels == "", UNLABELLED_COST_FACTOR, 1)
    word_count = 1 + int((file.texts.str.len() * cost_factors).sum() / BYTES_PER_WORD)
    dataset: dict[str, Any] = {
        "name": "data",
        "title": file.path.name,
        "path": str(file.path.absolute()),
        "text": file.text_columns if file.text_columns[1:] else file.text_columns[0],
        "label": file.label_column,
        "layout": file.read_options.model_dump(),
        "words": word_count,
        "splits": {"folds": {"folds": FOLD_COUNT}},
    }
    dataset |= {"class_names": file.class_names} if file.class_names else {}
    # Only those of the selected models, because validating a model's settings imports it.
    settings = {name: values for name, values in INDEPENDENT_PREDICTION_SETTINGS.items() if {name, ALL} & set(models)}
    return {
        "name": "compare",
        "run": ["comparison"],
        "studies": {"comparison": study},
        "datasets": [dataset],
        "models": [_resolve_local_path(model) if model.endswith(".py") else model for model in models],
        "settings": settings,
        "seeds": FOLD_COUNT if text_count >= MIN_TEXT_COUNT_WITHOUT_REPEAT else 2 * FOLD_COUNT,
        "vectors": _resolve_local_path(encoder),
        "encoder": _resolve_local_path(encoder),
        "device": device,
        "job_seconds": 30,
    }


def _resolve_local_path(name: str) -> str:
    """Return `name` as an absolute path if it is local, since the workflow runs in the output directory."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _run_snakemake(output_directory: Path, core_count: int) -> bool:
    """Run Snakemake in `output_directory`, with its output in LOG_FILE, and return whether every job succeeded."""
    # Each step has its own lock, so with --nolock a killed comparison needs no unlocking.
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(get_resource_path("Snakefile")), "--nolock"]
    command += ["--cores", str(core_count), "--configfile", CONFIG_FILE]
    pipe_options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        (output_directory / LOG_FILE).open("w", encoding="utf-8", buffering=1) as log_file,
        subprocess.Popen(command, cwd=output_directory, encoding="utf-8", errors="replace", **pipe_options) as process,
    ):
        for line in process.stdout or []:
            log_file.write(line)
            if line.startswith(PROGRESS_PREFIX):
                print(f"{line.rstrip():80}", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)
    return process.returncode == 0
