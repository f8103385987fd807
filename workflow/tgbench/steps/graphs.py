"""The step that builds a graph of any kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tgbench.graphs.kinds import GraphSpec
from tgbench.steps.base import Step, Workspace
from tgbench.steps.corpus import Dependencies, Embeddings, Split, WindowGraphs, read_column, read_documents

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

    kind, revision, rule, suffix = "text_graph", 1, "text_graph", ".npz"

    graph_spec: tuple[Any, ...]
    words: WindowGraphs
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
        from tgbench.graphs.construction import build_graph

        embeddings = self.embeddings.read(workspace)[0] if self.embeddings else None
        texts = read_column(workspace.get_path(self.words.tokens.corpus), "text")
        documents = read_documents(workspace, texts, self.words, self.dependencies, embeddings)
        if self.split:
            documents = documents.take(self.select_rows(workspace))
        build_graph(documents, GraphSpec(*self.graph_spec), self.split.seed if self.split else 0).save(target)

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
