"""Node features and class numbers for parsed graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Graphs, Labelled

if TYPE_CHECKING:
    from sfgda.tasks.tu import TUSet

# The sizes of OGB's nine atom vocabularies. They are repeated here because importing ogb starts a version check.
ATOM_FIELD_SIZES = (119, 5, 12, 12, 10, 6, 6, 2, 2)


def one_hot(graphs: Graphs, values: np.ndarray, vocabulary: np.ndarray) -> Graphs:
    """A column for each entry of the sorted `vocabulary`. A value outside it gets a row of zeros."""
    distinct, codes = np.unique(values, return_inverse=True)
    return replace(graphs, features=(distinct[:, None] == vocabulary).astype(np.float32), codes=codes.astype(np.int32))


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Comparing rows as bytes is many times as fast as unique(axis=0).
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first, codes = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], codes.astype(np.int32)


def continuous(graphs: Graphs, rows: np.ndarray) -> Graphs:
    """The given row for each node. Rows are shared only if that halves their number."""
    rows = np.ascontiguousarray(rows, np.float32)
    distinct, codes = distinct_rows(rows)
    if 2 * len(distinct) <= len(rows):
        return replace(graphs, features=distinct, codes=codes)
    return replace(graphs, features=rows, codes=np.arange(len(rows), dtype=np.int32))


def atom_features(graphs: Graphs, fields: np.ndarray) -> Graphs:
    """OGB's nine integers per atom as multi-hot rows, on which a linear layer is OGB's sum of embeddings."""
    distinct, codes = distinct_rows(fields)
    parts = [np.eye(size, dtype=np.float32)[column] for size, column in zip(ATOM_FIELD_SIZES, distinct.T, strict=True)]
    return replace(graphs, features=np.hstack(parts), codes=codes)


def with_classes(graphs: Graphs, raw_labels: np.ndarray | None) -> Labelled:
    """Class 0 is the smallest raw label."""
    if raw_labels is None:
        raise SfgdaError("These graphs have no labels: NAME_graph_labels.txt is missing.")
    names, labels = np.unique(raw_labels, return_inverse=True)
    return Labelled(graphs, labels.astype(np.int64), len(names))


def by_degree(data: TUSet) -> Labelled:
    degrees = data.structure.degrees
    return with_classes(one_hot(data.structure, degrees, np.unique(degrees)), data.graph_labels)


def by_node_label(data: TUSet) -> Labelled:
    """A column for each integer from the least node label to the greatest, as in PyG. Without labels, degrees."""
    if data.node_labels is None:
        return by_degree(data)
    vocabulary = np.arange(data.node_labels.min(), data.node_labels.max() + 1)
    return with_classes(one_hot(data.structure, data.node_labels, vocabulary), data.graph_labels)


def by_element(data: TUSet, elements: Sequence[int], element_of_label: Sequence[int] | None) -> Labelled:
    """A column for each of `elements`. Without `element_of_label`, node labels are atomic numbers."""
    assert data.node_labels is not None
    atomic_numbers = data.node_labels if element_of_label is None else np.array(element_of_label)[data.node_labels]
    return with_classes(one_hot(data.structure, atomic_numbers, np.array(elements)), data.graph_labels)


def padded(data: Labelled, width: int) -> Labelled:
    features = np.pad(data.graphs.features, ((0, 0), (0, width - data.graphs.width)))
    return replace(data, graphs=replace(data.graphs, features=features))


def swap_classes(data: Labelled) -> Labelled:
    return replace(data, labels=1 - data.labels)
