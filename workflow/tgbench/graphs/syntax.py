"""Dependency parses, from which TensorGCN's syntactic graph is made."""

from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

from tgbench.errors import InputError

# The parser, and the encoders that it may listen to.
COMPONENTS = ["tok2vec", "transformer", "parser"]


def parse_dependencies(
    texts: list[str], parser_directory: Path, tokenise: Callable[[str], list[str]]
) -> list[list[tuple[str, str]]]:
    """Return each text's (word, head) pairs, without roots, punctuation and pairs of identical words.

    Args:
        texts: Raw texts.
        parser_directory: A spaCy pipeline with a dependency parser.
        tokenise: Applied to each of spaCy's tokens. If it returns several words, each inherits the token's edges.

    Raises:
        InputError: `parser_directory` is not such a pipeline.
    """
    import spacy

    try:
        pipeline = spacy.load(parser_directory, enable=COMPONENTS)
    except OSError as error:
        raise InputError(f"{parser_directory} is not the directory of a spaCy pipeline: {error}") from None
    if not any("token.head" in pipeline.get_pipe_meta(name).assigns for name in pipeline.pipe_names):
        raise InputError(f"The spaCy pipeline in {parser_directory} has no dependency parser. Try en_core_web_sm.")

    @cache
    def tokenise_cached(token: str) -> list[str]:
        return tokenise(token)

    # A run of white space would become a token, and could be chosen as a head.
    normalised_texts = (" ".join(text.split())[: pipeline.max_length] for text in texts)
    return [
        [
            (word, head)
            for token in parse
            if token.head != token and not (token.is_punct or token.head.is_punct)
            for word, head in product(tokenise_cached(token.text), tokenise_cached(token.head.text))
            if word != head
        ]
        for parse in pipeline.pipe(normalised_texts, batch_size=64)
    ]
