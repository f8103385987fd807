import numpy as np

from tests.models.word_models import assert_logits, randomise_weights


def test_follows_the_equations_and_skips_padding_and_unknown_words():
    model, weights = randomise_weights("fasttext", width=6)

    def compute_expected_logits(text):
        rows = [weights["words"][model.vocabulary[word]] for word in text.split() if word in model.vocabulary]
        return weights["output"] @ np.mean([*rows, weights["end_of_line"]], axis=0)

    assert not model.settings.needs
    assert_logits(model, compute_expected_logits)
