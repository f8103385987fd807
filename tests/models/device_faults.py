"""Device bugs that a CPU hides fail on the simulated accelerator. `test_simulated_accelerator.py` runs this file."""

import pytest
import torch

from tests import toy
from tests.models.test_contract import DEVICE, create_model
from tgbench.models.swem import SWEM

FAULTS = {
    "constant on the CPU": (lambda logits: logits + torch.zeros(3), "same device"),
    "CPU tensor indexed from the device": (lambda logits: logits + torch.zeros(3, 3)[logits.argmax(1)], "same device"),
    "conversion to NumPy": (lambda logits: logits - logits.detach().float().numpy().max(), "numpy"),
    "generator of the CPU": (
        lambda logits: logits + torch.empty_like(logits).normal_(generator=torch.Generator()),
        "same device",
    ),
}


@pytest.mark.parametrize(("fault", "message"), FAULTS.values(), ids=FAULTS)
def test_a_device_bug_passes_on_the_cpu_and_fails_on_the_accelerator(fault, message, monkeypatch):
    forward = SWEM.forward
    monkeypatch.setattr(SWEM, "forward", lambda network, batch: fault(forward(network, batch)))
    cpu_model, device_model = create_model("swem", "cpu"), create_model("swem", DEVICE)
    task = toy.create_task(cpu_model.settings)
    cpu_model.fit(task)
    with pytest.raises((RuntimeError, TypeError), match=message):
        device_model.fit(task)
