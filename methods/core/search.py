"""One breadth-first search through many graphs."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from sfgda.tasks.graphs import pointers


def arrival_ranks(edge_ptr: np.ndarray, neighbours: np.ndarray, owners: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The order, within each graph, in which a search from its root reaches the nodes. Other components come last."""
    count = len(owners)
    links = np.concatenate([neighbours, roots]).astype(np.int32)  # an extra node, the last, points to every root
    pointer = np.append(edge_ptr, len(links)).astype(np.int32)
    rooted = sparse.csr_array((np.ones(len(links)), links, pointer), shape=(count + 1, count + 1))
    reached = breadth_first_order(rooted, count, return_predecessors=False)[1:]
    arrival = count + np.arange(count)
    arrival[reached] = np.arange(len(reached))
    ranks = np.empty(count, np.int64)
    ranks[(owners * (2 * count) + arrival).argsort()] = np.arange(count) - pointers(np.bincount(owners))[owners]
    return ranks
