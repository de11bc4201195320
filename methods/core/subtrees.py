"""Weisfeiler-Lehman colour counts. Colours are hashes, so domains agree on them without sharing a dictionary."""

from dataclasses import dataclass

import numpy as np

from sfgda.methods.core.colours import refined, scramble
from sfgda.tasks.graphs import Graphs


@dataclass(frozen=True)
class Counts:
    """One depth's sparse counts: an entry for each colour of each graph, ordered by colour and then by graph."""

    graph: np.ndarray
    colour: np.ndarray  # int64
    count: np.ndarray

    def squares(self, graphs: int) -> np.ndarray:
        """Each graph's kernel with itself, at this depth."""
        return np.bincount(self.graph, self.count.astype(float) ** 2, graphs)


def has_continuous_features(graphs: Graphs) -> bool:
    """Whether some feature is not a whole number, so that equal rows would be a coincidence."""
    return bool(np.any(graphs.features != graphs.features.round()))


def subtree_counts(graphs: Graphs, depth: int, by_degree: bool = False) -> list[Counts]:
    """The counts at depths 0 to `depth`. A node's first colour is its row of features, or else its degree."""
    colours = scramble(graphs.degrees) if by_degree else _row_hashes(graphs.features)[graphs.codes]
    counts = [_counted(colours, graphs.owners)]
    for _ in range(depth):
        colours = refined(colours, colours[graphs.neighbours], graphs.edge_ptr)
        counts.append(_counted(colours, graphs.owners))
    return counts


def _row_hashes(features: np.ndarray) -> np.ndarray:
    """Codes differ between domains, and rows do not."""
    rows, columns = features.nonzero()
    hashes = np.zeros(len(features), np.uint64)
    np.add.at(hashes, rows, scramble((columns.astype(np.int64) << 32) + features[rows, columns].view(np.uint32)))
    return hashes


def _counted(colours: np.ndarray, owners: np.ndarray) -> Counts:
    distinct, ranks = np.unique(colours.view(np.int64), return_inverse=True)
    entries, count = np.unique((ranks.astype(np.int64) << 32) + owners, return_counts=True)
    return Counts(entries.astype(np.int32), distinct[entries >> 32], count.astype(np.int32))
