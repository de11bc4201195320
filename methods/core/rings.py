"""Graphs lifted to cell complexes: vertices, edges, and rings, which are the chordless cycles of 3 to 6 edges."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse

from sfgda.tasks.graphs import Graphs, pointers, spans

LONGEST = 6
MOST_PER_NODE = 16  # longer rings are added, a whole length at a time, while a graph stays within this
MESH_DEGREE = 5  # the mean degree from which a graph is dense
SEARCH_EDGES = 20_000  # graphs are searched in blocks of about this many edges, to bound memory


@dataclass(frozen=True)
class Cells:
    """The edges or the rings, graph by graph, each with the faces that bound it: vertices or edges."""

    counts: np.ndarray  # cells per graph
    face_counts: np.ndarray  # entries of `faces` per graph
    messages: np.ndarray  # per graph: ordered pairs of faces of one cell
    lengths: np.ndarray  # faces per cell
    faces: np.ndarray  # numbered within their graph

    def take(self, ids: np.ndarray) -> Cells:
        cells, faces = (spans(pointers(counts), ids)[0] for counts in (self.counts, self.face_counts))
        per_graph = self.counts[ids], self.face_counts[ids], self.messages[ids]
        return Cells(*per_graph, self.lengths[cells], self.faces[faces])

    def boundaries(self, lower_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compressed rows: each cell's faces, numbered across graphs that have `lower_counts` of them."""
        return pointers(self.lengths), self.faces + np.repeat(pointers(lower_counts)[:-1], self.face_counts)


@dataclass(frozen=True)
class Complex:
    edges: Cells
    rings: Cells

    def take(self, ids: np.ndarray) -> Complex:
        return Complex(self.edges.take(ids), self.rings.take(ids))


def lift(graphs: Graphs) -> Complex:
    block_of_graph = graphs.edge_ptr[graphs.node_ptr[:-1]] // SEARCH_EDGES
    blocks = np.split(np.arange(len(graphs)), np.flatnonzero(np.diff(block_of_graph)) + 1)
    edges, rings = zip(*(_lift_block(graphs.take(block)) for block in blocks))
    return Complex(_joined(edges), _joined(rings))


def _joined(parts: tuple[Cells, ...]) -> Cells:
    return Cells(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Cells)))


def _lift_block(graphs: Graphs) -> tuple[Cells, Cells]:
    ends = np.column_stack([graphs.receivers, graphs.neighbours])[graphs.receivers < graphs.neighbours]
    # Each edge's number plus one, at both its places, so that 0 means no edge.
    numbers = sparse.csr_array((np.arange(1, len(ends) + 1, dtype=np.int32), ends.T), shape=(len(graphs.codes),) * 2)
    numbers = numbers + numbers.T
    cycles = _chordless_cycles(graphs, ends, numbers)
    rings = [_at(numbers, c.ravel(), np.roll(c, 1, axis=1).ravel()).reshape(c.shape) - 1 for c in cycles]
    return _cells([ends], graphs.sizes), _cells(rings, graphs.edge_counts)


def _at(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else rows  # SciPy answers no places with a matrix


def _is_mesh(graphs: Graphs) -> np.ndarray:
    """Which graphs keep triangles alone: dense ones with continuous features, as superpixel graphs are."""
    nodes = np.flatnonzero((2 * graphs.edge_counts >= MESH_DEGREE * graphs.sizes)[graphs.owners])
    rows = graphs.features[graphs.codes[nodes]]
    return np.bincount(graphs.owners[nodes], (rows != rows.round()).any(1), len(graphs)) > 0


def _chordless_cycles(graphs: Graphs, ends: np.ndarray, numbers: sparse.csr_array) -> list[np.ndarray]:
    """The cycles of each length, as vertices. Chordless paths grow from each cycle's smallest vertex, all at once."""
    room, is_mesh = MOST_PER_NODE * graphs.sizes, _is_mesh(graphs)
    paths, cycles = ends, []
    for length in range(3, LONGEST + 1):
        entries, pointer = spans(graphs.edge_ptr, paths[:, -1])
        parents, steps = np.repeat(np.arange(len(paths)), np.diff(pointer)), graphs.neighbours[entries]
        onward = (steps > paths[parents, 0]) & (steps != paths[parents, -2])
        parents, steps = parents[onward], steps[onward]
        for inner in paths.T[-2:0:-1]:
            chordless = _at(numbers, inner[parents], steps) == 0
            parents, steps = parents[chordless], steps[chordless]
        closes, owners = _at(numbers, paths[parents, 0], steps) > 0, graphs.owners[steps]
        found = closes & (paths[parents, 1] < steps)  # one of the two directions
        room = room - np.bincount(owners[found], minlength=len(graphs))
        if length > 3:
            found &= (room >= 0)[owners]
        cycles.append(np.column_stack([paths[parents[found]], steps[found]]))
        grows = ~closes & ((room >= 0) & ~is_mesh)[owners]
        paths = np.column_stack([paths[parents[grows]], steps[grows]])
    return cycles


def _cells(by_length: list[np.ndarray], lower_counts: np.ndarray) -> Cells:
    """From matrices with a row of faces per cell."""
    lengths = np.concatenate([np.full(len(rows), rows.shape[1], np.uint8) for rows in by_length])
    faces, pointer = np.concatenate([rows.ravel() for rows in by_length]), pointers(lengths)
    graph_of_face = np.repeat(np.arange(len(lower_counts)), lower_counts)[faces]
    owners = graph_of_face[pointer[:-1]]
    order = owners.argsort(kind="stable")
    local = (faces - pointers(lower_counts)[graph_of_face]).astype(np.min_scalar_type(lower_counts.max()))
    counts, face_counts, messages = (
        np.bincount(owners, weights, len(lower_counts)).astype(np.int64)
        for weights in (None, lengths, lengths * (lengths - 1))
    )
    return Cells(counts, face_counts, messages, lengths[order], local[spans(pointer, order)[0]])
