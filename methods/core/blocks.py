"""Graphs cut into blocks small enough for a network that looks at every pair of nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from sfgda.methods.core.operator import Operator, upload
from sfgda.methods.core.search import arrival_ranks
from sfgda.tasks.graphs import Graphs, pointers, spans

LARGEST = 64
# Places in a stack's padded matrices. On a CPU a small stack stays in the cache; a GPU wants few launches.
STACK_PLACES = {"cpu": 2**15, "cuda": 2**18}
# A block of n nodes has the first n(n − 1)/2 of these pairs.
LATER, EARLIER = np.tril_indices(LARGEST, -1)


@dataclass(frozen=True, eq=False)
class Blocks:
    nodes: np.ndarray  # block by block
    node_ptr: np.ndarray
    pair_ptr: np.ndarray
    joined: np.ndarray  # for each pair within a block, whether it is an edge
    between: np.ndarray  # 2 × E: the edges from one block to another

    @classmethod
    def of(cls, graphs: Graphs) -> Blocks:
        _, block, sizes = np.unique(_block_keys(graphs), return_inverse=True, return_counts=True)
        nodes, node_ptr, pair_ptr = block.argsort(kind="stable"), pointers(sizes), pointers(sizes * (sizes - 1) // 2)
        place = nodes.argsort() - node_ptr[block]
        edges = np.stack([graphs.receivers, graphs.neighbours])[:, graphs.receivers > graphs.neighbours]
        inside = block[edges[0]] == block[edges[1]]
        later, earlier = edges[:, inside]
        joined = np.zeros(pair_ptr[-1], bool)
        joined[pair_ptr[block[later]] + place[later] * (place[later] - 1) // 2 + place[earlier]] = True
        return cls(nodes, node_ptr, pair_ptr, joined, edges[:, ~inside])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.node_ptr)

    @property
    def with_pairs(self) -> np.ndarray:
        return np.flatnonzero(self.sizes > 1)

    def edges(self, joined: np.ndarray) -> np.ndarray:
        """2 × E: the pairs where `joined` holds, and the edges between blocks."""
        pairs = np.flatnonzero(joined)
        block = self.pair_ptr.searchsorted(pairs, "right") - 1
        pairs -= self.pair_ptr[block]
        within = [self.nodes[self.node_ptr[block] + end[pairs]] for end in (LATER, EARLIER)]
        return np.hstack([within, self.between])

    def stacks(self, ids: np.ndarray, device: torch.device) -> Iterator[Stack]:
        """These blocks, grouped by size so that there is little padding."""
        ids = ids[np.argsort(-self.sizes[ids], kind="stable")]
        places = STACK_PLACES.get(device.type, STACK_PLACES["cpu"])
        while len(ids):
            part, ids = np.split(ids, [max(places // self.sizes[ids[0]] ** 2, 1)])
            yield Stack(self, part, device)


class Stack:
    """Some blocks, on a device. Nodes are padded to the largest block; unordered pairs are listed once, unpadded."""

    def __init__(self, blocks: Blocks, ids: np.ndarray, device: torch.device) -> None:
        self.count, self.size = count, size = len(ids), int(blocks.sizes[ids].max())
        self.pairs, pointer = spans(blocks.pair_ptr, ids)
        owners = np.repeat(np.arange(count), np.diff(pointer))
        within = np.arange(len(owners)) - pointer[owners]
        later, earlier = LATER[within], EARLIER[within]
        ends = np.column_stack([later, earlier]) + size * owners[:, None]
        pair_at = np.full((count, size, size), -1)
        pair_at[owners, later, earlier] = pair_at[owners, earlier, later] = np.arange(len(owners))
        is_pair = pair_at.ravel() >= 0

        self.owners = upload(owners, device)  # each pair's block
        self.signs = upload(np.where(blocks.joined[self.pairs], 1, -1), device, torch.get_default_dtype())
        self.places = upload(ends[:, 0] * size + earlier, device)  # each pair's, in the flattened matrices
        # From a row per node, the sum of each pair's two; from a row per pair, the matrices, with zeros for no pair.
        self.ends = Operator(np.arange(0, ends.size + 1, 2), ends.ravel(), count * size, device)
        self._spread = Operator(pointers(is_pair), pair_at.ravel()[is_pair], len(owners), device)

    def matrices(self, rows: torch.Tensor) -> torch.Tensor:
        """Blocks × nodes × nodes × channels, symmetric."""
        return (self._spread @ rows).view(self.count, self.size, self.size, -1)


def _block_keys(graphs: Graphs) -> np.ndarray:
    """A key per node. A large graph gets as few blocks as will do, of even size, each grown breadth-first from its
    first node that is left. One search serves all graphs, and other components fill a block that it leaves short."""
    parts = np.ceil(graphs.sizes / LARGEST).clip(1)
    quota, total = np.ceil(graphs.sizes / parts), len(graphs.codes)
    keys = graphs.node_ptr[graphs.owners]
    left, adjacency = np.arange(total), graphs.adjacency()
    stays = (graphs.sizes > LARGEST)[graphs.owners]
    while stays.any():
        left, adjacency = left[stays], adjacency[stays][:, stays]
        owners = graphs.owners[left]
        first = owners.searchsorted(owners)
        rank = arrival_ranks(adjacency.indptr, adjacency.indices, owners, np.unique(first))
        keys[left] = left[first]  # those that stay are overwritten later
        stays = rank >= quota[owners]
    return keys
