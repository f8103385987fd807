import pytest
import spacy
from spacy.training import Example

from tgbench.corpus.cleaning import tokenise_ascii
from tgbench.errors import InputError
from tgbench.graphs.syntax import parse_dependencies

HEADS = {"Rain hit U.S. farms !": [1, 1, 3, 1, 1], "Very very cold": [1, 2, 2]}


@pytest.fixture(scope="module")
def parser_directory(tmp_path_factory):
    """A small parser that is overfitted to HEADS."""
    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("en")
    pipeline.add_pipe("parser", config={"min_action_freq": 1, "model": {"tok2vec": {"width": 32, "depth": 1}}})
    examples = [
        Example.from_dict(
            pipeline.make_doc(text),
            {"heads": heads, "deps": ["ROOT" if head == index else "mod" for index, head in enumerate(heads)]},
        )
        for text, heads in HEADS.items()
    ]
    optimiser = pipeline.initialize(lambda: examples)
    optimiser.learn_rate = 0.01
    for _ in range(30):
        pipeline.update(examples, sgd=optimiser)
    directory = tmp_path_factory.mktemp("parser")
    pipeline.to_disk(directory)
    return directory


def test_pairs_are_cleaned_words_without_roots_punctuation_or_repeats(parser_directory):
    assert parse_dependencies(["Rain hit \n U.S. farms !", "", "Very very cold"], parser_directory, tokenise_ascii) == [
        [("rain", "hit"), ("u", "farms"), ("s", "farms"), ("farms", "hit")],
        [],
        [("very", "cold")],
    ]


def test_a_directory_without_a_parser_is_rejected(tmp_path):
    with pytest.raises(InputError, match="not the directory of a spaCy pipeline"):
        parse_dependencies(["rain"], tmp_path, tokenise_ascii)
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match="no dependency parser"):
        parse_dependencies(["rain"], tmp_path, tokenise_ascii)
