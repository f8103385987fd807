import numpy as np

from tests.models.word_models import apply_linear, assert_logits, get_word_vectors, randomise_weights


def test_follows_the_equations_with_and_without_padding():
    model, weights = randomise_weights("swem", hidden=7)

    def compute_expected_logits(text):
        x = get_word_vectors(model, weights, text)
        return apply_linear(
            weights, "linear", np.maximum(0, apply_linear(weights, "hidden", np.r_[x.mean(axis=0), x.max(axis=0)]))
        )

    assert_logits(model, compute_expected_logits)
