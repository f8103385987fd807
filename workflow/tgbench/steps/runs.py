"""One run of one model."""

import logging
import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from time import process_time, time_ns
from typing import TYPE_CHECKING, Any, NamedTuple

from tgbench.corpus.documents import Documents
from tgbench.graphs.kinds import list_builder_parameters
from tgbench.models.common import registry
from tgbench.models.common.declaration import GraphSettings, ModelSettings
from tgbench.models.common.loaded_files import hash_file
from tgbench.steps.base import Step, Workspace, iterate_with_inputs
from tgbench.steps.corpus import (
    AugmentedTexts,
    CorpusVectors,
    Dependencies,
    Embeddings,
    FilteredWords,
    Split,
    read_column,
    read_documents,
)
from tgbench.steps.graphs import CustomGraph, Graph
from tgbench.steps.provenance import describe_environment
from tgbench.steps.resources import HubEncoder
from tgbench.steps.source_digest import hash_user_model
from tgbench.steps.store import (
    DAMAGED_RUN_DIRECTORY,
    REPLACED_RUN_DIRECTORY,
    RUN_DIRECTORY,
    RunMetadata,
    has_unkeyed_int8,
    load_run_metadata,
    save_run,
    verify_checksums,
    write_checksums,
)
from tgbench.steps.tags import attach_tags
from tgbench.training.clock import clock

if TYPE_CHECKING:
    import numpy as np

    from tgbench.models.common.base import Task

log = logging.getLogger(__name__)


class RunInputs(NamedTuple):
    """The data that a run loads before training."""

    task: "Task"
    classes: list[str]
    documents: Documents
    """Every row of the corpus, like `roles`."""
    roles: "np.ndarray"
    embedding_seconds: float
    """The embedding time of the rows that the run reads. It counts towards the run's cost although it is cached."""
    embedding_cpu_seconds: float | None
    """The same in process time. None if a GPU computed them."""


@dataclass(frozen=True, eq=False)
class Run(Step):
    """The training and prediction of one model. The split's seed seeds the model."""

    kind, revision = "run", 1

    model: str
    settings: ModelSettings
    split: Split
    words: FilteredWords
    vectors: Step | None
    encoder: Step | None
    embeddings: Embeddings | None
    dependencies: Dependencies | None
    copies: AugmentedTexts | None
    timed_on: str | None
    """The config's device, if the run is a timing: on one thread, while no other job runs."""
    cost: float
    """Estimated seconds of one core."""
    second_encoder: Step | None = None

    @property
    def dataset(self) -> str:
        """The name of the dataset, which is this step's `label`."""
        return self.label

    def get_key_fields(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "model_revision": registry.get_card(self.model).revision,
            "model_digest": self.model_digest,
            "settings": self.settings,
            "split": self.split,
            "graphs": self.words,  # Stored keys depend on this name.
            "vectors": self.vectors.source if isinstance(self.vectors, CorpusVectors) else self.vectors,
            "encoder": self.encoder,
            "second_encoder": self.second_encoder,
            "embeddings": self.embeddings,
            "dependencies": self.dependencies,
            "copies": self.copies,
            "timed_on": self.timed_on,
        } | ({"corpus_graph": self.corpus_graph} if self.corpus_graph else {})

    def create_graph_step(self) -> Graph:
        """Return the step that builds the graph of a run with `GraphSettings`."""
        assert isinstance(self.settings, GraphSettings), "settings must be GraphSettings."
        label, split = f"{self.dataset}-{self.settings.graph}", self.split if self.settings.is_corpus_graph else None
        fields = label, self.settings.graph_spec, self.words, split, self.dependencies, self.embeddings
        if not self.settings.builder:
            return Graph(*fields)
        vectors = self.vectors if "vectors" in list_builder_parameters(self.settings.builder) else None
        return CustomGraph(*fields, self.model, self.settings, vectors)

    @cached_property
    def corpus_graph(self) -> Graph | None:
        """The graph of the corpus, which runs share. Graphs of documents are built as the model reads the texts."""
        settings = self.settings
        is_shared = isinstance(settings, GraphSettings) and settings.is_corpus_graph and settings.reads_unlabelled
        return self.create_graph_step() if is_shared else None

    @cached_property
    def path(self) -> Path:
        return RUN_DIRECTORY / self.dataset / self.model / f"seed{self.split.seed}-{self.key}"

    @cached_property
    def revisions(self) -> dict[str, int]:
        return super().revisions | {"model": registry.get_card(self.model).revision}

    @property
    def model_digest(self) -> str | None:
        """The digest of a user's model, or None for a built-in one."""
        user_model = registry.user_models.get(self.model)
        return hash_user_model(user_model) if user_model else None

    @property
    def input_labels(self) -> dict[str, str]:
        """The names of its vectors and encoder. Renaming a file changes them, and not the key."""
        steps = {"vectors": self.vectors, "encoder": self.encoder}
        return {name: step.label if step else "" for name, step in steps.items()}

    @property
    def sources(self) -> list[Step]:
        return [*super().sources, self.split.corpus, *filter(None, [self.corpus_graph])]

    def is_intact(self, workspace: Workspace) -> bool:
        directory = workspace.get_path(self)
        return (
            verify_checksums(directory) and not has_unkeyed_int8(directory) and not self.list_changed_files(workspace)
        )

    def list_changed_files(self, workspace: Workspace) -> list[str]:
        """Return the files that a user's model read in this stored run, and that have changed or are missing now."""
        user_model, directory = registry.user_models.get(self.model), workspace.get_path(self)
        if not (user_model and verify_checksums(directory)):
            return []
        digests = load_run_metadata(directory).loaded_files
        return [path for path, digest in digests.items() if hash_file(user_model.path.parent / path) != digest]

    def store_checksum(self, output: Path, workspace: Workspace) -> None:
        write_checksums(output)

    def discard(self, workspace: Workspace) -> None:
        """Move the damaged or stale run aside. Only `tgbench prune` deletes a run."""
        if changed_files := self.list_changed_files(workspace):
            destination = self.move_to(REPLACED_RUN_DIRECTORY, workspace)
            log.warning("%s changed after the run %s, which was moved to %s.", changed_files[0], self.path, destination)
            return
        destination = self.move_to(DAMAGED_RUN_DIRECTORY, workspace)
        cause = "An int8 graph pass without graph_precision" if has_unkeyed_int8(destination) else "Checksum mismatch"
        log.warning("%s for the run %s, which was moved to %s.", cause, self.path, destination)

    def move_to(self, directory: Path, workspace: Workspace) -> Path:
        """Move the stored run to a new path below `directory` of `workspace`, and return that path."""
        destination = workspace.root / directory / f"{self.path.relative_to(RUN_DIRECTORY)}-{time_ns()}"
        destination.parent.mkdir(parents=True, exist_ok=True)
        return workspace.get_path(self).rename(destination)

    def get_checkpoint_directory(self, workspace: Workspace) -> Path:
        """Return the directory of this run's checkpoints in `workspace`."""
        return workspace.root / "results/cache/checkpoints" / f"{self.dataset}-{self.key}"

    def load(self, workspace: Workspace) -> RunInputs:
        """Return the task and the corpus data, from the outputs of this run's inputs in `workspace`."""
        import numpy as np

        from tgbench.models.common.fitting import build_task

        corpus = self.split.corpus.read(workspace)
        embeddings, seconds = self.embeddings.read(workspace) if self.embeddings else (None, 0)
        documents = read_documents(workspace, corpus["text"].tolist(), self.words, self.dependencies, embeddings)
        documents = attach_tags(documents, self.dependencies, workspace)
        roles = np.array(read_column(workspace.get_path(self.split), "role"))
        vectors, encoder = (workspace.get_path(step) if step else None for step in (self.vectors, self.encoder))
        labels = corpus["label"].to_numpy()
        task, classes = build_task(
            self.settings,
            documents,
            labels,
            roles,
            self.split.seed,
            vectors,
            encoder,
            self.split.corpus.class_name_count,
        )
        copies = read_column(workspace.get_path(self.copies), "copies") if self.copies else []
        read_row_count = len(task.train) + len(task.validation) + len(task.unlabelled) + np.sum(roles == "test")
        share = float(read_row_count / len(roles))
        cpu_seconds = self.embeddings.read_cpu_seconds(workspace) if self.embeddings else 0
        timings = seconds * share, None if cpu_seconds is None else cpu_seconds * share
        graph = workspace.get_path(self.corpus_graph) if self.corpus_graph else None
        second_encoder = workspace.get_path(self.second_encoder) if self.second_encoder else None
        task = replace(task, copies=copies, graph=graph, second_encoder=second_encoder)
        return RunInputs(task, classes, documents, roles, *timings)

    def build(self, target: Path, workspace: Workspace) -> None:
        import numpy as np

        from tgbench.models.common.fitting import fit_model
        from tgbench.training.seeding import seed_generators

        task, classes, documents, roles, embedding_seconds, embedding_cpu_seconds = self.load(workspace)
        parts = [np.flatnonzero(roles == part) for part in ("validation", "test")]
        scored_indices = np.concatenate(parts)
        user_model = registry.user_models.get(self.model)
        keyed_paths = [workspace.root / "results/cache", *map(workspace.get_path, self.sources)]
        with user_model.file_tracker.track(keyed_paths) if user_model else nullcontext():
            # A user's model may initialise its weights in its constructor.
            with seed_generators(task.seed, import_torch=bool(user_model)):
                model = registry.create_model(self.model, self.settings.model_dump(), workspace.device)
            is_resumed = any(self.get_checkpoint_directory(workspace).rglob("*.safetensors"))
            start, cpu_start = clock(), process_time()
            fit_model(model, replace(task, checkpoint=self.get_checkpoint_directory(workspace)))
            fit_end = clock()
            # One call per part, because a batch-inductive prediction depends on the other texts of its call.
            probabilities = np.concatenate([model.predict_proba(documents.take(rows)) for rows in parts if len(rows)])
        # The epochs take longer than `fit` if an earlier attempt ran some of them.
        fit_seconds = max(fit_end - start, sum(epoch.seconds for epoch in model.history))
        cpu_seconds = None
        if embedding_cpu_seconds is not None and model.ran_on.startswith("cpu") and not is_resumed:
            cpu_seconds = embedding_cpu_seconds + process_time() - cpu_start
        metadata = RunMetadata(
            dataset=self.dataset,
            model=self.model,
            seed=task.seed,
            settings=self.settings.model_dump(mode="json"),
            **self.input_labels,
            test_text=self.settings.test_text,
            classes=classes,
            train_labels=len(task.labels),
            validation_labels=len(task.validation_labels),
            seconds=embedding_seconds + fit_seconds + clock() - fit_end,
            cpu_seconds=cpu_seconds,
            parameter_count=model.count_parameters(),
            history=model.history,
            revisions=self.revisions,
            model_digest=self.model_digest or "",
            model_file=os.path.relpath(user_model.path) if user_model else "",
            loaded_files=user_model.file_tracker.get_digests() if user_model else {},
            hub_commits={
                step.name: step.commit for step in iterate_with_inputs([self]) if isinstance(step, HubEncoder)
            },
            **describe_environment(model.ran_on),
        )
        save_run(target, metadata, scored_indices.tolist(), roles[scored_indices].tolist(), probabilities)
