"""The approximate size of a corpus and of a split's parts, before either is built."""

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from tgbench.corpus.protocol import SplitProtocol
from tgbench.errors import InputError
from tgbench.models.common.workload import TaskSize
from tgbench.steps.corpus import Corpus, UserCorpus

if TYPE_CHECKING:
    import pandas as pd

BYTES_PER_WORD = 6
# For a corpus of which only `words` is known.
DEFAULT_TEXT_LENGTH, DEFAULT_CLASS_COUNT = 20, 10


class CorpusSize(NamedTuple):
    """The labelled rows in each shipped part, and the mean text length in words of BYTES_PER_WORD characters."""

    train_count: float
    test_count: float
    class_count: int
    text_length: float
    unlabelled_count: float = 0


PUBLISHED_SIZES = {
    "r8": CorpusSize(5485, 2189, 8, 98),
    "r52": CorpusSize(6532, 2568, 52, 105),
    "ohsumed": CorpusSize(3357, 4043, 23, 212),
    "mr": CorpusSize(7108, 3554, 2, 19),
    "dblp": CorpusSize(61479, 20000, 6, 10),
    "searchsnippets": CorpusSize(10060, 2280, 8, 24),
    "sms": CorpusSize(5574, 0, 2, 13),
    "biomedical": CorpusSize(20000, 0, 20, 15),
    "agnews": CorpusSize(12000, 7600, 4, 39),
    "stackoverflow": CorpusSize(20000, 0, 20, 8),
    "trec": CorpusSize(5452, 500, 6, 8),
    "banking77": CorpusSize(10003, 3080, 77, 10),
    "tagmynews": CorpusSize(20957, 10323, 7, 8),
    "twitter": CorpusSize(7987, 1998, 2, 9),
    "ohsumed_titles": CorpusSize(3358, 4043, 23, 15),
}


def estimate_corpus_size(corpus: Corpus, word_count: int | None) -> CorpusSize:
    """Return the size of `corpus`. A user's files are read, unless the config gives their `word_count`."""
    if not isinstance(corpus, UserCorpus) and corpus.source in PUBLISHED_SIZES:
        size = PUBLISHED_SIZES[corpus.source]
    elif word_count:
        return CorpusSize(word_count / DEFAULT_TEXT_LENGTH, 0, DEFAULT_CLASS_COUNT, DEFAULT_TEXT_LENGTH)
    else:
        size = _read_corpus_size(corpus)
    if not corpus.rows_per_class:
        return size
    max_count = corpus.rows_per_class * size.class_count
    return size._replace(train_count=min(size.train_count, max_count), test_count=min(size.test_count, max_count))


def estimate_task_size(size: CorpusSize, protocol: SplitProtocol) -> TaskSize:
    """Return the sizes of the parts that `draw_split` gives, if there are no duplicates and no small classes."""

    def resolve_count(count_or_fraction: float, available_count: float) -> float:
        return (
            min(count_or_fraction, available_count) if count_or_fraction >= 1 else count_or_fraction * available_count
        )

    row_count = size.train_count + size.test_count
    test_size = size.test_count / max(1, row_count) if protocol.test == "shipped" else protocol.test
    if protocol.sample_per_class:
        row_count = min(row_count, protocol.sample_per_class * size.class_count)
    test_count = resolve_count(1 / protocol.folds if protocol.folds else test_size, row_count)
    labelled_count = (row_count - test_count) * protocol.train_share
    unlabelled_count = size.unlabelled_count + row_count - test_count - labelled_count
    validation_count = resolve_count(0.1 if protocol.validation == "shipped" else protocol.validation, labelled_count)
    train_count = labelled_count - validation_count
    if protocol.labels_per_class:
        share_count = protocol.label_share * (protocol.total or row_count)
        train_count = min(labelled_count, max(protocol.labels_per_class * size.class_count, share_count))
        if protocol.validation_per_class:
            validation_count = protocol.validation_per_class * size.class_count
        validation_count = min(validation_count, labelled_count - train_count)
        test_count += labelled_count - train_count - validation_count
    if protocol.total:
        test_count = min(test_count, max(0, protocol.total - train_count - validation_count))
    return TaskSize(train_count, validation_count, unlabelled_count, test_count, size.text_length)


def measure_corpus(table: "pd.DataFrame") -> CorpusSize:
    """Return the size of a corpus `table`."""
    labelled = table[table["label"] != ""]
    test_count = int((labelled["shipped"] == "test").sum())
    text_length = float(table["text"].str.len().mean()) / BYTES_PER_WORD
    class_count = labelled["label"].nunique()
    return CorpusSize(len(labelled) - test_count, test_count, class_count, text_length, len(table) - len(labelled))


@cache
def _read_corpus_size(corpus: Corpus) -> CorpusSize:
    # The corpus's own job reports an unreadable file, while the other datasets continue.
    with suppress(InputError):
        return measure_corpus(corpus.read_files([file.path for file in corpus.files]))
    return CorpusSize(0, 0, 0, 0)
