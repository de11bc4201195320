"""Two-hop ego graphs, cut out of one graph many at a time, as the blocks of one sparse matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sfgda.tasks.graphs import pointers, spans


@dataclass(frozen=True, eq=False)
class Egos:
    adjacency: sparse.csr_array  # ones at (receiver, sender)
    nodes: np.ndarray  # each row's node in the whole graph; virtual nodes come after these rows
    centres: np.ndarray  # the row of each anchor
    outside: np.ndarray  # each row's senders that were not removed, but lie too far from the anchor

    @classmethod
    def around(
        cls, graph: sparse.csr_array, anchors: np.ndarray, removal: float = 0, rng: np.random.Generator | None = None
    ) -> Egos:
        """What is within two steps of each anchor, once each direct neighbour is removed with chance `removal`."""
        count, size = len(anchors), graph.shape[0]
        direct = graph[anchors]
        near = direct.copy()
        if rng is not None:
            near.data[rng.random(near.nnz) < removal] = 0
            near.eliminate_zeros()
        own = sparse.csr_array((np.ones(count, graph.dtype), anchors, np.arange(count + 1)), shape=direct.shape)
        removed = (direct - near).tocoo()
        members = (own + near + near @ graph) > removed.tocsr() * size
        members.sort_indices()
        nodes, owners = members.indices, np.repeat(np.arange(count), np.diff(members.indptr))
        keys = owners * size + nodes

        entries, pointer = spans(graph.indptr, nodes)
        wanted = np.repeat(owners * size, np.diff(pointer)) + graph.indices[entries]
        rows = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        inside = keys[rows] == wanted
        parts = np.ones(inside.sum(), graph.dtype), rows[inside], pointers(inside)[pointer]
        beyond = ~inside & ~np.isin(wanted, removed.row.astype(np.int64) * size + removed.col)
        centres = keys.searchsorted(np.arange(count) * size + anchors)
        return cls(sparse.csr_array(parts, shape=(len(nodes),) * 2), nodes, centres, np.diff(pointers(beyond)[pointer]))

    def patched(self) -> Egos:
        """With one more row per anchor, which sends to it and receives nothing."""
        count, size = len(self.centres), self.adjacency.shape[0]
        grown = self.adjacency.copy()
        grown.resize(size + count, size + count)
        added = np.ones(count, grown.dtype), (self.centres, size + np.arange(count))
        return Egos(
            grown + sparse.csr_array(added, shape=grown.shape),
            self.nodes,
            self.centres,
            np.pad(self.outside, (0, count)),
        )
