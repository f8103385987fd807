"""The steps from a source to what models read. Each writes its rows in the order of the corpus."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from tgbench.corpus.cleaning import Tokeniser
from tgbench.corpus.documents import Documents
from tgbench.corpus.protocol import SplitProtocol
from tgbench.corpus.read_options import ReadOptions, TextColumns
from tgbench.steps.base import Step, Workspace, sanitise_label
from tgbench.steps.preprocessing import (
    augment_training_texts,
    build_documents,
    fit_word_filter,
    parse_texts,
    tokenise_texts,
)
from tgbench.steps.resources import Vectors, read_stop_words

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


def read_column(path: Path, column: str) -> list:
    """Return the values of `column` in the Parquet file `path`."""
    from pyarrow import parquet

    return parquet.read_table(path, columns=[column])[column].to_pylist()


def write_columns(path: Path, **columns: list) -> None:
    """Write `columns`, which have equal lengths, to the Parquet file `path`."""
    from pyarrow import parquet, table

    parquet.write_table(table(columns), path)


@dataclass(frozen=True, eq=False)
class Corpus(Step):
    """A published corpus as one table, or a fixed sample of it."""

    kind: ClassVar[str] = "corpus"
    revision: ClassVar[int] = 1
    rule, suffix = "corpus", ".parquet"

    files: tuple[Step, ...]
    source: str
    rows_per_class: int | None

    def get_key_fields(self) -> dict[str, Any]:
        return {"files": self.files, "source": self.source, "rows_per_class": self.rows_per_class}

    @property
    def class_name_count(self) -> int:
        """How many of the last rows are class names."""
        return 0

    def build(self, target: Path, workspace: Workspace) -> None:
        corpus = self.read_files(list(map(workspace.get_path, self.files)))
        if self.rows_per_class:
            shuffled = corpus.sample(frac=1, random_state=0)
            sample = shuffled.groupby(["shipped", "label"]).head(self.rows_per_class).sort_index()
            corpus = sample.reset_index(drop=True).assign(id=range(len(sample)))
        corpus.to_parquet(target)

    def read_files(self, paths: list[Path]) -> "pd.DataFrame":
        """Return the corpus table parsed from `paths`, which are the outputs of `files`."""
        from tgbench.corpus.readers import READERS, build_corpus_table

        return build_corpus_table(READERS[self.source](*paths))

    def read(self, workspace: Workspace) -> "pd.DataFrame":
        """Return the corpus table from this step's output in `workspace`."""
        import pandas as pd

        return pd.read_parquet(workspace.get_path(self))


@dataclass(frozen=True, eq=False)
class UserCorpus(Corpus):
    """A corpus read from a user's files. `source` is their format, as their suffixes give it."""

    kind, revision = "user_corpus", 3

    columns: tuple[TextColumns, ...]
    layout: ReadOptions
    class_names: tuple[tuple[str, str], ...] = ()
    """Each label with its description."""
    last_file: Literal["validation", "labels"] | None = None
    """What the last of `files` holds, unless that is the training or the test part."""
    keep_validation: Literal[True] | None = None
    """Whether the shipped validation rows are marked as such, and not as training rows."""

    def get_key_fields(self) -> dict[str, Any]:
        class_names = {"class_names": self.class_names} if self.class_names else {}
        parts = {"last_file": self.last_file, "keep_validation": self.keep_validation}
        return super().get_key_fields() | {"columns": self.columns, "layout": self.layout} | class_names | parts

    @property
    def class_name_count(self) -> int:
        return len(self.class_names)

    def read_files(self, paths: list[Path]) -> "pd.DataFrame":
        from tgbench.corpus.readers import build_corpus_table
        from tgbench.corpus.user_dataset import read_user_dataset

        rows, notes, _ = read_user_dataset(
            paths[:-1] if self.last_file else paths,
            self.columns,
            self.layout,
            dict(self.class_names) or None,
            validation_path=paths[-1] if self.last_file == "validation" else None,
            label_path=paths[-1] if self.last_file == "labels" else None,
            keep_validation=bool(self.keep_validation),
        )
        corpus = build_corpus_table(rows)
        corpus.attrs["notes"] = notes
        return corpus


@dataclass(frozen=True, eq=False)
class Split(Step):
    """The role of each row of `corpus` under `protocol` at `seed`."""

    kind, revision, rule, suffix = "split", 1, "split", ".parquet"
    grouping_revision: ClassVar[int | None] = 2
    """That of near-duplicate grouping, so that a change to it keeps the keys of the splits that do not use it."""

    corpus: Corpus
    protocol: SplitProtocol
    seed: int

    def get_key_fields(self) -> dict[str, Any]:
        return {
            "corpus": self.corpus,
            "protocol": self.protocol,
            "seed": self.seed,
            "grouping_revision": self.grouping_revision if self.protocol.group_near_duplicates else None,
        }

    def build(self, target: Path, workspace: Workspace) -> None:
        from tgbench.corpus.splits import draw_split

        corpus = self.corpus.read(workspace)
        roles = draw_split(corpus[: len(corpus) - self.corpus.class_name_count], self.protocol, self.seed).tolist()
        write_columns(target, role=roles + ["train"] * self.corpus.class_name_count)


@dataclass(frozen=True, eq=False)
class Tokens(Step):
    """The tokens of each text, before filtering."""

    kind, revision, rule, suffix = "tokens", 1, "clean", ".parquet"

    corpus: Corpus
    tokeniser: Tokeniser

    def get_key_fields(self) -> dict[str, Any]:
        return {"corpus": self.corpus, "tokeniser": self.tokeniser}

    def build(self, target: Path, workspace: Workspace) -> None:
        texts = read_column(workspace.get_path(self.corpus), "text")
        write_columns(target, tokens=tokenise_texts(texts, self.tokeniser))


@dataclass(frozen=True, eq=False)
class FilteredWords(Step):
    """Each text's words without stop words and rare words, and their positions among its tokens."""

    # Stored keys and paths contain this name, so it cannot follow that of the class.
    kind, revision, rule, suffix = "window_graphs", 1, "window_graphs", ".parquet"

    tokens: Tokens
    stop_words: Step | None
    min_count: int
    counted_split: Split | None
    """Words are counted outside its test part; None counts the whole corpus."""

    def get_key_fields(self) -> dict[str, Any]:
        return {
            "tokens": self.tokens,
            "stop_words": self.stop_words,
            "min_count": self.min_count,
            "counted_split": self.counted_split,
        }

    def build(self, target: Path, workspace: Workspace) -> None:
        tokens = read_column(workspace.get_path(self.tokens), "tokens")
        roles = read_column(workspace.get_path(self.counted_split), "role") if self.counted_split else None
        stop_words = read_stop_words(workspace.get_path(self.stop_words)) if self.stop_words else []
        words, positions = fit_word_filter(tokens, roles, self.min_count, stop_words).apply(tokens)
        write_columns(target, words=words, positions=positions)


@dataclass(frozen=True, eq=False)
class CorpusVectors(Step):
    """The vectors of one corpus's tokens. They give the same lookups as `source`, and have its label."""

    kind, revision, rule = "corpus_vectors", 1, "corpus_vectors"

    source: Vectors
    tokens: Tokens

    def get_key_fields(self) -> dict[str, Any]:
        return {"source": self.source, "tokens": self.tokens}

    @cached_property
    def path(self) -> Path:
        return Path("results/cache", self.rule, f"{sanitise_label(self.tokens.label)}-{self.key}")

    def build(self, target: Path, workspace: Workspace) -> None:
        from tgbench.features.vectors import WordVectors

        words = sorted({word for text in read_column(workspace.get_path(self.tokens), "tokens") for word in text})
        matrix = WordVectors.load(workspace.get_path(self.source)).lookup(words)
        WordVectors(matrix, {word: row for row, word in enumerate(words)}).save(target)


@dataclass(frozen=True, eq=False)
class Dependencies(Step):
    """The (word, head) pairs of each text. `cost` is the estimated CPU seconds."""

    kind, revision, rule, suffix = "dependencies", 1, "dependencies", ".parquet"

    corpus: Corpus
    parser: Step
    tokeniser: Tokeniser
    cost: float

    def get_key_fields(self) -> dict[str, Any]:
        return {"corpus": self.corpus, "parser": self.parser, "tokeniser": self.tokeniser}

    def build(self, target: Path, workspace: Workspace) -> None:
        texts = read_column(workspace.get_path(self.corpus), "text")
        write_columns(target, pairs=parse_texts(texts, workspace.get_path(self.parser), self.tokeniser))


@dataclass(frozen=True, eq=False)
class AugmentedTexts(Step):
    """Augmented copies of a split's training texts, one row for each of those."""

    kind, revision, rule, suffix = "copies", 1, "augment", ".parquet"

    split: Split
    wordnet: Step | None

    def get_key_fields(self) -> dict[str, Any]:
        return {"split": self.split, "wordnet": self.wordnet}

    @property
    def sources(self) -> list[Step]:
        return [*super().sources, self.split.corpus]

    def build(self, target: Path, workspace: Workspace) -> None:
        texts = read_column(workspace.get_path(self.split.corpus), "text")
        roles = read_column(workspace.get_path(self.split), "role")
        wordnet_path = workspace.get_path(self.wordnet) if self.wordnet else None
        write_columns(target, copies=augment_training_texts(texts, roles, wordnet_path, self.split.seed))


@dataclass(frozen=True, eq=False)
class Embeddings(Step):
    """The sentence embedding of each text. `cost` is the estimated CPU seconds.

    The stored times are those of computing every row, including the rows that came from the user's cache.
    """

    kind, revision, rule, suffix = "embeddings", 2, "embeddings", ".safetensors"

    corpus: Corpus
    encoder: Step
    max_tokens: int
    window_tokens: int | None
    cost: float
    precision: Literal["int8"] | None = None

    def get_key_fields(self) -> dict[str, Any]:
        return {
            "corpus": self.corpus,
            "encoder": self.encoder,
            "max_tokens": self.max_tokens,
            "window_tokens": self.window_tokens,
            "precision": self.precision,
        }

    def build(self, target: Path, workspace: Workspace) -> None:
        import numpy as np
        from safetensors.numpy import save_file

        from tgbench.features.encoder import load_sentence_encoder

        encoder = load_sentence_encoder(
            workspace.get_path(self.encoder), self.max_tokens, self.window_tokens, self.precision, workspace.device
        )
        result = encoder.embed_cached(read_column(workspace.get_path(self.corpus), "text"))
        timings = {"seconds": np.array([result.seconds])}
        if result.cpu_seconds is not None:
            timings["cpu_seconds"] = np.array([result.cpu_seconds])
        save_file({"embeddings": result.embeddings, **timings}, target)

    def read_cpu_seconds(self, workspace: Workspace) -> float | None:
        """Return the process time of computing the embeddings, or None if they were computed on a GPU."""
        from safetensors import safe_open

        with safe_open(workspace.get_path(self), "numpy") as saved:
            names = saved.keys()
            return float(saved.get_tensor("cpu_seconds")[0]) if "cpu_seconds" in names else None

    def read(self, workspace: Workspace) -> tuple["np.ndarray", float]:
        """Return the embeddings, [rows, embedding_dim], and the wall-clock seconds of computing them."""
        from safetensors.numpy import load_file

        saved = load_file(workspace.get_path(self))
        return saved["embeddings"], float(saved["seconds"][0])


def read_documents(
    workspace: Workspace,
    texts: list[str],
    words: FilteredWords,
    dependencies: Dependencies | None,
    embeddings: "np.ndarray | None",
) -> Documents:
    """Return every row of a corpus, from its `texts` and `embeddings` and the outputs of the two steps."""
    words_path = workspace.get_path(words)
    pairs = read_column(workspace.get_path(dependencies), "pairs") if dependencies else None
    return build_documents(
        texts, read_column(words_path, "words"), read_column(words_path, "positions"), pairs, embeddings
    )
