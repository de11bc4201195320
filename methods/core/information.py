"""Losses on class probabilities, one row per sample."""

from torch import Tensor

EPSILON = 1e-5  # inside every logarithm, as in SHOT's code and its descendants'


def cross_entropy(q: Tensor, p: Tensor) -> Tensor:
    """-Σ q ln p for each row."""
    return -(q * (p + EPSILON).log()).sum(-1)


def entropy(p: Tensor) -> Tensor:
    """In nats, for each row."""
    return cross_entropy(p, p)


def information_loss(p: Tensor, diversity: float = 1) -> Tensor:
    """Information maximisation: low where each row is confident and their mean is balanced."""
    return entropy(p).mean() - diversity * entropy(p.mean(0))


def smoothed(q: Tensor) -> Tensor:
    """Label smoothing of 0.1."""
    return 0.9 * q + 0.1 / q.shape[-1]


def nce(anchor: Tensor, positive: Tensor, negatives: Tensor) -> Tensor:
    """SOGA's contrast, on n × C, n × C and n × k × C. The positive is not in the denominator."""
    return ((anchor[:, None] * negatives).sum(2).logsumexp(1) - (anchor * positive).sum(1)).mean()
