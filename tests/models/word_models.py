"""For checking a network on padded batches against its equations on one text at a time."""

from dataclasses import replace

import numpy as np
import torch

from tests import toy
from tgbench.models.common import registry

# Of mixed lengths, so that most are padded. Out of vocabulary: "storm", which has a vector, and "xyzzy".
TEXTS = ["rain the snow the rain rain is very wind", "goal", "soup storm and xyzzy", "team a", "xyzzy"]


def build_model(name, **settings):
    """Return the model `name` on the toy task with its initial weights."""
    model = registry.create_model(name, settings, "cpu")
    torch.manual_seed(0)
    model.network = model.start(toy.create_task(model.settings)).eval()
    return model


def randomise_weights(name, **settings):
    """Return the model `name` with large random weights, except for the padding vector, and those weights."""
    model = build_model(name, **settings)
    with torch.no_grad():
        for key, parameter in model.network.named_parameters():
            if parameter.requires_grad:
                parameter[1 if key == "embedding.weight" else 0 :].normal_(std=0.5)
    return model, {key: value.double().numpy() for key, value in model.network.state_dict().items()}


def get_word_vectors(model, weights, text):
    """[words, width]: the table's row for a word of the vocabulary, and otherwise the pretrained vector."""
    table, vocabulary = weights["embedding.weight"], model.vocabulary
    return np.array(
        [
            table[vocabulary[word]] if word in vocabulary else toy.create_vectors().lookup([word])[0]
            for word in text.split()
        ]
    )


def apply_linear(weights, layer, x):
    return weights[f"{layer}.weight"] @ x + weights.get(f"{layer}.bias", 0)


def assert_logits(model, compute_expected_logits):
    """Assert that `model` matches `compute_expected_logits`, both in a padded batch and on single texts."""
    expected = [compute_expected_logits(text) for text in TEXTS]
    batched = model.compute_logits(model.encode(toy.create_documents(TEXTS)))
    unbatched = torch.cat([model.compute_logits(model.encode(toy.create_documents([text]))) for text in TEXTS])
    np.testing.assert_allclose(batched, expected, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(unbatched, expected, atol=1e-4, rtol=1e-4)


def measure_gradient_norm(model):
    """Set the gradients of `model` to ones, and return their norm after an optimiser step."""
    parameters = list(model.network.parameters())
    for parameter in parameters:
        parameter.grad = torch.ones_like(parameter)
    model.create_optimiser(1).step()
    return torch.cat([parameter.grad.flatten() for parameter in parameters]).norm().item()


def create_task_with_text(text, settings):
    """Return the toy task with `text` as an additional training text."""
    task = toy.create_task(settings)
    return replace(task, train=task.train + toy.create_documents([text]), labels=np.append(task.labels, 0))
