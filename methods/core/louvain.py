"""Louvain communities (Blondel et al., 2008) of every graph of a domain at once.

Each step moves the i-th node of all graphs, so a graph of up to 64 nodes gets exactly the sequential algorithm. In a
larger one, nodes 64 apart move together.
"""

import numpy as np
from scipy import sparse

from sfgda.tasks.graphs import Graphs, spans

TURNS = 64


def communities(graphs: Graphs) -> np.ndarray:
    """Each node's community. They are numbered across the domain, graph by graph."""
    weights, owners = graphs.adjacency().astype(np.int64), graphs.owners
    community = np.arange(len(owners))
    while True:
        founders, merged = np.unique(_local_moves(weights, owners, 2 * graphs.edge_counts), return_inverse=True)
        if len(founders) == len(owners):
            return community
        entries = weights.tocoo()
        weights = sparse.csr_array((entries.data, (merged[entries.row], merged[entries.col])), (len(founders),) * 2)
        community, owners = merged[community], owners[founders]


def _local_moves(weights: sparse.csr_array, owners: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """Sweep each graph until its modularity stops rising. All sums are whole numbers, so comparisons are exact."""
    count, degrees = len(owners), weights.sum(1)
    links = sparse.triu(weights, 1, "coo")
    others = (links + links.T).tocsr()
    community, totals = np.arange(count), degrees.copy()
    turns = (np.arange(count) - owners.searchsorted(owners)) % TURNS
    active = np.flatnonzero(np.diff(others.indptr))

    def modularity() -> np.ndarray:
        """Times the squared volume, and without the loops' constant share."""
        inside = np.bincount(
            owners[links.row], links.data * (community[links.row] == community[links.col]), len(volumes)
        )
        return 2 * inside * volumes - np.bincount(owners, totals**2, len(volumes))

    before = modularity()
    while len(active):
        in_turn = active[turns[active].argsort(kind="stable")]
        for nodes in np.split(in_turn, np.flatnonzero(np.diff(turns[in_turn])) + 1):
            entries, pointer = spans(others.indptr, nodes)
            ties = sparse.csr_array(
                (others.data[entries], community[others.indices[entries]], pointer), (len(nodes), count)
            )
            ties.sum_duplicates()
            rows = np.repeat(np.arange(len(nodes)), np.diff(ties.indptr))
            own, degree, is_own = community[nodes], degrees[nodes], ties.indices == community[nodes[rows]]
            gains = (
                ties.data * volumes[owners[nodes]][rows] - (totals[ties.indices] - is_own * degree[rows]) * degree[rows]
            )
            staying = (degree - totals[own]) * degree
            staying[rows[is_own]] = gains[is_own]
            best = np.maximum.reduceat(gains, ties.indptr[:-1])
            choice = np.minimum.reduceat(np.where(gains == best[rows], ties.indices, count), ties.indptr[:-1])
            community[nodes] = np.where(best > staying, choice, own)
            np.subtract.at(totals, own, degree)
            np.add.at(totals, community[nodes], degree)
        after = modularity()
        active, before = active[(after > before)[owners[active]]], after
    return community
