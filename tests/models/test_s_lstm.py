import numpy as np
import pytest
from scipy.special import expit, softmax

from tests.models.word_models import (
    apply_linear,
    assert_logits,
    build_model,
    get_word_vectors,
    measure_gradient_norm,
    randomise_weights,
)


@pytest.mark.parametrize("context", [1, 2])
def test_follows_the_equations_with_and_without_padding(context):
    model, weights = randomise_weights("s-lstm", steps=3, context=context)

    def apply_layer(name, x):
        return apply_linear(weights, name, x)

    def update_word(i, x, h, c, g, c_g):
        before, after = slice(max(0, i - context), i), slice(i + 1, i + 1 + context)
        context_states = np.r_[h[before].sum(axis=0), h[i], h[after].sum(axis=0)]
        gates = expit(
            apply_layer("words.w", context_states) + apply_layer("words.u", x[i]) + apply_layer("words.v", g)
        ).reshape(6, -1)
        sources = [c[before].sum(axis=0), c[after].sum(axis=0), c[i], c_g, x[i]]
        cell = (softmax(gates[:5], axis=0) * sources).sum(axis=0)
        return gates[5] * np.tanh(cell), cell

    def update_sentence(h, c, g, c_g):
        f_g, o_g = expit(apply_layer("sentence.own_gates", np.r_[g, h.mean(axis=0)])).reshape(2, -1)
        f = [expit(apply_layer("sentence.w_f", g) + apply_layer("sentence.u_f", h_i)) for h_i in h]
        cell = (softmax([f_g, *f], axis=0) * [c_g, *c]).sum(axis=0)
        return o_g * np.tanh(cell), cell

    def compute_expected_logits(text):
        h = c = x = get_word_vectors(model, weights, text)
        g = c_g = x.mean(axis=0)
        for _ in range(3):
            words = [update_word(i, x, h, c, g, c_g) for i in range(len(x))]
            g, c_g = update_sentence(h, c, g, c_g)
            h, c = np.swapaxes(words, 0, 1)
        return apply_layer("linear", np.tanh(apply_layer("hidden", np.mean([*h, g], axis=0))))

    assert_logits(model, compute_expected_logits)


def test_gradients_are_clipped():
    assert measure_gradient_norm(build_model("s-lstm")) == pytest.approx(5, rel=1e-4)
