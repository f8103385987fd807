import shutil
from pathlib import Path

import pytest

from tests.wordnet import write_wordnet
from tgbench.errors import InputError
from tgbench.features.synonyms import load_synonym_lookup


@pytest.mark.parametrize("is_zipped", [False, True])
def test_synonyms_are_those_of_the_part_of_speech_with_most_senses(is_zipped, tmp_path):
    wordnet = write_wordnet(tmp_path / "wordnet")
    if is_zipped:
        wordnet = Path(shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "wordnet")).rename(tmp_path / "any")
    get_synonyms = load_synonym_lookup(wordnet)
    assert get_synonyms("Rain") == ("heavy shower", "rainfall")
    assert get_synonyms("match") == ("equal", "pair")
    assert get_synonyms("goals") == ("aim", "goal")
    assert get_synonyms("xyzzy") == ()


def test_without_wordnet_there_are_no_synonyms():
    assert load_synonym_lookup(None)("rain") == ()


@pytest.mark.parametrize("name", ["missing", "directory", "directory/notes.txt", "other.zip"])
def test_a_path_that_is_not_wordnet_is_rejected(name, tmp_path):
    (tmp_path / "directory").mkdir()
    (tmp_path / "directory/notes.txt").write_text("rain")
    shutil.make_archive(tmp_path / "other", "zip", tmp_path, "directory")
    with pytest.raises(InputError, match="as WordNet"):
        load_synonym_lookup(tmp_path / name)
