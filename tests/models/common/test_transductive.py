from dataclasses import replace

import numpy as np
import pytest

from tests import toy
from tests.reference import graphs as reference
from tgbench.errors import InputError
from tgbench.models.common import registry


def train_model(**changes):
    model = registry.create_model("textgcn", {"hidden": 8, "epochs": 5}, "cpu")
    model.fit(replace(reference.TASK, **changes))
    return model


@pytest.mark.parametrize("role", ["test", "unlabelled"])
def test_a_copy_of_a_training_text_does_not_get_the_training_node(role):
    duplicate = toy.create_documents(reference.TRAIN[:1])
    # The same words under another spelling give the same graph, with the two nodes told apart.
    renamed = replace(duplicate, texts=["another spelling"])
    actual, model_with_distinct_nodes = (
        train_model(**{role: duplicate}).predict_proba(duplicate),
        train_model(**{role: renamed}),
    )
    np.testing.assert_array_equal(actual, model_with_distinct_nodes.predict_proba(renamed))
    assert not np.allclose(actual, model_with_distinct_nodes.predict_proba(duplicate))


def test_new_text_is_rejected_with_alternatives():
    with pytest.raises(InputError, match=r"1 of these 2 were not.*esgnn or tfidf-svm"):
        train_model().predict_proba(toy.create_documents([reference.TEST[0], "rain on the match"]))


def test_a_saved_model_holds_no_text(tmp_path):
    train_model().save(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(word.encode(encoding) in saved for word in ["cloud", "coach"] for encoding in ["utf-8", "utf-32-le"])


def test_a_corpus_without_words_is_rejected():
    with pytest.raises(InputError, match="no word in any text"):
        train_model(**{role: toy.create_documents([""]) for role in ["train", "validation", "unlabelled", "test"]})
