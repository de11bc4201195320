"""Losses that several methods share."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where `mask` holds, or 0 if nowhere. Indexing instead would make a GPU wait."""
    return (values * mask).sum() / mask.sum().clamp(min=1)
