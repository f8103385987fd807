"""Reading word vectors from a text file, a spaCy model or an encoder."""

import logging
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from tgbench.corpus.compression import open_decompressed
from tgbench.errors import InputError
from tgbench.features.vectors import WordVectors

DERIVED_EMBEDDING_DIM = 300
# The published learning rates are tuned for GloVe, so derived vectors are scaled to its standard deviation.
GLOVE_STANDARD_DEVIATION = 0.4
log = logging.getLogger(__name__)


def read_text_vectors(path: Path, member: str | None = None) -> WordVectors:
    """Read GloVe, word2vec or fastText vectors in text form: plain, compressed, or as `member` of a ZIP archive.

    A word that is not UTF-8 is skipped: word2vec truncates long words in the middle of a character.

    Raises:
        InputError: A line is malformed, or there are fewer rows than the header declares.
    """
    if member:
        with ZipFile(path) as archive, archive.open(member) as lines:
            return _parse_vectors(lines, member)
    with open_decompressed(path) as lines:
        return _parse_vectors(lines, str(path))


def _parse_vectors(lines: Iterable[bytes], name: str) -> WordVectors:
    index: dict[str, int] = {}
    rows: list[np.ndarray] = []
    embedding_dim = declared_count = row_count = skipped_count = 0
    for line_number, raw_line in enumerate(lines, start=1):
        if not raw_line.strip():
            continue
        line = raw_line.removeprefix(BOM_UTF8).replace(b"\t", b" ").rstrip(b" \r\n")
        if not embedding_dim:
            fields = line.split()
            # word2vec and fastText begin with the row count and the dimension; GloVe does not.
            if len(fields) == 2 and all(field.isdigit() for field in fields):
                declared_count, embedding_dim = map(int, fields)
                continue
            embedding_dim = len(fields) - 1
        try:
            # From the right, because some of GloVe's words contain spaces.
            encoded_word, *numbers = line.rsplit(b" ", embedding_dim)
            row = np.array(numbers, dtype=np.float32)
            if not numbers or len(row) != embedding_dim or not np.isfinite(row).all():
                raise ValueError
        except ValueError:
            raise InputError(
                f"{name}, line {line_number}: expected UTF-8 text with a word and {embedding_dim or 'its'} numbers. "
                "Binary vector files must be converted to text first."
            ) from None
        row_count += 1
        try:
            word = encoded_word.decode()
        except UnicodeDecodeError:
            skipped_count += 1
            continue
        if index.setdefault(word, len(rows)) == len(rows):
            rows.append(row)
    if row_count < declared_count:
        raise InputError(
            f"{name} is truncated: its header declares {declared_count:,} rows, but it has {row_count:,}. "
            "If it was shortened on purpose, correct or delete its first line."
        )
    if not rows:
        raise InputError(f"{name} contains no word vectors.")
    if skipped_count:
        log.warning(f"{name}: skipped {skipped_count:,} of {row_count:,} words that are not valid UTF-8.")
    return WordVectors(np.stack(rows), _lower_case_index(index))


def read_spacy_vectors(directory: Path) -> WordVectors:
    """Read the word vectors of the spaCy model in `directory`. Raises `InputError` if it has none."""
    from spacy.vocab import Vocab

    vocab = Vocab().from_disk(directory / "vocab", exclude=["lookups"])
    if not vocab.vectors.key2row:
        raise InputError(f"The spaCy model {directory.name} has no table of word vectors. Try en_core_web_lg.")
    index = {vocab.strings[key]: int(row) for key, row in vocab.vectors.key2row.items()}
    index = _lower_case_index(dict(sorted(index.items(), key=lambda entry: entry[1])))
    used_rows, rows = np.unique(list(index.values()), return_inverse=True)
    return WordVectors(np.asarray(vocab.vectors.data)[used_rows], dict(zip(index, rows.tolist(), strict=True)))


def derive_encoder_vectors(directory: Path) -> WordVectors:
    """Return the input embeddings of the encoder in `directory`, centred and reduced by PCA, as subword vectors."""
    from tgbench.features.pretrained import load_pretrained

    tokeniser, transformer = load_pretrained(directory)
    embeddings = transformer.get_input_embeddings().weight.detach().numpy()
    subword_tokeniser = Tokenizer.from_str(tokeniser.backend_tokenizer.to_str())
    subword_tokeniser.no_padding()
    return WordVectors(project_on_principal_components(embeddings), subword_tokeniser)


def project_on_principal_components(embeddings: np.ndarray) -> np.ndarray:
    """Project [rows, features] onto at most `DERIVED_EMBEDDING_DIM` principal components, and scale it like GloVe."""
    centred = embeddings - embeddings.mean(axis=0)
    # The last digits depend on the number of threads, and training magnifies them into points of accuracy.
    with threadpool_limits(1):
        _, eigenvectors = np.linalg.eigh(centred.T @ centred)
        reduced = centred @ eigenvectors[:, ::-1][:, :DERIVED_EMBEDDING_DIM]
    return reduced * (GLOVE_STANDARD_DEVIATION / reduced.std())


def _lower_case_index(index: dict[str, int]) -> dict[str, int]:
    """Return `index` with lower-case keys. A word that has no lower-case entry gets the row of its first variant."""
    lowered_index = {word.lower(): row for word, row in reversed(index.items())}
    return lowered_index | {word: row for word, row in index.items() if word == word.lower()}
