"""What a method remembers of every target graph, in rows indexed by graph id."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sfgda.methods.core.loader import Prediction
from sfgda.methods.core.neighbours import nearest


def embeddings_of(prediction: Prediction) -> Tensor:
    assert prediction.embeddings is not None
    return prediction.embeddings


def members(p: Tensor) -> Tensor:
    """Each row's most probable class, one-hot."""
    return torch.zeros_like(p).scatter_(1, p.argmax(1, keepdim=True), 1)


def class_means(weights: Tensor, rows: Tensor) -> Tensor:
    """The mean of `rows` under each column of `weights`; zero for an empty class."""
    return weights.T @ rows / weights.sum(0).clamp(min=1e-8)[:, None]


def interior(p: Tensor) -> Tensor:
    """Probabilities kept away from 0 and 1."""
    return p.clamp(1e-4, 1 - 1e-4)


class Banks:
    """Unit-norm embeddings F and predictions P, which each step overwrites for its batch, as in NRC and AaD."""

    def __init__(self, source: Prediction) -> None:
        self.embeddings, self.predictions = F.normalize(embeddings_of(source)), source.probabilities.clone()

    def store(self, rows: Tensor, z: Tensor, p: Tensor) -> None:
        self.embeddings.index_copy_(0, rows, F.normalize(z.detach()))
        self.predictions.index_copy_(0, rows, p.detach())

    def neighbours(self, rows: Tensor, k: int) -> Tensor:
        return nearest(self.embeddings[rows], self.embeddings, k, rows)


class MomentumBanks:
    """Embeddings F and sharpened predictions P, refreshed by whole passes, as in GraphCTA and GraphATA."""

    NEWEST = 0.9  # the weight of the new value, not of the old

    def __init__(self, first: Prediction) -> None:
        self.latest = first
        self.embeddings, self.predictions = embeddings_of(first), first.probabilities

    def refresh(self, latest: Prediction) -> None:
        self.latest = latest
        self.embeddings = self.embeddings.lerp(embeddings_of(latest), self.NEWEST)
        self.predictions = self.predictions.lerp(sharpened(latest.probabilities), self.NEWEST)

    def votes(self, k: int) -> Tensor:
        """For every graph, one-hot: the class that its k cosine-nearest rows favour."""
        rows = torch.arange(len(self.embeddings), device=self.embeddings.device)
        near = nearest(F.normalize(embeddings_of(self.latest)), F.normalize(self.embeddings), k, rows)
        return members(self.predictions[near].sum(1))


def sharpened(p: Tensor) -> Tensor:
    """Squares that sum to 1 over the graphs, not over the classes, which evens out the classes."""
    return F.normalize(p.square(), p=1, dim=0, eps=1e-30)
