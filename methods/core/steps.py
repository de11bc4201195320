"""The optimiser and the inner loop of all training."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from sfgda.methods.core.batch import Batch


def adam(parameters: Iterable[Tensor], rate: float, decay: float) -> torch.optim.Adam:
    return torch.optim.Adam([p for p in parameters if p.requires_grad], rate, weight_decay=decay, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Callable[[Batch], Tensor], batches: Iterable[Batch]) -> None:
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
