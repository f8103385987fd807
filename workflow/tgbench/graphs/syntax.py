"""Dependency parses and part-of-speech tags, from a spaCy pipeline."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from tgbench.errors import InputError

if TYPE_CHECKING:
    from spacy.tokens import Doc

# The components that a parser or a tagger may listen to.
ENCODERS = ["tok2vec", "transformer"]
# By the token attribute that it assigns: a component's name, and its description.
COMPONENTS = {"token.head": ("parser", "dependency parser"), "token.tag": ("tagger", "part-of-speech tagger")}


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

    @cache
    def tokenise_cached(token: str) -> list[str]:
        return tokenise(token)

    return [
        [
            (word, head)
            for token in parse
            if token.head != token and not (token.is_punct or token.head.is_punct)
            for word, head in product(tokenise_cached(token.text), tokenise_cached(token.head.text))
            if word != head
        ]
        for parse in _annotate_texts(texts, parser_directory, "token.head")
    ]


def tag_texts(texts: list[str], parser_directory: Path) -> list[list[str]]:
    """Return the fine-grained part-of-speech tag of each of spaCy's tokens, from the pipeline in `parser_directory`."""
    return [[token.tag_ for token in tokens] for tokens in _annotate_texts(texts, parser_directory, "token.tag")]


def _annotate_texts(texts: list[str], directory: Path, attribute: str) -> Iterator["Doc"]:
    import spacy

    component, description = COMPONENTS[attribute]
    try:
        pipeline = spacy.load(directory, enable=[*ENCODERS, component])
    except OSError as error:
        raise InputError(f"{directory} is not the directory of a spaCy pipeline: {error}") from None
    if not any(attribute in pipeline.get_pipe_meta(name).assigns for name in pipeline.pipe_names):
        raise InputError(f"The spaCy pipeline in {directory} has no {description}. Try en_core_web_sm.")
    # A run of white space would become a token, and could be chosen as a head.
    return pipeline.pipe((" ".join(text.split())[: pipeline.max_length] for text in texts), batch_size=64)
