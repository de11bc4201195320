"""Random views of a batch, cut on the host without a loop over graphs."""

from dataclasses import replace

import numpy as np

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import scramble
from sfgda.methods.core.search import arrival_ranks
from sfgda.tasks.graphs import Graphs, pointers


def augment(
    batch: Batch, rng: np.random.Generator, drop_edges: float = 0.1, mask_nodes: float = 0.1, keep_nodes: float = 1
) -> Batch:
    """Drop undirected edges, zero some nodes' features, and keep a connected share of each graph's nodes."""
    graphs = batch.graphs
    senders, receivers = graphs.neighbours, graphs.receivers
    # A draw that is symmetric in an edge's ends drops both directions without having to pair them.
    draws = rng.integers(2**64, size=len(graphs.codes), dtype=np.uint64)
    kept_edges = scramble(draws[senders] + draws[receivers]) >= np.uint64(min(int(drop_edges * 2**64), 2**64 - 1))
    masked = rng.random(len(graphs.codes)) < mask_nodes
    graphs = replace(graphs, codes=np.where(masked, np.int32(batch.loader.blank), graphs.codes))
    kept_nodes = _grown_from_roots(graphs, keep_nodes, rng) if keep_nodes < 1 else np.ones(len(masked), bool)
    return batch.rewired(subgraphs(graphs, kept_nodes, kept_edges & kept_nodes[senders] & kept_nodes[receivers]))


def subgraphs(graphs: Graphs, kept_nodes: np.ndarray, kept_edges: np.ndarray) -> Graphs:
    """The kept nodes, with the kept entries of `neighbours`, which must join kept nodes."""
    numbers = pointers(kept_nodes)
    edge_ptr = pointers(kept_edges)[graphs.edge_ptr[np.append(kept_nodes, True)]]
    neighbours = numbers.astype(np.int32)[graphs.neighbours[kept_edges]]
    return Graphs(graphs.features, graphs.codes[kept_nodes], numbers[graphs.node_ptr], edge_ptr, neighbours)


def _grown_from_roots(graphs: Graphs, share: float, rng: np.random.Generator) -> np.ndarray:
    """The nodes that a breadth-first search from a random root reaches first."""
    roots = (graphs.node_ptr[:-1] + rng.random(len(graphs)) * graphs.sizes).astype(np.int32)[graphs.sizes > 0]
    ranks = arrival_ranks(graphs.edge_ptr, graphs.neighbours, graphs.owners, roots)
    return ranks < np.ceil(share * graphs.sizes - 1e-9)[graphs.owners]
