"""GraphATA's networks: source models combined by sparse attention, node by node or on their logits alone."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from sfgda.methods.core.batch import Batch, Hop
from sfgda.methods.core.colours import Colours
from sfgda.methods.core.encoder import Encoder
from sfgda.methods.core.layers import Norm, linear
from sfgda.methods.core.loader import Loader
from sfgda.methods.core.norms import norm_momentum
from sfgda.methods.core.operator import upload
from sfgda.methods.encoders.gcn import GCN

OWN_SHARE = 0.2  # the weight of each layer's new matrix W₀


def sparsemax(scores: Tensor) -> Tensor:
    """Each row's Euclidean projection onto the probability simplex."""
    sizes = torch.arange(1, scores.shape[1] + 1, device=scores.device)
    thresholds = (scores.sort(1, descending=True).values.cumsum(1) - 1) / sizes
    return (scores - thresholds.max(1, keepdim=True).values).relu()


def _new(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(shape)))


class Gate(nn.Module):
    """Σ γ_m g_m, with γ the sparsemax of b·g_m over the sources' logits g_m."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.attention = _new(1, classes)

    def forward(self, logits: Sequence[Tensor]) -> Tensor:
        each = torch.stack(list(logits), 1)
        return (sparsemax((each * self.attention).sum(2))[:, :, None] * each).sum(1)


class LogitMixture(Encoder):
    """For sources whose weights cannot be mixed. z joins their normalised embeddings."""

    def __init__(self, sources: list[Encoder]) -> None:
        super().__init__(sources[0].shape)
        self.members, self.sources, self.gate = sources, nn.ModuleList(sources), Gate(self.shape.classes)

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        embeddings, logits = zip(*(member.outputs(batch) for member in self.members))
        return torch.cat([F.normalize(z) for z in embeddings], 1), self.gate(logits)

    def loads(self, loader: Loader) -> np.ndarray | None:
        bounded = [loads for member in self.members if (loads := member.loads(loader)) is not None]
        return np.max(bounded, axis=0) if bounded else None


class MixedLayer(nn.Module):
    """ReLU(Σ α_vm Norm_m(W_m (σ(c_v) ⊙ c_v)) + 0.2 W₀ c_v), with α_v the sparsemax of a·W_m c_v."""

    def __init__(self, weights: Tensor, scales: Tensor, shifts: Tensor) -> None:
        """Each argument has one entry per source."""
        super().__init__()
        self.weights = nn.Parameter(weights)
        self.norm = Norm(scales.numel())  # the sources' norms, side by side
        self.norm.weight.data, self.norm.bias.data = scales.flatten(), shifts.flatten()
        self.attention, self.own = _new(1, weights.shape[1]), _new(*weights.shape[1:])

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        context = hop.operator @ h
        shares = sparsemax(F.linear(context, (self.attention @ self.weights)[:, 0]))  # a folds into each W_m
        mapped = self.norm(linear(F.silu(context), self.weights.flatten(0, 1)), hop.after)
        mixed = linear(context, OWN_SHARE * self.own)
        for share, part in zip(shares.split(1, 1), mapped.chunk(len(self.weights), 1)):
            mixed = torch.addcmul(mixed, share, part)
        return mixed.relu_()


class NodeMixture(Encoder):
    """GCNs mixed node by node in every layer, then each one's head on the common readout z."""

    def __init__(self, sources: Sequence[GCN], sample: Batch) -> None:
        """`sample` serves to match the sources' hidden units, and gives the norms their first statistics."""
        super().__init__(sources[0].shape)
        orders = matched_units(sources, sample)  # sources × layers × width
        self.layers = nn.ModuleList()
        for depth in range(self.shape.layers):
            parts = []
            for source, order in zip(sources, orders):
                tensors = source.state_dict()
                weight = tensors[f"convs.{depth}.weight"]
                weight = weight[:, order[depth - 1]] if depth else weight
                own = (weight, tensors[f"norms.{depth}.weight"], tensors[f"norms.{depth}.bias"])
                parts.append([tensor[order[depth]] for tensor in own])
            self.layers.append(MixedLayer(*(torch.stack(each) for each in zip(*parts))))
        for source, order in zip(sources, orders):
            source.hidden.weight.data = source.hidden.weight.data[:, order[-1]]
        self.heads = nn.ModuleList(nn.Sequential(source.hidden, nn.ReLU(), source.classifier) for source in sources)
        self.gate = Gate(self.shape.classes)
        with torch.no_grad(), norm_momentum(self, 1):
            self.to(sample.device).outputs(sample)

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        hops = batch.hops("mean", self.shape.layers)
        h = batch.inputs(hops[0].before)
        for hop, layer in zip(hops, self.layers):
            h = layer(h, hop)
        z = batch.pool(h, hops[-1].after, mean=True) + max_pool(batch, h, hops[-1].after)
        return z, self.gate([head(z) for head in self.heads])


def max_pool(batch: Batch, rows: Tensor, colours: Colours) -> Tensor:
    """The largest value over each graph's nodes."""
    if not rows.is_cpu:  # a GPU would add up the gradients of a shared row in no fixed order
        rows, colours = colours.spread(rows, batch.nodes), batch.nodes
    nodes, pointer = (upload(array, batch.device, torch.long) for array in (colours.of_node, batch.graphs.node_ptr))
    return F.embedding_bag(nodes, rows, pointer, mode="max", include_last_offset=True)


@torch.no_grad()
def matched_units(sources: Sequence[GCN], sample: Batch) -> list[list[Tensor]]:
    """For each source and layer, the order of its units that correlates best with the first source's.

    Models trained apart number their hidden units differently, so that unmatched, one's weights read noise from
    another's layer. Renumbering changes no source's function.
    """

    def standardised(source: GCN) -> list[Tensor]:
        layers = source.eval().layers(sample)
        return [F.normalize((h - nodes.shares @ h) * nodes.shares.sqrt()[:, None], dim=0) for h, nodes in layers]

    def order(first: Tensor, other: Tensor) -> Tensor:
        columns = linear_sum_assignment((first.T @ other).cpu().numpy(), maximize=True)[1]
        return torch.from_numpy(columns).to(sample.device)

    activations = [standardised(source) for source in sources]
    return [list(map(order, activations[0], each)) for each in activations]
