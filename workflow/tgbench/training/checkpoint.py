"""Checkpoints of a run's last finished epoch, from which it resumes with identical results."""

import json
import logging
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from tgbench.files import write_atomically
from tgbench.training.history import Epoch

# On a GPU an epoch can take less time than saving it.
MIN_GPU_SAVE_INTERVAL_SECONDS = 300
Weights = dict[str, Tensor]
log = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """The saved training state of one run.

    Any state that changes between epochs must be in the `state_dict` of the network or of the optimiser, or in `rng`.
    """

    directory: Path
    """Used by this run only. It need not exist."""
    rng: np.random.Generator
    """The generator that draws the batches."""
    saved_at: float = field(default_factory=monotonic, init=False)

    @property
    def path(self) -> Path:
        return self.directory / "epoch.safetensors"

    def save(self, network: nn.Module, optimiser: Optimizer, history: list[Epoch], best_weights: Weights) -> None:
        """Write the state after the last epoch of `history`. `best_weights` is empty if that epoch is the best.

        On a GPU, nothing is written within `MIN_GPU_SAVE_INTERVAL_SECONDS` of the previous save.
        """
        if next(network.parameters()).is_cuda and monotonic() - self.saved_at < MIN_GPU_SAVE_INTERVAL_SECONDS:
            return
        optimiser_state = optimiser.state_dict()
        sections = {"network": network.state_dict(), "best": best_weights, "random": _get_random_states(network)}
        sections |= {str(parameter_index): state for parameter_index, state in optimiser_state.pop("state").items()}
        tensors, addresses = {}, set()
        for section, values in sections.items():
            for name, value in values.items():
                # safetensors refuses tied weights.
                tensors[f"{section}/{name}"] = (value.clone() if value.data_ptr() in addresses else value).contiguous()
                addresses.add(value.data_ptr())
        metadata = {
            "history": [asdict(epoch) for epoch in history],
            "optimiser": optimiser_state,
            "rng": self.rng.bit_generator.state,
        }
        with write_atomically(self.path) as temporary_path:
            save_file(tensors, temporary_path, {"notes": json.dumps(metadata)})
        self.saved_at = monotonic()

    def restore_state(self, network: nn.Module, optimiser: Optimizer) -> tuple[list[Epoch], Weights]:
        """Load the saved state into `network`, `optimiser`, `rng` and torch's generators.

        Returns:
            The history and the best weights so far. Both are empty if the file is missing or corrupt.
        """
        if not self.path.exists():
            return [], {}
        sections: dict[str, Weights] = defaultdict(dict)
        try:
            with safe_open(self.path, "pt") as file:
                metadata = json.loads(file.metadata()["notes"])
                for key in file.keys():  # noqa: SIM118 (it is not a dict)
                    section, _, name = key.partition("/")
                    # A copy, or the file would stay mapped after the next epoch has replaced it.
                    sections[section][name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            log.warning("restarting training, because the checkpoint %s is corrupt: %s", self.path, error)
            return [], {}

        network.load_state_dict(sections["network"])
        state = {int(section): values for section, values in sections.items() if section.isdigit()}
        optimiser.load_state_dict(metadata["optimiser"] | {"state": state})
        self.rng.bit_generator.state = metadata["rng"]
        torch.set_rng_state(sections["random"]["cpu"])
        device = next(network.parameters()).device
        if device.type == "cuda" and "cuda" in sections["random"]:
            torch.cuda.set_rng_state(sections["random"]["cuda"], device)
        log.info("resuming after epoch %d", len(metadata["history"]))
        return [Epoch(**epoch) for epoch in metadata["history"]], sections["best"] or sections["network"]


def _get_random_states(network: nn.Module) -> Weights:
    device = next(network.parameters()).device
    gpu_states = {"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
    return {"cpu": torch.get_rng_state(), **gpu_states}
