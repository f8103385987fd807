"""A model's metadata and settings. The planner imports this module, so it must not import torch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from tgbench.corpus.text_length import DEFAULT_MAX_TOKENS, DEFAULT_MAX_WORDS
from tgbench.errors import InputError, create_unknown_name_error
from tgbench.graphs.kinds import CORPUS_GRAPHS, GRAPH_KINDS, GraphSpec, create_graph_spec, list_builder_parameters
from tgbench.models.common.workload import FORWARD_WORK, PREDICTION_WORK, TaskSize, estimate_epoch_count
from tgbench.schema import StrictModel

Need = Literal["vectors", "encoder", "embeddings", "dependencies", "tags", "copies"]
Validation = Literal["needed", "optional", "unused"]
Precision = Literal["auto", "float32", "bfloat16"]
TestText = Literal["unused", "at_prediction", "in_training"]
Probability = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]
MaxTokens = Annotated[int, Field(ge=3)]

PAPER_ENCODER = "google-bert/bert-base-uncased"
SENTENCE_ENCODER = "intfloat/e5-small-v2"
# The work of building a corpus's graph, in epochs of training on it.
GRAPH_BUILDING_EPOCHS = 30
SVM_C_VALUES = (0.5, 2.0, 8.0)


class ModelSettings(StrictModel):
    """A model's configurable settings. The properties determine what its `Task` contains."""

    @property
    def needs(self) -> set[Need]:
        """The resources that the `Task` and its documents must provide."""
        return set()

    @property
    def second_encoder(self) -> str | None:
        """The hub name or directory of an encoder that the model needs beside the run's `encoder`."""
        return None

    @property
    def test_text(self) -> TestText:
        """When the model sees test texts other than the one that it is labelling."""
        return "unused"

    @property
    def reads_unlabelled(self) -> bool:
        """Whether `Task.unlabelled` is filled."""
        return True

    @property
    def validation(self) -> Validation:
        """Whether validation labels are required. If they are unused, the model gets those texts as unlabelled ones."""
        return "needed"

    @property
    def uses_device(self) -> bool:
        """Whether the model trains on the config's `device`, so that its job gets a GPU."""
        return False

    def check_ignored_keys(self, given_keys: Collection[str]) -> None:
        """Raise `InputError` if one of `given_keys`, which a user set for this model, would have no effect."""

    def estimate_workload(self, size: TaskSize) -> float:
        """Return the work of a run in any unit. `Card.cost` is scaled by its ratio to that of the default settings."""
        return size.train + FORWARD_WORK * (size.total - size.train)


class ClassWeightSettings(ModelSettings):
    """The settings of a model that weights its classes by `Task.class_weights`."""

    class_weight: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    """As in scikit-learn: inversely proportional to the class sizes, or a weight for each label (1 if omitted)."""
    balance_rare_classes: bool | None = None
    """Without a `class_weight`, use `balanced` if the training labels are imbalanced."""

    @field_validator("class_weight", mode="before")
    @classmethod
    def _check_class_weight(cls, value: object) -> object:
        if value is None or (isinstance(value, str) and value == "balanced"):
            return value
        if isinstance(value, Mapping) and all(isinstance(weight, Real | str) for weight in value.values()):
            weights = {str(label): float(weight) for label, weight in value.items()}
            if all(weight > 0 for weight in weights.values()):
                return weights
        raise ValueError(f"expected 'balanced' or a mapping from labels to positive weights, got {value!r}.")


class LinearHeadSettings(ClassWeightSettings):
    """The settings of a model that is tuned and calibrated by cross-validation within its training labels."""

    group_near_duplicates: bool | None = None
    """Hold out near duplicates together in the model's own cross-validation, as exact duplicates always are."""
    single_fold_above: PositiveInt | None = None
    """With more classes than this, only the first fold is used."""


class TrainingSettings(ClassWeightSettings):
    """The settings of a network trained by gradient descent with early stopping."""

    learning_rate: PositiveFloat = 1e-3
    """The optimiser's learning rate."""
    epochs: PositiveInt = 100
    """The maximum number of epochs. The weights of the best one on validation are kept."""
    patience: PositiveInt = 10
    """Training stops after this many epochs without a better validation score."""
    precision: Precision = "auto"
    """The precision of training. Validation and prediction are in float32, except that DynGraph-BERT and BertGCN
    encode their graph's texts after each epoch in this precision, unless `graph_precision` is set."""

    @property
    def uses_device(self) -> bool:
        return True

    def estimate_workload(self, size: TaskSize) -> float:
        epoch_count = estimate_epoch_count(self.epochs, self.patience)
        if self.test_text == "in_training":
            return (GRAPH_BUILDING_EPOCHS + epoch_count) * size.total
        return epoch_count * (size.train + PREDICTION_WORK * size.validation) + PREDICTION_WORK * size.test


class CorpusGraphSettings(TrainingSettings):
    """The settings of a network over one graph of the whole corpus."""

    @property
    def test_text(self) -> TestText:
        return "in_training"


class BatchSettings(TrainingSettings):
    """The settings of a network trained on minibatches."""

    batch_size: PositiveInt = 32
    """The number of texts in a training batch."""
    batch_by_length: bool = True
    """Sort texts by length within random pools of batches, which removes most padding."""


class WordSettings(BatchSettings):
    """The settings of a `WordModel`."""

    max_words: PositiveInt = DEFAULT_MAX_WORDS
    """A text is truncated after this many words."""

    @property
    def needs(self) -> set[Need]:
        return {"vectors"}


@dataclass(frozen=True)
class Card:
    """How a model is presented and scheduled. Only a change of `revision` reruns anything."""

    title: str
    """The model's name in tables and figures."""
    summary: str
    """One line on what it is, for `tgbench list`."""
    settings: type[ModelSettings]
    """Its `Settings` class."""
    word_order: bool = False
    """Whether it uses word order, for the table of capabilities."""
    graph: bool = False
    """Whether it uses a graph, for the table of capabilities."""
    labels_new_text: bool = True
    """False if it can label only the texts that it saw in `fit`."""
    cost: float = 1
    """Rough seconds of one core for a whole run with the default settings, for each 1,000 words of labelled text.
    If the model fine-tunes an encoder, that is with bert-base."""
    threads: int = 1
    """The maximum number of cores that one run uses efficiently."""
    megabytes: int = 2000
    """The memory to reserve, sufficient for a run on the published corpora."""
    encoder: str = PAPER_ENCODER
    """The encoder that `encoder: auto` resolves to, if the model needs one."""
    revision: int = 1
    """Part of each run's key. Increment it when the same settings and data give different probabilities."""


class TokenSettings(ModelSettings):
    """The limits on the number of tokens that an encoder reads."""

    max_tokens: MaxTokens = DEFAULT_MAX_TOKENS
    """A text is truncated after this many tokens, special ones included.
    Without `window_tokens`, an encoder that allows fewer lowers it."""
    window_tokens: MaxTokens | None = None
    """A longer text is encoded in consecutive windows of this length, or of the most that the encoder allows."""


class EncoderSettings(TokenSettings, BatchSettings):
    """The settings of a `TransformerModel`."""

    learning_rate: PositiveFloat = 2e-5
    epochs: PositiveInt = 5
    warm_up: DropRate = 0.1
    """The fraction of steps over which the learning rate rises. It decays to zero over the rest."""
    dropout: DropRate = 0.1
    """The rate before the classifier. The encoder keeps the rates of its own configuration."""

    @property
    def needs(self) -> set[Need]:
        return {"encoder"}


class GraphEncodingSettings(ModelSettings):
    """The settings of a model that encodes its graph's texts again after each epoch."""

    graph_precision: Literal["int8"] | None = None
    """`int8` encodes the graph's and the validation texts during training in int8. It needs a BERT encoder and a CPU,
    is faster on one without bfloat16, and changes some predictions. None uses `precision`."""


class GraphSettings(TokenSettings, WordSettings):
    """The settings of a `GraphModel`. One that its graph does not use is refused."""

    document_graphs: ClassVar[Mapping[str, Callable[..., Any]]] = {}
    """The model's own builders of one graph for each document, by the name that `graph` selects."""
    corpus_graphs: ClassVar[Mapping[str, Callable[..., Any]]] = {}
    """The model's own builders of one graph of the corpus."""

    graph: str = "window"
    """The kind of graph: `window`, `dependency`, `word_document`, `knn`, `heterogeneous`, or the name of a builder."""
    edges: Literal["real", "rewired", "none"] = "real"
    """The graph's own edges, random ones with the same degrees, or none."""
    window: Annotated[int, Field(ge=2)] | None = None
    """The length of the sliding window in words. By default 3 in a document's graph, and 20 in a corpus's."""
    neighbours: PositiveInt | None = None
    """The number of neighbours of each document in `knn` (by default 15), or each word in `heterogeneous` (20)."""
    precision: Precision = "float32"
    batch_by_length: bool = False

    @model_validator(mode="after")
    def _check_graph_kind(self) -> Self:
        if self.graph not in (kinds := (*self.document_graphs, *self.corpus_graphs, *GRAPH_KINDS)):
            raise create_unknown_name_error("graph", self.graph, kinds)
        if reserved_names := sorted({*self.document_graphs, *self.corpus_graphs} & {*GRAPH_KINDS}):
            raise ValueError(f"the name {reserved_names[0]!r} is that of a built-in graph. Rename the builder's key.")
        return self

    def check_ignored_keys(self, given_keys: Collection[str]) -> None:
        spec_keys = [key for key, value in self.graph_spec._asdict().items() if value]
        used_keys = list_builder_parameters(self.builder) if self.builder else spec_keys
        reasons = {key: "does not use it" for key in ("window", "neighbours", "max_words") if key not in used_keys}
        if "encoder" not in self.needs:
            reasons |= dict.fromkeys(["max_tokens", "window_tokens"], "uses no encoder")
        if self.is_corpus_graph:
            reason = "is one graph of the corpus, which is trained on in full batch, without neighbour sampling"
            reasons |= dict.fromkeys(["batch_size", "batch_by_length"], reason)
        fields = type(self).model_fields
        # A subclass's own default counts as given for its default graph, and not for the others.
        neutral_fields = GraphSettings.model_fields if self.graph == fields["graph"].default else fields
        for key, reason in reasons.items():
            value = getattr(self, key) if key in given_keys else fields[key].default
            if value != neutral_fields[key].default:
                raise InputError(f"{key} is {value!r}, but the graph {self.graph!r} {reason}. Remove {key}.")

    @property
    def builder(self) -> Callable[..., Any] | None:
        """The model's own builder that `graph` names, or None for a built-in graph."""
        return self.document_graphs.get(self.graph) or self.corpus_graphs.get(self.graph)

    @property
    def graph_spec(self) -> GraphSpec:
        return create_graph_spec(self.graph, self.window, self.neighbours, self.max_words)

    @property
    def is_corpus_graph(self) -> bool:
        """Whether there is one graph of the whole corpus, and not one for each document."""
        return self.graph in (*CORPUS_GRAPHS, *self.corpus_graphs)

    @property
    def needs(self) -> set[Need]:
        if self.graph == "knn":
            return {"encoder", "embeddings"}
        return {"vectors", "dependencies"} if self.graph == "dependency" else {"vectors"}

    @property
    def test_text(self) -> TestText:
        return "in_training" if self.is_corpus_graph else "unused"


class SentenceSettings(TokenSettings):
    """The settings of a `SentenceModel`."""

    embedding_precision: Literal["int8"] | None = None
    """`int8` runs a frozen BERT-type encoder faster on the CPU, with slightly different results. None is float32."""

    @model_validator(mode="after")
    def _check_embedding_precision(self) -> Self:
        if self.embedding_precision and "embeddings" not in self.needs:
            raise ValueError(
                f"embedding_precision is {self.embedding_precision!r}, but this model has no frozen encoder. Remove it."
            )
        return self

    @property
    def needs(self) -> set[Need]:
        return {"encoder", "embeddings"}

    @property
    def validation(self) -> Validation:
        return "unused"
