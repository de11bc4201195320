"""A domain's unlabelled graphs, ready to be cut into batches on a device."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from sfgda.methods.core.batch import Batch
from sfgda.tasks.graphs import Graphs

if TYPE_CHECKING:
    from sfgda.methods.core.encoder import Encoder

Value = TypeVar("Value")

# Prediction does not depend on the batch. On a CPU small ones stay in the cache; a GPU wants few launches.
PREDICTION_NODES = {"cpu": 8_000, "cuda": 200_000}
MOST_EDGES_KEPT = 4_000_000  # about 300 MB of operators


@dataclass(frozen=True)
class Prediction:
    """One row per target graph, in the domain's order."""

    probabilities: Tensor
    embeddings: Tensor | None = None
    masks: dict[str, Tensor] = field(default_factory=dict)  # graphs that the method selected; the last is "trusted"
    pseudo_labels: Tensor | None = None  # the classes that it gave those graphs, if not the predicted ones
    model: Encoder | None = None  # one that gives these probabilities on the unedited graphs, and can be saved


class Loader:
    def __init__(self, graphs: Graphs, device: torch.device) -> None:
        self.blank = len(graphs.features)  # the code of a node whose features are masked
        table = np.concatenate([graphs.features, np.zeros((1, graphs.width), np.float32)])
        self.graphs = replace(graphs, features=table)
        self.device = device
        self.features = torch.from_numpy(table).to(device, torch.get_default_dtype())
        self._memo: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.graphs)

    def batch(self, ids: np.ndarray) -> Batch:
        return Batch(self, ids, self.graphs.take(ids))

    def derived(self, derive: Callable[[Graphs], Value]) -> Value:
        """`derive(self.graphs)`, computed once for all the runs that this process makes on the domain."""
        if derive not in self._memo:
            self._memo[derive] = derive(self.graphs)
        return self._memo[derive]

    def training_batches(self, order: np.ndarray, size: int, loads: np.ndarray | None = None) -> Iterator[Batch]:
        """Batches of `size`, or fewer where their `loads` would add up to over 1. A last lone graph is left out."""
        order = order[: steps_per_epoch(len(order), size) * size]
        shares = np.full(len(order), 1 / size) if loads is None else np.maximum(loads[order], 1 / size)
        return map(self.batch, _fill(order, shares))

    def prediction_batches(self, model: Encoder, ids: np.ndarray | None = None) -> Iterable[Batch]:
        """The graphs in order. Prediction comes round again, so the batches are kept, with their operators."""
        key = (type(model).loads, model.shape.layers, None if ids is None else ids.tobytes())
        if key not in self._memo:
            ids = np.arange(len(self)) if ids is None else ids
            shares = self.graphs.sizes / PREDICTION_NODES.get(self.device.type, PREDICTION_NODES["cpu"])
            if (loads := model.loads(self)) is not None:
                shares = np.maximum(shares, loads)
            batches = map(self.batch, _fill(ids, shares[ids]))
            if self.graphs.edge_counts[ids].sum() > MOST_EDGES_KEPT:
                return batches
            self._memo[key] = list(batches)
        return self._memo[key]

    def predict(self, model: Encoder, ids: np.ndarray | None = None) -> Prediction:
        embeddings, logits = evaluate(model, self.prediction_batches(model, ids))
        return Prediction(logits.softmax(1), embeddings, model=model)


@torch.no_grad()
def evaluate(model: Encoder, batches: Iterable[Batch]) -> tuple[Tensor, Tensor]:
    """Embeddings and logits in evaluation mode. Each part of the model is left in the mode that it had."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    embeddings, logits = zip(*map(model.outputs, batches))
    for module, training in modes:
        module.training = training
    return torch.cat(embeddings), torch.cat(logits)


def steps_per_epoch(graphs: int, size: int) -> int:
    return math.ceil((graphs - 1) / size)


def _fill(ids: np.ndarray, shares: np.ndarray) -> Iterator[np.ndarray]:
    """Consecutive parts whose shares add up to at most 1; a graph above that goes alone."""
    totals = np.concatenate([[0], shares.cumsum()])
    start = 0
    while start < len(ids):
        end = max(int(totals.searchsorted(totals[start] + 1 + 1e-6, "right")) - 1, start + 1)
        yield ids[start:end]
        start = end
