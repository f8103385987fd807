import torch

from tests import toy
from tgbench.models.widemlp import Classifier, Settings


def test_logits_are_a_layer_over_the_rectified_mean_of_the_known_words():
    model = Classifier(Settings(width=8))
    network = model.network = model.start(toy.create_task(model.settings)).eval()
    rows = network.words[[model.vocabulary[word] for word in ("rain", "rain", "goal")]]
    logits = model.compute_logits(model.encode(toy.create_documents(["rain xyzzy rain goal", "the " * 9])))
    torch.testing.assert_close(logits[0], network.output(rows.mean(dim=0).relu()))
