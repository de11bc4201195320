"""The product's encoders in ordinary PyG: stock layers on stock batches."""

import re

import torch
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.data import Batch

READOUTS = {"gcn": gnn.global_mean_pool, "gin": gnn.global_add_pool}


class Network(nn.Module):
    def __init__(self, kind: str, features: int, width: int, outputs: int) -> None:
        super().__init__()
        self.kind = kind
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        for given in (features, width, width):
            if kind == "gin":
                self.convs.append(
                    gnn.GINConv(nn.Sequential(nn.Linear(given, width), nn.ReLU(), nn.Linear(width, width)))
                )
            else:
                self.convs.append(gnn.GCNConv(given, width))
            self.norms.append(nn.BatchNorm1d(width))
        if kind == "gmt":
            self.merge = nn.Linear(3 * width, width)
            self.pool = gnn.aggr.GraphMultisetTransformer(width, k=10, heads=4, layer_norm=True)
        self.hidden, self.classifier = nn.Linear(width, width), nn.Linear(width, outputs)

    def forward(self, batch: Batch) -> Tensor:
        weights = [batch.edge_weight] if "edge_weight" in batch else []
        states = [batch.x]
        for conv, norm in zip(self.convs, self.norms):
            states.append(torch.relu(norm(conv(states[-1], batch.edge_index, *weights))))
        if self.kind == "gmt":
            pooled = self.pool(self.merge(torch.cat(states[1:], dim=1)), batch.batch)
        else:
            pooled = READOUTS[self.kind](states[-1], batch.batch)
        return self.classifier(torch.relu(self.hidden(pooled)))


def weights_from(product: dict[str, Tensor]) -> dict[str, Tensor]:
    """One of the product's state dictionaries, under a Network's names."""
    renames = [
        (r"^among_seeds", "pool.encoders.0.mab"),
        (r"^pma", "pool.pma"),
        (r"^(convs.\d).weight", r"\1.lin.weight"),
    ]
    epsilons = {}
    if "mixes.0.weight" in product:
        renames = [(r"^convs.(\d)", r"convs.\1.nn.0"), (r"^mixes.(\d)", r"convs.\1.nn.2")]
        epsilons = {f"convs.{layer}.eps": torch.zeros(1) for layer in range(3)}
    for pattern, replacement in renames:
        product = {re.sub(pattern, replacement, name): tensor for name, tensor in product.items()}
    return product | epsilons
