"""Many graphs packed into flat arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse


def pointers(lengths: np.ndarray) -> np.ndarray:
    """Where each of several consecutive runs starts, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def spans(pointer: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that the chosen runs cover, end to end, and the runs' pointers in that list."""
    starts = pointer[runs]
    lengths = pointer[runs + 1] - starts
    packed = pointers(lengths)
    return np.repeat(starts - packed[:-1], lengths) + np.arange(packed[-1]), packed


@dataclass(frozen=True, eq=False)
class Graphs:
    """Unlabelled graphs, with nodes numbered across all of them.

    Node v has the features `features[codes[v]]`, so nodes of one discrete type share a row. It receives
    messages from `neighbours[edge_ptr[v]:edge_ptr[v + 1]]`, which are ascending and exclude v.
    """

    features: np.ndarray  # float32, rows × width
    codes: np.ndarray  # one per node
    node_ptr: np.ndarray  # one per graph, and one more
    edge_ptr: np.ndarray  # one per node, and one more
    neighbours: np.ndarray  # one per directed edge

    @classmethod
    def from_edges(
        cls,
        features: np.ndarray,
        edges: np.ndarray,
        sizes: np.ndarray,
        codes: np.ndarray | None = None,
        directed: bool = False,
    ) -> Graphs:
        """Pack a 2 × E array of (from, to), dropping loops and repeats. Without `codes`, each node has its own row."""
        nodes = int(np.sum(sizes))
        senders, receivers = edges[:, edges[0] != edges[1]]
        if not directed:
            senders, receivers = np.concatenate([senders, receivers]), np.concatenate([receivers, senders])
        adjacency = sparse.csr_array((np.ones(len(senders), bool), (receivers, senders)), shape=(nodes, nodes))
        return cls(
            np.ascontiguousarray(features, np.float32),
            np.arange(nodes, dtype=np.int32) if codes is None else codes.astype(np.int32),
            pointers(sizes),
            adjacency.indptr.astype(np.int64),
            adjacency.indices.astype(np.int32),
        )

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def width(self) -> int:
        """The number of features per node."""
        return self.features.shape[1]

    @cached_property
    def sizes(self) -> np.ndarray:
        """Nodes per graph."""
        return np.diff(self.node_ptr)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.edge_ptr)

    @cached_property
    def edge_counts(self) -> np.ndarray:
        """Undirected edges per graph."""
        return np.diff(self.edge_ptr[self.node_ptr]) // 2

    @cached_property
    def owners(self) -> np.ndarray:
        """The graph of each node."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def receivers(self) -> np.ndarray:
        """The node at which each entry of `neighbours` arrives."""
        return np.repeat(np.arange(len(self.codes), dtype=np.int32), self.degrees)

    def adjacency(self) -> sparse.csr_array:
        """Ones at (receiver, sender)."""
        ones = np.ones(len(self.neighbours), np.float32)
        return sparse.csr_array((ones, self.neighbours, self.edge_ptr), shape=(len(self.codes),) * 2)

    def take(self, ids: np.ndarray) -> Graphs:
        """The chosen graphs, in that order. They share this object's table of features."""
        nodes, node_ptr = spans(self.node_ptr, ids)
        edges, graph_edge_ptr = spans(self.edge_ptr[self.node_ptr], ids)
        shift = np.repeat((node_ptr[:-1] - self.node_ptr[ids]).astype(np.int32), np.diff(graph_edge_ptr))
        edge_ptr = pointers(self.degrees[nodes])
        return Graphs(self.features, self.codes[nodes], node_ptr, edge_ptr, self.neighbours[edges] + shift)

    def compact(self) -> Graphs:
        """The same graphs, without the feature rows that no node uses."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return replace(self, features=self.features[used], codes=codes.astype(np.int32))


@dataclass(frozen=True, eq=False)
class Labelled:
    """A domain with its labels: one per graph or, at node level, one per node with -1 where none may be used."""

    graphs: Graphs
    labels: np.ndarray  # int64, from 0
    classes: int
