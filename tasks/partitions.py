"""Choosing graphs: size partitions and fixed samples. Both keep the file's order."""

from importlib import resources

import numpy as np

from sfgda.tasks.catalogue import part_sizes
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Graphs, Labelled

MIN_PER_CLASS = 4


def fixed_random(seed: int = 0) -> np.random.RandomState:
    """NumPy promises never to change this generator's streams, so data made with it is the same everywhere."""
    return np.random.RandomState(seed)


def subset(data: Labelled, ids: np.ndarray) -> Labelled:
    return Labelled(data.graphs.take(ids), data.labels[ids], data.classes)


def size_key(graphs: Graphs, shift: str) -> np.ndarray:
    return graphs.sizes if shift == "node" else graphs.edge_counts


def size_split(graphs: Graphs, shift: str, rule: str, parts: int) -> np.ndarray:
    """Each graph's part, by node or edge count with ties in file order. Only "descending" puts the largest first."""
    if rule == "molhiv":
        # The paper's ties fell as one version of quicksort left them, so its split is stored rather than computed.
        with resources.files("sfgda.tasks").joinpath("molhiv_splits.npz").open("rb") as file:
            return np.load(file)[shift]
    if len(graphs) < parts:
        raise SfgdaError(f"{len(graphs)} graphs cannot be cut into {parts} parts.")
    key = size_key(graphs, shift)
    order = np.argsort(-key if rule == "descending" else key, kind="stable")
    split = np.empty(len(graphs), np.int64)
    split[order] = np.repeat(np.arange(parts), part_sizes(len(graphs), rule, parts))
    return split


def size_part(data: Labelled, shift: str, rule: str, parts: int, part: int) -> Labelled:
    return subset(data, np.flatnonzero(size_split(data.graphs, shift, rule, parts) == part))


def sample_ids(labels: np.ndarray, limit: int) -> np.ndarray:
    """`limit` positions, or all for 0: a few of every class first, then in proportion to the classes."""
    if not 0 < limit < len(labels):
        return np.arange(len(labels))
    random = fixed_random()
    turn = np.empty(len(labels))
    for label in np.unique(labels):
        ids = random.permutation(np.flatnonzero(labels == label))
        rank = np.arange(len(ids))
        turn[ids] = np.where(rank < MIN_PER_CLASS, rank - MIN_PER_CLASS, (rank + 0.5) / len(ids))
    return np.sort(np.argsort(turn, kind="stable")[:limit])


def sample(data: Labelled, limit: int) -> Labelled:
    return subset(data, sample_ids(data.labels, limit)) if 0 < limit < len(data.graphs) else data
