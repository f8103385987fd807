import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch_geometric.data import Batch

from tests import toy
from tests.reference.esgnn import ReferenceESGNN, build_document_graph
from tgbench.corpus.documents import Documents
from tgbench.errors import InputError
from tgbench.models.common import registry

# Of unequal lengths, with gaps left by a filter, a repeated word, and words that training never met.
WORDS = [["rain", "the", "rain", "storm", "xyzzy", "goal"], ["soup"], ["team", "is", "very", "coach"]]
POSITIONS = [[0, 1, 3, 7, 8, 9], [2], [0, 1, 2, 3]]
DOCUMENTS = Documents([""] * 3, WORDS, POSITIONS, [[]] * 3)
LABELS = torch.tensor([0, 2, 1])


def build_model(name, **settings):
    torch.manual_seed(0)
    model = registry.create_model(name, {"hidden": 5, "dropout": 0.0} | settings, "cpu")
    model.network = model.start(toy.create_task(model.settings))
    return model


def zip_parameters(network, reference):
    yield from zip(network.linear.parameters(), reference.linear.parameters(), strict=True)
    for suffix, direction in (("", network.lstm.forwards), ("_reverse", network.lstm.backwards)):
        for layer, lstm in enumerate(direction):
            for name, parameter in lstm.named_parameters():
                yield parameter, getattr(reference.lstm, name.replace("l0", f"l{layer}{suffix}"))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("esgnn", {}), ("sgnn", {}), ("esgnn", {"layers": 0}), ("esgnn", {"layers": 3, "window": 2, "alpha": 0.7})],
)
@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0], [1]])
def test_logits_and_gradients_equal_pytorch_geometric(name, settings, rows):
    model = build_model(name, **settings)
    reference = ReferenceESGNN(12, 3, model.settings)
    pairs = list(zip_parameters(model.network, reference))
    assert len(pairs) == len(list(reference.parameters()))
    for parameter, reference_parameter in pairs:
        reference_parameter.data.copy_(parameter)

    graphs = [
        build_document_graph(WORDS[row], POSITIONS[row], toy.create_vectors(), model.settings.window) for row in rows
    ]
    expected = reference(Batch.from_data_list(graphs))
    logits = model.network(model.encode(DOCUMENTS).build_batch(np.array(rows)))
    torch.testing.assert_close(logits, expected)

    for output in (logits, expected):
        F.cross_entropy(output, LABELS[rows]).backward()
    for parameter, reference_parameter in pairs:
        torch.testing.assert_close(parameter.grad, reference_parameter.grad)


def test_sgnn_rejects_an_alpha():
    with pytest.raises(InputError, match="alpha"):
        registry.create_model("sgnn", {"alpha": 0.2}, "cpu")


def test_a_word_unseen_in_training_keeps_its_pretrained_vector():
    model = build_model("esgnn")
    assert "storm" not in model.vocabulary
    x = model.network.embedding(model.encode(toy.create_documents(["storm xyzzy rain"])).build_batch(np.array([0])))
    np.testing.assert_array_equal(x[0], toy.create_vectors().lookup(["storm", "xyzzy", "rain"]))


@pytest.mark.parametrize("trained", [False, True])
def test_vectors_change_only_with_train_vectors(trained):
    model = registry.create_model("esgnn", {"hidden": 4, "epochs": 1, "train_vectors": trained}, "cpu")
    model.fit(toy.create_task(model.settings))
    unchanged = np.array_equal(
        model.network.embedding.weight[1:].detach(), toy.create_vectors().lookup(list(model.vocabulary))
    )
    assert unchanged != trained
