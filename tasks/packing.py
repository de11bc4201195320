"""A labelled domain as a safetensors file, with a checksum."""

import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from sfgda.tasks.files import write_whole
from sfgda.tasks.graphs import Graphs, Labelled

GRAPH_ARRAYS = [field.name for field in fields(Graphs)]
ARRAYS = [*GRAPH_ARRAYS, "labels", "classes"]


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.array([zlib.crc32(arrays[name].data) for name in ARRAYS], np.int64)


def write_packed(path: Path, data: Labelled) -> None:
    graphs = data.graphs.compact()
    arrays = {name: np.ascontiguousarray(getattr(graphs, name)) for name in GRAPH_ARRAYS}
    arrays |= {"labels": np.ascontiguousarray(data.labels, np.int64), "classes": np.array([data.classes], np.int64)}
    write_whole(path, save(arrays | {"checksum": _checksum(arrays)}))


def read_packed(path: Path) -> Labelled | None:
    """None if the file is absent or damaged."""
    try:
        arrays = load_file(path)
        if not np.array_equal(arrays["checksum"], _checksum(arrays)):
            return None
    except (FileNotFoundError, SafetensorError, KeyError):
        return None
    return Labelled(Graphs(*(arrays[name] for name in GRAPH_ARRAYS)), arrays["labels"], int(arrays["classes"][0]))
