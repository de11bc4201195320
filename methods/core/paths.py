"""One shortest path between each pair of nearby nodes, found by a breadth-first search from all nodes at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from sfgda.methods.core.colours import scramble
from sfgda.tasks.graphs import Graphs, pointers, spans

MOST_PER_NODE = 32  # for paths of two or more edges
SEARCH_EDGES = 50_000  # graphs are searched in blocks of about this many edges, to bound memory


@dataclass(frozen=True)
class PathsOfLength:
    """Paths grouped by the node at which they end."""

    pointer: np.ndarray  # one per node, and one more
    steps: np.ndarray  # paths × length: the other nodes, far end first, relative to the end node
    found: np.ndarray  # per node, before sampling

    def nodes(self) -> np.ndarray:
        """Each path from its far end to its end node."""
        ends = np.repeat(np.arange(len(self.found), dtype=np.int32), np.diff(self.pointer))[:, None]
        return np.hstack([self.steps + ends, ends])


@dataclass(frozen=True)
class Paths:
    node_ptr: np.ndarray
    lengths: list[PathsOfLength]

    def take(self, ids: np.ndarray) -> Paths:
        nodes, node_ptr = spans(self.node_ptr, ids)
        lengths = []
        for paths in self.lengths:
            rows, pointer = spans(paths.pointer, nodes)
            lengths.append(PathsOfLength(pointer, paths.steps.take(rows, axis=0), paths.found[nodes]))
        return Paths(node_ptr, lengths)

    def per_graph(self) -> np.ndarray:
        return np.sum([np.diff(paths.pointer[self.node_ptr]) for paths in self.lengths], axis=0)


@cache
def path_finder(longest: int) -> Callable[[Graphs], Paths]:
    """One function object per length, so that a loader recognises what it has derived before."""
    return partial(shortest_paths, longest=longest)


def shortest_paths(graphs: Graphs, longest: int) -> Paths:
    block_of_graph = graphs.edge_ptr[graphs.node_ptr[:-1]] // SEARCH_EDGES
    blocks = np.split(np.arange(len(graphs)), np.flatnonzero(np.diff(block_of_graph)) + 1)
    small = np.min_scalar_type(-int(graphs.sizes.max()))
    lengths = []
    for parts in zip(*(_search(graphs.take(block), longest, small) for block in blocks)):
        kept, steps, found = map(np.concatenate, zip(*parts))
        lengths.append(PathsOfLength(pointers(kept), steps, found))
    return Paths(graphs.node_ptr, lengths)


def _search(graphs: Graphs, longest: int, small: np.dtype) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    count = len(graphs.codes)
    walks = np.arange(count)[:, None]  # from each root, ordered by (root, last node)
    seen = walks[:, 0] * (count + 1)
    results = []
    for _ in range(longest):
        edges, pointer = spans(graphs.edge_ptr, walks[:, -1])
        parents = np.repeat(np.arange(len(walks)), np.diff(pointer))
        # The first occurrence of a pair goes through the predecessor with the smallest index.
        pairs, first = np.unique(walks[parents, 0] * count + graphs.neighbours[edges], return_index=True)
        is_new = ~np.isin(pairs, seen, assume_unique=True, kind="sort")
        seen = np.concatenate([seen, pairs[is_new]])
        walks = np.column_stack([walks[parents[first[is_new]]], pairs[is_new] % count])
        forward = walks[walks[:, 0] < walks[:, -1]]
        results.append(_sample(graphs, np.concatenate([forward, forward[:, ::-1]]), small))
    return results


def _sample(graphs: Graphs, paths: np.ndarray, small: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep a sample that depends on the graph alone, so that its batch companions change nothing."""
    ends = paths[:, -1]
    first_nodes = graphs.node_ptr[graphs.owners[ends]]
    draws = scramble(((paths[:, 0] - first_nodes) << 32) + ends - first_nodes) >> np.uint64(32)
    paths = paths[np.argsort((ends << 32) + draws.astype(np.int64), kind="stable")]
    found = np.bincount(ends, minlength=len(graphs.codes))
    kept = found if paths.shape[1] == 2 else found.clip(max=MOST_PER_NODE)
    paths = paths[np.arange(len(paths)) < (pointers(found)[:-1] + kept)[paths[:, -1]]]
    return kept, (paths[:, :-1] - paths[:, -1:]).astype(small), found.astype(np.int32)
