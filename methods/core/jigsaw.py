"""GALA's graph jigsaw: two graphs exchange a piece of one community each."""

from dataclasses import dataclass

import numpy as np

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.loader import Loader
from sfgda.methods.core.louvain import communities
from sfgda.tasks.graphs import Graphs, pointers, spans

SMALLEST_PIECE = 3


@dataclass(frozen=True)
class Pieces:
    community_ptr: np.ndarray  # one per graph, and one more
    member_ptr: np.ndarray  # one per community, and one more
    members: np.ndarray  # numbered within their graph

    @classmethod
    def of(cls, graphs: Graphs) -> "Pieces":
        community = communities(graphs)
        member_ptr = pointers(np.bincount(community))
        members = community.argsort(kind="stable") - graphs.node_ptr[graphs.owners]
        return cls(member_ptr.searchsorted(graphs.node_ptr), member_ptr, members)


def jigsaw(loader: Loader, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Batch:
    """The graphs `first`, then their partners `second`. In each pair, the first nodes of a random community, as many
    as the smaller one has, swap their features and the edges among them, and keep their other edges."""
    pieces, batch = loader.derived(Pieces.of), loader.batch(np.concatenate([first, second]))
    graphs, start = batch.graphs, pieces.community_ptr[batch.ids]
    choices = pieces.community_ptr[batch.ids + 1] - start
    chosen = start + rng.integers(choices)
    available = np.where(choices > 1, pieces.member_ptr[chosen + 1] - pieces.member_ptr[chosen], 0)
    sizes = np.tile(available.reshape(2, -1).min(0), 2)
    sizes[sizes < SMALLEST_PIECE] = 0
    ranges = np.column_stack([pieces.member_ptr[chosen], pieces.member_ptr[chosen] + sizes]).ravel()
    nodes = pieces.members[spans(ranges, np.arange(0, len(ranges), 2))[0]] + np.repeat(graphs.node_ptr[:-1], sizes)

    counterpart = np.arange(len(graphs.codes), dtype=np.int32)
    counterpart[nodes] = np.roll(nodes, len(nodes) // 2)
    edges = np.stack([graphs.neighbours, graphs.receivers])
    moved = counterpart[edges]
    edges = np.where((moved != edges).all(0), moved, edges)
    return batch.rewired(
        Graphs.from_edges(graphs.features, edges, graphs.sizes, graphs.codes[counterpart], directed=True)
    )
