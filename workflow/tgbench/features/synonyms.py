"""A word's synonyms, from a local copy of WordNet."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from tgbench.errors import InputError

PARTS_OF_SPEECH = "nvar"


def load_synonym_lookup(wordnet_path: Path | None) -> Callable[[str], Sequence[str]]:
    """Return a function from a word to its sorted, lower-case synonyms.

    No tagger is used: a word is assigned the part of speech in which it has the most senses.

    Args:
        wordnet_path: NLTK's wordnet.zip or the directory in it. With None, no word has synonyms.

    Raises:
        InputError: NLTK cannot read `wordnet_path`.
    """
    if wordnet_path is None:
        return lambda word: ()
    reader = _load_reader(wordnet_path)

    @cache
    def get_synonyms(word: str) -> Sequence[str]:
        senses = max((reader.synsets(word, part_of_speech) for part_of_speech in PARTS_OF_SPEECH), key=len)
        names = {name.replace("_", " ").lower() for sense in senses for name in sense.lemma_names()}
        return tuple(sorted(names - {word.lower()}))

    return get_synonyms


def _load_reader(wordnet_path: Path) -> Any:
    import nltk.data
    from nltk.corpus.reader.wordnet import WordNetCorpusReader, WordNetError

    class EnglishWordNet(WordNetCorpusReader):
        def map_wn(self, version: str = "wordnet") -> None:
            """Only other languages need this map, for which NLTK would look for a second WordNet."""

    path = wordnet_path.resolve()
    # NLTK reads only from directories on its data path.
    if str(path) not in nltk.data.path:
        nltk.data.path.append(str(path))
    try:
        root = nltk.data.ZipFilePathPointer(str(path), "wordnet/") if path.is_file() else str(path)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The multilingual functions")
            return EnglishWordNet(root, omw_reader=None)
    except (OSError, ValueError, BadZipFile, WordNetError) as error:
        raise InputError(
            f"NLTK cannot read {wordnet_path} as WordNet: {error}. "
            "Set wordnet to NLTK's wordnet.zip, or the directory in it."
        ) from error
