"""Graphs that a plug-in or a user's file supplies, checked before they reach the cache."""

import traceback
from collections.abc import Callable

import numpy as np

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Labelled


def checked(read: Callable[[], Labelled]) -> Labelled:
    name = getattr(read, "__qualname__", "The domain's function")
    try:
        data = read()
    except SfgdaError:
        raise
    except Exception as error:  # another's code must block only its own domains
        frame = traceback.extract_tb(error.__traceback__)[:2][-1]
        raise SfgdaError(f"{name} ({frame.filename}, line {frame.lineno}) failed: {error!r}") from error
    if not isinstance(data, Labelled):
        raise SfgdaError(f"{name} must return a Labelled, not {type(data).__name__}.")
    graphs, labels = data.graphs, data.labels
    node_level = len(graphs) == 1 and labels.shape == graphs.codes.shape
    if len(graphs) == 0 or not graphs.sizes.all():
        raise SfgdaError(f"{name} returned no graphs, or a graph with no nodes.")
    if not node_level and labels.shape != (len(graphs),):
        raise SfgdaError(f"{name} returned labels of shape {labels.shape} for {len(graphs)} graphs.")
    if not np.isin(labels, np.arange(-1 if node_level else 0, data.classes)).all():
        raise SfgdaError(f"{name} returned labels that are not whole numbers from 0 to {data.classes - 1}.")
    if graphs.features.ndim != 2 or graphs.codes.max() >= len(graphs.features):
        raise SfgdaError(f"{name} returned features of shape {graphs.features.shape} for {len(graphs.codes)} nodes.")
    if not np.isfinite(graphs.features).all():
        raise SfgdaError(f"{name} returned NaN or infinite features.")
    return data
