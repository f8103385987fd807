"""What a model can do is declared by its settings."""

import pytest

from tgbench.errors import InputError
from tgbench.models.common import registry


def test_every_built_in_model_that_trains_a_network_uses_the_device():
    cpu_models = {name for name in registry.BUILT_IN_MODELS if not registry.get_card(name).settings().uses_device}
    assert cpu_models == {"knn-smooth", "linear-probe", "tfidf-svm"}


def test_a_model_of_frozen_embeddings_has_no_encoder_to_fine_tune():
    with pytest.raises(InputError, match="load_trainable_encoder"):
        _ = registry.create_model("linear-probe", {}, "cpu").encoder
