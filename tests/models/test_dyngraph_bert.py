from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests import toy
from tests.reference.dyngraph import build_released_graph, build_whole_graph
from tgbench.errors import TrainingError
from tgbench.models import dyngraph_bert
from tgbench.models.dyngraph_bert import Classifier, DynGraphBERT, Settings, count_planned_steps

TRAIN, COPIES = ["rain snow", "the goal", "very soup and rice"], [["snow rain"], ["a goal"], ["rice soup"]]
VALIDATION, TEST = ["wind", "team is the coach", "cheese today"], ["cloud is wind", "match", "bread", "a storm"]
ORIGINALS_AND_COPIES = TRAIN + [copy for (copy,) in COPIES]


@pytest.fixture
def train_model(tiny_encoder):
    def train_model(unlabelled=(), **settings):
        model = Classifier(Settings(**{"epochs": 3, "learning_rate": 0.005, "precision": "float32", **settings}))
        texts = {"train": TRAIN, "validation": VALIDATION, "unlabelled": unlabelled, "test": TEST}
        task = replace(
            toy.create_task(model.settings, tiny_encoder),
            **{split: toy.create_documents(split_texts) for split, split_texts in texts.items()},
            labels=np.arange(3),
            validation_labels=np.arange(3),
            copies=COPIES,
        )
        model.fit(task)
        return model

    return train_model


def compute_reference_embedding(model, text):
    states = model.encoder.transformer(torch.tensor([model.encoder.tokeniser.encode(text)])).last_hidden_state[0]
    return states.mean(dim=0) / states.mean(dim=0).norm(), states[0] / states[0].norm()


def compute_reference_probabilities(model, nodes, text):
    """The equations, for one text attached to the whole graph of the texts in `nodes`."""
    network, settings = model.network, model.settings
    a, c = compute_reference_embedding(model, text)
    z_bert = network.head[3](network.head[0](c).relu())
    if not settings.graph:
        return z_bert.softmax(0)
    points = torch.stack([compute_reference_embedding(model, node)[0] for node in nodes]).detach()
    node_index = nodes.index(text) if text in nodes else -1
    if settings.released_graph:
        a_hat = build_released_graph(points, a, settings.neighbours, settings.threshold)
    else:
        a_hat = build_whole_graph(points, a, node_index, settings.neighbours, settings.threshold)
    x = torch.cat([points, a[None]])
    x = (x - x.mean(dim=1, keepdim=True)) / (x.var(dim=1, correction=0, keepdim=True) + 1e-5).sqrt()
    z_gcn = (a_hat @ F.elu(a_hat @ x @ network.gcn.w1 + network.gcn.b1) @ network.gcn.w2)[-1]
    gcn_weight = (
        network.lambda_learner(torch.cat([z_gcn, z_bert])).sigmoid() if settings.mixing is None else settings.mixing
    )
    if settings.mix == "logits":
        return (gcn_weight * z_gcn + (1 - gcn_weight) * z_bert).softmax(0)
    return gcn_weight * z_gcn.softmax(0) + (1 - gcn_weight) * z_bert.softmax(0)


@pytest.mark.parametrize(
    ("settings", "nodes"),
    [
        ({}, ORIGINALS_AND_COPIES + VALIDATION + TEST),
        ({"propagate_at_test": False, "mixing": 0.7}, ORIGINALS_AND_COPIES + VALIDATION),
        ({"unlabelled": ["pasta"], "mix": "logits", "neighbours": 2}, [*ORIGINALS_AND_COPIES, "pasta", *TEST]),
        ({"transductive": True, "propagate_at_test": False, "mixing": 1}, ORIGINALS_AND_COPIES + TEST),
        ({"transductive": True, "augment_graph": False, "threshold": 0.9}, TRAIN + TEST),
        ({"dynamic": False, "augment_train": False}, ORIGINALS_AND_COPIES + VALIDATION + TEST),
        # With 20 neighbours every node is selected, so ties between a text's two nodes do not matter.
        (
            {"transductive": True, "released_graph": True, "neighbours": 20},
            [*ORIGINALS_AND_COPIES, *TEST, *TEST, TRAIN[0]],
        ),
        ({"mixing": 0}, TRAIN),
        ({"graph": False}, []),
    ],
)
def test_probabilities_follow_the_equations_on_the_whole_graph(settings, nodes, train_model, monkeypatch):
    monkeypatch.setattr(dyngraph_bert, "PREDICTION_CHUNK_SIZE", 3)
    model, texts = train_model(**settings), [*TEST, TEST[0], TRAIN[0]]
    with torch.no_grad():
        expected = torch.stack([compute_reference_probabilities(model, nodes, text) for text in texts])
    np.testing.assert_allclose(model.predict_proba(toy.create_documents(texts)), expected, rtol=1e-3, atol=1e-6)


def test_gradients_reach_the_encoder_through_the_graph(train_model):
    model = train_model(mixing=1)
    network, (tokens, digests, rows) = model.network, model.encode(toy.create_documents(TRAIN)).deduplicate_texts()
    graph, node_index = model.build_graph(network.context.a), network.context.find_nodes(digests[rows])
    actual_loss = F.cross_entropy(network(network.embed(tokens.build_batch(rows)), graph, node_index), torch.arange(3))
    nodes = ORIGINALS_AND_COPIES + VALIDATION
    reference = (
        -sum(compute_reference_probabilities(model, nodes, text)[label].log() for label, text in enumerate(TRAIN)) / 3
    )
    weight = model.encoder.transformer.embeddings.word_embeddings.weight
    (gradient,), (expected,) = (torch.autograd.grad(loss, weight) for loss in (actual_loss, reference))
    torch.testing.assert_close(gradient / expected.norm(), expected / expected.norm(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("unlabelled", [[], ["pasta"]])
def test_validation_is_prediction_with_the_best_epoch(unlabelled, train_model):
    model = train_model(unlabelled)
    loss = -np.log(model.predict_proba(toy.create_documents(VALIDATION)).diagonal()).mean()
    assert loss == pytest.approx(
        model.history[model.create_stopping_rule().find_best_epoch(model.history)].validation_loss, rel=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "training_count", "evaluation_count"),
    [
        ({}, 3 * 6, (1 + 3) * 9),
        ({"augment_train": False}, 3 * 3, (1 + 3) * 9),
        ({"transductive": True}, 3 * 6, (1 + 3) * 10 + 3 * 3),
        ({"dynamic": False}, 0, 9),
        ({"graph": False}, 3 * 6, 3 * 3),
    ],
)
def test_a_text_is_encoded_once_an_epoch_at_most(settings, training_count, evaluation_count, train_model, monkeypatch):
    encoded, embed = Counter(), DynGraphBERT.embed

    def embed_and_count(network, batch):
        encoded[network.encoder.training] += len(batch.ids)
        return embed(network, batch)

    monkeypatch.setattr(DynGraphBERT, "embed", embed_and_count)
    train_model(**settings)
    assert (encoded[True], encoded[False]) == (training_count, evaluation_count)


@pytest.mark.parametrize(("unlabelled", "is_same"), [([], True), (["pasta"], False)])
def test_propagate_at_test_affects_validation_only_if_its_texts_are_not_nodes(unlabelled, is_same, train_model):
    models = [train_model(unlabelled, epochs=1, propagate_at_test=value) for value in (True, False)]
    assert (models[0].history[0].validation_loss == models[1].history[0].validation_loss) == is_same


def test_noise_is_added_in_training_only(train_model):
    network, input_stds = train_model(graph=False, noise=0.3, epochs=1).network, []
    network.head.register_forward_pre_hook(lambda _, inputs: input_stds.append(inputs[0].std().item()))
    for training in (True, False):
        network.train(training)(torch.zeros(500, 2, 32), None, None)
    assert input_stds == pytest.approx([0.3, 0], abs=0.01)


def test_every_weight_is_trained_at_the_rate_of_its_part(train_model):
    model = train_model(epochs=1, learning_rate=1e-5, warm_up=0)
    rates = {weight: group["lr"] for group in model.create_optimiser(10).param_groups for weight in group["params"]}
    assert {(name.partition(".")[0], rates[weight]) for name, weight in model.network.named_parameters()} == {
        *[("encoder", 1e-5), ("head", 1e-5), ("gcn", 1e-3), ("lambda_learner", 1e-2)]
    }


@pytest.mark.parametrize("is_frozen", [None, True])
def test_freeze_graph_output_leaves_w2_at_its_initial_value(is_frozen, train_model):
    first, second = (
        train_model(epochs=1, warm_up=0, graph_learning_rate=rate, freeze_graph_output=is_frozen) for rate in (1, 2)
    )
    assert torch.equal(first.network.gcn.w2, second.network.gcn.w2) == bool(is_frozen)


def test_the_schedule_counts_texts_but_never_ends_before_training_does():
    choices = Settings(), Settings(schedule_counts="batches"), Settings(batch_size=2)
    assert [count_planned_steps(40, 200, settings) for settings in choices] == [20 * 40, 20 * 13, 20 * 100]


def test_a_diverged_encoder_fails_the_run(train_model):
    with pytest.raises(TrainingError, match="NaN or infinite"):
        train_model(learning_rate=1e30, warm_up=0)


@pytest.mark.parametrize(
    ("settings", "test_text", "copies"),
    [
        ({}, "at_prediction", True),
        ({"transductive": True, "augment_train": False}, "in_training", True),
        ({"propagate_at_test": False, "augment_train": False, "augment_graph": False}, "unused", False),
        ({"graph": False, "transductive": True}, "unused", True),
        ({"graph": False, "augment_train": False}, "unused", False),
    ],
)
def test_test_text_and_needs_follow_from_the_settings(settings, test_text, copies):
    assert (Settings(**settings).test_text, "copies" in Settings(**settings).needs) == (test_text, copies)
