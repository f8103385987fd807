import numpy as np
import pytest
from scipy.special import expit

from tests.models.word_models import (
    apply_linear,
    assert_logits,
    build_model,
    get_word_vectors,
    measure_gradient_norm,
    randomise_weights,
)


def test_follows_the_equations_with_and_without_padding():
    model, weights = randomise_weights("bilstm", hidden=5)

    def compute_last_state(direction, xs):
        w, u, b, b2 = (
            weights[f"lstm.{direction}.0.{key}_l0"] for key in ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
        )
        h = c = np.zeros(5)
        for x in xs:
            i, f, g, o = np.split(w @ x + u @ h + b + b2, 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
        return h

    def compute_expected_logits(text):
        x = get_word_vectors(model, weights, text)
        return apply_linear(
            weights, "linear", np.r_[compute_last_state("forwards", x), compute_last_state("backwards", x[::-1])]
        )

    assert_logits(model, compute_expected_logits)


def test_gradients_are_clipped():
    assert measure_gradient_norm(build_model("bilstm", hidden=5)) == pytest.approx(5, rel=1e-4)
