"""The product's GraphATA in ordinary PyG: the same network, losses and steps, with stock layers on stock batches."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import add_self_loops

from speed.ordinary import Network


def sparsemax(scores: Tensor) -> Tensor:
    ranked = scores.sort(1, descending=True).values
    excess = ranked.cumsum(1) - 1
    support = (torch.arange(1, scores.shape[1] + 1, device=scores.device) * ranked > excess).sum(1, keepdim=True)
    return (scores - excess.gather(1, support - 1) / support).clamp(min=0)


class NodeCentric(nn.Module):
    def __init__(self, convs: list[gnn.GCNConv], norms: list[nn.BatchNorm1d]) -> None:
        super().__init__()
        self.mean = gnn.SimpleConv(aggr="mean")
        self.maps, self.norms = nn.ModuleList(conv.lin for conv in convs), nn.ModuleList(norms)
        given, width = convs[0].in_channels, convs[0].out_channels
        self.attention = nn.Parameter(nn.init.xavier_normal_(torch.empty(1, width)))
        self.own = nn.Parameter(nn.init.xavier_normal_(torch.empty(width, given)))

    def forward(self, h: Tensor, edges: Tensor) -> Tensor:
        context = self.mean(h, edges)
        shares = sparsemax(context @ torch.cat([self.attention @ lin.weight for lin in self.maps]).T)
        gated = context.sigmoid() * context
        mixed = sum(shares[:, [m]] * norm(lin(gated)) for m, (lin, norm) in enumerate(zip(self.maps, self.norms)))
        return torch.relu(mixed + 0.2 * context @ self.own.T)


class Mixture(nn.Module):
    def __init__(self, sources: list[Network], sample: Batch) -> None:
        """Takes over the sources' layers."""
        super().__init__()
        _match_units(sources, sample)
        convs, norms = zip(*(source.convs for source in sources)), zip(*(source.norms for source in sources))
        self.layers = nn.ModuleList(NodeCentric(list(each), list(other)) for each, other in zip(convs, norms))
        self.heads = nn.ModuleList(nn.Sequential(source.hidden, nn.ReLU(), source.classifier) for source in sources)
        self.attention = nn.Parameter(nn.init.xavier_normal_(torch.empty(1, sources[0].classifier.out_features)))
        every_norm = [module for module in self.modules() if isinstance(module, nn.BatchNorm1d)]
        for norm in every_norm:
            norm.momentum = 1
        with torch.no_grad():
            self.to(sources[0].hidden.weight.device).train()(sample)
        for norm in every_norm:
            norm.momentum = 0.1

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h, edges = batch.x, add_self_loops(batch.edge_index, num_nodes=len(batch.x))[0]
        for layer in self.layers:
            h = layer(h, edges)
        z = gnn.global_mean_pool(h, batch.batch) + gnn.global_max_pool(h, batch.batch)
        logits = torch.stack([head(z) for head in self.heads], 1)
        return z, (sparsemax(logits @ self.attention[0]).unsqueeze(2) * logits).sum(1)


@torch.no_grad()
def _match_units(sources: list[Network], sample: Batch) -> None:
    states = [sample.x for _ in sources]
    for depth in range(3):
        for m, source in enumerate(sources):
            conv, norm = source.convs[depth], source.norms[depth].eval()
            h = torch.relu(norm(conv(states[m], sample.edge_index)))
            first, own = (F.normalize(each - each.mean(0), dim=0) for each in (states[0] if m else h, h))
            order = linear_sum_assignment((first.T @ own).cpu().numpy(), maximize=True)[1]
            for tensor in (conv.lin.weight, conv.bias, norm.weight, norm.bias, norm.running_mean, norm.running_var):
                tensor.copy_(tensor[order])
            reader = source.hidden if depth == 2 else source.convs[depth + 1].lin
            reader.weight.copy_(reader.weight[:, order])
            states[m] = h[:, order]


def adapt(sources: list[Network], graphs: list[Data], epochs: int, size: int = 128, k: int = 40) -> Iterator[Tensor]:
    """Yield the probabilities after each epoch, from source GCNs, on their device. Each graph has its `row`."""
    device = sources[0].hidden.weight.device
    in_order = DataLoader(graphs, size)
    shuffled = DataLoader(graphs, size, shuffle=True, drop_last=len(graphs) % size == 1)
    with torch.no_grad():
        votes = [torch.cat([source.eval()(batch.to(device)) for batch in in_order]).softmax(1) for source in sources]
    model = Mixture(sources, next(iter(shuffled)).to(device))
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-12)

    @torch.no_grad()
    def predict() -> tuple[Tensor, Tensor]:
        embeddings, logits = zip(*(model.eval()(batch.to(device)) for batch in in_order))
        return torch.cat(embeddings), torch.cat(logits).softmax(1)

    features = z = predict()[0]
    predictions = torch.stack(votes).mean(0)
    for _ in range(epochs):
        near = (F.normalize(z) @ F.normalize(features).T).fill_diagonal_(-torch.inf).topk(k).indices
        labels = predictions[near].mean(1).argmax(1)
        model.train()
        for batch in shuffled:
            batch = batch.to(device)
            logits = model(batch)[1]
            p = logits.softmax(1)
            information = _entropy(p).mean() - _entropy(p.mean(0))
            optimiser.zero_grad()
            (information + F.cross_entropy(logits, labels[batch.row])).backward()
            optimiser.step()
        z, p = predict()
        features, predictions = 0.1 * features + 0.9 * z, 0.1 * predictions + 0.9 * p**2 / (p**2).sum(0)
        yield p


def _entropy(p: Tensor) -> Tensor:
    return -(p * torch.log(p + 1e-5)).sum(-1)
