"""The base class of models that train a torch network."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.models.common.base import Model, Task
from tgbench.models.common.declaration import TrainingSettings
from tgbench.nn.sparse import OneHotConvolution
from tgbench.training.device import choose_device, choose_precision, describe_device, seed_torch
from tgbench.training.history import EarlyStopping, StoppingRule
from tgbench.training.loop import run_training_loop


class NetworkModel[T: TrainingSettings](Model[T]):
    """A model that trains a torch `network`. Subclasses implement `train_network`.

    Attributes:
        network: The module, set by `train_network` or `load`.
        device: The resolved torch device.
        precision: The dtype of autocast during training.
        class_weights: [classes] on `device`, or None. `compute_loss` applies them.
    """

    network: nn.Module
    supports_class_weights = True
    class_weights: Tensor | None = None

    def __init__(self, settings: T, device: str = "cpu") -> None:
        super().__init__(settings)
        self.device = choose_device(device)
        self.precision = choose_precision(settings.precision, self.device)
        self.ran_on = describe_device(self.device, self.precision)

    def fit(self, task: Task) -> None:
        # Release the memory pools of an earlier run's CUDA graphs, which torch would not reuse for this run.
        torch.cuda.empty_cache()
        weights = task.class_weights
        self.class_weights = None if weights is None else torch.tensor(weights, dtype=torch.float32, device=self.device)
        with seed_torch(task.seed, self.device):
            self.train_network(task)

    @abstractmethod
    def train_network(self, task: Task) -> None:
        """Create `network` and train it on `task`. `fit` calls this after seeding torch."""

    def count_parameters(self) -> int | None:
        if not hasattr(self, "network"):
            return None
        return sum(parameter.numel() for parameter in self.network.parameters() if parameter.requires_grad)

    def compute_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean cross-entropy of `logits` [rows, classes] for `labels` [rows], with the task's class weights."""
        if self.class_weights is None:
            return F.cross_entropy(logits, labels)
        # HGAT trains with more logits than classes.
        weights = F.pad(self.class_weights, (0, logits.shape[1] - len(self.class_weights)))
        return F.cross_entropy(logits.float(), labels, weight=weights)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        """Return the optimiser of `network`. `step_count` is the number of steps without early stopping."""
        return torch.optim.Adam(self.network.parameters(), lr=self.settings.learning_rate, fused=True)

    def create_stopping_rule(self) -> StoppingRule:
        """Return the rule that ends training and selects the best epoch."""
        return EarlyStopping(self.settings.patience)

    def train_full_batch(
        self, task: Task, compute_step_loss: Callable[[Tensor], Tensor], compute_validation_logits: Callable[[], Tensor]
    ) -> None:
        """Train `network` with one optimiser step per epoch, and set `history`.

        Args:
            task: The source of the training and validation labels.
            compute_step_loss: Maps the training labels [training documents] to a scalar loss.
            compute_validation_logits: Returns [validation documents, classes].
        """
        labels = torch.tensor(task.labels, device=self.device)
        validation_labels = torch.tensor(task.validation_labels, device=self.device)
        optimiser = self.create_optimiser(self.settings.epochs)
        for layer in self.network.modules():
            if isinstance(layer, OneHotConvolution):
                optimiser.register_step_post_hook(lambda *_, layer=layer: layer.refresh_cache())
        self.history = run_training_loop(
            self.network,
            optimiser,
            lambda: [labels],
            compute_step_loss,
            lambda: (compute_validation_logits(), validation_labels),
            max_epochs=self.settings.epochs,
            stopping=self.create_stopping_rule(),
            precision=self.precision,
            class_weights=self.class_weights,
        )
