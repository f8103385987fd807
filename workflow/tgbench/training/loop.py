"""The epoch loop that every network uses.

It has no branch for any model. Clipping, schedules and norm limits are hooks of the optimiser.
"""

import logging
import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.errors import TrainingError
from tgbench.training.checkpoint import Checkpoint
from tgbench.training.clock import clock
from tgbench.training.cuda_streams import yield_to_other_runs
from tgbench.training.gradients import CudaGraphStep, EagerStep
from tgbench.training.history import Epoch, StoppingRule
from tgbench.training.metrics import compute_macro_f1

log = logging.getLogger(__name__)


def run_training_loop[Batch](
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    draw_batches: Callable[[], Iterable[Batch]],
    compute_loss: Callable[[Batch], Tensor],
    validate: Callable[[], tuple[Tensor, Tensor]],
    *,
    max_epochs: int,
    stopping: StoppingRule,
    precision: torch.dtype,
    checkpoint: Checkpoint | None = None,
    get_links: Callable[[], list[list[int]]] = list,
    use_cuda_graph: bool = False,
    class_weights: Tensor | None = None,
) -> list[Epoch]:
    """Train `network`, and leave it in evaluation mode with the weights of the best epoch.

    Args:
        network: The module to train.
        optimiser: The optimiser of its parameters.
        draw_batches: Returns one epoch's batches.
        compute_loss: Maps a batch to a scalar loss.
        validate: Returns the validation logits [texts, classes] and labels [texts].
        max_epochs: The maximum number of epochs, including those of a resumed checkpoint.
        stopping: Ends training early and selects the best epoch.
        precision: The autocast dtype of training steps.
        checkpoint: Training resumes from it, and saves each epoch to it.
        get_links: Returns `Epoch.links` after each validation.
        use_cuda_graph: On a GPU, use `CudaGraphStep`. `compute_loss` and the batches must meet its requirements.
        class_weights: Those of `compute_loss`, [classes]. They weight the validation loss, and add macro-F1.

    Returns:
        The metrics of every epoch.

    Raises:
        TrainingError: The training or validation loss is not finite.
    """
    first_loss = None

    def compute_step_loss(batch: Batch) -> Tensor:
        nonlocal first_loss
        loss = compute_loss(batch)
        if first_loss is None:
            first_loss = loss.detach()
        return loss

    step_class = CudaGraphStep if use_cuda_graph and next(network.parameters()).is_cuda else EagerStep
    step = step_class(optimiser, compute_step_loss, precision)
    history, best_weights = checkpoint.restore_state(network, optimiser) if checkpoint else ([], {})
    while len(history) < max_epochs and not (history and stopping.should_stop(history)):
        start = clock()
        mean_loss = train_epoch(network, step, draw_batches())
        if not history and first_loss is not None and not first_loss.isfinite():
            raise TrainingError(
                "The loss is NaN or infinite before the first optimiser step. Check the network and its inputs, "
                "for example for negative edge weights or a division by zero."
            )
        network.eval()
        with torch.no_grad():
            logits, labels = validate()
        validation_loss = F.cross_entropy(logits.float(), labels, weight=class_weights).item()
        if not math.isfinite(mean_loss + validation_loss):
            raise TrainingError(f"The loss became NaN or infinite in epoch {len(history) + 1}. Lower learning_rate.")
        accuracy = (logits.argmax(dim=1) == labels).float().mean().item()
        macro_f1 = None
        if class_weights is not None:
            macro_f1 = compute_macro_f1(labels.cpu().numpy(), logits.argmax(dim=1).cpu().numpy())
        seconds = clock() - start
        history.append(Epoch(mean_loss, validation_loss, accuracy, seconds, get_links(), macro_f1))
        log.info(
            "epoch %d: loss %.4f, validation loss %.4f, validation accuracy %.2f, %.2f s",
            *(len(history), mean_loss, validation_loss, 100 * accuracy, seconds),
        )
        is_best = stopping.find_best_epoch(history) == len(history) - 1
        if is_best:
            best_weights.clear()  # Otherwise two copies of a large network would be held at once.
            best_weights = {name: value.clone() for name, value in network.state_dict().items()}
        if checkpoint:
            checkpoint.save(network, optimiser, history, {} if is_best else best_weights)
    network.load_state_dict(best_weights)
    network.eval().zero_grad()
    return history


def train_epoch[Batch](network: nn.Module, step: EagerStep, batches: Iterable[Batch]) -> float:
    """Take one optimiser step for each of `batches`, and return the mean loss."""
    network.train()
    losses = []
    for batch in batches:
        # Kept as a tensor: reading it here would stall a GPU at every step.
        losses.append(step(batch))
        step.optimiser.step()
        yield_to_other_runs()
    return torch.stack(losses).float().mean().item()
