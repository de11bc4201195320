"""Control over what a pass does to the running statistics of batch norms."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def norm_momentum(model: nn.Module, momentum: float) -> Iterator[None]:
    """Training-mode passes in here leave the statistics alone at 0, and replace them at 1."""
    usual = {norm: norm.momentum for norm in model.modules() if isinstance(norm, nn.BatchNorm1d)}
    for norm in usual:
        norm.momentum = momentum
    yield
    for norm, value in usual.items():
        norm.momentum = value
