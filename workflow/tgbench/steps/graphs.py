"""The step that builds a graph of any kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from tgbench.corpus.documents import Documents
from tgbench.graphs.kinds import GraphSpec, list_builder_parameters
from tgbench.models.common import registry
from tgbench.models.common.declaration import GraphSettings
from tgbench.steps.base import Step, Workspace
from tgbench.steps.corpus import (
    CorpusVectors,
    Dependencies,
    Embeddings,
    FilteredWords,
    Split,
    read_column,
    read_documents,
)
from tgbench.steps.source_digest import hash_user_model
from tgbench.steps.tags import attach_tags

if TYPE_CHECKING:
    import numpy as np

    from tgbench.graphs.text_graph import TextGraph


@dataclass(frozen=True, eq=False)
class Graph(Step):
    """A `TextGraph`: nodes and edges, without features or labels.

    Attributes:
        graph_spec: The fields of a `GraphSpec`.
        words: The filtered words.
        split: For the graph of a corpus, it selects and orders the documents as a `Task` does, and gives the seed.
            None for graphs of documents, which cover every row in the order of the corpus.
    """

    kind: ClassVar[str] = "text_graph"
    revision: ClassVar[int] = 1
    rule, suffix = "text_graph", ".npz"

    graph_spec: tuple[Any, ...]
    words: FilteredWords
    split: Split | None
    dependencies: Dependencies | None
    embeddings: Embeddings | None

    def get_key_fields(self) -> dict[str, Any]:
        return {
            "recipe": GraphSpec(*self.graph_spec)._asdict(),
            "words": self.words,
            "split": self.split,
            "dependencies": self.dependencies,
            "embeddings": self.embeddings,
        }

    @property
    def sources(self) -> list[Step]:
        return [*super().sources, self.words.tokens.corpus]

    def build(self, target: Path, workspace: Workspace) -> None:
        embeddings = self.embeddings.read(workspace)[0] if self.embeddings else None
        texts = read_column(workspace.get_path(self.words.tokens.corpus), "text")
        documents = read_documents(workspace, texts, self.words, self.dependencies, embeddings)
        documents = attach_tags(documents, self.dependencies, workspace)
        if self.split:
            documents = documents.take(self.select_rows(workspace))
        self.build_graph(documents, self.split.seed if self.split else 0, workspace).save(target)

    def build_graph(self, documents: Documents, seed: int, workspace: Workspace) -> "TextGraph":
        """Return the graph of `documents`."""
        from tgbench.graphs.construction import build_graph

        return build_graph(documents, GraphSpec(*self.graph_spec), seed)

    def select_rows(self, workspace: Workspace) -> "np.ndarray":
        """Return [documents]: the corpus row of each of the graph's documents."""
        import numpy as np

        from tgbench.models.common.fitting import select_task_rows

        labels = np.array(read_column(workspace.get_path(self.words.tokens.corpus), "label"), dtype=object)
        if not self.split:
            return np.arange(len(labels))
        roles = np.array(read_column(workspace.get_path(self.split), "role"))
        return np.concatenate(select_task_rows(labels, roles))

    def read(self, workspace: Workspace) -> "TextGraph":
        """Return the graph from this step's output in `workspace`."""
        from tgbench.graphs.text_graph import TextGraph

        return TextGraph.load(workspace.get_path(self))


@dataclass(frozen=True, eq=False)
class CustomGraph(Graph):
    """A graph from a model's own builder. Of `settings`, its key has only those that the builder names.

    Attributes:
        vectors: The word vectors, if the builder names them.
    """

    kind, revision = "custom_graph", 1

    model: str
    settings: GraphSettings
    vectors: Step | None

    def get_key_fields(self) -> dict[str, Any]:
        assert self.settings.builder, f"graph is {self.settings.graph!r}, expected one with a builder."
        user_model, parameters = registry.user_models.get(self.model), list_builder_parameters(self.settings.builder)
        return super().get_key_fields() | {
            "model": self.model,
            "model_revision": registry.get_card(self.model).revision,
            "model_digest": user_model and hash_user_model(user_model),
            "settings": self.settings.model_dump(mode="json", include=set(parameters)),
            "vectors": self.vectors.source if isinstance(self.vectors, CorpusVectors) else self.vectors,
        }

    def build_graph(self, documents: Documents, seed: int, workspace: Workspace) -> "TextGraph":
        from tgbench.features.vectors import WordVectors
        from tgbench.models.common.graph import build_model_graph

        vectors = WordVectors.load(workspace.get_path(self.vectors)) if self.vectors else None
        return build_model_graph(self.settings, documents, seed, vectors)
