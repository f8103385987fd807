"""The declared cost of a step, in CPU seconds, from its settings and the size of its corpus."""

from tgbench.corpus.protocol import SplitProtocol
from tgbench.models.common.declaration import Card, ModelSettings, TrainingSettings
from tgbench.steps.base import Step
from tgbench.steps.corpus import Corpus, Split
from tgbench.studies.dataset import Dataset, load_published_datasets

BYTES_PER_WORD = 6
# CPU seconds per 1,000 words.
EMBEDDING_SECONDS_PER_KILOWORD, PARSING_SECONDS_PER_KILOWORD = 1.6, 0.1
RELATIVE_ENCODER_COSTS = {"minilm-l6": 0.14, "minilm": 0.27, "small": 0.27, "distil": 0.5, "large": 3.5}


def estimate_run_cost(
    card: Card, settings: ModelSettings, dataset: Dataset, split: Split, encoder: Step | None
) -> float:
    """Return the CPU seconds of fitting and predicting, without the steps that the run reads."""
    kilowords = _estimate_word_count(dataset, split.corpus) / 1000
    cost = card.cost * kilowords * _estimate_corpus_fraction(split.protocol, settings) * _estimate_epoch_ratio(settings)
    return cost * (_estimate_encoder_cost(encoder) if encoder and "embeddings" not in settings.needs else 1)


def estimate_embedding_cost(dataset: Dataset, corpus: Corpus, encoder: Step, max_tokens: int) -> float:
    """Return the CPU seconds of embedding every text of `corpus`."""
    kilowords = _estimate_word_count(dataset, corpus) / 1000
    return kilowords * EMBEDDING_SECONDS_PER_KILOWORD * _estimate_encoder_cost(encoder)


def estimate_parsing_cost(dataset: Dataset, corpus: Corpus) -> float:
    """Return the CPU seconds of parsing every text of `corpus`."""
    return _estimate_word_count(dataset, corpus) / 1000 * PARSING_SECONDS_PER_KILOWORD


def _estimate_word_count(dataset: Dataset, corpus: Corpus) -> float:
    if dataset.words:
        return dataset.words
    if dataset.source:
        return max(entry["words"] for entry in load_published_datasets().values() if entry["source"] == dataset.source)
    return sum(file.path.stat().st_size for file in corpus.files) / BYTES_PER_WORD


def _estimate_corpus_fraction(protocol: SplitProtocol, settings: ModelSettings) -> float:
    """Return roughly the fraction of a corpus that each epoch reads."""
    if settings.test_text == "in_training":
        return 1
    return 0.15 + protocol.label_share if protocol.labels_per_class else 0.7 * protocol.train_share


def _estimate_epoch_ratio(settings: ModelSettings) -> float:
    """Return the epochs relative to the default settings. A run stops early after about 3 × `patience`."""
    if not isinstance(settings, TrainingSettings):
        return 1
    defaults = type(settings)()
    return min(settings.epochs, 3 * settings.patience) / min(defaults.epochs, 3 * defaults.patience)


def _estimate_encoder_cost(encoder: Step) -> float:
    """Return the cost of `encoder` relative to bert-base, estimated from its name."""
    return next((cost for part, cost in RELATIVE_ENCODER_COSTS.items() if part in encoder.label.lower()), 1)
