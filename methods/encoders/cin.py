"""CIN (Bodnar et al., NeurIPS 2021): message passing on vertices, edges and rings, as the authors set it for NCI109.

Edges and rings start as the mean of their vertices; each dimension's layers are concatenated and summed over a graph.
Departures: core/rings.py bounds the rings of dense graphs; a batch holds at most 200,000 messages; bonds have no
features; the optimiser is the protocol's. Linear maps that feed a batch norm have no bias, which it would cancel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import Colours, refined
from sfgda.methods.core.encoder import Encoder, Shape
from sfgda.methods.core.layers import Linear, Norm, linear
from sfgda.methods.core.loader import Loader
from sfgda.methods.core.operator import Operator, upload
from sfgda.methods.core.registry import encoder
from sfgda.methods.core.rings import lift
from sfgda.tasks.graphs import pointers, spans

MESSAGES_PER_BATCH = 200_000
DIMENSIONS = 3


@dataclass(frozen=True, eq=False)
class Incidence:
    """Which of the `lower` cells bound each cell of the next dimension. An entry is one face of one cell."""

    pointer: np.ndarray
    faces: np.ndarray
    lower: int

    @cached_property
    def cells(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.pointer) - 1), np.diff(self.pointer))

    @cached_property
    def siblings(self) -> tuple[np.ndarray, np.ndarray]:
        """Compressed rows: for each lower cell, the other entries of the cells that it bounds."""
        entries = np.arange(len(self.faces))
        by_face = sparse.csr_array((entries, self.faces, self.pointer), (len(self.pointer) - 1, self.lower)).tocsc()
        others, pointer = spans(self.pointer, by_face.indices)
        others = others[others != np.repeat(by_face.data, np.diff(pointer))]
        return (pointer - np.arange(len(pointer)))[by_face.indptr], others


@dataclass(frozen=True, eq=False)
class Wiring:
    """One layer's operators for one dimension, from a row per colour `before` to a row per colour `after`."""

    before: Colours
    after: Colours
    boundary: Operator | None  # sums a cell's faces
    pairs: Operator | None  # adds the two halves of each distinct message
    upper: Operator | None  # sums a cell's messages

    @classmethod
    def of(cls, dimension: int, colours: list[Colours], incidences: list[Incidence]) -> "Wiring":
        before = colours[dimension]
        below = above = pairs = None
        if dimension > 0:
            lower, incidence = colours[dimension - 1], incidences[dimension - 1]
            below = _Rows(incidence.pointer, lower.of_node[incidence.faces], len(lower))
        if dimension < DIMENSIONS - 1:
            # A message depends on its sender and the shared cell alone: a ring of L edges has L, not L(L − 1).
            higher, incidence = colours[dimension + 1], incidences[dimension]
            senders, shared = before.of_node[incidence.faces], higher.of_node[incidence.cells]
            if before.is_plain:
                messages = Colours.plain(len(senders), before.device)
            else:
                messages = Colours.by((senders.astype(np.int64) << 32) + shared, before.device)
            halves = np.column_stack([senders, len(before) + shared])[messages.representatives].ravel()
            pairs = Operator(np.arange(0, len(halves) + 1, 2), halves, len(before) + len(higher), before.device)
            above = _Rows(incidence.siblings[0], messages.of_node[incidence.siblings[1]], len(messages))
        after = before
        if not before.is_plain:
            keys = before.of_node
            for rows in filter(None, (below, above)):
                keys = refined(keys, rows.columns, rows.pointer)
            after = Colours.by(keys, before.device)
        return cls(before, after, below.sums(after) if below else None, pairs, above.sums(after) if above else None)


@dataclass(frozen=True, eq=False)
class _Rows:
    """For each cell, the rows of some tensor that it adds up."""

    pointer: np.ndarray
    columns: np.ndarray
    width: int

    def sums(self, colours: Colours) -> Operator:
        if colours.is_plain:
            return Operator(self.pointer, self.columns, self.width, colours.device)
        entries, pointer = spans(self.pointer, colours.representatives)
        return Operator(pointer, self.columns[entries], self.width, colours.device)


class Perceptron(nn.Module):
    """Linear, batch norm and ReLU, for each width after the first."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.maps = nn.ModuleList(Linear(*sizes, bias=False) for sizes in zip(widths, widths[1:]))
        self.norms = nn.ModuleList(map(Norm, widths[1:]))

    def forward(self, h: Tensor, colours: Colours) -> Tensor:
        for layer, norm in zip(self.maps, self.norms):
            h = norm(layer(h), colours).relu_()
        return h


class CellLayer(nn.Module):
    def __init__(self, dimension: int, given: int, width: int) -> None:
        super().__init__()
        self.dimension = dimension
        self.of_upper, self.of_boundary = Perceptron(given, width, width), Perceptron(given, width, width)
        self.combine = Perceptron(2 * width, width)
        if dimension < DIMENSIONS - 1:
            self.message = nn.Linear(2 * given, given)

    def forward(self, hs: list[Tensor], wiring: Wiring) -> Tensor:
        h, before, after = hs[self.dimension], wiring.before, wiring.after
        own = before.spread(h, after)
        if wiring.pairs and wiring.upper:
            of_sender, of_shared = self.message.weight.chunk(2, 1)
            halves = torch.cat([linear(h, of_sender, self.message.bias), linear(hs[self.dimension + 1], of_shared)])
            upper = self.of_upper((wiring.upper @ (wiring.pairs @ halves).relu_()).add_(own), after)
        else:
            upper = before.spread(self.of_upper(h, before), after)
        if wiring.boundary:
            boundary = self.of_boundary((wiring.boundary @ hs[self.dimension - 1]).add_(own), after)
        else:
            boundary = before.spread(self.of_boundary(h, before), after)
        return self.combine(torch.cat([upper, boundary], 1), after)


@encoder("cin", title="CIN", paper="Bodnar et al., NeurIPS 2021")
class CIN(Encoder):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cell_layers = nn.ModuleList(
            CellLayer(dimension, given, shape.width) for given in shape.input_widths for dimension in range(DIMENSIONS)
        )
        self.readouts = nn.ModuleList(nn.Linear(shape.layers * shape.width, 2 * shape.width) for _ in range(DIMENSIONS))
        self.classifier = nn.Linear(2 * shape.width, shape.classes)

    def loads(self, loader: Loader) -> np.ndarray:
        cells = loader.derived(lift)
        return (cells.edges.messages + cells.rings.messages) / MESSAGES_PER_BATCH

    def embed(self, batch: Batch) -> Tensor:
        cells = batch.derived(lift)
        counts = [batch.graphs.sizes, cells.edges.counts, cells.rings.counts]
        incidences = [Incidence(*part.boundaries(n), n.sum()) for part, n in zip((cells.edges, cells.rings), counts)]
        hs, colours = _initial(batch, incidences)
        pooled: list[list[Tensor]] = [[] for _ in counts]
        wirings: list[Wiring] = []
        for start in range(0, len(self.cell_layers), DIMENSIONS):
            if not wirings or any(wiring.after is not wiring.before for wiring in wirings):
                wirings = [Wiring.of(dimension, colours, incidences) for dimension in range(DIMENSIONS)]
                colours = [wiring.after for wiring in wirings]
                pools = [Operator(pointers(n), c.of_node, len(c), batch.device) for n, c in zip(counts, colours)]
            hs = [self.cell_layers[start + dimension](hs, wiring) for dimension, wiring in enumerate(wirings)]
            for parts, pool, h in zip(pooled, pools, hs):
                parts.append(pool @ h)
        return torch.stack([readout(torch.cat(parts, 1)).relu() for readout, parts in zip(self.readouts, pooled)]).sum(
            0
        )


def _initial(batch: Batch, incidences: list[Incidence]) -> tuple[list[Tensor], list[Colours]]:
    """Each cell as the mean of its faces, which for a ring is the mean of its vertices too."""
    colours = [batch.colours()]
    hs = [batch.inputs(colours[0])]
    for incidence in incidences:
        lower, lengths = colours[-1], np.diff(incidence.pointer)
        faces = _Rows(incidence.pointer, lower.of_node[incidence.faces], len(lower))
        if lower.is_plain:
            colours.append(Colours.plain(len(lengths), batch.device))
        else:
            colours.append(Colours.by(refined(lengths, faces.columns, faces.pointer), batch.device))
        sizes = upload(lengths[colours[-1].representatives, None], batch.device, hs[0].dtype)
        hs.append(faces.sums(colours[-1]) @ hs[-1] / sizes)
    return hs, colours
