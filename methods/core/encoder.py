"""What every source model has in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.source import Source, train

if TYPE_CHECKING:
    from sfgda.methods.core.loader import Loader


@dataclass(frozen=True)
class Shape:
    features: int
    width: int
    layers: int
    classes: int

    @property
    def input_widths(self) -> list[int]:
        """The width that each layer is given."""
        return [self.features] + [self.width] * (self.layers - 1)


class Encoder(nn.Module):
    """A graph classifier: `embed` gives z, and the linear `classifier` turns z into logits."""

    classifier: nn.Linear

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def embed(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Embeddings and logits."""
        z = self.embed(batch)
        return z, self.classifier(z)

    def forward(self, batch: Batch) -> Tensor:
        return self.outputs(batch)[1]

    def loads(self, loader: Loader) -> np.ndarray | None:
        """For an encoder whose memory the number of graphs does not bound: the share of a batch that each one fills."""
        return None

    def fit(self, source: Source) -> float | None:
        """Train on the source, and return the validation score."""
        return train(self, source)


class Head(Encoder):
    """The paper's classifiers end alike: a graph's readout, then Linear, ReLU (giving z), Linear."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.hidden = nn.Linear(shape.width, shape.width)
        self.classifier = nn.Linear(shape.width, shape.classes)

    def readout(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def embed(self, batch: Batch) -> Tensor:
        return self.hidden(self.readout(batch)).relu()
