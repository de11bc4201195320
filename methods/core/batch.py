"""A batch of graphs, with the sparse operators that message passing needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from sfgda.methods.core.colours import Colours, refined
from sfgda.methods.core.operator import Operator, upload
from sfgda.tasks.graphs import Graphs, spans

if TYPE_CHECKING:
    from torch_geometric.data import Batch as PygBatch

    from sfgda.methods.core.loader import Loader

# Over a node and its neighbours: their sum, GCN's normalised sum, their mean; or the mean of the neighbours alone.
Aggregation = Literal["sum", "gcn", "mean", "neighbour_mean"]


class PerGraph(Protocol):
    """Structure derived from graphs, such as their paths or rings, from which a batch's part can be cut."""

    def take(self, ids: np.ndarray) -> Self: ...


Derived = TypeVar("Derived", bound=PerGraph)


@dataclass(frozen=True, eq=False)
class Hop:
    """One round of message passing: `operator` maps a row per colour `before` to a row per colour `after`."""

    before: Colours
    operator: Operator
    after: Colours


@dataclass(frozen=True, eq=False)
class Batch:
    """Some of a domain's graphs, perhaps augmented or edited. Edges are undirected."""

    loader: Loader
    ids: np.ndarray  # the graphs' positions in the domain
    graphs: Graphs
    is_intact: bool = True  # whether the nodes and edges are the domain's own
    node_features: Tensor | None = None  # in place of the domain's
    edge_weights: Tensor | None = None  # one per entry of graphs.neighbours
    _memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def device(self) -> torch.device:
        return self.loader.device

    @cached_property
    def index(self) -> Tensor:
        """`ids` on the device, to look up banks and pseudo-labels."""
        return upload(self.ids, self.device)

    @property
    def x(self) -> Tensor:
        """The features, one row per node."""
        return self.inputs(self.nodes)

    @cached_property
    def nodes(self) -> Colours:
        return Colours.plain(len(self.graphs.codes), self.device)

    def pyg(self) -> PygBatch:
        """A standard PyG batch, for ordinary PyG code."""
        from torch_geometric.data import Batch as PygBatch

        graphs = self.graphs
        edges, owners, pointer = (
            upload(array, self.device, torch.long)
            for array in (np.stack([graphs.neighbours, graphs.receivers]), graphs.owners, graphs.node_ptr)
        )
        return PygBatch(x=self.x, edge_index=edges, edge_weight=self.edge_weights, batch=owners, ptr=pointer)

    def edited(self, x: Tensor | None = None, edge_weights: Tensor | None = None) -> Batch:
        """The same graphs with other features, or with weights on their edges. Gradients reach both."""
        return replace(self, node_features=x, edge_weights=edge_weights)

    def rewired(self, graphs: Graphs) -> Batch:
        """Other graphs in the place of these, with codes into the same table of features."""
        return Batch(self.loader, self.ids, graphs, is_intact=False)

    def derived(self, derive: Callable[[Graphs], Derived]) -> Derived:
        """`derive(self.graphs)`, cut from one computation over the whole domain where the batch is intact."""
        return self.loader.derived(derive).take(self.ids) if self.is_intact else derive(self.graphs)

    def colours(self, with_degree: bool = False) -> Colours:
        """The nodes, grouped by their features."""
        if self.node_features is not None or self.edge_weights is not None:
            return self.nodes
        codes = self.graphs.codes.astype(np.int64)
        return Colours.by((codes << 32) + self.graphs.degrees if with_degree else codes, self.device)

    def inputs(self, colours: Colours) -> Tensor:
        """The features, one row per colour."""
        if self.node_features is not None:
            return self.node_features
        return self.loader.features.index_select(0, upload(self.graphs.codes[colours.representatives], self.device))

    def hops(self, aggregation: Aggregation, depth: int) -> list[Hop]:
        """The operators of `depth` layers, each on the distinct neighbourhoods that it sees."""
        if (aggregation, depth) not in self._memo:
            hops: list[Hop] = []
            colours = self.colours(with_degree=aggregation == "gcn")
            for _ in range(depth):
                repeats = hops and hops[-1].before.is_plain
                hops.append(hops[-1] if repeats else self._hop(aggregation, colours))
                colours = hops[-1].after
            self._memo[aggregation, depth] = hops
        return self._memo[aggregation, depth]

    def pool(self, rows: Tensor, colours: Colours, mean: bool = False) -> Tensor:
        """The sum or the mean over each graph's nodes."""
        total = Operator(self.graphs.node_ptr, colours.of_node, len(colours), self.device) @ rows
        return total / upload(self.graphs.sizes.clip(1)[:, None], self.device, rows.dtype) if mean else total

    def _hop(self, aggregation: Aggregation, before: Colours) -> Hop:
        graphs = self.graphs
        after = before
        if not before.is_plain:
            keys = refined(before.of_node, before.of_node[graphs.neighbours], graphs.edge_ptr)
            after = Colours.by(keys, self.device)
        pointer, senders = self._with_loops
        values = self._values(aggregation)
        if not after.is_plain:
            entries, pointer = spans(pointer, after.representatives)
            senders, values = senders[entries], None if values is None else values[entries]
        columns = senders if before.is_plain else before.of_node[senders]
        symmetric = before.is_plain and aggregation in ("sum", "gcn")
        return Hop(before, Operator(pointer, columns, len(before), self.device, values, symmetric), after)

    @cached_property
    def _with_loops(self) -> tuple[np.ndarray, np.ndarray]:
        """Compressed rows in which each node comes first among its own senders."""
        graphs, every = self.graphs, self.nodes.of_node
        pointer = graphs.edge_ptr + np.arange(len(every) + 1)
        is_edge = np.ones(pointer[-1], bool)
        is_edge[pointer[:-1]] = False
        senders = np.empty(pointer[-1], np.int32)
        senders[pointer[:-1]], senders[is_edge] = every, graphs.neighbours
        return pointer, senders

    def _values(self, aggregation: Aggregation) -> Any:
        """The entries that go with `_with_loops`: an array, a tensor where edges have weights, or None for ones."""
        if aggregation == "sum" and self.edge_weights is None:
            return None
        if aggregation not in self._memo:
            self._memo[aggregation] = self._normalised(aggregation)
        return self._memo[aggregation]

    def _normalised(self, aggregation: Aggregation) -> Any:
        pointer, senders = self._with_loops
        receivers = np.repeat(self.nodes.of_node, self.graphs.degrees + 1)
        is_edge = senders != receivers
        parts: Any = (1.0, self.graphs.degrees + 1.0, senders, receivers, is_edge)
        if self.edge_weights is not None:
            places, *indices = (upload(a, self.device) for a in (np.flatnonzero(is_edge), *parts[2:]))
            weighted = self.edge_weights.new_ones(len(senders)).index_put((places,), self.edge_weights)
            totals = Operator(pointer, np.arange(len(senders)), len(senders), self.device) @ weighted[:, None]
            parts = (weighted, totals[:, 0], *indices)
        weights, degrees, senders, receivers, is_edge = parts
        if aggregation == "gcn":
            scale = degrees**-0.5
            return weights * scale[senders] * scale[receivers]
        if aggregation == "mean":
            return weights / degrees[receivers]
        if aggregation == "neighbour_mean":
            return weights * is_edge / (degrees - 1).clip(1e-12)[receivers]
        return weights
