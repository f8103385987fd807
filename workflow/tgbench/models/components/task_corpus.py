"""All documents of a task, tokenised as the nodes of one graph."""

from dataclasses import dataclass
from typing import Self

from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs.word_document import TokenisedCorpus
from tgbench.models.common.base import Task


@dataclass(frozen=True)
class TaskCorpus:
    """All texts of a task: training, validation, unlabelled and test, in that order."""

    documents: Documents
    vocabulary: dict[str, int]
    tokens: TokenisedCorpus
    labelled_count: int
    """The number of training and validation documents."""

    @classmethod
    def from_task(cls, task: Task) -> Self:
        """Concatenate and tokenise the documents of `task`. Raises `InputError` if they contain no word."""
        documents = task.train + task.validation + task.unlabelled + task.test
        vocabulary = build_vocabulary(documents.words)
        if not vocabulary:
            raise InputError("Cleaning left no word in any text, so there is no graph. Check the dataset's cleaning.")
        tokens = TokenisedCorpus.from_texts(documents.words, vocabulary)
        return cls(documents, vocabulary, tokens, len(task.train) + len(task.validation))
