"""The step that adds part-of-speech tags to a corpus's parses."""

from dataclasses import dataclass, replace
from pathlib import Path

from tgbench.corpus.documents import Documents
from tgbench.steps.base import Workspace
from tgbench.steps.corpus import Dependencies, read_column, write_columns
from tgbench.steps.preprocessing import parse_texts, tag_texts


@dataclass(frozen=True, eq=False)
class TaggedDependencies(Dependencies):
    """The (word, head) pairs and the part-of-speech tags of each text."""

    kind, revision = "tags", 1

    def build(self, target: Path, workspace: Workspace) -> None:
        texts, directory = read_column(workspace.get_path(self.corpus), "text"), workspace.get_path(self.parser)
        write_columns(target, tags=tag_texts(texts, directory), pairs=parse_texts(texts, directory, self.tokeniser))


def attach_tags(documents: Documents, step: Dependencies | None, workspace: Workspace) -> Documents:
    """Return `documents`, which are all rows of a corpus, with the tags of `step` if it has any."""
    if not isinstance(step, TaggedDependencies):
        return documents
    return replace(documents, tags=read_column(workspace.get_path(step), "tags"))
