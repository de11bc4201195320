"""GMT (Baek et al., ICLR 2021): GCN layers, concatenated and merged, then PyG's GraphMultisetTransformer.

As in PyG, the readout ignores edges and keeps one width; it has 10 seeds, 4 heads and layer norm. The parameters
are PyG's, but the products are reordered, so that no node is projected to a key or a value and little is padded.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch
from sfgda.methods.core.colours import Colours
from sfgda.methods.core.encoder import Shape
from sfgda.methods.core.layers import Linear, linear
from sfgda.methods.core.operator import Operator, upload
from sfgda.methods.core.registry import encoder
from sfgda.methods.encoders.gcn import GCN
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import pointers, spans

SEEDS, HEADS = 10, 4
GROUP_COST = {"cpu": 250, "cuda": 100_000}  # one more group of graphs takes as long as this many rows of padding


class Block(nn.Module):
    """The parameters of an attention block, and what follows its attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attn = nn.MultiheadAttention(width, HEADS)
        self.lin = Linear(width, width)
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def finish(self, attended: Tensor, queries: Tensor) -> Tensor:
        """From the heads' outputs, one row per query, to the block's; `queries` are repeated as needed."""
        projected = linear(attended, self.attn.out_proj.weight, self.attn.out_proj.bias)
        out = self.layer_norm1(projected.view(-1, *queries.shape) + queries).flatten(0, 1)
        return self.layer_norm2(out + self.lin(out).relu())

    def forward(self, x: Tensor) -> Tensor:
        """Self-attention among each graph's rows."""
        projected = linear(x, self.attn.in_proj_weight, self.attn.in_proj_bias)
        parts = projected.view(len(x) // SEEDS, SEEDS, 3, HEADS, -1).unbind(2)
        queries, keys, values = (part.transpose(1, 2) for part in parts)
        attended = F.scaled_dot_product_attention(queries, keys, values)
        return self.finish(attended.transpose(1, 2).reshape(x.shape), x)


class SeedPooling(nn.Module):
    """Learned seeds attend to each graph's items, which the caller has passed through `lin` and ReLU."""

    def __init__(self, width: int, seeds: int) -> None:
        super().__init__()
        self.lin = Linear(width, width)
        self.seed = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, seeds, width)))
        self.mab = Block(width)

    def forward(self, items: Tensor, groups: list[tuple[int, int]], padding: Tensor | None = None) -> Tensor:
        """`items` holds groups of (graphs, rows per graph) end to end; `padding` is -inf on the rows to ignore."""
        width, seeds = items.shape[1], self.seed[0]
        to_query, to_key, to_value = self.mab.attn.in_proj_weight.view(3, HEADS, -1, width)
        query_bias, _, value_bias = self.mab.attn.in_proj_bias.view(3, -1)  # the key's bias cancels in the softmax
        queries = F.linear(seeds, to_query.flatten(0, 1), query_bias).view(len(seeds), HEADS, -1)
        # The seeds are the same for every graph, so they fold into the key projection.
        probes = torch.einsum("she,hew->shw", queries / math.sqrt(width // HEADS), to_key).flatten(0, 1)
        scores = linear(items, probes)
        scores = scores if padding is None else scores + padding
        rows = [graphs * size for graphs, size in groups]
        pooled = [
            part_scores.view(*group, -1).softmax(1).transpose(1, 2) @ part.view(*group, width)
            for group, part, part_scores in zip(groups, items.split(rows), scores.split(rows))
        ]
        # Attention weights sum to 1, so values can be projected after pooling.
        by_head = (torch.cat(pooled) if len(pooled) > 1 else pooled[0]).view(-1, HEADS, width).transpose(0, 1)
        attended = (by_head @ to_value.transpose(1, 2)).transpose(0, 1).reshape(-1, width) + value_bias
        return self.mab.finish(attended, seeds)


@encoder("gmt", title="GMT", paper="Baek et al., ICLR 2021")
class GMT(GCN):
    def __init__(self, shape: Shape) -> None:
        if shape.width % HEADS:
            raise SfgdaError(f"GMT has {HEADS} heads, so model.width must be a multiple of {HEADS}, not {shape.width}.")
        super().__init__(shape)
        self.merge = nn.Linear(shape.layers * shape.width, shape.width)
        self.pma1, self.among_seeds = SeedPooling(shape.width, SEEDS), Block(shape.width)
        self.pma2 = SeedPooling(shape.width, 1)

    def readout(self, batch: Batch) -> Tensor:
        items, colours = self._items(batch)
        order, groups, layout, padding = _grouped_by_size(batch, colours)
        summary = self.among_seeds(self.pma1((layout @ items).relu_(), groups, padding))
        pooled = self.pma2(self.pma2.lin(summary).relu(), [(len(batch), SEEDS)])
        return pooled.index_select(0, upload(order.argsort(), batch.device))

    def _items(self, batch: Batch) -> tuple[Tensor, Colours]:
        """`pma1.lin(merge(concatenated layers))` as one linear map, with each layer's part applied to its own rows."""
        weights = linear(self.pma1.lin.weight, self.merge.weight.T).chunk(self.shape.layers, 1)
        (h, colours), *deeper = self.layers(batch)
        total = linear(h, weights[0], F.linear(self.merge.bias, self.pma1.lin.weight, self.pma1.lin.bias))
        for (h, finer), weight in zip(deeper, weights[1:]):
            total, colours = colours.spread(total, finer) + linear(h, weight), finer
        return total, colours


def _grouped_by_size(batch: Batch, colours: Colours) -> tuple[np.ndarray, list[tuple[int, int]], Operator, Tensor]:
    """The graphs from largest to smallest, their groups, the operator that lays out their nodes, and the padding."""
    order = np.argsort(-batch.graphs.sizes, kind="stable")
    sizes = batch.graphs.sizes[order]
    groups = _split(sizes.clip(1), GROUP_COST.get(batch.device.type, GROUP_COST["cpu"]))
    counts, padded_sizes = np.array(groups).T
    starts = pointers(np.repeat(padded_sizes, counts))
    nodes, packed = spans(batch.graphs.node_ptr, order)
    is_node = np.zeros(starts[-1], bool)
    is_node[np.repeat(starts[:-1] - packed[:-1], sizes) + np.arange(len(nodes))] = True
    layout = Operator(pointers(is_node), colours.of_node[nodes], len(colours), batch.device)
    padding = upload(np.where(is_node, 0, -1e30)[:, None], batch.device, torch.get_default_dtype())
    return order, groups, layout, padding


def _split(sizes: np.ndarray, cost: int) -> list[tuple[int, int]]:
    """Cut descending sizes into groups of (graphs, largest size), while a cut saves more padding than it costs."""
    saved = (sizes[0] - sizes) * np.arange(len(sizes), 0, -1)
    cut = int(saved.argmax())
    if saved[cut] <= cost:
        return [(len(sizes), int(sizes[0]))]
    return _split(sizes[:cut], cost) + _split(sizes[cut:], cost)
