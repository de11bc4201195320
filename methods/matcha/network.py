"""A node-level domain: one large graph, perhaps directed, with its features laid out for quick products."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.layers import linear
from sfgda.methods.core.loader import Loader, Value
from sfgda.methods.core.operator import Operator, upload
from sfgda.tasks.graphs import Graphs

Propagate = Callable[[Tensor], Tensor]  # H → ÂH

SPARSE_BELOW = 0.05  # the share of features that are not zero
BLOCK_ROWS = 512  # a block of dense features stays in a CPU's cache between its dropout and its product


def coin_flips(*shape: int) -> np.ndarray:
    """Zeros and ones from torch's CPU generator, 64 to a draw. torch's own dropout makes a draw for each."""
    count = math.prod(shape)
    words = torch.empty(-(-count // 64), dtype=torch.int64).random_(-(2**63), None)
    return np.unpackbits(words.numpy().view(np.uint8), count=count).reshape(shape)


def thinned(x: Tensor) -> Tensor:
    """Each entry kept with probability ½, and not rescaled."""
    if not x.is_cpu:
        return torch.empty_like(x).bernoulli_(0.5).mul_(x)
    return upload(coin_flips(*x.shape).astype(np.float32), x.device, x.dtype).mul_(x)


def propagation(adjacency: sparse.csr_array, device: torch.device, outside: np.ndarray | int = 0) -> Propagate:
    """Â, from ones at (receiver, sender): with self-loops, and scaled by the in-degrees at both ends.

    In a part cut from a larger graph, a node's degree also counts its senders `outside`.
    """
    looped = adjacency + sparse.eye_array(adjacency.shape[0], format="csr", dtype=adjacency.dtype)
    lengths = np.diff(looped.indptr)
    scale = (lengths + outside) ** -0.5
    values = np.repeat(scale, lengths) * scale[looped.indices]
    return Operator(looped.indptr, looped.indices, len(scale), device, values).__matmul__


class Network:
    def __init__(self, graphs: Graphs, device: torch.device) -> None:
        self.graphs, self.device = graphs, device

    @staticmethod
    def of(batch: Batch) -> Network:
        """Made once for a domain, unless the batch was rewired."""
        if batch.is_intact and len(batch.loader) == 1:
            return derived(batch.loader, Network)
        return Network(batch.graphs, batch.device)

    @cached_property
    def propagate(self) -> Propagate:
        return propagation(self.graphs.adjacency(), self.device)

    def weighted(self, weights: Tensor) -> Propagate:
        """Â with a weight on each entry of `graphs.neighbours`. Gradients reach the weights."""
        nodes = len(self.graphs.codes)
        edges = Operator(self.graphs.edge_ptr, self.graphs.neighbours, nodes, self.device, weights)
        scale = (1 + edges @ weights.new_ones(nodes, 1)).rsqrt()

        def propagate(h: Tensor) -> Tensor:
            scaled = scale * h
            return scale * (edges @ scaled + scaled)

        return propagate

    def product(self, weight: Tensor, dropout: bool = False) -> Tensor:
        """X Wᵀ, if asked with half of X's entries dropped and the others doubled."""
        features, weight = self._features, 2 * weight if dropout else weight
        if isinstance(features, sparse.csr_array):
            values = features.data * coin_flips(features.nnz) if dropout else features.data
            operator = Operator(features.indptr, features.indices, self.graphs.width, self.device, values)
            return operator @ weight.T.contiguous()
        blocks = features.split(BLOCK_ROWS if features.is_cpu else len(features))
        return torch.cat([linear(thinned(x) if dropout else x, weight) for x in blocks])

    @cached_property
    def _features(self) -> sparse.csr_array | Tensor:
        rows = self.graphs.features[self.graphs.codes]
        if np.count_nonzero(rows) < SPARSE_BELOW * rows.size:
            return sparse.csr_array(rows)
        return upload(rows, self.device, torch.get_default_dtype())


def whole(loader: Loader) -> Batch:
    return loader.batch(np.arange(len(loader)))


def derived(loader: Loader, derive: Callable[..., Value]) -> Value:
    """`derive(graphs, device)`, computed once for a domain."""
    return loader.derived(_bound(derive, loader.device))


@cache
def _bound(derive: Callable[..., Value], device: torch.device) -> Callable[[Graphs], Value]:
    """The same function each time, since a loader keeps what it derives by function."""
    return partial(derive, device=device)
