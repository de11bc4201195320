"""Searching all that a method can reach from its arguments for target labels and source graphs."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType

import numpy as np
from torch import Tensor

from sfgda.methods import Source
from sfgda.tasks.graphs import Labelled


def leak(arguments: object, source: Labelled, target: Labelled) -> str:
    """What is reachable and should not be, itself or as a copy; empty if nothing is."""
    graphs = source.graphs
    forbidden = {
        "the target's labels": target.labels,
        "the source's edges": graphs.neighbours,
        "the source's node features": graphs.features[graphs.codes],
    }
    for found in _reachable(arguments):
        if isinstance(found, Labelled | Source):
            return f"a {type(found).__name__}, which holds labelled graphs"
        if isinstance(found, Tensor):
            found = found.detach().cpu().to_dense().double().numpy()
        if isinstance(found, np.ndarray):
            parts = [found, *found] if found.ndim == 2 and len(found) == 2 else [found]  # as in PyG's edge_index
            for name, secret in forbidden.items():
                if any(np.array_equal(part, secret) for part in parts):
                    return name
    return ""


def _reachable(start: object) -> Iterator[object]:
    """Through attributes, containers, closures and views, but not into the globals of modules."""
    seen, waiting = {}, [start]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType):
            continue
        seen[id(item)] = item
        yield item
        if isinstance(item, FunctionType):
            waiting += [item.__closure__, item.__defaults__]
        else:
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
