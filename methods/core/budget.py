"""Keeping edge deletions within a budget."""

import torch
from torch import Tensor

HALVINGS = 30
UNIT = 2**32  # sums are taken in fixed point, so they do not depend on the order in which a GPU adds


@torch.no_grad()
def project(delta: Tensor, budget: float | Tensor, owners: Tensor | None = None) -> Tensor:
    """The nearest point with 0 ≤ δ ≤ 1 and Σδ ≤ budget, by bisecting on a common shift.

    With `owners`, each entry's graph, `budget` is a tensor with one value per graph.
    """
    if not len(delta):
        return delta.clone()

    def each(shift: Tensor) -> Tensor:
        return (delta - (shift if owners is None else shift[owners])).clamp_(0, 1)

    def exceeds(shift: Tensor) -> Tensor:
        units = (each(shift) * UNIT).long()
        totals = units.sum() if owners is None else units.new_zeros(len(shift)).index_add_(0, owners, units)
        return totals > budget * float(UNIT)

    low = delta.new_zeros(budget.shape if isinstance(budget, Tensor) else ())
    high = exceeds(low) * delta.max()
    if delta.is_cpu and not high.any():  # asking would make a GPU wait
        return each(high)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        over = exceeds(middle)
        low, high = middle.where(over, low), high.where(over, middle)
    return each(high)
