"""A PyG data set or a list of `Data`, as raw graphs. Only `x`, `edge_index` and `y` are read."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.limits import require_within
from sfgda.tasks.raw import NODE_LABEL, RawGraphs
from sfgda.tasks.tu import bare_graphs

ORIGIN = "the given data"


def read_pyg(dataset: Iterable[Any]) -> RawGraphs:
    """An `x` of floats is attributes, and each column of an `x` of integers is a category."""
    if not hasattr(dataset, "__getitem__") and not isinstance(dataset, Iterable):
        raise SfgdaError(f"Give a path, a PyG data set or a list of Data, not a {type(dataset).__name__}.")
    rows: list[np.ndarray] = []
    edges, labels, nodes = [], [], 0
    for place, data in enumerate(dataset):
        x, pairs, label = _parts(place, data)
        if rows and _kind(x) != _kind(rows[0]):
            raise SfgdaError(f"Graph {place} has {_kind(x)} per node, but graph 0 has {_kind(rows[0])}.")
        rows.append(x)
        edges.append(pairs + nodes)
        labels.append(label)
        nodes += len(x)
        require_within(ORIGIN, graphs=len(rows), nodes=nodes)
    if not rows:
        raise SfgdaError("The given data has no graphs.")
    x = np.concatenate(rows)
    structure = bare_graphs(np.hstack(edges), np.array([len(part) for part in rows]))
    names = [NODE_LABEL] if x.shape[1] == 1 else [f"x[{column}]" for column in range(x.shape[1])]
    categories, attributes = ({}, x) if x.dtype.kind == "f" else (dict(zip(names, x.T)), None)
    return RawGraphs(ORIGIN, structure, list(range(len(rows))), labels if any(labels) else None, categories, attributes)


def _parts(place: int, data: Any) -> tuple[np.ndarray, np.ndarray, str]:
    def fault(complaint: str) -> SfgdaError:
        return SfgdaError(f"Graph {place} {complaint}.")

    if not hasattr(data, "edge_index"):
        raise fault(f"is a {type(data).__name__}, not a PyG Data. Give a data set or a list of Data")
    if not data.num_nodes:
        raise fault("has no nodes")
    x = np.zeros((data.num_nodes, 0), np.int64) if data.x is None else _array(data.x)
    if x.ndim not in (1, 2) or len(x) != data.num_nodes:
        raise fault(f"has an x of shape {x.shape} for {data.num_nodes} nodes")
    x = x.reshape(len(x), x.size // len(x)).astype(np.float32 if x.dtype.kind == "f" else np.int64)
    if not np.isfinite(x).all():
        raise fault("has NaN or infinite features")
    pairs = np.zeros((2, 0)) if data.edge_index is None else _array(data.edge_index)
    if pairs.size and (pairs.ndim != 2 or len(pairs) != 2):
        raise fault(f"has an edge_index of shape {pairs.shape}, not (2, edges)")
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < len(x):
        raise fault(f"has an edge to a node out of the range 0 to {len(x) - 1}")
    y = np.array([""]) if data.y is None else _array(data.y)
    if y.size != 1:
        raise fault(f"has {y.size} values in y, and a graph has one label")
    return x, pairs.reshape(2, pairs.size // 2).astype(np.int64), str(y.item())


def _array(value: Any) -> np.ndarray:
    return value.to_dense().numpy(force=True) if hasattr(value, "to_dense") else np.asarray(value)


def _kind(x: np.ndarray) -> str:
    return f"{x.shape[1]} {'float' if x.dtype.kind == 'f' else 'integer'} features"
