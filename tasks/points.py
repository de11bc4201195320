"""Graphs on points in the plane, each joined to its nearest neighbours."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from sfgda.tasks.graphs import Graphs, pointers


def nearest_edges(points: np.ndarray, k: int) -> np.ndarray:
    """A 2 × E array that joins each point to its k nearest others. Ties go to the earlier point."""
    distances = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(k, len(points) - 1)]
    return np.stack([nearest.ravel(), np.repeat(np.arange(len(points)), nearest.shape[1])]).astype(np.int32)


def joined(features: Sequence[np.ndarray], edges: Sequence[np.ndarray]) -> Graphs:
    """Undirected graphs from each one's feature rows and its edges, numbered within it."""
    sizes = np.array([len(rows) for rows in features])
    starts = pointers(sizes)[:-1].astype(np.int32)
    return Graphs.from_edges(np.vstack(features), np.hstack([e + start for e, start in zip(edges, starts)]), sizes)
