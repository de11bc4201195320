"""A logistic model on a graph's Weisfeiler-Lehman counts and its size."""

from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor

from sfgda.methods.core.linear_models import fitted_weights
from sfgda.methods.core.subtrees import has_continuous_features, subtree_counts
from sfgda.tasks.graphs import Graphs

DEPTH = 3
# Against an L2 penalty of 1: the length of a typical source graph's counts, and the weight of its log size.
COUNTS_LENGTH, SIZE_WEIGHT = 6, 3


@dataclass(frozen=True)
class CountModel:
    """It holds hashes of the subtrees that two or more source graphs share, and nothing of any single graph."""

    colours: np.ndarray  # ascending
    by_degree: np.ndarray  # whether degrees stand in for continuous features
    scale: np.ndarray
    mean_log_size: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def unfitted(cls, graphs: Graphs) -> "CountModel":
        by_degree = has_continuous_features(graphs)
        _, colours, values = _entries(graphs, by_degree)
        distinct, holders = np.unique(colours, return_counts=True)
        scale = COUNTS_LENGTH / np.sqrt(np.square(values).sum() / len(graphs))
        mean_log_size, none = np.log(graphs.sizes).mean(keepdims=True), np.empty(0)
        return cls(distinct[holders > 1], np.array([by_degree]), np.array([scale]), mean_log_size, none, none)

    def design(self, graphs: Graphs) -> sparse.csr_array:
        rows, colours, values = _entries(graphs, bool(self.by_degree[0]))
        known = np.isin(colours, self.colours)
        entries = self.scale * values[known], (rows[known], self.colours.searchsorted(colours[known]).astype(np.int32))
        size = SIZE_WEIGHT * (np.log(graphs.sizes) - self.mean_log_size)
        counts = sparse.csr_array(entries, shape=(len(graphs), len(self.colours)))
        return sparse.hstack([counts, sparse.csr_array(size[:, None])], format="csr")

    def fitted(self, design: sparse.csr_array, labels: np.ndarray, classes: int) -> "CountModel":
        from sklearn.linear_model import LogisticRegression

        weights, bias = fitted_weights(LogisticRegression(max_iter=1000), design, labels, classes)
        return replace(self, weights=weights, bias=bias)

    def probabilities(self, design: sparse.csr_array) -> Tensor:
        return torch.from_numpy(special.softmax(design @ self.weights + self.bias, axis=1))

    def tensors(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array) for name, array in vars(self).items()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "CountModel":
        return cls(*(tensors[item.name].cpu().numpy() for item in fields(cls)))


def _entries(graphs: Graphs, by_degree: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graph, the colour and ln(1 + count) of each colour in each graph, at all depths."""
    depths = [(part.graph, part.colour, part.count) for part in subtree_counts(graphs, DEPTH, by_degree)]
    rows, colours, counts = map(np.concatenate, zip(*depths))
    return rows, colours, np.log1p(counts)
